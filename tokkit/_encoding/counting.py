"""Counts the tokens of a text."""

from contextlib import suppress

from tokkit._encoding.encoding import Encoding
from tokkit._encoding.missing_bytes import locates_missing_bytes
from tokkit._pretokenize.unicode import to_utf8

_LONG_TEXT = 1 << 14  # For a shorter text, the list of ids costs too little to matter.


@locates_missing_bytes
def count(encoding: Encoding, text: str | bytes) -> int:
    """A long text is encoded block by block into arrays, so no Python object is made for an id."""
    if isinstance(text, bytes) and len(text) >= _LONG_TEXT:
        with suppress(UnicodeDecodeError):  # A block can hold only valid UTF-8.
            text = text.decode()
    if isinstance(text, str) and len(text) >= _LONG_TEXT:
        return sum(len(ids) for ids, _ in encoding.encode_block(bytearray(to_utf8(text))))
    return len(encoding.encode(text))
