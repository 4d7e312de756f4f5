"""Rules out nearly all the places in a text where none of many byte strings starts.

Each round hashes the first few bytes at every place that is left, and looks the hash up in a table.
The table holds 0 if no string has that hash. Otherwise it holds the length of the shortest string
that does, which is how many bytes the next round may hash there. With `table` and `tables`, the
first round hashes four bytes and keeps `tabl`, and the second hashes five and drops `tabloid`.

The tables are made by sending the strings themselves through the rounds. So a place where a string
starts is always kept, and a collision only keeps a place too many.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tokkit._pretokenize.bits import pack, positions
from tokkit._runtime.arrays import Bytes, Indices, as_array

WIDEST = 8  # the most bytes that a round hashes
_FIRST_WIDTH = 4  # Fewer bytes rule out too little, so shorter strings get rounds of their own.
_ROUNDS = 3
_SLOTS_PER_STRING = 32
_FEW_FIRST_BYTES = 4  # Comparing a text with this many bytes is quicker than hashing it.
_FEW_PLACES = 12  # Checking this many places is quicker than another round.
_STEP = 1 << 15  # how many places are hashed at once, so that the hashes stay in the cache

# Multiplying by entry n hashes the low n bytes of an integer, because the others overflow.
_MULTIPLIERS = np.array(
    [(0x9E3779B97F4A7C15 << 8 * (WIDEST - width)) % 2**64 for width in range(WIDEST + 1)], np.uint64
)
_PADDING = bytes(WIDEST)
_GRAM = np.dtype("<u8")


class Sieve:
    def __init__(self, strings: Sequence[bytes]) -> None:
        short = [string for string in strings if len(string) < _FIRST_WIDTH]
        long = [string for string in strings if len(string) >= _FIRST_WIDTH]
        self._groups = [_Rounds(group) for group in (short, long) if group]

    def places(self, data: bytes | bytearray) -> Indices:
        """The places where a string may start, in order."""
        padded = data + _PADDING
        grams = np.ndarray(len(data), _GRAM, padded, 0, (1,))  # the eight bytes at each place
        if len(self._groups) == 1:
            return self._groups[0].places(data, grams)
        is_kept = np.zeros(len(data), np.bool_)
        for group in self._groups:
            is_kept[group.places(data, grams)] = True
        return is_kept.nonzero()[0]


class _Rounds:
    def __init__(self, strings: Sequence[bytes]) -> None:
        self._first_bytes = list({string[0] for string in strings})
        bits = (len(strings) * _SLOTS_PER_STRING).bit_length()
        grams = np.frombuffer(b"".join((s + _PADDING)[:WIDEST] for s in strings), _GRAM)
        lengths = np.array([min(len(string), WIDEST) for string in strings], np.uint8)
        widths = np.full_like(lengths, min(lengths.min(), _FIRST_WIDTH))
        # numpy takes arrays without dimensions faster than it takes scalars.
        self._shift = np.array(64 - bits, np.uint64)
        self._first_multiplier = np.array(_MULTIPLIERS[widths[0]])
        self._tables: list[Bytes] = []
        for _ in range(_ROUNDS):
            slots = self._slots(grams, _MULTIPLIERS[widths])
            table = np.zeros(1 << bits, np.uint8)
            table[slots] = WIDEST
            np.minimum.at(table, slots, lengths)
            self._tables.append(table)
            widths = table[slots]

    def places(self, data: bytes | bytearray, grams: NDArray[np.uint64]) -> Indices:
        if len(data) <= _STEP:
            return self._sift(grams)
        if len(self._first_bytes) > _FEW_FIRST_BYTES:
            steps = range(0, len(data), _STEP)
            return np.concatenate([self._sift(grams[at : at + _STEP]) + at for at in steps])
        block = as_array(data)
        places = positions(np.bitwise_or.reduce([pack(block == b) for b in self._first_bytes]))
        return places[self._sift(grams[places])]

    def _sift(self, grams: NDArray[np.uint64]) -> Indices:
        """The indices of the grams that pass the rounds."""
        widths = self._tables[0].take(self._slots(grams, self._first_multiplier))
        kept = places = widths.astype(np.bool_).nonzero()[0]
        for table in self._tables[1:]:
            if len(places) <= _FEW_PLACES:
                break
            widths = table.take(self._slots(grams[places], _MULTIPLIERS.take(widths.take(kept))))
            kept = widths.astype(np.bool_).nonzero()[0]
            places = places.take(kept)
        return places

    def _slots(self, grams: NDArray[np.uint64], multipliers: NDArray[np.uint64]) -> Indices:
        return (grams * multipliers >> self._shift).view(np.int64)
