"""Loads batches of `(x, y)` from a folder of shards."""

import hashlib
import operator
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokkit._runtime.arrays import Indices
from tokkit._runtime.atomic_files import StrPath
from tokkit._runtime.errors import DataError, check_choice, check_integer
from tokkit._runtime.randomness import permutation
from tokkit.data import _manifest
from tokkit.data._folder import Folder
from tokkit.data._layouts import Layout
from tokkit.data._manifest import MANIFEST, SPLITS, Manifest
from tokkit.data._shard_files import ShardFiles

Batch = tuple[NDArray[np.int64], NDArray[np.int64]]

STATE_VERSION = 1
# Shuffling costs about as much for one batch as for many, so this many rows are done at once.
_SHUFFLE_AHEAD = 4096


class ShardLoader:
    """Loads shuffled batches of `(x, y)` from the shards that `write_shards` wrote.

    `x` and `y` are int64 arrays of shape `[batch_size, seq_len]`, and `y` is one token ahead of
    `x`.

    The loader treats the shards of a split as one stream of ids, and divides it into rows. In each
    epoch it shuffles the rows and deals them out, so that every rank gets different rows and
    `len(loader)` batches. The few rows that are left over are not used in that epoch.

    A `for` loop runs to the end of the current epoch, and the next loop serves the next epoch.
    `loader[i]` is batch `i` of the current epoch, and doesn't move the loader's position. That
    makes the loader a PyTorch dataset.

    Args:
        folder: the folder or fsspec URL of the shards.
        batch_size: the number of rows in a batch.
        seq_len: the number of ids in a row.
        split: `"train"` or `"val"`.
        seed: decides how the rows are shuffled in each epoch. Give every rank the same seed.
        rank: in distributed training, the number of this process, counting from 0.
        world_size: in distributed training, how many processes there are.

    Raises:
        DataError: if the manifest is missing or damaged, or a shard is missing or has the wrong
            size.
        ValueError: if the split is too small to give each rank one batch.

    Example:
        >>> tok = tokkit.bpe.train(iter(["a b"]), 256)
        >>> _ = tokkit.data.write_shards(iter(["a" * 50]), tok, "shards", end_token=None)
        >>> loader = tokkit.data.ShardLoader("shards", batch_size=2, seq_len=8)
        >>> [x.shape for x, y in loader]
        [(2, 8), (2, 8), (2, 8)]
    """

    def __init__(
        self,
        folder: StrPath,
        batch_size: int,
        seq_len: int,
        *,
        split: str = "train",
        seed: int = 0,
        rank: int = 0,
        world_size: int = 1,
    ) -> None:
        check_choice("split", split, SPLITS)
        self._batch_size = check_integer("batch_size", batch_size, 1)
        self._seq_len = check_integer("seq_len", seq_len, 1)
        self._seed = check_integer("seed", seed, 0)
        self._world_size = check_integer("world_size", world_size, 1)
        self._rank = check_integer("rank", rank, 0)
        if rank >= world_size:
            raise ValueError(f"rank ({rank}) must be less than world_size ({world_size})")
        self._stream = _TokenStream(Folder.at(folder), split)
        self._rows = max(self._stream.size - 1, 0) // seq_len
        if not len(self):
            fix = "lower batch_size or seq_len"
            if not self._stream.size:
                fix = "write the shards again, with more documents or another validation="
            raise ValueError(
                f"the {split} split has {self._stream.size:,} tokens, and one batch for each rank "
                f"needs {batch_size * seq_len * world_size + 1:,}: {fix}"
            )
        self._epoch = self._batch = 0
        # `_rows_of` keeps its last shuffle here, as ((epoch, group of batches), rows).
        self._shuffled: tuple[tuple[int, int], Indices] | None = None

    @property
    def epoch(self) -> int:
        """The number of the current epoch, counting from 0.

        It rises as soon as a `for` loop is handed the last batch of an epoch.

        Example:
            >>> tok = tokkit.bpe.train(iter(["a b"]), 256)
            >>> _ = tokkit.data.write_shards(iter(["a" * 50]), tok, "shards", end_token=None)
            >>> loader = tokkit.data.ShardLoader("shards", batch_size=2, seq_len=8)
            >>> [loader.epoch for batch in loader]
            [0, 0, 1]
        """
        return self._epoch

    def set_epoch(self, epoch: int) -> None:
        """Move to the start of an epoch, unless it is already the current one.

        For the current epoch the position is kept, so it is safe to call this after
        `load_state_dict`.

        Args:
            epoch: the number of the epoch, counting from 0.

        Example:
            >>> tok = tokkit.bpe.train(iter(["a b"]), 256)
            >>> _ = tokkit.data.write_shards(iter(["a" * 50]), tok, "shards", end_token=None)
            >>> loader = tokkit.data.ShardLoader("shards", batch_size=2, seq_len=8)
            >>> loader.set_epoch(5)
            >>> loader.epoch
            5
        """
        if check_integer("epoch", epoch, 0) != self._epoch:
            self._epoch, self._batch = int(epoch), 0

    def __len__(self) -> int:
        """The number of batches that this rank gets in an epoch."""
        return self._rows // (self._batch_size * self._world_size)

    def __getitem__(self, index: int) -> Batch:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"an epoch has {len(self):,} batches, so there is no batch {index}")
        index %= len(self)
        starts = (self._rows_of(index) * self._seq_len).tolist()
        tokens = np.stack([self._stream.read(start, self._seq_len + 1) for start in starts])
        return tokens[:, :-1].astype(np.int64), tokens[:, 1:].astype(np.int64)

    def __iter__(self) -> Iterator[Batch]:
        epoch = self._epoch
        while self._epoch == epoch:
            batch = self[self._batch]
            # The position moves first, so that a state saved in the loop resumes after this batch.
            carry, self._batch = divmod(self._batch + 1, len(self))
            self._epoch += carry
            yield batch

    def state_dict(self) -> dict[str, Any]:
        """Return the loader's position, for `load_state_dict` to resume from.

        Returns:
            A small dict that you can save as JSON. It is the same on every rank. Besides the
                `epoch` and the next `batch`, it holds the settings and a fingerprint of the shards.

        Example:
            >>> tok = tokkit.bpe.train(iter(["a b"]), 256)
            >>> _ = tokkit.data.write_shards(iter(["a" * 50]), tok, "shards", end_token=None)
            >>> loader = tokkit.data.ShardLoader("shards", batch_size=2, seq_len=8)
            >>> x, y = next(iter(loader))
            >>> state = loader.state_dict()
            >>> state["epoch"], state["batch"]
            (0, 1)
        """
        position = {"epoch": self._epoch, "batch": self._batch}
        return {"version": STATE_VERSION, **self._settings(), **position}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go back to a saved position, so that the next `for` loop continues from there.

        Args:
            state: what `state_dict` returned, on any rank.

        Raises:
            ValueError: if the state was saved with other shards, or with another `seed`,
                `batch_size`, `seq_len` or `world_size`.

        Example:
            >>> tok = tokkit.bpe.train(iter(["a b"]), 256)
            >>> _ = tokkit.data.write_shards(iter(["a" * 50]), tok, "shards", end_token=None)
            >>> loader = tokkit.data.ShardLoader("shards", batch_size=2, seq_len=8)
            >>> x, y = next(iter(loader))
            >>> resumed = tokkit.data.ShardLoader("shards", batch_size=2, seq_len=8)
            >>> resumed.load_state_dict(loader.state_dict())
            >>> len(resumed), len(list(resumed))
            (3, 2)
        """
        if not isinstance(state, Mapping):
            raise TypeError(f"state must be a dict from state_dict(), not {type(state).__name__}")
        if state.get("version", STATE_VERSION) != STATE_VERSION:
            raise ValueError("the state was saved by a later tokkit: load it with that version")
        if missing := self.state_dict().keys() - state.keys():
            raise ValueError(f"this is not a ShardLoader's state: it lacks {min(missing)!r}")
        for name, value in self._settings().items():
            if state[name] != value:
                raise ValueError(
                    f"the state was saved with {name}={state[name]!r}, not {value!r}, so its "
                    f"position means nothing here: use the same {name}, or start an epoch from "
                    "its beginning with set_epoch"
                )
        if check_integer("batch", state["batch"], 0) >= len(self):
            raise ValueError(f"batch must be below {len(self)}, not {state['batch']}")
        self._epoch, self._batch = check_integer("epoch", state["epoch"], 0), int(state["batch"])

    def _settings(self) -> dict[str, Any]:
        return {
            "shards": self._stream.fingerprint,
            "seed": self._seed,
            "batch_size": self._batch_size,
            "seq_len": self._seq_len,
            "world_size": self._world_size,
        }

    def _rows_of(self, batch: int) -> Indices:
        """The numbers of the rows that make up this rank's batch in the current epoch."""
        size = self._batch_size
        step = max(_SHUFFLE_AHEAD // size, 1)  # the batches in a group that is shuffled at once
        group, within = divmod(batch, step)
        shuffled = self._shuffled
        if shuffled is None or shuffled[0] != (self._epoch, group):
            ours = np.arange(group * step * size, min((group + 1) * step, len(self)) * size)
            key, dealt = f"{self._seed} {self._epoch}", ours * self._world_size + self._rank
            shuffled = self._shuffled = (self._epoch, group), permutation(key, self._rows, dealt)
        return shuffled[1][within * size : (within + 1) * size]


class _TokenStream:
    """The ids in all the shards of one split, read as if they were one array."""

    def __init__(self, folder: Folder, split: str) -> None:
        sizes = folder.sizes()
        if MANIFEST not in sizes:
            raise DataError(
                f"{folder.location} has no {MANIFEST}: run write_shards (tokkit shard) to its end"
            )
        manifest = _manifest.read(folder, MANIFEST, Manifest)
        layout = Layout.of(manifest.format, manifest.vocab_size)
        self._shards = [shard for shard in manifest.shards if shard.split == split]
        for shard in self._shards:
            if sizes.get(shard.file) != layout.size(shard.tokens):
                raise DataError(
                    f"{folder.path(shard.file)} is missing or not of the size in the manifest: "
                    "copy it again, or run write_shards (tokkit shard) again"
                )
        self._starts = list(accumulate((shard.tokens for shard in self._shards), initial=0))
        self._paths = [folder.path(shard.file) for shard in self._shards]
        self._files = ShardFiles(layout)
        self.size = self._starts[-1]
        checksums = "".join(shard.sha256 for shard in self._shards)
        self.fingerprint = hashlib.sha256(checksums.encode()).hexdigest()

    def read(self, start: int, count: int) -> NDArray[Any]:
        arrays = []
        while count:
            shard = bisect_right(self._starts, start) - 1
            length = min(count, self._starts[shard + 1] - start)
            arrays.append(self._files.read(self._paths[shard], start - self._starts[shard], length))
            start, count = start + length, count - length
        return np.concatenate(arrays)
