"""Finds which characters of a string are letters, digits and so on, as masks in Python's integers.

A call of numpy costs about a microsecond, and an operation on a small integer a twentieth of that.
So for one string, the rules in masks.py run on integers, with a place for each character.

A table first gives each character a byte, with a bit for each of its classes. A short string keeps
that layout: its masks use the lowest bit of each byte, and a step is 8 bits. For a longer string it
pays to have numpy pack the bits, one class after another, so that a step is 1 bit.

    text            a        b        1
    classes         1......1 1......1 .1......      The lowest bit is on the left.
    letter, short   1....... 1....... ........
    letter, long    11.
"""

from itertools import accumulate

import numpy as np

from tokkit._pretokenize.contractions import IN_ANY_CASE, IN_LOWERCASE
from tokkit._pretokenize.runs import group_starts
from tokkit._pretokenize.stand_ins import CASELESS, MARK, stand_ins_of

PACK_FROM = 400  # characters

# The number of each class's bit. There are nine classes for eight bits, so two share one.
_LETTER, _DIGIT, _WHITESPACE, _SPACE, _NEWLINE, _MARK, _UPPERCASE, _LOWERCASE_OR_SLASH = range(8)
_EACH_BIT = (1 << np.arange(8)).astype(np.uint8)[:, None]
# For each length of a short string, the mask of all its places.
_EVERYWHERE = list(accumulate(range(PACK_FROM), lambda mask, _: mask << 8 | 1, initial=0))
_from_bytes = int.from_bytes


def _classes_of(char: bytes) -> int:
    is_in = {
        _LETTER: char.isalpha(),
        _DIGIT: char.isdigit(),
        _WHITESPACE: char.isspace(),
        _SPACE: char == b" ",
        _NEWLINE: char in b"\r\n",
        _UPPERCASE: char.isupper(),
        _LOWERCASE_OR_SLASH: char.islower() or char == b"/",
    }
    return sum(member << bit for bit, member in is_in.items())


_BY_ASCII = bytes(_classes_of(bytes([byte])) for byte in range(128)).ljust(256)
_BY_STAND_IN = bytes(
    {CASELESS: 1 << _LETTER, MARK: 1 << _MARK}.get(byte, classes)
    for byte, classes in enumerate(_BY_ASCII)
)


class StringClasses:
    """The classes of a string's characters. `masks.Classes` says what each member means."""

    __slots__ = (
        *("_classes", "_distance", "_everywhere", "_text"),
        *("digit", "letter", "solid", "space", "step", "whitespace"),
    )

    def __init__(self, text: str) -> None:
        if text.isascii():
            by_character = text.encode().translate(_BY_ASCII)
        else:
            by_character = stand_ins_of(text).translate(_BY_STAND_IN)
        # In both layouts, `classes` holds all the masks, each `distance` bits above the last.
        if len(text) < PACK_FROM:
            classes = _from_bytes(by_character, "little")
            self.step, distance, everywhere = 8, 1, _EVERYWHERE[len(text)]
        else:
            rows = np.packbits(np.frombuffer(by_character, np.uint8) & _EACH_BIT, 1, "little")
            classes = _from_bytes(rows.tobytes(), "little")
            self.step, distance, everywhere = 1, rows.size, (1 << len(text)) - 1
        self._text, self._classes = text, classes
        self._distance, self._everywhere = distance, everywhere
        self.letter = classes & everywhere
        self.digit = classes >> _DIGIT * distance & everywhere
        self.whitespace = classes >> _WHITESPACE * distance & everywhere
        self.space = classes >> _SPACE * distance & everywhere
        self.solid = everywhere ^ self.whitespace

    def newlines(self) -> int:
        return self._classes >> _NEWLINE * self._distance & self._everywhere

    def slashes(self) -> int:
        return self._classes >> _LOWERCASE_OR_SLASH * self._distance & (self.solid ^ self.letter)

    def marks(self) -> int:
        return self._classes >> _MARK * self._distance & self._everywhere

    def uppercase(self) -> int:
        return self._classes >> _UPPERCASE * self._distance & self._everywhere

    def lowercase(self) -> int:
        return self._classes >> _LOWERCASE_OR_SLASH * self._distance & self.letter

    def contractions(self, allowed: int, any_case: bool) -> tuple[int, int]:
        if "'" not in self._text:
            return 0, 0
        step, short, long = self.step, 0, 0
        for match in (IN_ANY_CASE if any_case else IN_LOWERCASE).finditer(self._text):
            start, end = match.span()
            if end - start == 2:
                short |= 1 << start * step
            else:
                long |= 1 << start * step
        short, long = short & allowed, long & allowed
        return short | long, short << 2 * step | long << 3 * step

    def groups(self, runs: int, size: int) -> int:
        return runs if size == 1 else group_starts(runs, size, self.step)

    def whole(self, first_places: int) -> int:
        return first_places

    def first_of(self, last_places: int) -> int:
        return last_places
