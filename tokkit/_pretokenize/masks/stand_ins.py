"""Gives each non-ASCII character a stand-in: an ASCII character of the same class.

`é` is a lowercase letter, so its stand-in is `z`. The digit `٣` has `0`, and `€` has `!`. A test
that finds the ASCII members of a class then finds all the others through their stand-ins.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokkit._pretokenize.blocks import FIRST_GAP_BYTE
from tokkit._pretokenize.unicode import CharacterTable
from tokkit._runtime.arrays import Bytes, Indices

CASELESS = ord("y")  # a letter that is neither uppercase nor lowercase, such as 中
MARK = ord("?")  # a combining mark, such as the accent U+0301
PUNCTUATION = ord("!")
# A stand-in must not be a character that a pattern treats specially, such as a space, a newline or
# a slash, unless it stands for just that.
STAND_INS = CharacterTable(
    {
        r"\p{L}": CASELESS,
        r"[\p{Lu}\p{Lt}]": ord("Z"),
        r"\p{Ll}": ord("z"),
        r"\p{M}": MARK,
        r"\p{N}": ord("0"),
        r"\s": ord("\v"),
        r"[\r\n]": ord("\n"),
        " ": ord(" "),
        "/": ord("/"),
    },
    default=PUNCTUATION,
)


class Leads:
    """The lead bytes of a block, which are at `places`.

    A lead is the first byte of a non-ASCII character, or any byte of a gap. Its value tells which:

        C0 to DF    two bytes       110xxxxx 10xxxxxx
        E0 to EF    three bytes     1110xxxx 10xxxxxx 10xxxxxx
        F0 to F7    four bytes      11110xxx 10xxxxxx 10xxxxxx 10xxxxxx
        F8 to FF    a gap
    """

    def __init__(self, text: Bytes, places: Indices) -> None:
        # `code_points` reads the two bytes after each lead, or else the last byte.
        self._text = text if len(text) >= 3 else np.append(text, np.zeros(3, np.uint8))
        self._places = places
        self._values = text.take(places)
        # The last two kinds are rare, so one pass finds both. These arrays index `places`.
        self._rare = np.flatnonzero(self._values >= 0xF0)
        self.gaps = self._rare[self._values[self._rare] >= FIRST_GAP_BYTE]

        self.gap_places: Indices = places[self.gaps]
        self.are_all_gaps = len(self.gaps) == len(places)
        self.max_character_bytes = 3 if len(self.gaps) == len(self._rare) else 4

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
