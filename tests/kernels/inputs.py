"""Inputs that the tests of several kernels share."""

from itertools import pairwise

import numpy as np
from hypothesis import strategies as st

NO_IDS = np.zeros(0, np.int64)
DATA, ONE = np.frombuffer(b"abc", np.uint8), np.array([1])
REFUSALS = (ValueError, TypeError, IndexError, NotImplementedError)


def arrays(words):
    return np.frombuffer(b"".join(words), np.uint8), np.cumsum([0, *map(len, words)])


@st.composite
def texts_with_starts(draw):
    """Any bytes with any word starts, as `(text, starts, words)`.

    The text has no slack after it, so that AddressSanitizer sees any read past its end.
    """
    text = draw(st.binary(max_size=50)) * draw(st.integers(1, 100))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    flags = rng.random(-(-len(text) // 64) * 64) < draw(st.sampled_from([0, 0.05, 0.3, 0.5, 1]))
    starts = np.packbits(flags, bitorder="little").view(np.uint64)
    edges = sorted({0, len(text), *np.flatnonzero(flags[: len(text)])})
    return np.frombuffer(text, np.uint8).copy(), starts, [text[a:b] for a, b in pairwise(edges)]
