"""The file that `WordCounts.save` writes.

It holds, in this order: a signature, one line of JSON, each word's count, each word's length, and
the words' bytes. The counts and lengths are little-endian int64. The words are sorted by their
bytes, so the same counts always make the same file.
"""

import os
import zlib
from dataclasses import replace
from typing import Annotated

import msgspec
import numpy as np

from tokkit._counts.words import Words
from tokkit._model import AddedToken, TextPipeline
from tokkit._model.model import Accepted, unaccepted
from tokkit._model.pipeline import PatternText
from tokkit._pretokenize.patterns.named import resolve_pattern
from tokkit._pretokenize.splitter import pipeline_from_options
from tokkit._runtime import versioned_json
from tokkit._runtime.atomic_files import StrPath, atomic_write
from tokkit._runtime.errors import DataError

SIGNATURE = b"\x89tokkit word counts\n"  # not UTF-8, so it can't be mistaken for a corpus
VERSION = 2
_MAX_HEADER_BYTES = 1 << 26
_STORED: Accepted = {
    TextPipeline: ("pattern", "added_tokens", "normalizers"),
    AddedToken: ("text", "id"),
}


class Header(msgspec.Struct):
    version: int
    pattern: PatternText
    normalize: tuple[str, ...]
    special_tokens: tuple[str, ...]
    words: Annotated[int, msgspec.Meta(ge=0)] = 0
    # This must come last. It covers the line before it, and all that follows the line. In version 1
    # it covers only what follows.
    crc32: int = 0


def is_counts_file(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(len(SIGNATURE)) == SIGNATURE


def write(path: StrPath, words: Words, pipeline: TextPipeline) -> None:
    if feature := next(unaccepted(pipeline, _STORED), None):
        raise ValueError(f"can't save {os.fspath(path)}: word counts have no place for {feature}")
    specials = tuple(token.text for token in pipeline.added_tokens)
    header = Header(VERSION, pipeline.pattern, pipeline.normalizer_names, specials)
    unsorted = words.as_list()
    order = sorted(range(len(unsorted)), key=unsorted.__getitem__)
    words = Words.of([unsorted[index] for index in order], words.counts[order])
    arrays = words.counts, np.diff(words.offsets), words.data
    header.words, header.crc32 = len(words.counts), 0
    header.crc32 = _crc_of_header(msgspec.json.encode(header))
    for array in arrays:
        header.crc32 = zlib.crc32(array.data, header.crc32)
    with atomic_write(path) as file:
        file.write(SIGNATURE + msgspec.json.encode(header) + b"\n")
        file.writelines(array.data for array in arrays)


def _crc_of_header(line: bytes) -> int:
    return zlib.crc32(line.rpartition(b'"crc32"')[0])


def read(path: StrPath) -> tuple[Words, TextPipeline]:
    name = os.fspath(path)
    damaged = DataError(f"{name} is cut off or damaged: copy it again, or count the words again")
    with open(os.path.expanduser(path), "rb") as file:
        if file.read(len(SIGNATURE)) != SIGNATURE:
            raise DataError(f"{name} is not a file of word counts: make one with `tokkit count`")
        line = file.readline(_MAX_HEADER_BYTES)
        try:
            header = versioned_json.decode(line, Header, VERSION, name)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise damaged from None
        body = file.read()
    crc32 = zlib.crc32(body, 0 if header.version == 1 else _crc_of_header(line))
    if len(body) < 16 * header.words or crc32 != header.crc32:
        raise damaged
    counts, lengths = np.frombuffer(body, "<i8", 2 * header.words).reshape(2, header.words)
    data = np.frombuffer(body, np.uint8)[16 * header.words :]
    offsets = np.concatenate([np.zeros(1, np.int64), lengths.cumsum()])
    in_order = (offsets[:-1] < offsets[1:]).all() and offsets[-1] == len(data)
    if not in_order or counts.min(initial=1) < 1:
        raise damaged
    try:
        pipeline = pipeline_from_options(None, header.special_tokens, header.normalize)
        pipeline = replace(pipeline, pattern=resolve_pattern(header.pattern, stored=True))
    except ValueError as error:
        raise DataError(f"can't load {name}: {error}") from None
    return Words(data, offsets, counts), pipeline
