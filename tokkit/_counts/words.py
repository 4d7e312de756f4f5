"""`Words`: distinct words and their counts, as the three arrays that the kernels take."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokkit._kernels.word_table import WordTable
from tokkit._runtime.arrays import Bytes, Indices, as_array, distinct
from tokkit._runtime.memory import Budget, Cost
from tokkit._runtime.workers import Workers


class Words(NamedTuple):
    """Word i is `data[offsets[i]:offsets[i + 1]]`, and it occurs `counts[i]` times."""

    data: Bytes
    offsets: Indices
    counts: Indices

    @classmethod
    def of(cls, words: list[bytes], counts: Indices | None = None) -> "Words":
        """Without `counts`, each word occurs once."""
        offsets = np.cumsum([0, *map(len, words)], dtype=np.int64)
        counts = np.ones(len(words), np.int64) if counts is None else counts
        return cls(as_array(b"".join(words)), offsets, counts)

    @classmethod
    def joined(cls, several: list["Words"], threads: Workers) -> "Words":
        """The words of them all. No two of them may have a word in common."""
        firsts = np.cumsum([0, *(len(words.counts) for words in several)])
        starts = np.cumsum([0, *(len(words.data) for words in several)])
        data, counts = np.empty(starts[-1], np.uint8), np.empty(firsts[-1], np.int64)
        offsets = np.zeros(firsts[-1] + 1, np.int64)

        def copy(index: int) -> None:
            words, place = several[index], slice(firsts[index], firsts[index + 1])
            data[starts[index] : starts[index + 1]], counts[place] = words.data, words.counts
            np.add(words.offsets[1:], starts[index], out=offsets[1:][place])

        list(threads.map(copy, range(len(several))))
        return cls(data, offsets, counts)

    def as_list(self) -> list[bytes]:
        data = self.data.tobytes()
        return [data[start:end] for start, end in pairwise(self.offsets.tolist())]

    def only(self, kept: NDArray[np.bool_]) -> "Words":
        lengths = np.diff(self.offsets)
        offsets = np.concatenate([[0], lengths[kept].cumsum()])
        return Words(self.data[kept.repeat(lengths)], offsets, self.counts[kept])

    def batches(self, size: int) -> Iterator["Words"]:
        """The same words in order, about `size` bytes at a time."""
        edges = self.offsets.searchsorted([*range(0, len(self.data), size), len(self.data)])
        for first, last in pairwise(distinct(edges).tolist()):
            offsets = self.offsets[first : last + 1]
            data = self.data[offsets[0] : offsets[-1]]
            yield Words(data, offsets - offsets[0], self.counts[first:last])

    def within(self, budget: Budget, cost: Cost, most_bytes: int) -> "Words":
        """The words without the rarest ones, if they would not all fit. See `least_count`."""
        least = budget.least_count(np.diff(self.offsets), self.counts, cost, most_bytes)
        return self if least == 1 else self.only(self.counts >= least)


def summed(several: Iterable[Words]) -> Words:
    """Each word that any of them has, with the sum of its counts."""
    table = WordTable()
    for words in several:
        table.add_words(*words)
    return Words(*table.words())
