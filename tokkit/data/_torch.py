"""Has the workers of a PyTorch `DataLoader` make a loader's batches."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any

from tokkit.data._dealing import Batcher
from tokkit.data._position import Position

_DECIDED = {"batch_size", "shuffle", "sampler", "batch_sampler", "drop_last", "in_order"}


class TorchBatches:
    """The workers run ahead, but the position moves only when the user's loop gets a batch."""

    def __init__(
        self,
        batcher: Callable[[], Batcher],
        position: Callable[[], Position],
        move: Callable[[Position], None],
        options: dict[str, Any],
    ) -> None:
        if decided := options.keys() & _DECIDED:
            raise TypeError(f"to_torch can't take {min(decided)}=: the ShardLoader decides that")
        try:
            data = import_module("torch.utils.data")
        except ImportError as error:
            raise ImportError("to_torch needs PyTorch: pip install torch") from error
        self._batcher, self._position, self._move = batcher, position, move
        self._make = partial(data.DataLoader, batch_size=None, **options)
        self._start_over()

    def _start_over(self) -> None:
        batcher = self._batcher()
        self._epochs = batcher.epochs
        self._batches = self._make(batcher, sampler=_Remaining(batcher, self._position))

    def __len__(self) -> int:
        return self._batcher().epochs.batches_from(0)

    def __iter__(self) -> Iterator[Any]:
        if self._batcher().epochs != self._epochs:  # A loaded state has changed `drop_last`.
            self._start_over()
        expected = self._position()
        for batch in self._batches:
            if self._position() != expected:
                raise RuntimeError("the loader was moved during a loop over it: start a new loop")
            self._move(expected := self._epochs.after(expected))
            yield batch


class _Remaining:
    """The sampler. A worker is sent the whole position, so it needs no state of its own."""

    def __init__(self, batcher: Batcher, position: Callable[[], Position]) -> None:
        self._epochs, self._position = batcher.epochs, position

    def __iter__(self) -> Iterator[Position]:
        first, step = self._position(), self._epochs.step
        batches = range(self._epochs.batches_from(first.row))
        return (first._replace(row=first.row + batch * step) for batch in batches)
