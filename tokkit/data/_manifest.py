"""manifest.json, which says what a folder of shards holds and what it was made from.

The fields of these structs are JSON keys in users' folders, so they can't be renamed.
"""

import hashlib
import json
import os
from typing import Annotated, Any

import msgspec

from tokkit._runtime import versioned_json
from tokkit._runtime.errors import DataError
from tokkit._runtime.versioned_json import Stored
from tokkit.data._folder import Folder
from tokkit.data._layouts import FORMATS

MANIFEST = "manifest.json"
# Version 2 has the same shards as version 1, but reads and divides its inputs by other rules
# (`_version1.py`). Its JSON files have checksums and the fields below that have defaults. It
# also has an index for every shard, and a list of the tokens.
VERSION = 2
SPLITS = ("train", "val")

Count = Annotated[int, msgspec.Meta(ge=0)]


class Shard(msgspec.Struct, omit_defaults=True):
    file: Annotated[str, msgspec.Meta(pattern=r"\A(train|val)(-\d{8}-\d{6})?\.bin\Z")]
    split: str
    tokens: Count
    documents: Count  # how many end in this shard
    sha256: str
    index_sha256: str | None = None  # In version 1, only Megatron's format has an index.

    @property
    def unit(self) -> int:
        return int(self.file.split("-")[1])


class Job(msgspec.Struct, omit_defaults=True):
    """All that decides the shards' bytes. A run resumes only the very same job."""

    version: int
    format: Annotated[str, msgspec.Meta(pattern=rf"\A({'|'.join(FORMATS)})\Z")]
    dtype: str
    vocab_size: int
    end_token_id: int | None
    shard_tokens: int
    validation: float
    seed: int
    # These two come from `_fingerprints.py`.
    tokenizer: str
    inputs: str
    input_files: str = ""  # lets an error name the file that has changed
    special: str = "text"
    begin_token_id: int | None = None


class Manifest(Job, kw_only=True):
    tokens: dict[str, Count]  # by split
    documents: dict[str, Count]
    bad_records: Count
    special_tokens_as_text: Count = 0
    tokens_sha256: str | None = None  # of `_tokens.py`'s file
    shards: list[Shard]


class Unit(msgspec.Struct, omit_defaults=True):
    """The journal's entry for a finished unit."""

    shards: list[Shard]
    bad_records: Count = 0
    special_tokens_as_text: Count = 0


def as_document(value: msgspec.Struct, version: int) -> dict[str, Any]:
    """What the file holds. From version 2 on, that includes a checksum of all the rest."""
    document: dict[str, Any] = msgspec.to_builtins(value)
    return document | {"checksum": _checksum(document)} if version > 1 else document


def encode(value: msgspec.Struct, version: int) -> bytes:
    return msgspec.json.format(msgspec.json.encode(as_document(value, version)), indent=2) + b"\n"


def read(folder: Folder, name: str, kind: type[Stored], version: int | None = None) -> Stored:
    """`version` is the job's, for a file that doesn't state its own."""
    data = folder.read(name)
    try:
        value = versioned_json.decode(data, kind, VERSION, folder.path(name))
        document = msgspec.json.decode(data)
        fault = _fault(value, document, version or document["version"])
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        fault = str(error)
    if fault:
        raise DataError(
            f"{folder.path(name)} is damaged, or not tokkit's ({fault}): copy it again, or write "
            "the shards again, into an empty folder"
        )
    return value


def finished(folder: Folder) -> tuple[Manifest, dict[str, int]]:
    """The manifest of a folder that is to be read, and the sizes of the folder's files."""
    if os.path.isfile(folder.location):
        raise DataError(f"{folder.location} is a file: give the folder that holds the shards")
    if not (sizes := folder.sizes()):
        raise DataError(f"{folder.location} has no {MANIFEST}: it is empty, or doesn't exist")
    if MANIFEST not in sizes:
        raise DataError(
            f"{folder.location} has no {MANIFEST}: run write_shards (tokkit shard) to its end"
        )
    return read(folder, MANIFEST, Manifest), sizes


def damaged(folder: Folder, name: str, fault: str = "is missing or damaged") -> DataError:
    return DataError(
        f"{folder.path(name)} {fault}: copy it again, or delete it and run write_shards (tokkit "
        "shard) again"
    )


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _fault(value: object, document: dict[str, Any], version: int) -> str | None:
    stated = document.pop("checksum", None)
    if (version != 1 or stated is not None) and stated != _checksum(document):
        return "its content doesn't match its checksum"
    if isinstance(value, Manifest):  # This much can be checked in version 1 too.
        if (value.tokens, value.documents) != totals(value.shards):
            return "its totals are not those of its shards"
        files = [shard.file for shard in value.shards]
        if files != sorted(set(files)):
            return "its shards are not in order"
    return None


def totals(shards: list[Shard]) -> tuple[dict[str, int], dict[str, int]]:
    """The tokens, and the documents, in each split."""
    return (
        {name: sum(s.tokens for s in shards if s.split == name) for name in SPLITS},
        {name: sum(s.documents for s in shards if s.split == name) for name in SPLITS},
    )


def _checksum(document: dict[str, Any]) -> str:
    """It is of the values, so that other line ends or indentation don't change it."""
    return checksum(json.dumps(document, sort_keys=True).encode())
