"""Unigram scores, as numbers that every tool reads and adds in the same way."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float64]

_STEPS = 256
STEP = 1 / _STEPS


def rounded(scores: Scores) -> Scores:
    """Round to multiples of 1/256. Those add exactly, so all tools see the same ties."""
    return np.round(scores * _STEPS) / _STEPS + 0.0  # adding 0.0 turns -0.0 into 0.0


def are_rounded(scores: Iterable[float]) -> bool:
    return all((score * _STEPS).is_integer() for score in scores)


def as_read_by_rust(score: float) -> float:
    """What tokenizers and TokenGeeX make of a score in a file.

    Their JSON parser rounds the digits to a double and then divides by a power of ten, which can be
    off in the last bit. That bit decides between `a aa` and `aa a`, so tokkit must do the same.
    """
    if (score * _STEPS).is_integer() or abs(score) < 1e-200:
        return score
    mantissa, _, exponent = repr(score).partition("e")
    whole, _, fraction = mantissa.partition(".")
    return float(whole + fraction) / float(f"1e{len(fraction) - int(exponent or 0)}")
