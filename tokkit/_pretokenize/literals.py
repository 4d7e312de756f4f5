"""Finds fixed strings, such as special tokens, in a block or in a short text.

Where matches overlap, the leftmost wins, and then the longest. With the strings `ab`, `abc` and
`cd`, the text `abcd` has one match, `abc`.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

import numpy as np

from tokkit._pretokenize.bits import pack, positions
from tokkit._pretokenize.heads import FEW_STRINGS, any_of
from tokkit._pretokenize.literal_trie import NO_MATCH, LiteralTrie
from tokkit._pretokenize.many_literals import ManyLiterals
from tokkit._pretokenize.sieve import Sieve
from tokkit._runtime.arrays import Bytes, Indices, as_array
from tokkit._runtime.forks import cached_property

_BYTES_AT_ONCE = 16  # how much of the common prefix one step compares, at every candidate


class Literals:
    """A search for any of the strings in `texts`."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts

    @cached_property
    def longest(self) -> int:
        return max(map(len, self.texts), default=0)

    @cached_property
    def pattern(self) -> re.Pattern[str] | ManyLiterals:
        """The search in a `str`, with a regex's `search` and `finditer`."""
        return any_of(self.texts) if len(self.texts) <= FEW_STRINGS else ManyLiterals(self.texts)

    def occurrences(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the span of the longest match at each place that has one, even if spans overlap."""
        if not self.texts:
            return
        if isinstance(pattern := self.pattern, ManyLiterals):
            yield from (match.span() for match in pattern.finditer(text, overlapped=True))
            return
        match = pattern.search(text)
        while match:
            yield match.span()
            match = pattern.search(text, match.start() + 1)

    def find(self, data: bytes | bytearray) -> tuple[Indices, Indices, Indices]:
        """Search a block. Return each match's start, its end, and its index in `texts`."""
        block, prefix = as_array(data), self._common_prefix
        # One common byte, such as a space, may rule out too little.
        if len(prefix) > 1 or len(self.texts) == 1:
            starts, known_bytes = self._prefixes(block), len(prefix)
        else:
            starts, known_bytes = self._sieve.places(data), 0
        which = self._trie.longest_matches(block, starts, known_bytes)
        starts, which = starts[which != NO_MATCH], which[which != NO_MATCH]
        ends = starts + self._trie.lengths[which]
        if (starts[1:] < ends[:-1]).any():
            kept = _without_overlaps(starts, ends)
            return starts[kept], ends[kept], which[kept]
        return starts, ends, which

    def _prefixes(self, block: Bytes) -> Indices:
        """Find the strings' common prefix, such as `<|`."""
        prefix = self._common_prefix
        possible_starts = max(len(block) - len(prefix) + 1, 0)
        starts = positions(pack(block[:possible_starts] == prefix[0]))
        # The prefix's last byte rules out most places, so it is compared before the middle.
        starts = starts[block[len(prefix) - 1 :].take(starts) == prefix[-1]]
        for at in range(1, len(prefix) - 1, _BYTES_AT_ONCE):
            offsets = np.arange(at, min(at + _BYTES_AT_ONCE, len(prefix)))
            starts = starts[(block.take(starts[:, None] + offsets) == prefix[offsets]).all(axis=1)]
        return np.asarray(starts, np.int64)

    @cached_property
    def _common_prefix(self) -> Bytes:
        """The strings that sort first and last have no more in common than all of them do."""
        first, last = min(self.texts, default="").encode(), max(self.texts, default="").encode()
        common = takewhile(lambda pair: pair[0] == pair[1], zip(first, last, strict=False))
        return np.array([byte for byte, _ in common], np.uint8)

    @cached_property
    def _sieve(self) -> Sieve:
        return Sieve([text.encode() for text in self.texts])

    @cached_property
    def _trie(self) -> LiteralTrie:
        return LiteralTrie([text.encode() for text in self.texts])


def _without_overlaps(starts: Indices, ends: Indices) -> list[int]:
    """Keep the first match, then the first that starts at or after its end, and so on."""
    next_match = starts.searchsorted(ends).tolist()
    kept, index = [], 0
    while index < len(next_match):
        kept.append(index)
        index = next_match[index]
    return kept
