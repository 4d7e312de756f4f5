"""Applies merges to a few tokens in Python, to see how BPE would put each one together."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from tokkit._model import BPE, Merge

Ranks = Mapping[tuple[int, int], tuple[float, int]]  # from a pair to its rank and its token


def ranks_of(algorithm: BPE) -> dict[tuple[int, int], tuple[float, int]]:
    scores = algorithm.scores
    return {
        (left, right): (rank if scores is None else -scores[joined], joined)
        for rank, (left, right, joined) in enumerate(algorithm.merges)
    }


def apply_merges(symbols: Sequence[int], ranks: Ranks) -> tuple[list[int], Merge | None]:
    """The tokens that the symbols become, and the last merge on the way."""
    tokens, last = list(symbols), None
    while found := [
        (ranks[pair][0], at) for at, pair in enumerate(pairwise(tokens)) if pair in ranks
    ]:
        _, at = min(found)
        left, right = tokens[at : at + 2]
        last = left, right, ranks[left, right][1]
        tokens[at : at + 2] = [last[2]]
    return tokens, last
