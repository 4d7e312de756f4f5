"""How many tokens a text would take with a smaller vocabulary, without encoding it again.

BPE applies its merges in order, so its result without the last merge is its full result with that
merge undone: each such token falls back into its two halves.
"""

import numpy as np

from tokkit._model import BPE, Model
from tokkit._runtime.arrays import Indices

_POINTS = 48  # A curve has at most this many points, evenly spread on a log scale.


def tokens_by_size(model: Model, size: int, counts: Indices) -> list[tuple[int, int]]:
    """Points of (vocabulary size, tokens in the text), rising to the model's own `size`.

    `counts` says how often each id occurs in the text. If the model has no merges that can be
    undone, the point for its own size is the only one.
    """
    merges = model.merges if _merges_in_order(model) else []
    marks = set(
        np.geomspace(max(size - len(merges), 1), size, _POINTS).round().astype(int).tolist()
    )
    uses, tokens = counts.tolist(), int(counts.sum())
    points = [(size, tokens)]
    for left, right, joined in reversed(merges):
        uses[left] += uses[joined]
        uses[right] += uses[joined]
        tokens += uses[joined]
        size -= 1
        if size in marks:
            points.append((size, tokens))
    return points[::-1]


def _merges_in_order(model: Model) -> bool:
    """Whether each token comes from one merge alone, which precedes all that use the token."""
    unmade = {joined for _, _, joined in model.merges}
    if not isinstance(model.algorithm, BPE) or model.algorithm.ignore_merges:
        return False
    if not unmade.isdisjoint(token.id for token in model.added_tokens):
        return False
    for left, right, joined in model.merges:
        if left in unmade or right in unmade or joined not in unmade:
            return False
        unmade.remove(joined)
    return True
