"""Which bytes of a block are letters, digits, whitespace and so on, as bits."""

from typing import Any

import numpy as np
import regex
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
from tokkit._pretokenize.blocks import FILLER, FIRST_GAP_BYTE
from tokkit._runtime.arrays import Bytes, Indices, as_array

# Arithmetic on bytes classes the whole block. A character beyond ASCII takes part as an ASCII
# stand-in for its class. Later entries override earlier ones.
_CASELESS, _MARK, _OTHER = b"y?!"
_STAND_INS = {
    r"\p{L}": _CASELESS,
    r"[\p{Lu}\p{Lt}]": ord("Z"),
    r"\p{Ll}": ord("z"),
    r"\p{M}": _MARK,
    r"\p{N}": ord("0"),
    r"\s": ord("\v"),
}
_PAGE = 256
_stand_ins = np.zeros(0x110000, np.uint8)  # by code point; a page is filled when first needed


class Classes:
    """The classes of a block's bytes. All the bytes of a character have its class.

    The bits run on past the block as a gap, so that its end looks like the end of any document.
    """

    def __init__(self, data: bytes | bytearray) -> None:
        self.text = text = as_array(data)
        self._signed = text.view(np.int8)  # numpy compares signed bytes twice as fast
        self._flags = np.empty((len(data) + 8 + 63) // 64 * 64, np.bool_)
        self._flags[len(data) :] = False
        self._numbers = self._flags[: len(data)].view(np.int8)  # one buffer stays in the cache

        self._high = high = self._test(np.less, self._signed, 0)
        # Where bytes beyond ASCII are few, a list of them is cheaper than a pass over the block.
        self._few = positions(high) if np.count_nonzero(high) * 8 < len(high) else None
        if self._few is not None:
            is_lead = text.take(self._few) >= 0xC0
            self.continuation = from_positions(self._few[~is_lead], high)
            leads = self._few[is_lead]
        else:
            self.continuation = self._test(np.less, self._signed, -0x40)
            leads = positions(high ^ self.continuation)
            text = np.concatenate([text, np.zeros(2, np.uint8)])
        first = text.take(leads)
        rare = np.flatnonzero(first >= 0xF0)
        which_gaps = rare[first[rare] >= FIRST_GAP_BYTE]
        gaps = leads[which_gaps]
        self.gap = from_positions(np.append(gaps, np.arange(len(data), len(self._flags))), high)
        self.gap_start = from_positions(gaps[text.take(gaps) != FILLER], high)
        self.is_ascii = len(gaps) == len(leads)
        self._longest = 3 if len(gaps) == len(rare) else 4  # character, in bytes
        if not self.is_ascii:
            stand_ins = _look_up(_code_points(text, leads, first, rare))
            stand_ins[which_gaps] = _OTHER
            if self._few is not None:
                self._stand_ins = stand_ins[is_lead.cumsum() - 1]
            else:
                text[leads] = stand_ins
                self._signed = text[: len(data)].view(np.int8)

        self.space = self.equal(ord(" "))
        self.whitespace: Bits = self.space | self.between(ord("\t"), ord("\r"))
        self.digit = self.between(ord("0"), ord("9"))
        self.letter = self.between(ord("a"), ord("z"), any_case=True)
        self.solid: Bits = ~(self.whitespace | self.gap)

    def marks(self) -> Bits:
        return self._standing_in(_MARK)

    def caseless(self) -> Bits:
        """These letters also count as `between` a and z."""
        return self._standing_in(_CASELESS)

    def _standing_in(self, byte: int) -> Bits:
        if self.is_ascii:
            return np.zeros_like(self.gap)
        if self._few is not None:
            return from_positions(self._few[self._stand_ins == byte], self.gap)
        return self.whole(self.equal(byte) & self._high)

    def equal(self, byte: int) -> Bits:
        """Characters beyond ASCII may match too, if the byte is a stand-in."""
        return self._test(np.equal, self._signed, byte)

    def between(self, low: int, high: int, *, any_case: bool = False) -> Bits:
        """Adding wraps round, which moves the range to the lowest numbers there are."""
        values = np.bitwise_or(self._signed, 0x20, out=self._numbers) if any_case else self._signed
        found = self._test(np.less, np.add(values, 128 - low, out=self._numbers), high - low - 127)
        if self._few is None:
            return self.whole(found)
        if not self.is_ascii:
            stand_ins = self._stand_ins | 0x20 * any_case
            include(found, self._few[(low <= stand_ins) & (stand_ins <= high)])
        return found

    def _test(self, compare: np.ufunc, values: NDArray[np.int8], number: int) -> Bits:
        compare(values, number, out=self._flags[: len(values)])
        return pack(self._flags)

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
    code = (first & 0x1F).astype(np.uint16) << 6 | text[1:].take(leads, mode="clip") & 0x3F
    has_three = (first >= 0xE0).view(np.uint8)
    code = code * (has_three * 63 + 1) | text[2:].take(leads, mode="clip") & has_three * 0x3F
    four = rare[first[rare] < FIRST_GAP_BYTE]
    if not len(four):
        return np.asarray(code)
    wide: NDArray[Any] = code.astype(np.uint32)
    wide[four] = (wide[four] & 0x7FFF) << 6 | text.take(leads[four] + 3, mode="clip") & 0x3F
    return wide


def _look_up(code: NDArray[Any]) -> Bytes:
    found = _stand_ins.take(code)
    if found.all():
        return found
    pages = np.flatnonzero(np.bincount(code[found == 0] // _PAGE))
    new = (pages[:, None] * _PAGE + np.arange(_PAGE)).ravel()
    characters = new.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
    stand_ins = np.full(len(new), _OTHER, np.uint8)
    for pattern, stand_in in _STAND_INS.items():
        for run in regex.finditer(pattern + "+", characters):
            stand_ins[run.start() : run.end()] = stand_in
    _stand_ins[new] = stand_ins
    return _stand_ins.take(code)
