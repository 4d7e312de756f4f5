"""Masks: sets of positions in a block, with one bit for each byte.

A mask is an array of 64-bit integers, so one operation handles 64 bytes of text. Byte i has bit
`i % 64` of integer `i // 64`, counted from the lowest bit. Masks combine with `&`, `|` and `~`.

    mask            ..11..1.
    after(mask)     ...11..1
    before(mask)    .11..1..
    positions(mask) [2, 3, 6]
"""

from typing import Any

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


class Mask:
    """A mask with the operators of a Python integer, so that one rule can run on either.

    `<<` is `after` and `>>` is `before`. No operator changes a mask in place.
    """

    __slots__ = ("bits",)

    def __init__(self, bits: Bits) -> None:
        self.bits = bits

    def __and__(self, other: "Mask") -> "Mask":
        return Mask(self.bits & other.bits)

    def __or__(self, other: "Mask") -> "Mask":
        return Mask(self.bits | other.bits)

    def __xor__(self, other: "Mask") -> "Mask":
        return Mask(self.bits ^ other.bits)

    def __invert__(self) -> "Mask":
        return Mask(~self.bits)

    def __lshift__(self, distance: int) -> "Mask":
        return Mask(after(self.bits, distance))

    def __rshift__(self, distance: int) -> "Mask":
        return Mask(before(self.bits, distance))

    def __bool__(self) -> bool:
        return bool(self.bits.view(np.uint8).max(initial=0))  # This is faster than `any`.

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mask) and bool((self.bits == other.bits).all())


def positions(bits: Bits) -> Indices:
    """List the set bits in order. Where most are zero, whole integers or bytes are skipped."""
    for units, shift, share in (bits, 6, 1 / 8), (bits.view(np.uint8), 3, 1 / 2):
        is_occupied = units != 0
        if np.count_nonzero(is_occupied) < share * len(units):
            occupied = is_occupied.nonzero()[0]
            found = _all_positions(units.take(occupied))
            firsts: Indices = occupied.take(found >> shift) << shift
            found &= (1 << shift) - 1
            return found | firsts
    return _all_positions(bits)


def _all_positions(units: NDArray[Any]) -> Indices:
    return np.unpackbits(units.view(np.uint8), bitorder="little").view(np.bool_).nonzero()[0]


# The next two functions add bits, because numpy's `add.at` is fast and its `bitwise_or.at` is not.
# So no position may occur twice in `places`.


def from_positions(places: Indices, like: Bits) -> Bits:
    """Make a mask of the same length as `like`, with the bits at `places` set."""
    if len(places) > 4 * len(like):  # For so many, a flag for each byte is less work.
        flags = np.zeros(64 * len(like), np.bool_)
        flags[places] = True
        return pack(flags)
    bits = np.zeros(len(like), np.uint64)
    np.add.at(bits, places >> 6, _bit_of(places))
    return bits


def include(bits: Bits, places: Indices) -> None:
    """Set the bits at `places`, in place."""
    np.add.at(bits, places >> 6, _bit_of(places) & ~bits.take(places >> 6))


def _bit_of(places: Indices) -> Bits:
    """Each position's bit within its own integer."""
    return _UINT64[1] << (places & 63).view(np.uint64)
