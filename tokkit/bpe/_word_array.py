"""Lays counted words out in the int32 array that `_kernels/merge/word_array.pxd` describes."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tokkit._kernels.merge.word_array import (
    EMPTY_SLOT,
    MAX_SLOTS,
    ROW_SLOTS,
    SMALL_COUNTS,
    fill_buckets,
    measure_buckets,
)
from tokkit._runtime.arrays import Bytes, Ids, Indices, distinct
from tokkit._runtime.workers import Workers

UNLIMITED = 2**62


class EncodedWords(NamedTuple):
    """Word i has the ids `ids[offsets[i]:offsets[i + 1]]`, and it occurs `counts[i]` times."""

    ids: Bytes | Ids
    offsets: Indices
    counts: Indices


class WordArrayBuilder:
    """A counting sort, in which each thread takes a range of the words.

    The first pass measures how many slots each range needs for each count. That tells every range
    where its words go, so the second pass copies them without any waiting.
    """

    def __init__(self, words: EncodedWords, threads: int = 1, max_length: int = UNLIMITED) -> None:
        self._ids, self._workers = words.ids, Workers(threads)
        edges = [len(words.counts) * task // threads for task in range(threads + 1)]
        self._ranges = [(words.offsets[a : b + 1], words.counts[a:b]) for a, b in pairwise(edges)]
        self._large = distinct(words.counts[words.counts >= SMALL_COUNTS])
        self._counts = np.concatenate([np.arange(SMALL_COUNTS), self._large])  # of each bucket
        measured = self._workers.map(
            lambda task: measure_buckets(*task, self._large, max_length), self._ranges
        )
        self._slots, self._short_words = map(np.stack, zip(*measured, strict=True))

    def slots(self, least_count: int = 1) -> int:
        """How many slots the words take, without the padding between different counts."""
        return int(self._slots[:, self._counts >= least_count].sum())

    def count_at_rank(self, rank: int, least_count: int = 1) -> int:
        """The count of the word with this rank, from 1, among those within `max_length`, or 1."""
        at_least = self._short_words.sum(0)[::-1].cumsum()[::-1]
        reached = self._counts[(at_least >= rank) & (self._counts >= least_count)]
        return int(reached[-1]) if len(reached) and rank else 1

    def arrays(self, least_count: int = 1) -> tuple[Ids, Indices]:
        """The id in each slot, and each row's count, for the words that occur at least so often."""
        slots = self._slots * (self._counts >= least_count)
        sizes = slots.sum(0)
        first = np.argmax(sizes > 0)
        sizes[first] += 1  # The array starts with an empty slot.
        rows = -(-sizes // ROW_SLOTS)  # Each count starts a new row.
        ends = rows.cumsum()
        if (needed := int(ends[-1]) * ROW_SLOTS) > MAX_SLOTS:
            raise OverflowError(
                f"the distinct words need {needed:,} slots; the limit is {MAX_SLOTS:,}"
            )
        cursors = (ends - rows) * ROW_SLOTS + slots.cumsum(0) - slots
        cursors[:, first] += 1

        symbols = np.empty(needed, np.int32)
        symbols[0] = EMPTY_SLOT
        last_rows = ends[rows > 0] - 1  # The words will leave only the ends of these unwritten.
        symbols.reshape(-1, ROW_SLOTS)[last_rows] = EMPTY_SLOT

        def fill(task: int) -> None:
            offsets, counts = self._ranges[task]
            fill_buckets(
                self._ids, offsets, counts, self._large, least_count, cursors[task], symbols
            )

        list(self._workers.map(fill, range(len(self._ranges))))
        return symbols, self._counts.repeat(rows)
