"""Makes one rank's batch at a position: chooses its rows, and turns them into arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokkit._runtime.allocator import keep_freed_memory
from tokkit._runtime.arrays import Indices
from tokkit._runtime.randomness import uniform
from tokkit.data._mixing import Tree, divided
from tokkit.data._position import Epochs, Position
from tokkit.data._rows import Filled, Rows

Batch = tuple[NDArray[Any], ...]

NO_TARGET = -100  # PyTorch's cross-entropy passes over this label.
# Shuffling costs about as much for one batch as for many, so about this many rows are done at once.
_SHUFFLE_AHEAD = 4096
_NO_ROW = -1


@dataclass
class Batcher:
    """A batch depends only on its position, so any worker can make it."""

    sources: list[Rows]
    mixture: Tree | None
    epochs: Epochs
    rank: int
    seed: int | None  # None for no shuffle
    boundaries: bool
    cu_seqlens_length: int | None
    # The rows that were chosen last: from which position on, and each one's source and number.
    _chosen: tuple[Position, Indices] | None = field(default=None, init=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_chosen": None}

    def with_drop_last(self, drop_last: bool) -> "Batcher":
        sources = [rows.with_rest(not drop_last) for rows in self.sources]
        epochs = replace(self.epochs, rows=sum(rows.count for rows in sources), drop_last=drop_last)
        return replace(self, sources=sources, epochs=epochs)

    def __getitem__(self, position: Position) -> Batch:
        keep_freed_memory()  # Getting each batch's pages afresh would take half of the time.
        length = self.sources[0].length
        dtype = np.result_type(*(rows.stream.dtype for rows in self.sources))
        ids = np.empty((self.epochs.batch_size, length + 1), dtype)
        filled = [
            (0, ()) if number == _NO_ROW else self.sources[source].fill(number, out)
            for (source, number), out in zip(self._rows_at(position).tolist(), ids, strict=True)
        ]
        x, y = ids[:, :-1].astype(np.int64), ids[:, 1:].astype(np.int64)
        for row, (count, ends) in enumerate(filled):
            if count <= length:
                x[row, count:] = self.sources[0].stream.manifest.end_token_id or 0
                y[row, max(count - 1, 0) :] = NO_TARGET
            for end in ends:
                y[row, end - 1] = NO_TARGET
        return (x, y, *self._segments(filled, length)) if self.boundaries else (x, y)

    def _segments(self, filled: Sequence[Filled], length: int) -> tuple[Indices, NDArray[np.int32]]:
        """`positions` and `cu_seqlens`. A row's padding is a segment of its own."""
        places = [0]
        for row, (count, ends) in enumerate(filled):
            for end in *ends, min(count, length), length:
                if (place := row * length + end) > places[-1]:
                    places.append(place)
        edges = np.array(places)
        positions = np.arange(places[-1]) - edges[:-1].repeat(np.diff(edges))
        if (wanted := self.cu_seqlens_length) is not None:
            if len(places) > wanted:
                raise ValueError(
                    f"a batch needs {len(places):,} entries in cu_seqlens, and cu_seqlens_length "
                    f"is {wanted:,}: raise it"
                )
            places += places[-1:] * (wanted - len(places))
        return positions.reshape(-1, length), np.array(places, np.int32)

    def _rows_at(self, position: Position) -> Indices:
        """The source and the number of each row in the batch."""
        step, chosen = self.epochs.step, self._chosen
        if chosen is not None and chosen[0]._replace(row=position.row) == position:
            ahead, rest = divmod(position.row - chosen[0].row, step)
            if not rest and 0 <= ahead < len(chosen[1]):
                return np.asarray(chosen[1][ahead])
        size, left = self.epochs.batch_size, self.epochs.batches_from(position.row)
        steps = np.arange(min(max(_SHUFFLE_AHEAD // size, 1), left))[:, None] * step
        if self.mixture is None:
            dealt = np.arange(size) * self.epochs.world_size + self.rank
        else:  # The sources take turns, so with fixed places a rank might get only some of them.
            ranks, firsts = self.epochs.world_size, position.earlier_rows + position.row + steps
            places = (self.rank + (uniform("places", firsts) * ranks).astype(np.int64)) % ranks
            dealt = np.arange(size) + size * places
        turns = position.row + steps + dealt
        rows, exists = np.full((*turns.shape, 2), _NO_ROW), turns < self.epochs.rows
        rows[exists] = self._rows_of(position, turns[exists])
        self._chosen = position, rows
        return np.asarray(rows[0])

    def _rows_of(self, position: Position, turns: Indices) -> Indices:
        found = np.zeros((len(turns), 2), np.int64)
        if self.mixture is None:
            found[:, 1] = self._ordered(0, f"{self.seed} {position.epoch}", turns)
            return found
        for source, which, own in divided(self.mixture, position.earlier_rows + turns):
            passes, own = np.divmod(own, self.sources[source].count)
            found[which, 0] = source
            for number in set(passes.tolist()):  # A source is shuffled again each time it runs out.
                key, now = f"{self.seed} source {source} pass {number}", passes == number
                found[which[now], 1] = self._ordered(source, key, own[now])
        return found

    def _ordered(self, source: int, key: str, turns: Indices) -> Indices:
        return turns if self.seed is None else self.sources[source].shuffled(key, turns)
