"""Finds fixed strings, such as special tokens: the leftmost first, and then the longest."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import takewhile

import numpy as np

from tokkit._pretokenize.bits import pack, positions
from tokkit._runtime.arrays import Bytes, Indices, as_array


class Literals:
    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """For short strings."""
        longest_first = sorted(self.texts, key=len, reverse=True)
        return re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    def occurrences(self, text: str) -> Iterator[tuple[int, int]]:
        """The span of the longest match at each place that has one, overlaps included."""
        match = self.pattern.search(text) if self.texts else None
        while match:
            yield match.span()
            match = self.pattern.search(text, match.start() + 1)

    def find(self, data: bytes | bytearray) -> tuple[Indices, Indices, Indices]:
        """For a block: where each match starts and ends, and which of the texts it is."""
        array = as_array(data)
        edges, ending_at, lengths = self._trie
        starts = self._candidates(array)
        depth = len(self._shared_prefix)
        longest = np.full(len(starts), ending_at[depth])

        # Walk down the rest of the trie from all candidates at once.
        alive = np.arange(len(starts) if len(self.texts) > 1 else 0)
        node, at = np.full(len(starts), depth), starts + depth
        while len(alive):
            wanted = node << 8 | array.take(at, mode="clip")
            edge = edges.searchsorted(wanted)
            goes_on = (edges[edge] == wanted) & (at < len(array))
            alive, node, at = alive[goes_on], edge[goes_on] + 1, at[goes_on] + 1
            ending = ending_at[node]
            longest[alive[ending >= 0]] = ending[ending >= 0]

        starts, which = starts[longest >= 0], longest[longest >= 0]
        ends = starts + lengths[which]
        if (starts[1:] < ends[:-1]).any():
            chosen, index, following = [], 0, starts.searchsorted(ends).tolist()
            while index < len(following):
                chosen.append(index)
                index = following[index]
            return starts[chosen], ends[chosen], which[chosen]
        return starts, ends, which

    def _candidates(self, array: Bytes) -> Indices:
        """The places that hold the prefix that all the texts share, or else a first byte of one."""
        prefix = self._shared_prefix
        if not len(prefix):
            is_first = np.zeros(256, np.bool_)
            is_first[[text.encode()[0] for text in self.texts]] = True
            return np.flatnonzero(is_first[array])
        room = max(len(array) - len(prefix) + 1, 0)
        starts = positions(pack(array[:room] == prefix[0]))
        # The last byte rules out most, and the others are then compared sixteen at a time.
        starts = starts[array[len(prefix) - 1 :].take(starts) == prefix[-1]]
        for at in range(1, len(prefix) - 1, 16):
            places = np.arange(at, min(at + 16, len(prefix)))
            starts = starts[(array.take(starts[:, None] + places) == prefix[places]).all(axis=1)]
        return np.asarray(starts, np.int64)

    @cached_property
    def _shared_prefix(self) -> Bytes:
        columns = zip(*(text.encode() for text in self.texts), strict=False)
        shared = takewhile(lambda column: len(set(column)) == 1, columns)
        return np.array([column[0] for column in shared], np.uint8)

    @cached_property
    def _trie(self) -> tuple[Indices, Indices, Indices]:
        """Edges as sorted `node << 8 | byte`, the text that ends at each node, and text lengths.

        Nodes are numbered level by level, so that edge i leads to node i + 1.
        """
        encoded = [text.encode() for text in self.texts]
        lengths = np.array([len(text) for text in encoded], np.int64)
        data, starts = as_array(b"".join(encoded)), lengths.cumsum() - lengths
        node, levels, size = np.zeros_like(lengths), [], 1
        for depth in range(lengths.max(initial=0)):
            alive = np.flatnonzero(lengths > depth)
            wanted = node[alive] << 8 | data[starts[alive] + depth]
            level, index = np.unique(wanted, return_inverse=True)
            node[alive] = size + index
            levels.append(level)
            size += len(level)
        ending_at = np.full(size, -1)
        ending_at[node] = np.arange(len(encoded))
        return np.concatenate([*levels, [size << 8]]), ending_at, lengths
