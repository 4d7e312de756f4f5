"""The file of a `WordCounts`.

A signature; a line of JSON; then each word's count and each word's length as little-endian int64,
and the words' bytes. The words are in byte order, so equal counts make equal files.
"""

import os
import zlib
from typing import Annotated

import msgspec
import numpy as np

from tokkit._counts.words import Words
from tokkit._runtime import versioned_json as _versioned
from tokkit._runtime.atomic_files import StrPath, atomic_write
from tokkit._runtime.errors import DataError

SIGNATURE = b"\x89tokkit word counts\n"  # not UTF-8, so it can't be mistaken for a corpus
VERSION = 1
_MAX_HEADER_BYTES = 1 << 26


class Header(msgspec.Struct):
    version: int
    pattern: str | None
    normalize: tuple[str, ...]
    special_tokens: tuple[str, ...]
    words: Annotated[int, msgspec.Meta(ge=0)] = 0
    crc32: int = 0  # of all that follows the header


def is_counts_file(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(len(SIGNATURE)) == SIGNATURE


def write(path: StrPath, header: Header, words: Words) -> None:
    arrays = words.counts, np.diff(words.offsets), words.data
    header.words, header.crc32 = len(words.counts), 0
    for array in arrays:
        header.crc32 = zlib.crc32(array.data, header.crc32)
    with atomic_write(path) as file:
        file.write(SIGNATURE + msgspec.json.encode(header) + b"\n")
        file.writelines(array.data for array in arrays)


def read(path: StrPath) -> tuple[Header, Words]:
    name = os.fspath(path)
    damaged = DataError(f"{name} is cut off or damaged: copy it again, or count the words again")
    with open(os.path.expanduser(path), "rb") as file:
        if file.read(len(SIGNATURE)) != SIGNATURE:
            raise DataError(f"{name} is not a file of word counts: make one with `tokkit count`")
        line = file.readline(_MAX_HEADER_BYTES)
        try:
            header = _versioned.decode(line, Header, VERSION, name)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise damaged from None
        body = file.read()
    if len(body) < 16 * header.words or zlib.crc32(body) != header.crc32:
        raise damaged
    counts, lengths = np.frombuffer(body, "<i8", 2 * header.words).reshape(2, header.words)
    data = np.frombuffer(body, np.uint8)[16 * header.words :]
    offsets = np.concatenate([np.zeros(1, np.int64), lengths.cumsum()])
    in_order = (offsets[:-1] < offsets[1:]).all() and offsets[-1] == len(data)
    if not in_order or counts.min(initial=1) < 1:
        raise damaged
    return header, Words(data, offsets, counts)
