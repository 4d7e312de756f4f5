"""Masks: sets of positions in a block, with one bit for each byte.

A mask is an array of 64-bit integers, so one operation handles 64 bytes of text. Byte i has bit
`i % 64` of integer `i // 64`, counted from the lowest bit. Masks combine with `&`, `|` and `~`.

    mask            ..11..1.
    after(mask)     ...11..1
    before(mask)    .11..1..
    positions(mask) [2, 3, 6]
"""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tokkit._runtime.arrays import Bytes, Indices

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


# Operations on runs of set bits, for the masks of a block and of a string alike.
#
# Each takes a `stride`, which is how far a shift must move a mask to go one step. The stride
# doubles in each round, so a run of n steps takes log(n) rounds.


M = TypeVar("M", Mask, int)  # a block's mask, or a string's


def spread(seeds: M, path: M, stride: int) -> M:
    """Extend each seed forward, for as long as the steps land on `path`.

    seeds   .1......1..
    path    ..111.11.1.
    result  .1111...11.
    """
    while reached := seeds << stride & path:
        seeds |= reached
        path &= path << stride  # A double step needs both its halves to land on the path.
        stride *= 2
    return seeds


def spread_back(seeds: M, path: M, stride: int) -> M:
    """The same as `spread`, toward the start of the text."""
    while reached := seeds >> stride & path:
        seeds |= reached
        path &= path >> stride
        stride *= 2
    return seeds


def group_starts(runs: M, size: int, stride: int) -> M:
    """Divide each run from the left into groups of `size` steps, and return where they start.

    runs    .1111111.11
    size 3  .1..1..1.1.
    """
    firsts = runs ^ (path := runs & runs << stride)
    covered = 2  # `path` has the places that end this many steps of a run
    while path and covered < size:
        path &= path << stride
        covered += 1
    return spread(firsts, path, size * stride) if path else firsts


def odd_ones(items: M, path: M, stride: int) -> M:
    """Keep the first, third, fifth... of the items. The count starts again off the `path`.

    items   1.11.1..11.
    path    .11111.1111
    result  1..1....1..
    """
    is_odd = items  # whether the stretch that ends here, of `stride` steps, has an odd number
    while path:
        is_odd ^= is_odd << stride & path
        path &= path << stride
        stride *= 2
    return items & is_odd


LOWERCASE_BIT = 0x20  # Setting it turns an ASCII capital into its lowercase letter.


class Scanner:
    """Compares every byte of a block with a number, and returns the result as a mask.

    It reads the bytes as signed, because numpy compares those twice as fast. The bytes 80 to FF are
    then -128 to -1. Every pass writes to the same buffer, which therefore stays in the CPU's cache.
    """

    def __init__(self, text: Bytes) -> None:
        self._signed = text.view(np.int8)
        # There are flags for at least 8 bytes past the end, and for a multiple of 64 in all.
        self._flags = np.empty((len(text) + 8 + 63) // 64 * 64, np.bool_)
        self._flags[len(text) :] = False
        self._scratch = self._flags[: len(text)].view(np.int8)

    def switch_to(self, text: Bytes) -> None:
        """From now on, scan this text of the same length."""
        self._signed = text.view(np.int8)

    def equal(self, number: int) -> Bits:
        return self._compare(np.equal, self._signed, number)

    def below(self, number: int) -> Bits:
        return self._compare(np.less, self._signed, number)

    def between(self, low: int, high: int, any_case: bool = False) -> Bits:
        """Test a range with one comparison instead of two.

        Addition wraps around, so it can move `low` to -128, the lowest value. The digits 48 to 57,
        for example, become -128 to -119, and no other byte is then below -118.
        """
        values = self._signed
        if any_case:
            values = np.bitwise_or(values, LOWERCASE_BIT, out=self._scratch)
        moved = np.add(values, 128 - low, out=self._scratch)
        return self._compare(np.less, moved, high - low - 127)

    def _compare(self, compare: np.ufunc, values: NDArray[np.int8], number: int) -> Bits:
        compare(values, number, out=self._flags[: len(values)])
        return pack(self._flags)
