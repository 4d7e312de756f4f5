"""Searches a `str` for many fixed strings, in a time that hardly depends on their number.

A regex of all the strings would try them one by one, and could take seconds to compile. Here a
quick first pass finds the places where a string may start, and a binary search settles each one.
That pass is one of those in `heads.py` if the strings and the text suit it, and a `Sieve` if not.
"""

import re
import sys
from bisect import bisect_right
from collections.abc import Iterable, Iterator

from tokkit._pretokenize.heads import FewHeads, ManyHeads, heads_of
from tokkit._pretokenize.sieve import WIDEST, Sieve
from tokkit._runtime.forks import cached_property

_SHORT_TEXT = 256  # For more characters than this, the sieve is quicker than `ManyHeads`.
_WINDOW = 1 << 13  # how many characters are sifted at once, so that `search` can stop early

_whole = re.compile(".*", re.DOTALL).match  # makes a match object for a given span


class ManyLiterals:
    """Has the `search` and `finditer` of `any_of(texts)`, with the same results."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._sorted = ["", *sorted(set(texts))]
        self._longest = max(map(len, self._sorted))
        self._shorter = _longest_prefixes(self._sorted)
        self._few_heads = FewHeads.of(self._sorted[1:])

    def search(self, text: str, pos: int = 0, endpos: int = sys.maxsize) -> re.Match[str] | None:
        for start in self._candidates(text, pos, endpos):
            if length := self._length_at(text, start, endpos):
                return _whole(text, start, start + length)
        return None

    def finditer(
        self, text: str, pos: int = 0, endpos: int = sys.maxsize, overlapped: bool = False
    ) -> Iterator[re.Match[str]]:
        """With `overlapped`, yield the longest match at every place that has one."""
        for start in self._candidates(text, pos, endpos):
            if start >= pos and (length := self._length_at(text, start, endpos)):
                match = _whole(text, start, start + length)
                assert match
                yield match
                pos = start if overlapped else start + length

    def _candidates(self, text: str, pos: int, endpos: int) -> Iterable[int]:
        """The places where a string may start, in order."""
        if self._few_heads:
            return self._few_heads.places(text, pos, endpos)
        if len(text) <= _SHORT_TEXT and self._many_heads:
            return self._many_heads.places(text, pos, endpos)
        return self._sifted(text, pos, min(endpos, len(text)))

    def _sifted(self, text: str, pos: int, end: int) -> Iterator[int]:
        length, heads = self._heads
        for offset in range(pos, end, _WINDOW):
            window = text[offset : min(offset + _WINDOW + WIDEST, end)]
            for place in self._sieve.places(_low_bytes(window)).tolist():
                if place < _WINDOW and window[place : place + length] in heads:
                    yield offset + place

    @cached_property
    def _sieve(self) -> Sieve:
        return Sieve([_low_bytes(text) for text in self._sorted[1:]])

    @cached_property
    def _heads(self) -> tuple[int, set[str]]:
        return heads_of(self._sorted[1:])

    @cached_property
    def _many_heads(self) -> ManyHeads | None:
        return ManyHeads.of(self._sorted[1:])

    def _length_at(self, text: str, start: int, end: int) -> int:
        """The length of the longest string at `start`, or 0.

        Every string that the text starts with is also a prefix of the last string that sorts at or
        before the text.
        """
        rest = text[start : min(start + self._longest, end)]
        index = bisect_right(self._sorted, rest) - 1
        while not rest.startswith(self._sorted[index]):
            index = self._shorter[index]
        return len(self._sorted[index])


def _longest_prefixes(texts: list[str]) -> list[int]:
    """For each of the sorted strings, the index of the longest other one that it starts with."""
    prefixes = [0]
    for previous, text in enumerate(texts[1:]):
        index = previous
        while not text.startswith(texts[index]):
            index = prefixes[index]
        prefixes.append(index)
    return prefixes


def _low_bytes(text: str) -> bytes:
    """One byte for each character, so that the sieve's places count characters."""
    return text.encode() if text.isascii() else text.encode("utf-32-le", "surrogatepass")[::4]
