"""manifest.json, which says what a folder of shards holds and what it was made from.

The fields of these structs are JSON keys in users' folders, so they can't be renamed.
"""

import hashlib
import json
import os
from typing import Annotated, Any

import msgspec

from tokkit._model import Model
from tokkit._runtime import versioned_json
from tokkit._runtime.errors import DataError
from tokkit._runtime.versioned_json import Stored
from tokkit.data._folder import MANIFEST, TOKENS, Folder
from tokkit.data._shard_formats import FORMATS, ShardFormat

# Version 2 added checksums, an index for every shard, and the list of the tokens. Version 3 reads
# and divides its inputs by other rules, joins small shards, records the size of the text, and
# may hold chats.
VERSION = 3
SPLITS = ("train", "val")

Count = Annotated[int, msgspec.Meta(ge=0)]


class Shard(msgspec.Struct, omit_defaults=True):
    file: Annotated[str, msgspec.Meta(pattern=r"\A(train|val)(-\d{8}-\d{6}(-\d)?)?\.bin\Z")]
    split: str
    tokens: Count
    documents: Count  # how many end in this shard
    sha256: str
    index_sha256: str | None = None  # In version 1, only Megatron's format has an index.
    # Only chats have these two.
    mask_sha256: str | None = None
    trained: Count | None = None  # how many of its tokens the mask marks

    @property
    def unit(self) -> int | None:
        """None for a shard that was joined from others."""
        return int(self.file.split("-")[1]) if self.file.count("-") == 2 else None


class Job(msgspec.Struct, omit_defaults=True):
    """All that decides the shards' bytes. A run resumes only the very same job."""

    version: int
    format: Annotated[str, msgspec.Meta(pattern=rf"\A({'|'.join(FORMATS)})\Z")]
    dtype: Annotated[str, msgspec.Meta(pattern=r"\A(uint16|uint32|int32)\Z")]
    vocab_size: int
    end_token_id: int | None
    shard_tokens: int
    validation: float
    seed: int
    # These two come from `_write/fingerprints.py`.
    tokenizer: str
    inputs: str
    input_files: str = ""  # lets an error name the file that has changed
    special: str = "text"
    begin_token_id: int | None = None
    chat: str | None = None  # for chats, a digest of the template and its variables
    time: str | None = None  # when the job began, if its template writes the date

    @property
    def shard_format(self) -> ShardFormat:
        return FORMATS[self.format](self.dtype)


class Manifest(Job, kw_only=True):
    tokens: dict[str, Count]  # by split
    documents: dict[str, Count]
    bad_records: Count
    special_tokens_as_text: Count = 0
    tokens_sha256: str | None = None  # of tokens.json
    text_bytes: dict[str, Count] | None = None
    units: list[str] = []  # each unit's `digest`, since its shards may have been joined
    shards: list[Shard]


class Unit(msgspec.Struct, omit_defaults=True):
    """The journal's entry for a finished unit."""

    shards: list[Shard]
    bad_records: Count = 0
    special_tokens_as_text: Count = 0
    text_bytes: dict[str, Count] = {}

    @property
    def digest(self) -> str:
        return checksum(msgspec.json.encode(self.shards))[:16]


def as_document(value: msgspec.Struct) -> dict[str, Any]:
    """What the file holds, which includes a checksum of all the rest."""
    document: dict[str, Any] = msgspec.to_builtins(value)
    return document | {"checksum": _content_checksum(document)}


def encode(value: msgspec.Struct) -> bytes:
    return msgspec.json.format(msgspec.json.encode(as_document(value)), indent=2) + b"\n"


def read(folder: Folder, name: str, kind: type[Stored]) -> Stored:
    data = folder.read(name)
    try:
        value = versioned_json.decode(data, kind, VERSION, folder.path(name))
        document = msgspec.json.decode(data)
        fault = _fault(value, document, document.get("version", VERSION))
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        fault = str(error)
    if fault:
        raise DataError(
            f"{folder.path(name)} is damaged, or not tokkit's ({fault}): copy it again, or write "
            "the shards again, into an empty folder"
        )
    return value


def read_finished(folder: Folder) -> tuple[Manifest, dict[str, int]]:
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
    if (version != 1 or stated is not None) and stated != _content_checksum(document):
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


def _content_checksum(document: dict[str, Any]) -> str:
    """This covers the values only, so that other line ends or indentation don't change it."""
    return checksum(json.dumps(document, sort_keys=True).encode())


class Tokens(msgspec.Struct):
    """tokens.json, which says what each id stands for."""

    tokens: list[bytes]  # by id, in base64; an unused id has no bytes
    special: list[int]


def encode_tokens(model: Model) -> bytes:
    known = model.all_tokens()
    special = sorted(token.id for token in model.added_tokens if token.special)
    return msgspec.json.encode(
        Tokens([known.get(id, b"") for id in range(model.vocab_size)], special)
    )


def read_tokens(folder: Folder, manifest: Manifest) -> Tokens:
    if manifest.tokens_sha256 is None:
        raise DataError(
            f"{folder.location} doesn't say what its ids stand for, because an earlier tokkit "
            "wrote it: use the tokenizer's vocab, or write the shards again into an empty folder"
        )
    if (
        TOKENS not in folder.sizes()
        or checksum(data := folder.read(TOKENS)) != manifest.tokens_sha256
    ):
        raise damaged(folder, TOKENS)
    return msgspec.json.decode(data, type=Tokens)
