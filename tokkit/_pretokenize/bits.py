"""Sets of positions in a block, one bit a byte, so that one operation handles 64 bytes."""

import numpy as np
from numpy.typing import NDArray

from tokkit._runtime.arrays import Indices

Bits = NDArray[np.uint64]

_SHIFT = [np.uint64(distance) for distance in range(65)]


def pack(flags: NDArray[np.bool_]) -> Bits:
    packed = np.packbits(flags, bitorder="little")
    if len(packed) % 8:
        packed = np.concatenate([packed, np.zeros(-len(packed) % 8, np.uint8)])
    return packed.view(np.uint64)


def after(bits: Bits, distance: int = 1) -> Bits:
    """The positions `distance` bytes after those of `bits`."""
    whole, rest = divmod(distance, 64)
    if whole:
        bits = np.concatenate([np.zeros(whole, np.uint64), bits])[: len(bits)]
    if not rest:
        return bits
    moved = bits << _SHIFT[rest]
    moved[1:] |= bits[:-1] >> _SHIFT[64 - rest]
    return moved


def before(bits: Bits, distance: int = 1) -> Bits:
    """The positions `distance` bytes before those of `bits`."""
    whole, rest = divmod(distance, 64)
    if whole:
        bits = np.concatenate([bits, np.zeros(whole, np.uint64)])[whole:]
    if not rest:
        return bits
    moved = bits >> _SHIFT[rest]
    moved[:-1] |= bits[1:] << _SHIFT[64 - rest]
    return moved


def spread(seeds: Bits, path: Bits, *, backward: bool = False, stride: int = 1) -> Bits:
    """`seeds`, and all that steps of `stride` reach from them while they land on `path`.

    The steps double, so a run of n bytes takes log(n) rounds.
    """
    move = before if backward else after
    while True:
        reached = move(seeds, stride) & path & ~seeds
        if not reached.any():
            return seeds
        seeds = seeds | reached
        path = path & move(path, stride)
        stride *= 2


def positions(bits: Bits) -> Indices:
    """The set bits in order. It costs little when they are few."""
    occupied = (bits != 0).nonzero()[0]
    is_sparse = len(occupied) * 4 < len(bits)
    words = bits.take(occupied) if is_sparse else bits
    found = np.unpackbits(words.view(np.uint8), bitorder="little").view(np.bool_).nonzero()[0]
    return occupied.take(found >> 6) << 6 | found & 63 if is_sparse else found


def from_positions(places: Indices, like: Bits) -> Bits:
    """Distinct positions as bits."""
    bits = np.zeros(len(like), np.uint64)
    np.add.at(bits, places >> 6, _bit_of(places))
    return bits


def include(bits: Bits, places: Indices) -> None:
    """Set the bits at distinct positions. Adding is the one such update that numpy does fast."""
    np.add.at(bits, places >> 6, _bit_of(places) & ~bits.take(places >> 6))


def remove(bits: Bits, places: Indices) -> None:
    np.subtract.at(bits, places >> 6, _bit_of(places) & bits.take(places >> 6))


def _bit_of(places: Indices) -> Bits:
    return _SHIFT[1] << (places & 63).view(np.uint64)
