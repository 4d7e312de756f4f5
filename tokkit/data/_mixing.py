"""Says which source each row of a mixture comes from, without going through the rows before it.

Two sources take indices as evenly as they can: of the first n rows, the lighter gets n times its
share, rounded. More sources are paired into a tree, the two lightest first. A fork below another
then has at most two thirds of that one's weight, so the roundings add up to less than two rows.
"""

import heapq
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tokkit._runtime.arrays import Indices


class _Fork(NamedTuple):
    share: float  # that of `lighter`
    lighter: "Mixture"
    heavier: "Mixture"


Mixture = _Fork | int  # A leaf is the number of a source.


def mixture_of(weights: Sequence[float]) -> Mixture:
    """The tree that says which source each row of a mixture comes from.

    Two sources alternate as evenly as they can: of the first n rows, the lighter gets n times its
    share, rounded. More sources are paired into a tree, the two lightest first. A fork below
    another then has at most two thirds of that one's weight, so the roundings add up to less than
    two rows.
    """
    heap: list[tuple[float, int, Mixture]] = sorted((w, n, n) for n, w in enumerate(weights))
    while len(heap) > 1:
        (low, first, lighter), (high, _, heavier) = heapq.heappop(heap), heapq.heappop(heap)
        heapq.heappush(heap, (low + high, first, _Fork(low / (low + high), lighter, heavier)))
    return heap[0][2]


def rows_by_source(tree: Mixture, indices: Indices) -> Iterator[tuple[int, Indices, Indices]]:
    """Yield each source, which of these rows are its own, and how many it had before each."""
    waiting = [(tree, np.arange(len(indices)), indices)]
    while waiting:
        tree, which, indices = waiting.pop()
        if isinstance(tree, int):
            yield tree, which, indices
        elif len(indices):
            before, after = (
                (n * tree.share + 0.5).astype(np.int64) for n in (indices, indices + 1)
            )
            is_lighter = after > before
            waiting.append((tree.lighter, which[is_lighter], before[is_lighter]))
            waiting.append((tree.heavier, which[~is_lighter], (indices - before)[~is_lighter]))
