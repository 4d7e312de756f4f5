"""Finds which characters of a string are letters, digits and so on, as masks in Python's integers.

A call of numpy costs about a microsecond, and an operation on a small integer a twentieth of that.
So for one string, the rules in rules.py run on integers, with a place for each character.

A table first gives each character a byte, with a bit for each of its classes. `ShortString` keeps
that layout, and its masks use the lowest bit of each byte. For a `LongString` it pays to have numpy
pack the bits, so that each operation has an eighth of the work.

    text            a        b        1
    classes         1......1 1......1 .1......      The lowest bit is on the left.
    letter, short   1....... 1....... ........
    letter, long    11.
"""

from itertools import accumulate

import numpy as np

from tokkit._pretokenize.masks import contractions
from tokkit._pretokenize.masks.bits import group_starts
from tokkit._pretokenize.masks.stand_ins import CASELESS, MARK, STAND_INS

LONG_STRING = 400  # From this many characters on, packing the bits is worth its cost.

# The number of each class's bit. There are nine classes for eight bits, so two share one.
_LETTER, _DIGIT, _WHITESPACE, _SPACE, _NEWLINE, _MARK, _UPPERCASE, _LOWERCASE_OR_SLASH = range(8)
_EACH_BIT = (1 << np.arange(8)).astype(np.uint8)[:, None]
# For each length of a short string, the mask of all its places.
_EVERYWHERE = list(accumulate(range(LONG_STRING), lambda mask, _: mask << 8 | 1, initial=0))
_from_bytes = int.from_bytes


def _classes_of_ascii(char: bytes) -> int:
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


_BY_ASCII = bytes(_classes_of_ascii(bytes([byte])) for byte in range(128)).ljust(256)
_BY_STAND_IN = bytearray(_BY_ASCII)
_BY_STAND_IN[CASELESS], _BY_STAND_IN[MARK] = 1 << _LETTER, 1 << _MARK


def _classes_of(text: str) -> bytes:
    """Return a byte for each character, with a bit for each of its classes.

    Callers translate ASCII text with `_BY_ASCII` instead, which is much faster.
    """
    return STAND_INS.look_up_text(text).translate(_BY_STAND_IN)


class _String:
    """The classes of a string's characters. `rules.Classes` says what each member means.

    A string with a lone surrogate raises UnicodeEncodeError.
    """

    __slots__ = ("_text", "digit", "letter", "solid", "space", "step", "whitespace")
    _text: str
    step: int
    letter: int
    digit: int
    whitespace: int
    space: int
    solid: int

    def _mask(self, bit: int) -> int:
        raise NotImplementedError

    def newlines(self) -> int:
        return self._mask(_NEWLINE)

    def slashes(self) -> int:
        return self._mask(_LOWERCASE_OR_SLASH) & ~self.letter

    def marks(self) -> int:
        return 0 if self._text.isascii() else self._mask(_MARK)

    def uppercase(self) -> int:
        return self._mask(_UPPERCASE)

    def lowercase(self) -> int:
        return self._mask(_LOWERCASE_OR_SLASH) & self.letter

    def contractions(self, allowed: int, any_case: bool) -> tuple[int, int]:
        if "'" not in self._text:
            return 0, 0
        step = self.step
        short, long = contractions.in_string(self._text, step, any_case)
        short, long = short & allowed, long & allowed
        return short | long, short << 2 * step | long << 3 * step

    def groups(self, runs: int, size: int) -> int:
        return runs if size == 1 else group_starts(runs, size, self.step)

    def whole(self, first_places: int) -> int:
        return first_places

    def first_of(self, last_places: int) -> int:
        return last_places


class ShortString(_String):
    """Masks with a byte for each character, for up to `LONG_STRING` characters."""

    __slots__ = ("_classes", "_everywhere")

    def __init__(self, text: str) -> None:
        self._text, self.step = text, 8
        each = text.encode().translate(_BY_ASCII) if text.isascii() else _classes_of(text)
        self._classes = classes = _from_bytes(each, "little")
        self._everywhere = everywhere = _EVERYWHERE[len(text)]
        self.letter = classes & everywhere
        self.digit = classes >> _DIGIT & everywhere
        self.whitespace = classes >> _WHITESPACE & everywhere
        self.space = classes >> _SPACE & everywhere
        self.solid = everywhere ^ self.whitespace

    def newlines(self) -> int:
        return self._classes >> _NEWLINE & self._everywhere  # Most rules ask, so it saves a call.

    def _mask(self, bit: int) -> int:
        return self._classes >> bit & self._everywhere


class LongString(_String):
    """Masks with a bit for each character."""

    __slots__ = ("_rows", "_size")

    def __init__(self, text: str) -> None:
        self._text, self.step = text, 1
        each = text.encode().translate(_BY_ASCII) if text.isascii() else _classes_of(text)
        flags = np.frombuffer(each, np.uint8) & _EACH_BIT
        self._rows = np.packbits(flags, 1, "little").tobytes()  # a row for each class
        self._size = len(self._rows) // 8
        self.letter = self._mask(_LETTER)
        self.digit = self._mask(_DIGIT)
        self.whitespace = self._mask(_WHITESPACE)
        self.space = self._mask(_SPACE)
        self.solid = ((1 << len(text)) - 1) ^ self.whitespace

    def _mask(self, bit: int) -> int:
        return _from_bytes(self._rows[bit * self._size : (bit + 1) * self._size], "little")
