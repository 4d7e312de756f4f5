"""Splits with the `regex` module. That defines every pattern, and is how custom ones run."""

from itertools import pairwise

import numpy as np
import regex

from tokkit._pretokenize.bits import Bits, pack
from tokkit._pretokenize.blocks import FILLER, FIRST_GAP_BYTE, text_and_gaps
from tokkit._runtime.arrays import as_array


def words(pattern: regex.Pattern[str] | None, text: str) -> list[str]:
    """The pattern's matches and any text between them, which together are all of `text`."""
    if pattern is None:
        return [text] if text else []
    if not pattern.groups and not pattern.flags & regex.REVERSE:
        matches: list[str] = pattern.findall(text)
        if sum(map(len, matches)) == len(text):
            return list(filter(None, matches))
    edges = {edge for match in pattern.finditer(text) for edge in match.span()} | {0, len(text)}
    return [text[start:end] for start, end in pairwise(sorted(edges))]


def word_starts(pattern: regex.Pattern[str] | None, data: bytes | bytearray) -> Bits:
    """Where the words and the gaps of a block start."""
    array = as_array(data)
    flags = np.zeros(len(data) // 64 * 64 + 64, np.bool_)
    gap = array >= FIRST_GAP_BYTE
    if pattern is None:
        flags[1 : len(data) + 1] = gap
    else:
        lengths = [0]
        for index, text in enumerate(text_and_gaps(data)):
            lengths += [len(text)] if index % 2 else map(len, words(pattern, text))
        starts = np.cumsum(lengths[:-1], dtype=np.int64)
        if not data.isascii():  # turn counts of characters into offsets in bytes
            starts = np.flatnonzero((array & 0xC0) != 0x80)[starts]
        flags[starts] = True
    flags[: len(data)][gap] = array[gap] != FILLER
    return pack(flags)
