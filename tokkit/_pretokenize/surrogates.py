r"""Deals with the surrogates that a `str` may hold, and that UTF-8 can't.

A high surrogate and the low one after it become the character that they stand for, so
`"\ud83d\udc4d"` becomes U+1F44D. Any other surrogate becomes U+FFFD. tiktoken does the same.
"""

import numpy as np

from tokkit._pretokenize.fragments import Origins
from tokkit._pretokenize.unicode import code_points


def without_surrogates(text: str) -> str:
    """Return the text itself if it has no surrogates. Encoding it is the quickest way to tell."""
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
