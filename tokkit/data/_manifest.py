"""manifest.json, which says what a folder of shards holds and what it was made from.

The fields of these structs are JSON keys in users' folders, so they can't be renamed.
"""

import re
from typing import Annotated

import msgspec

from tokkit._runtime import versioned_json
from tokkit._runtime.errors import DataError
from tokkit._runtime.versioned_json import Stored
from tokkit.data._folder import Folder
from tokkit.data._layouts import FORMATS

MANIFEST = "manifest.json"
# Version 2 has the same files as version 1, but its units can end at more places (`_version1.py`).
VERSION = 2
SPLITS = ("train", "val")
SHARD_NAME = re.compile(r"(train|val)-\d{8}-\d{6}\.(bin|idx)")

Count = Annotated[int, msgspec.Meta(ge=0)]


class Shard(msgspec.Struct, omit_defaults=True):
    file: Annotated[str, msgspec.Meta(pattern=rf"\A{SHARD_NAME.pattern}\Z")]
    split: str
    tokens: Count
    documents: Count  # how many end in this shard
    sha256: str
    index_sha256: str | None = None  # the hash of the .idx file, which only Megatron's format has

    @property
    def unit(self) -> int:
        return int(self.file.split("-")[1])


class Job(msgspec.Struct):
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


class Manifest(Job):
    tokens: dict[str, Count]  # by split
    documents: dict[str, Count]
    bad_records: Count
    shards: list[Shard]


class Unit(msgspec.Struct):
    """The journal's entry for a finished unit."""

    shards: list[Shard]
    bad_records: Count = 0


def encode(value: msgspec.Struct) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n"


def read(folder: Folder, name: str, kind: type[Stored]) -> Stored:
    try:
        return versioned_json.decode(folder.read(name), kind, VERSION, folder.path(name))
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise DataError(
            f"{folder.path(name)} is damaged, or not tokkit's ({error}): "
            "write the shards again, into an empty folder"
        ) from None
