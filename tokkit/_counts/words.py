"""`Words`: distinct words and their counts, as the three arrays that the kernels take.

Models that are not byte-level need the words as symbols, which numpy computes here. A symbol is a
character or a byte. WordPiece marks a word's first symbol, and BPE with a suffix marks its last. In
arrays, a symbol is its *key*: twice its code point, plus one if it is marked.
"""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokkit._kernels.count.word_table import WordTable
from tokkit._model.alphabet import Alphabet
from tokkit._runtime.arrays import Bytes, Ids, Indices, as_array, distinct
from tokkit._runtime.memory import Budget, Cost
from tokkit._runtime.workers import Workers

NO_TOKEN = -1
_BATCH_BYTES = 1 << 18  # The arrays for so many bytes stay in the processor's cache.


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
            words, span = several[index], slice(firsts[index], firsts[index + 1])
            data[starts[index] : starts[index + 1]], counts[span] = words.data, words.counts
            np.add(words.offsets[1:], starts[index], out=offsets[1:][span])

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


def count_symbols(words: Words, alphabet: Alphabet, workers: Workers) -> dict[bytes, int]:
    """How often each symbol occurs, with the commonest first."""

    def count(batch: Words) -> dict[int, int]:
        keys, lengths = _keys(batch, alphabet)
        counts = np.bincount(keys, batch.counts.astype(np.float64).repeat(lengths))
        found = np.flatnonzero(counts > 0)
        return dict(zip(found.tolist(), map(int, counts[found].tolist()), strict=True))

    totals: Counter[int] = Counter()
    for counts in workers.map(count, words.batches(_BATCH_BYTES)):
        totals.update(counts)
    order = sorted(totals, key=lambda key: (-totals[key], key))
    return {_symbol(key, alphabet): totals[key] for key in order}


def symbol_ids(
    words: Words, alphabet: Alphabet, ids: Mapping[bytes, int], workers: Workers
) -> tuple[Ids, Indices]:
    """Each symbol's id, or else `NO_TOKEN`, and the words' offsets among those ids."""
    table = np.full(2 * (sys.maxunicode + 1), NO_TOKEN, np.int32)
    table[[_key(symbol, alphabet) for symbol in ids]] = list(ids.values())

    def look_up(batch: Words) -> tuple[Ids, Indices]:
        keys, lengths = _keys(batch, alphabet)
        return table.take(keys), lengths

    empty = np.zeros(0, np.int32), np.zeros(1, np.int64)
    found, lengths = zip(empty, *workers.map(look_up, words.batches(_BATCH_BYTES)), strict=True)
    return np.concatenate(found), np.concatenate(lengths).cumsum()


def split_at_barriers(
    barriers: NDArray[np.bool_], offsets: Indices, counts: Indices
) -> tuple[Indices, Indices]:
    """The words' offsets and counts, once each flagged symbol has become a word of its own."""
    if not barriers.any():
        return offsets, counts
    edges = np.append(barriers, False)
    edges[1:] |= barriers
    edges[offsets] = True
    cut = np.flatnonzero(edges)
    return cut, counts.repeat(np.diff(cut.searchsorted(offsets)))


def _keys(words: Words, alphabet: Alphabet) -> tuple[Indices, Indices]:
    """The keys of all the words' symbols, and how many each word has."""
    if alphabet.of_bytes:
        keys, lengths = np.multiply(words.data, 2, dtype=np.int64), np.diff(words.offsets)
    else:
        points = np.frombuffer(words.data.tobytes().decode().encode("utf-32-le"), "<u4")
        keys = np.multiply(points, 2, dtype=np.int64)
        lengths = np.add.reduceat(words.data & 0xC0 != 0x80, words.offsets[:-1], dtype=np.int64)
    if alphabet.suffix:
        keys[lengths.cumsum() - 1] += 1
    elif alphabet.prefix:
        keys[lengths.cumsum() - lengths] += 1
    return keys, lengths


def _symbol(key: int, alphabet: Alphabet) -> bytes:
    point, is_marked = divmod(key, 2)
    plain = bytes([point]) if alphabet.of_bytes else chr(point).encode()
    if not is_marked:
        return plain
    return plain + b" " if alphabet.suffix else b" " + plain


def _key(symbol: bytes, alphabet: Alphabet) -> int:
    plain = symbol.strip(b" ") or symbol
    return 2 * ord(plain if alphabet.of_bytes else plain.decode()) + (plain != symbol)
