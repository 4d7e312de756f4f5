"""Finds fixed strings, such as special tokens, in a block or in a short text.

Where matches overlap, the leftmost wins, and then the longest. With the strings `ab`, `abc` and
`cd`, the text `abcd` has one match, `abc`.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from tokkit._pretokenize.bits import pack, positions
from tokkit._runtime.arrays import Bytes, Indices, as_array

_NO_MATCH = -1
_BYTES_AT_ONCE = 16  # how much of the common prefix one step compares, at every candidate


class _Trie(NamedTuple):
    """The strings' bytes as a tree, in arrays that numpy can walk from many places at once.

    The root is node 0. Nodes are numbered level by level, so that edge i leads to node i + 1.
    """

    edges: Indices  # sorted `node << 8 | byte`, and a last entry that is above any search
    string_at: Indices  # for each node, the index of the string that ends there, or `_NO_MATCH`
    lengths: Indices  # of each string, in bytes


class Literals:
    """A search for any of the strings in `texts`."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """The search as a regex, for short texts. Without any strings, it never matches."""
        longest_first = sorted(self.texts, key=len, reverse=True)
        return re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    def occurrences(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the span of the longest match at each place that has one, even if spans overlap."""
        match = self.pattern.search(text) if self.texts else None
        while match:
            yield match.span()
            match = self.pattern.search(text, match.start() + 1)

    def find(self, data: bytes | bytearray) -> tuple[Indices, Indices, Indices]:
        """Search a block. Return each match's start, its end, and its index in `texts`."""
        block = as_array(data)
        starts = self._candidates(block)
        which = self._longest_matches(block, starts)
        starts, which = starts[which != _NO_MATCH], which[which != _NO_MATCH]
        ends = starts + self._trie.lengths[which]
        if (starts[1:] < ends[:-1]).any():
            kept = _without_overlaps(starts, ends)
            return starts[kept], ends[kept], which[kept]
        return starts, ends, which

    def _candidates(self, block: Bytes) -> Indices:
        """Find the strings' common prefix, such as `<|`. If they have none, find first bytes."""
        prefix = self._common_prefix
        if not len(prefix):
            is_first_byte = np.zeros(256, np.bool_)
            is_first_byte[[text.encode()[0] for text in self.texts]] = True
            return np.flatnonzero(is_first_byte[block])
        possible_starts = max(len(block) - len(prefix) + 1, 0)
        starts = positions(pack(block[:possible_starts] == prefix[0]))
        # The prefix's last byte rules out most places, so it is compared before the middle.
        starts = starts[block[len(prefix) - 1 :].take(starts) == prefix[-1]]
        for at in range(1, len(prefix) - 1, _BYTES_AT_ONCE):
            offsets = np.arange(at, min(at + _BYTES_AT_ONCE, len(prefix)))
            starts = starts[(block.take(starts[:, None] + offsets) == prefix[offsets]).all(axis=1)]
        return np.asarray(starts, np.int64)

    def _longest_matches(self, block: Bytes, starts: Indices) -> Indices:
        """Return the index of the longest string at each candidate, or `_NO_MATCH`.

        All candidates walk down the trie together, one byte at a time, until none can go on.
        """
        edges, string_at, _ = self._trie
        # The trie doesn't branch within the common prefix, so the prefix leads to node `depth`.
        depth = len(self._common_prefix)
        longest = np.full(len(starts), string_at[depth])
        node, at = np.full(len(starts), depth), starts + depth
        walking = np.arange(len(starts) if len(self.texts) > 1 else 0)  # One string is all prefix.
        while len(walking):
            wanted = node << 8 | block.take(at, mode="clip")
            edge = edges.searchsorted(wanted)
            goes_on = (edges[edge] == wanted) & (at < len(block))
            walking, node, at = walking[goes_on], edge[goes_on] + 1, at[goes_on] + 1
            found = string_at[node]
            longest[walking[found != _NO_MATCH]] = found[found != _NO_MATCH]
        return longest

    @cached_property
    def _common_prefix(self) -> Bytes:
        columns = zip(*(text.encode() for text in self.texts), strict=False)
        common = takewhile(lambda column: len(set(column)) == 1, columns)
        return np.array([column[0] for column in common], np.uint8)

    @cached_property
    def _trie(self) -> _Trie:
        encoded = [text.encode() for text in self.texts]
        lengths = np.array([len(text) for text in encoded], np.int64)
        data, starts = as_array(b"".join(encoded)), lengths.cumsum() - lengths
        node = np.zeros_like(lengths)  # the node that each string has reached
        levels, node_count = [], 1
        for depth in range(lengths.max(initial=0)):
            longer = np.flatnonzero(lengths > depth)
            wanted = node[longer] << 8 | data[starts[longer] + depth]
            edges, edge_taken = np.unique(wanted, return_inverse=True)
            node[longer] = node_count + edge_taken
            levels.append(edges)
            node_count += len(edges)
        string_at = np.full(node_count, _NO_MATCH)
        string_at[node] = np.arange(len(encoded))
        return _Trie(np.concatenate([*levels, [node_count << 8]]), string_at, lengths)


def _without_overlaps(starts: Indices, ends: Indices) -> list[int]:
    """Keep the first match, then the first that starts at or after its end, and so on."""
    next_match = starts.searchsorted(ends).tolist()
    kept, index = [], 0
    while index < len(next_match):
        kept.append(index)
        index = next_match[index]
    return kept
