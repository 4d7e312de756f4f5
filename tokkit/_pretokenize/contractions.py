"""Finds the contractions 's 'd 'm 't 'll 've and 're, in a block or in a string."""

import re

import numpy as np
from numpy.typing import NDArray

from tokkit._runtime.arrays import Bytes, Indices

_ENDINGS = ["s", "d", "m", "t", "ll", "ve", "re"]

# With case ignored, the long s (ſ) is an s too.
IN_LOWERCASE = re.compile(f"'(?:{'|'.join(_ENDINGS)})")
IN_ANY_CASE = re.compile(IN_LOWERCASE.pattern, re.IGNORECASE)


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
    first, second = text.take(apostrophes + 1, mode="clip"), text.take(apostrophes + 2, mode="clip")
    ends = apostrophes + (_ANY_CASE_LENGTHS if any_case else _LOWERCASE_LENGTHS)[first, second]
    found = (apostrophes < ends) & (ends <= len(text))
    return apostrophes[found], ends[found]
