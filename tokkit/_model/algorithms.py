"""The algorithms that turn one word into tokens, each with the data that it learned.

The functions at the end keep Unigram's scores to numbers that every tool reads and adds alike.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Merge = tuple[int, int, int]  # the ids of the left token, the right token, and the two joined

Scores = NDArray[np.float64]

_STEPS = 256
STEP = 1 / _STEPS


@dataclass(frozen=True)
class BPE:
    """Start from the word's symbols, and keep joining the pair that comes first in `merges`."""

    merges: list[Merge]
    ignore_merges: bool = False  # if set, a word that is itself a token becomes that token
    # sentencepiece's score for each id. Of two merges whose tokens score alike, the leftmost wins.
    scores: dict[int, float] | None = None
    # Whether a rank file gave these merges. That changes no id, and only `extend` asks for it.
    from_ranks: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class Unigram:
    """Choose the tokens whose scores have the greatest sum."""

    scores: dict[int, float]  # the log probability of each id that words may use
    required: frozenset[int] = frozenset()  # the ids that pruning must not remove
    float32: bool = False  # add the scores as sentencepiece does, and not as doubles
    exact: bool = False  # the scores are those in tokenizers's memory, and not those of a file


@dataclass(frozen=True)
class WordPiece:
    """Keep taking the longest token that fits. If none does, the whole word is unknown."""

    max_characters: int = 100  # a longer word is unknown too


Algorithm = BPE | Unigram | WordPiece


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
