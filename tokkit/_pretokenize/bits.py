"""Masks: sets of positions in a block, with one bit for each byte.

A mask is an array of 64-bit integers, so one operation handles 64 bytes of text. Byte i has bit
`i % 64` of integer `i // 64`, counted from the lowest bit. Masks combine with `&`, `|` and `~`.

    mask            ..11..1.
    after(mask)     ...11..1
    before(mask)    .11..1..
    positions(mask) [2, 3, 6]
"""

import numpy as np
from numpy.typing import NDArray

from tokkit._runtime.arrays import Indices

Bits = NDArray[np.uint64]

_UINT64 = [np.uint64(number) for number in range(65)]  # These are made once, and not for each call.


def pack(flags: NDArray[np.bool_]) -> Bits:
    """Make a mask from a flag for each byte."""
    packed = np.packbits(flags, bitorder="little")
    if len(packed) % 8:
        packed = np.concatenate([packed, np.zeros(-len(packed) % 8, np.uint8)])
    return packed.view(np.uint64)


def after(bits: Bits, distance: int = 1) -> Bits:
    """The positions `distance` bytes after those of `bits`."""
    integers, shift = divmod(distance, 64)
    if integers:
        bits = np.concatenate([np.zeros(integers, np.uint64), bits])[: len(bits)]
    if not shift:
        return bits
    moved = bits << _UINT64[shift]
    moved[1:] |= bits[:-1] >> _UINT64[64 - shift]  # the bits that cross into the next integer
    return moved


def before(bits: Bits, distance: int = 1) -> Bits:
    """The positions `distance` bytes before those of `bits`."""
    integers, shift = divmod(distance, 64)
    if integers:
        bits = np.concatenate([bits, np.zeros(integers, np.uint64)])[integers:]
    if not shift:
        return bits
    moved = bits >> _UINT64[shift]
    moved[:-1] |= bits[1:] << _UINT64[64 - shift]
    return moved


def spread(seeds: Bits, path: Bits, *, backward: bool = False, stride: int = 1) -> Bits:
    """Extend each seed in steps of `stride` bytes, for as long as the steps land on `path`.

        seeds   .1......1..
        path    ..111.11.1.
        result  .1111...11.

    The stride doubles in each round, so a run of n bytes takes log(n) rounds.
    """
    move = before if backward else after
    while True:
        reached = move(seeds, stride) & path & ~seeds
        if not reached.any():
            return seeds
        seeds = seeds | reached
        path = path & move(path, stride)  # A double step needs both its halves to land on the path.
        stride *= 2


def positions(bits: Bits) -> Indices:
    """List the set bits in order. If most of the integers are zero, only the rest are unpacked."""
    occupied = (bits != 0).nonzero()[0]
    is_sparse = len(occupied) * 4 < len(bits)
    integers = bits.take(occupied) if is_sparse else bits
    found = np.unpackbits(integers.view(np.uint8), bitorder="little").view(np.bool_).nonzero()[0]
    return (occupied.take(found >> 6) << 6) | (found & 63) if is_sparse else found


# The next three functions add and subtract bits, because numpy's `add.at` and `subtract.at` are
# fast and its `bitwise_or.at` is not. So no position may occur twice in `places`.


def from_positions(places: Indices, like: Bits) -> Bits:
    """Make a mask of the same length as `like`, with the bits at `places` set."""
    bits = np.zeros(len(like), np.uint64)
    np.add.at(bits, places >> 6, _bit_of(places))
    return bits


def include(bits: Bits, places: Indices) -> None:
    """Set the bits at `places`, in place."""
    np.add.at(bits, places >> 6, _bit_of(places) & ~bits.take(places >> 6))


def remove(bits: Bits, places: Indices) -> None:
    """Clear the bits at `places`, in place."""
    np.subtract.at(bits, places >> 6, _bit_of(places) & bits.take(places >> 6))


def _bit_of(places: Indices) -> Bits:
    """Each position's bit within its own integer."""
    return _UINT64[1] << (places & 63).view(np.uint64)
