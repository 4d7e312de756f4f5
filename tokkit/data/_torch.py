"""Has the workers of a PyTorch `DataLoader` make a loader's batches."""

from collections.abc import Iterator
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from tokkit.data._position import Position

if TYPE_CHECKING:
    from tokkit.data._loader import ShardLoader

_NOT_FOR_TORCH = {"batch_size", "shuffle", "sampler", "batch_sampler", "drop_last", "in_order"}


class TorchBatches:
    """Has the workers of a PyTorch `DataLoader` make a loader's batches.

    The workers run ahead, but the loader's position moves only when the user's loop gets a batch.
    """

    def __init__(self, loader: "ShardLoader", options: dict[str, Any]) -> None:
        if decided := options.keys() & _NOT_FOR_TORCH:
            raise TypeError(f"to_torch can't take {min(decided)}=: the ShardLoader decides that")
        try:
            data = import_module("torch.utils.data")
        except ImportError as error:
            raise ImportError("to_torch needs PyTorch: pip install torch") from error
        self._loader = loader
        self._make = partial(data.DataLoader, batch_size=None, sampler=_Sampler(loader), **options)
        self._batches = self._make(loader._batcher)

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[Any]:
        loader = self._loader
        if loader._epochs != self._batches.dataset.epochs:  # A state has changed `drop_last`.
            self._batches = self._make(loader._batcher)
        expected, epochs = loader._position, loader._epochs
        for batch in self._batches:
            if loader._position != expected:
                raise RuntimeError("the loader was moved during a loop over it: start a new loop")
            loader._position = expected = epochs.after(expected)
            yield batch


class _Sampler:
    """Yields the positions that are left in the epoch. So a worker needs no state of its own."""

    def __init__(self, loader: "ShardLoader") -> None:
        self._loader = loader

    def __iter__(self) -> Iterator[Position]:
        first, epochs = self._loader._position, self._loader._epochs
        batches = range(epochs.batches_from(first.row))
        return (first._replace(row=first.row + batch * epochs.step) for batch in batches)
