"""Finds the contractions 's 'd 'm 't 'll 've and 're, in a block or in a string."""

import re

import numpy as np
from numpy.typing import NDArray

from tokkit._runtime.arrays import Bytes, Indices, as_array

_ENDINGS = ["s", "d", "m", "t", "ll", "ve", "re"]

# With case ignored, the long s (ſ) is an s too.
_IN_LOWERCASE = re.compile(f"'(?:{'|'.join(_ENDINGS)})")
_IN_ANY_CASE = re.compile(_IN_LOWERCASE.pattern, re.IGNORECASE)
MANY = 64  # If a string has more contractions than this, numpy finds them faster than a loop does.


def _lengths() -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Tables of a contraction's length in bytes, or 0, by the two bytes after its apostrophe."""
    lowercase = np.zeros((256, 256), np.uint8)
    for ending in _ENDINGS:
        lowercase[tuple(ending.encode())] = 1 + len(ending)
    lowered = list(bytes(range(256)).lower())
    any_case = lowercase[np.ix_(lowered, lowered)]
    any_case[tuple("ſ".encode())] = 3
    return lowercase, any_case


_LOWERCASE_LENGTHS, _ANY_CASE_LENGTHS = _lengths()


def in_block(text: Bytes, apostrophes: Indices, any_case: bool) -> tuple[Indices, Indices]:
    """The starts and the ends of the contractions at any of these apostrophes."""
    pairs = text.take(apostrophes + 1, mode="clip").astype(np.uint16) << 8
    pairs |= text.take(apostrophes + 2, mode="clip")
    lengths = (_ANY_CASE_LENGTHS if any_case else _LOWERCASE_LENGTHS).take(pairs)
    ends = apostrophes + lengths
    found = (lengths > 0) & (ends <= len(text))
    return apostrophes[found], ends[found]


def in_string(text: str, step: int, any_case: bool) -> tuple[int, int]:
    """Masks of the apostrophes of the contractions that have one letter, and of those with two."""
    short = long = 0
    for count, match in enumerate((_IN_ANY_CASE if any_case else _IN_LOWERCASE).finditer(text)):
        if count == MANY:
            return _all_at_once(text, step, any_case)
        start, end = match.span()
        if end - start == 2:
            short |= 1 << start * step
        else:
            long |= 1 << start * step
    return short, long


def _all_at_once(text: str, step: int, any_case: bool) -> tuple[int, int]:
    # This has one byte for each character.
    data = as_array((text.replace("ſ", "s") if any_case else text).encode("ascii", "replace"))
    starts, ends = in_block(data, np.flatnonzero(data == ord("'")), any_case)
    flags = np.zeros((2, len(text) * step), np.bool_)
    flags[ends - starts - 2, starts * step] = True
    short, long = (
        int.from_bytes(row.tobytes(), "little") for row in np.packbits(flags, 1, "little")
    )
    return short, long
