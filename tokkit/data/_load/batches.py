"""Makes one rank's batch at a position: chooses its rows, and turns them into arrays."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokkit._runtime.allocation import keep_freed_memory
from tokkit._runtime.arrays import Indices
from tokkit._runtime.randomness import uniform
from tokkit.data._load.position import Epochs, Position
from tokkit.data._load.rows import Filled, Rows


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


Batch = tuple[NDArray[Any], ...]

NO_TARGET = -100  # PyTorch's cross-entropy ignores this label.
# Shuffling costs about as much for one batch as for many, so about this many rows are done at once.
_SHUFFLE_AHEAD = 4096
_ROWS_AT_ONCE = 32
_NO_ROW = -1


@dataclass
class Batcher:
    """Makes one rank's batches. A batch depends only on its position, so any worker can make it."""

    sources: list[Rows]
    mixture: Mixture | None
    epochs: Epochs
    rank: int
    seed: int | None  # None for no shuffle
    boundaries: bool
    cu_seqlens_length: int | None
    # The rows of the next few batches: their first position, and each row's source and number.
    _cache: tuple[Position, Indices] | None = field(default=None, init=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cache": None}

    def with_drop_last(self, drop_last: bool) -> "Batcher":
        sources = [rows.with_remainder(not drop_last) for rows in self.sources]
        epochs = replace(self.epochs, rows=sum(rows.count for rows in sources), drop_last=drop_last)
        return replace(self, sources=sources, epochs=epochs)

    def for_all_rows(self) -> "Batcher":
        """One that serves a whole epoch by itself, with the boundaries of the documents."""
        sources = [rows.with_boundaries() for rows in self.sources]
        epochs = replace(self.epochs, batch_size=_ROWS_AT_ONCE, world_size=1, drop_last=False)
        return Batcher(sources, self.mixture, epochs, 0, self.seed, True, None)

    def __getitem__(self, position: Position) -> Batch:
        keep_freed_memory()  # Getting each batch's pages afresh would take half of the time.
        length = self.sources[0].length
        dtype = np.result_type(*(rows.stream.dtype for rows in self.sources))
        ids = np.empty((self.epochs.batch_size, length + 1), dtype)
        rows = self._rows_at(position).tolist()
        filled = [
            (0, ()) if number == _NO_ROW else self.sources[source].fill(number, out)
            for (source, number), out in zip(rows, ids, strict=True)
        ]
        x, y = ids[:, :-1].astype(np.int64), ids[:, 1:].astype(np.int64)
        for row, (count, ends) in enumerate(filled):
            if count <= length:
                x[row, count:] = self.sources[0].stream.manifest.end_token_id or 0
                y[row, max(count - 1, 0) :] = NO_TARGET
            for end in ends:
                y[row, end - 1] = NO_TARGET
        for row, (source, number) in enumerate(rows):
            if number != _NO_ROW and (mask := self.sources[source].mask(number)) is not None:
                y[row, : len(mask) - 1][~mask[1:]] = NO_TARGET
        return (x, y, *self._segments(filled, length)) if self.boundaries else (x, y)

    def _segments(self, filled: Sequence[Filled], length: int) -> tuple[Indices, NDArray[np.int32]]:
        """`positions` and `cu_seqlens`. A row's padding is a segment of its own."""
        starts = [0]
        for row, (count, ends) in enumerate(filled):
            for end in *ends, min(count, length), length:
                if (start := row * length + end) > starts[-1]:
                    starts.append(start)
        edges = np.array(starts)
        positions = np.arange(starts[-1]) - edges[:-1].repeat(np.diff(edges))
        if (wanted := self.cu_seqlens_length) is not None:
            if len(starts) > wanted:
                raise ValueError(
                    f"a batch needs {len(starts):,} entries in cu_seqlens, and cu_seqlens_length "
                    f"is {wanted:,}: raise it"
                )
            starts += starts[-1:] * (wanted - len(starts))
        return positions.reshape(-1, length), np.array(starts, np.int32)

    def _rows_at(self, position: Position) -> Indices:
        """The source and the number of each row in the batch."""
        step, cache = self.epochs.step, self._cache
        if cache is not None and cache[0]._replace(row=position.row) == position:
            ahead, rest = divmod(position.row - cache[0].row, step)
            if not rest and 0 <= ahead < len(cache[1]):
                return np.asarray(cache[1][ahead])
        size, left = self.epochs.batch_size, self.epochs.batches_from(position.row)
        steps = np.arange(min(max(_SHUFFLE_AHEAD // size, 1), left))[:, None] * step
        if self.mixture is None:
            in_step = np.arange(size) * self.epochs.world_size + self.rank
        else:  # The sources alternate, so a rank with a fixed slot might get only some of them.
            ranks, firsts = self.epochs.world_size, position.earlier_rows + position.row + steps
            slots = (self.rank + (uniform("places", firsts) * ranks).astype(np.int64)) % ranks
            in_step = np.arange(size) + size * slots
        indices = position.row + steps + in_step
        rows, exists = np.full((*indices.shape, 2), _NO_ROW), indices < self.epochs.rows
        rows[exists] = self._rows_of(position, indices[exists])
        self._cache = position, rows
        return np.asarray(rows[0])

    def _rows_of(self, position: Position, indices: Indices) -> Indices:
        """The source and the number of the rows at these indices of the epoch's order."""
        found = np.zeros((len(indices), 2), np.int64)
        if self.mixture is None:
            found[:, 1] = self._shuffled(0, f"{self.seed} {position.epoch}", indices)
            return found
        for source, which, own in rows_by_source(self.mixture, position.earlier_rows + indices):
            passes, own = np.divmod(own, self.sources[source].count)
            found[which, 0] = source
            for number in set(passes.tolist()):  # A source is shuffled again each time it runs out.
                key, now = f"{self.seed} source {source} pass {number}", passes == number
                found[which[now], 1] = self._shuffled(source, key, own[now])
        return found

    def _shuffled(self, source: int, key: str, indices: Indices) -> Indices:
        return indices if self.seed is None else self.sources[source].shuffled(key, indices)
