"""Turns counted words into the symbols of an alphabet of pieces, with numpy.

A symbol is a character or a byte. WordPiece marks a word's first symbol, and BPE with a suffix
marks its last. In arrays, a symbol is its *key*: twice its code point, plus one if it is marked.
"""

import sys
from collections import Counter
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from tokkit._counts.words import Words
from tokkit._model.alphabet import Alphabet
from tokkit._runtime.arrays import Ids, Indices
from tokkit._runtime.workers import Workers

NO_TOKEN = -1
_BATCH_BYTES = 1 << 18  # The arrays for so many bytes stay in the processor's cache.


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


def cut_around(
    barriers: NDArray[np.bool_], offsets: Indices, counts: Indices
) -> tuple[Indices, Indices]:
    """The words' offsets and counts, once each flagged place has become a word of its own."""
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
