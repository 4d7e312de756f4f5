"""Gives each non-ASCII character a stand-in: an ASCII character of the same class.

`é` is a lowercase letter, so its stand-in is `z`. The digit `٣` has `0`, and `€` has `!`. A test
that finds the ASCII members of a class then finds all the others through their stand-ins.
"""

from typing import Any

import numpy as np
import regex
from numpy.typing import NDArray

from tokkit._pretokenize.blocks import FIRST_GAP_BYTE
from tokkit._runtime.arrays import Bytes, Indices

CASELESS = ord("y")  # a letter that is neither uppercase nor lowercase, such as 中
MARK = ord("?")  # a combining mark, such as the accent U+0301
_OTHER = ord("!")
# Later entries override earlier ones. A stand-in must not be a character that a pattern treats
# specially, such as a space, a newline, a slash or an apostrophe.
_STAND_IN_BY_CLASS = {
    r"\p{L}": CASELESS,
    r"[\p{Lu}\p{Lt}]": ord("Z"),
    r"\p{Ll}": ord("z"),
    r"\p{M}": MARK,
    r"\p{N}": ord("0"),
    r"\s": ord("\v"),
}

# The table holds the stand-in of each code point, from `regex`'s own Unicode data. A page of it is
# filled when a text first needs it, and holds zeros until then.
_table = np.zeros(0x110000, np.uint8)
_PAGE_SIZE = 256


class Leads:
    """The lead bytes of a block, which are at `places`.

    A lead is the first byte of a non-ASCII character, or any byte of a gap. Its value tells which:

        C0 to DF    two bytes       110xxxxx 10xxxxxx
        E0 to EF    three bytes     1110xxxx 10xxxxxx 10xxxxxx
        F0 to F7    four bytes      11110xxx 10xxxxxx 10xxxxxx 10xxxxxx
        F8 to FF    a gap
    """

    def __init__(self, text: Bytes, places: Indices) -> None:
        self._text = text
        self._places = places
        self._values = text.take(places)
        # The last two kinds are rare, so one pass finds both. These arrays index `places`.
        self._rare = np.flatnonzero(self._values >= 0xF0)
        self._gaps = self._rare[self._values[self._rare] >= FIRST_GAP_BYTE]

        self.gap_places: Indices = places[self._gaps]
        self.are_all_gaps = len(self._gaps) == len(places)
        self.max_character_bytes = 3 if len(self._gaps) == len(self._rare) else 4

    def stand_ins(self) -> Bytes:
        """Return a stand-in for each lead. The text must have at least three bytes."""
        stand_ins = look_up(self.code_points())
        stand_ins[self._gaps] = _OTHER
        return stand_ins

    def code_points(self) -> NDArray[Any]:
        """Decode all the characters at once. A gap gets a number that means nothing."""
        text, places, values = self._text, self._places, self._values
        code = (values & 0x1F).astype(np.uint16) << 6 | text[1:].take(places, mode="clip") & 0x3F
        # Where there is a third byte, multiplying by 64 makes room for its six bits.
        has_third = (values >= 0xE0).view(np.uint8)
        code = code * (has_third * 63 + 1) | text[2:].take(places, mode="clip") & has_third * 0x3F
        four = self._rare[values[self._rare] < FIRST_GAP_BYTE]
        if not len(four):
            return np.asarray(code)
        # Only characters of four bytes need more than 16 bits.
        wide: NDArray[Any] = code.astype(np.uint32)
        wide[four] = (wide[four] & 0x7FFF) << 6 | text.take(places[four] + 3, mode="clip") & 0x3F
        return wide


def look_up(code_points: NDArray[Any]) -> Bytes:
    """Return the stand-in of each code point. For an ASCII one, the result means nothing."""
    stand_ins = _table.take(code_points)
    if stand_ins.all():
        return stand_ins
    _fill_pages(np.flatnonzero(np.bincount(code_points[stand_ins == 0] // _PAGE_SIZE)))
    return _table.take(code_points)


def _fill_pages(pages: Indices) -> None:
    code_points = (pages[:, None] * _PAGE_SIZE + np.arange(_PAGE_SIZE)).ravel()
    characters = code_points.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
    stand_ins = np.full(len(code_points), _OTHER, np.uint8)
    for pattern, stand_in in _STAND_IN_BY_CLASS.items():
        for run in regex.finditer(pattern + "+", characters):
            stand_ins[run.start() : run.end()] = stand_in
    _table[code_points] = stand_ins  # Other threads read the table, so it gets only final values.
