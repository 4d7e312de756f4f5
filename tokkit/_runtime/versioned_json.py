"""Reads the JSON of our own files, each of which has a `version`."""

from typing import TypeVar

import msgspec

from tokkit._runtime.errors import DataError

Stored = TypeVar("Stored")


class _Versioned(msgspec.Struct):
    version: int = 0


def decode(data: bytes, kind: type[Stored], latest: int, path: str) -> Stored:
    """Parse `data` as a `kind`. The version is checked first, since a later one may not fit."""
    if msgspec.json.decode(data, type=_Versioned).version > latest:
        raise DataError(f"{path} was written by a later tokkit: upgrade tokkit to read it")
    return msgspec.json.decode(data, type=kind)
