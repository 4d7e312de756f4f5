"""A loader's rows as a `datasets.Dataset`, the only kind that TRL's trainers take.

A row holds several documents, and attention must stay within each. TRL sees to that from
`seq_lengths`. A model of transformers does so from `position_ids`, but only if it gets no
`attention_mask` and keeps no cache, and otherwise it says nothing. So each row that a training
loop fetches also has `use_cache`, as a `_NoCache`.

This module needs PyTorch and datasets, so only `to_dataset` imports it.
"""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

import numpy as np

from tokkit.data._load.batches import NO_TARGET, Batcher
from tokkit.data._load.position import STATE_VERSION, Position

try:
    datasets, torch = import_module("datasets"), import_module("torch")
except ImportError as error:
    raise ImportError("to_dataset needs two packages: pip install datasets torch") from error

_COLUMNS = ("input_ids", "labels", "position_ids", "seq_lengths")


def dataset_of(batcher: Batcher, epoch: int) -> Any:
    """`batcher` must serve all the rows, with their boundaries. The arguments name the cache."""
    features = datasets.Features(
        {key: datasets.Sequence(datasets.Value("int32")) for key in _COLUMNS}
    )
    arguments = {"batcher": batcher, "epoch": epoch, "version": STATE_VERSION}
    return _as_packed(datasets.Dataset.from_generator(_rows, features, gen_kwargs=arguments))


def _rows(batcher: Batcher, epoch: int, version: int) -> Iterator[dict[str, Any]]:
    epochs = batcher.epochs
    for row in range(0, epochs.rows, epochs.step):
        x, y, positions, _ = batcher[Position(epoch, row, epochs.start_of(epoch).earlier_rows)]
        labels = np.full_like(y, NO_TARGET)
        labels[:, 1:] = y[:, :-1]  # transformers shifts them itself.
        for n in range(min(len(x), epochs.rows - row)):
            lengths = np.diff(np.flatnonzero(positions[n] == 0), append=x.shape[1])
            yield dict(zip(_COLUMNS, (x[n], labels[n], positions[n], lengths), strict=True))


class _NoCache(torch.Tensor):  # type: ignore[misc, name-defined]
    """It is false, also once a collator has stacked several of them.

    A collator that pads would add an `attention_mask`. It also reads this as a number, which stops
    it.
    """

    def __bool__(self) -> bool:
        return False

    def __index__(self) -> int:
        raise ValueError(
            "this collator adds an attention_mask, under which the documents in a packed row would "
            "see each other. Give the Trainer data_collator=transformers.default_data_collator"
        )

    __int__ = __index__


class PackedDataset(datasets.Dataset):  # type: ignore[misc, name-defined]
    def __getitem__(self, key: Any) -> Any:
        found = super().__getitem__(key)
        if isinstance(key, int | np.integer):
            found = {**found, "use_cache": _no_cache()}
        return found

    def __getitems__(self, keys: list[int]) -> list[dict[str, Any]]:
        return [row | {"use_cache": _no_cache()} for row in super().__getitems__(keys)]

    def map(self, *args: Any, **options: Any) -> Any:
        return _as_packed(super().map(*args, **options))

    def select(self, *args: Any, **options: Any) -> Any:
        """`shuffle`, `take` and `train_test_split` call this too."""
        return _as_packed(super().select(*args, **options))


def _no_cache() -> Any:
    return torch.zeros((), dtype=torch.bool).as_subclass(_NoCache)


def _as_packed(dataset: Any) -> Any:
    dataset.__class__ = PackedDataset
    return dataset
