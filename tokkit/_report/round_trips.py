"""Finds the first character of a document that comes back changed from encoding and decoding."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tokkit._runtime.arrays import Ids, as_array


class Failure(NamedTuple):
    """A document that decodes to other text."""

    document: int  # counting from 0
    character: str  # the first character of the original that differs, or "" if only more follows


class Encoded(NamedTuple):
    """What one block holds of a document."""

    text: bytearray
    ids: Ids


class RoundTrip:
    """Compares one document with its decoding, block by block.

    At the end of a block, either may be ahead of the other. WordPiece, for example, gives the
    space between two words only with the second. The rest is then compared with the next block.
    """

    def __init__(self, decode: Callable[[Ids], bytes]) -> None:
        self._decode = decode
        self._original = self._decoded = b""
        self._changed: str | None = None

    def add(self, encoded: Encoded) -> None:
        if self._changed is not None:
            return
        original, decoded = self._original + encoded.text, self._decoded + self._decode(encoded.ids)
        if original.startswith(decoded):
            done = _start_of_character(original, len(decoded))
        elif decoded.startswith(original):
            done = len(original)
        else:
            self._changed, done = _first_changed(original, decoded), 0
        self._original, self._decoded = original[done:], decoded[done:]

    def finish(self) -> str | None:
        """The `character` of the document's `Failure`, or None if it came back as it was."""
        if self._changed is None and self._original != self._decoded:
            return _first_changed(self._original, self._decoded)
        return self._changed


def _first_changed(original: bytes, decoded: bytes) -> str:
    size = min(len(original), len(decoded))
    differs = as_array(original)[:size] != as_array(decoded)[:size]
    at = _start_of_character(original, int(np.append(differs, True).argmax()))
    return original[at : at + 4].decode("utf-8", "ignore")[:1]


def _start_of_character(text: bytes, at: int) -> int:
    while at < len(text) and text[at] & 0xC0 == 0x80:  # a UTF-8 continuation byte
        at -= 1
    return at
