"""Unigram scores, as numbers that every tool reads and adds in the same way."""

from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float64]

_STEPS = 256


def rounded(scores: Scores) -> Scores:
    """Multiples of 1/256: they are read and added without error, so ties break alike everywhere."""
    return np.round(scores * _STEPS) / _STEPS + 0.0  # -0.0 becomes 0.0


def as_read_by_rust(score: float) -> float:
    """What tokenizers and TokenGeeX make of a score in a file.

    Their JSON parser rounds the digits to a double and then divides by a power of ten, which can be
    off in the last bit. That bit decides between `a aa` and `aa a`, so we must have the same one.
    """
    if (score * _STEPS).is_integer() or abs(score) < 1e-200:
        return score
    sign, digits, exponent = Decimal(repr(score)).as_tuple()
    magnitude = float("".join(map(str, digits))) / float(f"1e{-int(exponent)}")
    return -magnitude if sign else magnitude
