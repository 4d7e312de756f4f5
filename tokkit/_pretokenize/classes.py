"""Finds which bytes of a block are letters, digits, whitespace and so on, as masks of bits.

For ASCII, a class is a range of bytes, and `_Scanner` compares the whole block with it. Any other
character takes part through an ASCII stand-in of its class (see stand_ins.py). There are two ways
to apply the stand-ins, and each block gets the cheaper one: `_FewNonAscii` keeps them in a list,
and `_ManyNonAscii` writes them into a copy of the block.
"""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from tokkit._pretokenize.bits import (
    Bits,
    after,
    before,
    from_positions,
    include,
    pack,
    positions,
    spread,
)
from tokkit._pretokenize.blocks import FILLER
from tokkit._pretokenize.stand_ins import CASELESS, MARK, Leads
from tokkit._runtime.arrays import Bytes, as_array

_LOWERCASE_BIT = 0x20  # Setting it turns an ASCII capital into its lowercase letter.


class Classes:
    """The classes of a block's bytes. All the bytes of a character have its class.

        text            a  é     1  !      (the two bytes of é are C3 A9)
        letter          1  1  1  .  .
        digit           .  .  .  1  .
        continuation    .  .  1  .  .

    The masks run on past the block as a gap, so that its end looks like the end of any document.
    """

    def __init__(self, data: bytes | bytearray) -> None:
        self.text = as_array(data)
        self._scanner = _Scanner(self.text)
        self._non_ascii = _read_non_ascii(self.text, self._scanner)
        self.is_ascii = self._non_ascii.is_only_gaps
        self.continuation = self._non_ascii.continuation  # a character's bytes after its first
        self.gap, self.gap_start = self._gaps_and_their_starts()

        self.space = self.equal(ord(" "))
        self.whitespace: Bits = self.space | self.between(ord("\t"), ord("\r"))
        self.digit = self.between(ord("0"), ord("9"))
        self.letter = self.between(ord("a"), ord("z"), any_case=True)
        self.solid: Bits = ~(self.whitespace | self.gap)  # what `\S` matches

    def _gaps_and_their_starts(self) -> tuple[Bits, Bits]:
        gaps, like = self._non_ascii.gap_places, self.continuation
        past_the_end = np.arange(len(self.text), 64 * len(like))
        return (
            from_positions(np.append(gaps, past_the_end), like),
            from_positions(gaps[self.text.take(gaps) != FILLER], like),
        )

    def equal(self, byte: int) -> Bits:
        """The bytes that equal `byte`. If it is a stand-in, non-ASCII characters may match too."""
        return self._scanner.equal(byte)

    def between(self, low: int, high: int, *, any_case: bool = False) -> Bits:
        """The characters that lie from `low` to `high` inclusive, or whose stand-ins do."""
        return self._non_ascii.between(low, high, any_case)

    def marks(self) -> Bits:
        """Combining marks, such as the accent U+0301."""
        return np.zeros_like(self.gap) if self.is_ascii else self._non_ascii.with_stand_in(MARK)

    def caseless(self) -> Bits:
        """Letters without case, such as 中. They also count as `between` a and z."""
        return np.zeros_like(self.gap) if self.is_ascii else self._non_ascii.with_stand_in(CASELESS)

    def whole(self, first_bytes: Bits) -> Bits:
        """All the bytes of the characters that start at `first_bytes`."""
        return self._non_ascii.whole(first_bytes)

    def first_of(self, last_bytes: Bits) -> Bits:
        """The first bytes of the characters that end at `last_bytes`."""
        if self.is_ascii or not (last_bytes & self.continuation).any():
            return last_bytes
        return spread(last_bytes, before(self.continuation), backward=True) & ~self.continuation


class _Scanner:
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

    def between(self, low: int, high: int, any_case: bool) -> Bits:
        """Test a range with one comparison instead of two.

        Addition wraps around, so it can move `low` to -128, the lowest value. The digits 48 to 57,
        for example, become -128 to -119, and no other byte is then below -118.
        """
        values = self._signed
        if any_case:
            values = np.bitwise_or(values, _LOWERCASE_BIT, out=self._scratch)
        moved = np.add(values, 128 - low, out=self._scratch)
        return self._compare(np.less, moved, high - low - 127)

    def _compare(self, compare: np.ufunc, values: NDArray[np.int8], number: int) -> Bits:
        compare(values, number, out=self._flags[: len(values)])
        return pack(self._flags)


def _read_non_ascii(text: Bytes, scanner: _Scanner) -> "_NonAscii":
    """Non-ASCII bytes count as few if fewer than one in eight groups of 64 bytes has any."""
    mask = scanner.below(0)
    are_few = np.count_nonzero(mask) * 8 < len(mask)
    return _FewNonAscii(text, scanner, mask) if are_few else _ManyNonAscii(text, scanner, mask)


class _NonAscii(ABC):
    """A block's non-ASCII bytes, which belong to characters or to gaps."""

    def __init__(self, scanner: _Scanner, mask: Bits, continuation: Bits, leads: Leads) -> None:
        self._scanner = scanner
        self._mask = mask
        self._max_character_bytes = leads.max_character_bytes
        self.continuation = continuation
        self.gap_places = leads.gap_places
        self.is_only_gaps = leads.are_all_gaps  # If so, no stand-ins are looked up.

    @abstractmethod
    def between(self, low: int, high: int, any_case: bool) -> Bits:
        """All the bytes of the characters in a range, with stand-ins counted."""

    @abstractmethod
    def with_stand_in(self, stand_in: int) -> Bits:
        """All the bytes of the non-ASCII characters that have this stand-in."""

    def whole(self, first_bytes: Bits) -> Bits:
        found = first_bytes
        if not self.is_only_gaps and (found & self._mask).any():
            for _ in range(self._max_character_bytes - 1):
                found = found | (after(found) & self.continuation)
        return found


class _FewNonAscii(_NonAscii):
    """Lists the non-ASCII bytes with their stand-ins, which saves passes over the block.

    A scan of the block finds only the ASCII members of a class. The list then adds the others.

        text        c  a  f  é     !
        bytes       63 61 66 C3 A9 21
        places               3  4
        stand-ins            z  z
    """

    def __init__(self, text: Bytes, scanner: _Scanner, mask: Bits) -> None:
        self._places = positions(mask)
        is_lead = text.take(self._places) >= 0xC0
        continuation = from_positions(self._places[~is_lead], mask)
        leads = Leads(text, self._places[is_lead])
        super().__init__(scanner, mask, continuation, leads)
        if not self.is_only_gaps:
            # Each byte gets the stand-in of the last lead at or before it.
            self._stand_ins = leads.stand_ins()[is_lead.cumsum() - 1]

    def between(self, low: int, high: int, any_case: bool) -> Bits:
        found = self._scanner.between(low, high, any_case)
        if not self.is_only_gaps:
            stand_ins = self._stand_ins | (_LOWERCASE_BIT if any_case else 0)
            include(found, self._places[(low <= stand_ins) & (stand_ins <= high)])
        return found

    def with_stand_in(self, stand_in: int) -> Bits:
        return from_positions(self._places[self._stand_ins == stand_in], self._mask)


class _ManyNonAscii(_NonAscii):
    """Writes each stand-in over its character's first byte, in a copy of the block.

    A scan of the copy finds the first byte of every member of a class. `whole` then adds the rest.

        text        é     1  中
        bytes       C3 A9 31 E4 B8 AD
        the copy    z  A9 1  y  B8 AD
    """

    def __init__(self, text: Bytes, scanner: _Scanner, mask: Bits) -> None:
        continuation = scanner.below(0xC0 - 256)  # the bytes 80 to BF
        places = positions(mask ^ continuation)
        copy = np.concatenate([text, np.zeros(2, np.uint8)])  # `Leads` reads two bytes ahead.
        leads = Leads(copy, places)
        super().__init__(scanner, mask, continuation, leads)
        if not self.is_only_gaps:
            copy[places] = leads.stand_ins()
            scanner.switch_to(copy[: len(text)])

    def between(self, low: int, high: int, any_case: bool) -> Bits:
        return self.whole(self._scanner.between(low, high, any_case))

    def with_stand_in(self, stand_in: int) -> Bits:
        return self.whole(self._scanner.equal(stand_in) & self._mask)
