"""Which bytes of a block are letters, digits, whitespace and so on, as bits."""

from typing import Any

import numpy as np
import regex
from numpy.typing import NDArray

from tokkit._block import FILLER, FIRST_GAP_BYTE, Bytes, Indices, as_array
from tokkit._pretokenize.bits import Bits, after, before, from_positions, pack, positions, spread

# A character beyond ASCII is overwritten with an ASCII stand-in for its class. After that,
# arithmetic on bytes classes the whole block. Later entries override earlier ones.
_CASELESS, _MARK, _OTHER = b"y?!"
_STAND_INS = {
    r"\p{L}": _CASELESS,
    r"[\p{Lu}\p{Lt}]": ord("Z"),
    r"\p{Ll}": ord("z"),
    r"\p{M}": _MARK,
    r"\p{N}": ord("0"),
    r"\s": ord("\v"),
}
_PAGE = 4096
_stand_ins = np.zeros(0x110000, np.uint8)  # by code point; a page is filled when first needed


class Classes:
    """The classes of a block's bytes. All the bytes of a character have its class.

    The block is padded with a gap, so that its end looks like the end of any document.
    """

    def __init__(self, data: bytes | bytearray) -> None:
        size = (len(data) + 8 + 63) // 64 * 64
        self.original = as_array(data)
        self.text = np.empty(size, np.uint8)
        self.text[: len(data)] = self.original
        self.text[len(data) :] = ord("!")
        self._signed = self.text.view(np.int8)  # numpy compares signed bytes twice as fast
        self._numbers = np.empty(size, np.int8)
        self._flags = np.empty(size, np.bool_)

        high = self._below(self._signed, 0)
        self._has_few = np.count_nonzero(high) * 8 < len(high)  # so a pass over the block is dearer
        if self._has_few:
            places = positions(high)
            is_lead = self.text.take(places) >= 0xC0
            self.continuation, leads = from_positions(places[~is_lead], high), places[is_lead]
        else:
            self.continuation = self._below(self._signed, -0x40)
            leads = positions(high ^ self.continuation)
        self._high = high
        first = self.text.take(leads)
        rare = np.flatnonzero(first >= 0xF0)
        gaps = leads[rare[first[rare] >= FIRST_GAP_BYTE]]
        self.gap = from_positions(np.append(gaps, np.arange(len(data), size)), high)
        self.gap_start = from_positions(gaps[self.text.take(gaps) != FILLER], high)
        self.is_ascii = len(gaps) == len(leads)
        self._longest = 3 if len(gaps) == len(rare) else 4  # character, in bytes
        if not self.is_ascii:
            stand_ins = _look_up(_code_points(self.text, leads, first, rare))
            if self._has_few:
                self.text[places] = stand_ins[is_lead.cumsum() - 1]
            else:  # only the first bytes, and `between` spreads their class
                self.text[leads] = stand_ins
            self.text[gaps] = _OTHER

        self.space = self.equal(ord(" "))
        self.whitespace: Bits = self.space | self.between(ord("\t"), ord("\r"))
        self.digit = self.between(ord("0"), ord("9"))
        either_case = np.bitwise_or(self._signed, 0x20, out=self._numbers)
        self.letter = self.between(ord("a"), ord("z"), either_case)
        self.solid: Bits = ~(self.whitespace | self.gap)

    def marks(self) -> Bits:
        return self._standing_in(_MARK)

    def caseless(self) -> Bits:
        """These letters also count as `between` a and z."""
        return self._standing_in(_CASELESS)

    def _standing_in(self, byte: int) -> Bits:
        return np.zeros_like(self.gap) if self.is_ascii else self.whole(self.equal(byte) & self._high)

    def equal(self, byte: int) -> Bits:
        return pack(np.equal(self.text, byte, out=self._flags))

    def between(self, low: int, high: int, values: NDArray[np.int8] | None = None) -> Bits:
        """Adding wraps round, which moves the range to the lowest numbers there are."""
        np.add(self._signed if values is None else values, 128 - low, out=self._numbers)
        found = self._below(self._numbers, high - low - 127)
        return found if self._has_few else self.whole(found)

    def _below(self, values: NDArray[np.int8], limit: int) -> Bits:
        return pack(np.less(values, limit, out=self._flags))

    def whole(self, first_bytes: Bits) -> Bits:
        """All the bytes of the characters that start at `first_bytes`."""
        if not self.is_ascii and (first_bytes & self._high).any():
            for _ in range(self._longest - 1):
                first_bytes = first_bytes | after(first_bytes) & self.continuation
        return first_bytes

    def first_of(self, last_bytes: Bits) -> Bits:
        """The first bytes of the characters that end at `last_bytes`."""
        if self.is_ascii or not (last_bytes & self.continuation).any():
            return last_bytes
        return spread(last_bytes, before(self.continuation), backward=True) & ~self.continuation


def _code_points(text: Bytes, leads: Indices, first: Bytes, rare: Indices) -> NDArray[Any]:
    """Of the characters at `leads`. Those at `leads[rare]` have four bytes, or are gaps."""
    code = (first & 0x1F).astype(np.uint16) << 6 | text[1:].take(leads) & 0x3F
    has_three = (first >= 0xE0).view(np.uint8)
    code = code * (has_three * 63 + 1) | text[2:].take(leads) & has_three * 0x3F
    four = rare[first[rare] < FIRST_GAP_BYTE]
    if not len(four):
        return np.asarray(code)
    wide: NDArray[Any] = code.astype(np.uint32)
    wide[four] = (wide[four] & 0x7FFF) << 6 | text[leads[four] + 3] & 0x3F
    return wide


def _look_up(code: NDArray[Any]) -> Bytes:
    found = _stand_ins.take(code)
    if found.all():
        return found
    for start in (np.unique(code[found == 0] // _PAGE) * _PAGE).tolist():
        characters = "".join(map(chr, range(start, start + _PAGE)))
        page = np.full(_PAGE, _OTHER, np.uint8)
        for pattern, stand_in in _STAND_INS.items():
            for run in regex.finditer(pattern + "+", characters):
                page[run.start() : run.end()] = stand_in
        _stand_ins[start : start + _PAGE] = page
    return _stand_ins.take(code)
