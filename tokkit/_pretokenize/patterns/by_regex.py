"""Splits with the `regex` module. That defines every pattern, and runs any that is unusual."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import regex

from tokkit._pretokenize.blocks import FILLER, FIRST_GAP_BYTE, text_and_gaps
from tokkit._pretokenize.masks.bits import Bits, pack
from tokkit._runtime.arrays import as_array


def compiled(pattern: str) -> regex.Pattern[str]:
    r"""Compile a pattern so that `regex` tries it at every place.

    To save time, `regex` skips the characters that can't start a match. If a part of the pattern
    ignores case, it can skip too many: `(?i:a)|\P{Ll}` then finds nothing in "B". One more
    alternative, which matches only the empty string at the end, turns that off.
    """
    ignores_case = re.search(r"\(\?[a-zA-Z]*i", pattern)
    # The alternative would change a recursive pattern, and could end up in a verbose one's comment.
    try_everywhere = ignores_case and not re.search(r"\(\?(R|0|[\w-]*x)", pattern)
    return regex.compile(pattern + r"|\Z" if try_everywhere else pattern)


def words(chain: Sequence[regex.Pattern[str]], text: str) -> list[str]:
    """Each pattern splits the words of the one before. Together, the words are all of `text`."""
    if len(chain) == 1:
        return _split(chain[0], text)
    found = [text] if text else []
    for pattern in chain:
        found = [word for earlier in found for word in _split(pattern, earlier)]
    return found


def _split(pattern: regex.Pattern[str], text: str) -> list[str]:
    """The pattern's matches, and any text between them."""
    if not pattern.groups and not pattern.flags & regex.REVERSE:
        matches: list[str] = pattern.findall(text)
        if sum(map(len, matches)) == len(text):
            return list(filter(None, matches))
    edges = {edge for match in pattern.finditer(text) for edge in match.span()} | {0, len(text)}
    return [text[start:end] for start, end in pairwise(sorted(edges))]


def word_starts(chain: Sequence[regex.Pattern[str]], data: bytes | bytearray) -> Bits:
    """Where the words and the gaps of a block start."""
    array = as_array(data)
    flags = np.zeros(len(data) // 64 * 64 + 64, np.bool_)
    gap = array >= FIRST_GAP_BYTE
    if not chain:
        flags[1 : len(data) + 1] = gap
    else:
        lengths = [0]
        for index, text in enumerate(text_and_gaps(data)):
            lengths += [len(text)] if index % 2 else map(len, words(chain, text))
        starts = np.cumsum(lengths[:-1], dtype=np.int64)
        if not data.isascii():  # turn counts of characters into offsets in bytes
            starts = np.flatnonzero((array & 0xC0) != 0x80)[starts]
        flags[starts] = True
    flags[: len(data)][gap] = array[gap] != FILLER
    return pack(flags)
