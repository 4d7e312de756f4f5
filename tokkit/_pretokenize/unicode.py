"""Code points, tables of their classes, and surrogates.

Every class of characters, such as the letters, is found by asking `regex` (`members`). So the fast
ways to split have the same Unicode data as the regexes that define them.
"""

from codecs import utf_32_le_encode
from collections.abc import Mapping
from typing import Any

import numpy as np
import regex
from numpy.typing import NDArray

from tokkit._pretokenize.fragments import Origins
from tokkit._runtime.arrays import Bytes

CODE_POINTS = 0x110000
_PAGE_SIZE = 256
_UTF32 = np.dtype("<u4")


class CharacterTable:
    r"""Gives each character a byte, which must not be 0, by the last of the sets that holds it.

    `CharacterTable({r"\p{L}": 1, r"\p{Lu}": 2}, 3)` gives 1 for `é`, 2 for `É` and 3 for `!`.

    A text uses few of the million code points. So each page of the table holds zeros until a text
    first needs it. Threads may share a table.
    """

    def __init__(self, value_by_set: Mapping[str, int], default: int) -> None:
        self._value_by_set, self._default = value_by_set, default
        self._values = np.zeros(CODE_POINTS, np.uint8)

    def look_up(self, codes: NDArray[Any]) -> Bytes:
        values = self._values.take(codes)
        if values.all():
            return values
        self._fill_pages(codes[values == 0])
        return self._values.take(codes)

    def look_up_text(self, text: str) -> bytes:
        """The same for a string, at less cost per call. A surrogate raises UnicodeEncodeError."""
        codes = np.frombuffer(utf_32_le_encode(text)[0], _UTF32)
        values = self._values.take(codes).tobytes()
        return self.look_up(codes).tobytes() if 0 in values else values

    def _fill_pages(self, needed: NDArray[Any]) -> None:
        pages = np.flatnonzero(np.bincount(needed.astype(np.int64) // _PAGE_SIZE))
        codes = (pages[:, None] * _PAGE_SIZE + np.arange(_PAGE_SIZE)).ravel()
        text, values = from_code_points(codes), np.full(len(codes), self._default, np.uint8)
        for characters, value in self._value_by_set.items():
            values[members(characters, text)] = value
        self._values[codes] = values  # Other threads read the table, so it gets only final values.


def members(characters: str, text: str) -> NDArray[np.bool_]:
    r"""For each character of the text, whether it is in a regex's set, such as `[\s\d]`."""
    flags = np.zeros(len(text), np.bool_)
    for run in regex.finditer(f"{characters}++", text):
        flags[run.start() : run.end()] = True
    return flags


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), _UTF32)


def from_code_points(codes: NDArray[np.integer]) -> str:
    """Unlike decoding, this is not slowed down by surrogates. The last code point must not be 0."""
    return str(codes.astype(np.uint32, copy=False).view(f"U{len(codes)}").item())


def without_surrogates(text: str) -> str:
    r"""Return the text itself if it has no surrogates. Encoding it is the quickest way to tell.

    A high surrogate and the low one after it become the character that they stand for, so
    `"\ud83d\udc4d"` becomes U+1F44D. Any other surrogate becomes U+FFFD. tiktoken does the same.
    """
    try:
        text.encode()
    except UnicodeEncodeError:
        return _through_utf16(text)
    return text


def to_utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        return _through_utf16(text).encode()


def with_origins(text: str) -> tuple[str, Origins]:
    """Return the text without surrogates, and where each of its characters is in `text`."""
    result = without_surrogates(text)
    edges = np.arange(len(text) + 1, dtype=np.int64)
    if len(result) < len(text):
        codes = code_points(text)
        is_high, is_low = codes >> 10 == 0xD800 >> 10, codes >> 10 == 0xDC00 >> 10
        edges = np.delete(edges, np.flatnonzero(is_high[:-1] & is_low[1:]) + 1)
    return result, (edges[:-1], edges[1:])


def splits_surrogate_pair(text: str, place: int) -> bool:
    """Whether the place is between two surrogates that together stand for one character."""
    if not 0 < place < len(text):
        return False
    return "\ud800" <= text[place - 1] <= "\udbff" and "\udc00" <= text[place] <= "\udfff"


class Utf8Stream:
    """Does what `to_utf8` does, for a text whose pieces may end between the halves of a pair."""

    def __init__(self) -> None:
        self._held = ""  # a high surrogate that waits for the next piece

    def encode(self, piece: str, final: bool = False) -> bytes:
        text, self._held = self._held + piece, ""
        try:
            return text.encode()
        except UnicodeEncodeError:
            if not final and "\ud800" <= text[-1] <= "\udbff":
                text, self._held = text[:-1], text[-1]
            return _through_utf16(text).encode()


def _through_utf16(text: str) -> str:
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
