"""`ShardLoader`: checks its arguments, and keeps the position from which batches are made."""

import hashlib
import math
import operator
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from importlib import import_module
from numbers import Real
from typing import Any

from tokkit._runtime.atomic_files import StrPath
from tokkit._runtime.errors import DataError, check_choice, check_integer
from tokkit.data._folder import Folder
from tokkit.data._load.batches import Batch, Batcher, mixture_of
from tokkit.data._load.position import Epochs, Position
from tokkit.data._load.rows import ChatRows, PackedRows, Rows, StreamRows
from tokkit.data._load.stream import Stream

_MAX_IDS_PER_BATCH = 2**31 - 2  # `cu_seqlens` is int32.


class ShardLoader:
    """Loads shuffled batches of `(x, y)` from the shards that `write_shards` wrote.

    `x` and `y` are int64 arrays of shape `[batch_size, seq_len]`. `y` has the token that follows
    each token of `x`, or -100 where there is nothing to predict.

    The loader cuts the ids of a split into rows. In each epoch it shuffles the rows and deals them
    out, so that every rank gets different rows and `len(loader)` batches.

    Chats from `write_chats` are packed by best fit and never cut, and `y` is -100 outside their
    masks.

    A `for` loop runs to the end of the current epoch, and the next loop serves the next epoch.
    `loader[i]` is batch `i` of the current epoch, and doesn't move the loader's position.

    Args:
        folder: the folder or fsspec URL of the shards. For a mixture, give a dict from each folder
            to its weight, which sets its share of the rows.
        batch_size: the number of rows in a batch.
        seq_len: the number of ids in a row.
        split: `"train"` or `"val"`.
        seed: decides how the rows are shuffled in each epoch. Give every rank the same seed.
        rank: in distributed training, the number of this process, counting from 0.
        world_size: in distributed training, how many processes there are. If `WORLD_SIZE` or
            `torch.distributed` shows several, you must give this and `rank`.
        packing: with `"stream"`, each row is the next `seq_len` ids, wherever documents end. With
            `"best_fit"`, a document that fits in a row is never cut, a longer one is cut into whole
            rows and a rest, and the rows are filled with little padding. This is for plain text,
            and None means `"stream"`.
        boundaries: if True, each batch is `(x, y, positions, cu_seqlens)`. `positions` start again
            at each document and each row. `cu_seqlens` has those starts in the flattened batch, and
            then its size, as int32. With this or `"best_fit"`, `y` is -100 at a document's end.
        shuffle: if False, the rows come in the order of the shards.
        drop_last: if True, the few rows that don't fill a batch for each rank are not used in that
            epoch. If False, an epoch serves every row, and the last batches are padded. None
            means True for `"train"`, and False for `"val"` and for one folder of chats.
        cu_seqlens_length: if given, `cu_seqlens` repeats its last value up to this length, so that
            its shape never changes.
        too_long: what to do with a chat of more than `seq_len` ids: `"raise"` an error at once,
            `"skip"` it, or `"truncate"` its end. The last two warn of how many there are.

    Raises:
        DataError: if the manifest is missing or damaged, if a shard is missing or has the wrong
            size, or if the folders of a mixture have different tokenizers.
        ValueError: if the split is too small to give each rank one batch, or if there are several
            processes and no `rank`.

    Example:
        >>> tok = tokkit.bpe.train(iter(["a b"]), 256)
        >>> _ = tokkit.data.write_shards(iter(["a" * 50]), tok, "shards", end_token=None)
        >>> loader = tokkit.data.ShardLoader("shards", batch_size=2, seq_len=8)
        >>> [x.shape for x, y in loader]
        [(2, 8), (2, 8), (2, 8)]
    """

    def __init__(
        self,
        folder: StrPath | Mapping[Any, float],
        batch_size: int,
        seq_len: int,
        *,
        split: str = "train",
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        packing: str | None = None,
        boundaries: bool = False,
        shuffle: bool = True,
        drop_last: bool | None = None,
        cu_seqlens_length: int | None = None,
        too_long: str = "raise",
    ) -> None:
        batch_size = check_integer("batch_size", batch_size, 1)
        seq_len, seed = check_integer("seq_len", seq_len, 1), check_integer("seed", seed, 0)
        rank, world_size = _rank_and_size(rank, world_size)
        if batch_size * seq_len > _MAX_IDS_PER_BATCH:
            raise ValueError(f"a batch may have at most {_MAX_IDS_PER_BATCH:,} tokens")
        check_choice("packing", "stream" if packing is None else packing, ("stream", "best_fit"))
        check_choice("too_long", too_long, ("raise", "skip", "truncate"))
        if cu_seqlens_length is not None:
            check_integer("cu_seqlens_length", cu_seqlens_length, batch_size + 1)
            if not boundaries:
                raise ValueError("cu_seqlens_length needs boundaries=True")
        if isinstance(folder, list | tuple):
            raise TypeError("for several folders, give a dict from each folder to its weight")
        is_packed = packing == "best_fit"
        self._shares = _shares(folder) if isinstance(folder, Mapping) else {folder: 1.0}
        streams = [
            Stream(Folder.at(each), split, with_documents=boundaries or is_packed)
            for each in self._shares
        ]
        _check_same_tokenizer(streams)
        shares = list(self._shares.values()) if isinstance(folder, Mapping) else None
        has_chats = [stream.holds_chats for stream in streams]
        if too_long != "raise" and not any(has_chats):
            raise ValueError("too_long would have no effect: it is for the shards of write_chats")
        if packing == "stream" and all(has_chats):
            raise ValueError("chats are always packed by best fit: leave packing out")
        self._takes_drop_last_from_state = drop_last is None and split == "val"
        if drop_last is None:
            drop_last = split == "train" and has_chats != [True]

        def rows_of(stream: Stream) -> Rows:
            if stream.holds_chats:
                return ChatRows(stream, seq_len, too_long)
            return (
                PackedRows(stream, seq_len)
                if is_packed
                else StreamRows(stream, seq_len, boundaries)
            )

        self._batcher = Batcher(
            list(map(rows_of, streams)),
            mixture_of(shares) if shares else None,
            Epochs(0, batch_size, world_size, True, is_mixture=bool(shares)),
            rank,
            seed if shuffle else None,
            boundaries,
            cu_seqlens_length,
        ).with_drop_last(bool(drop_last))
        _check_enough(self._batcher.sources, split, self._epochs)
        self._settings = {
            **({"too_long": too_long} if any(has_chats) else {}),
            "shards": _fingerprint(streams, is_packed or any(has_chats)),
            "seed": seed,
            "seq_len": seq_len,
            "packing": "best_fit" if all(has_chats) else packing or "stream",
            "shuffle": bool(shuffle),
            "drop_last": self._epochs.drop_last,
            "weights": shares,
        }
        self._position = Position()

    @property
    def _epochs(self) -> Epochs:
        return self._batcher.epochs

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
        return self._position.epoch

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
        if (epoch := check_integer("epoch", epoch, 0)) != self.epoch:
            self._position = self._epochs.start_of(epoch)

    def __len__(self) -> int:
        """The number of batches that this rank gets in a whole epoch."""
        return self._epochs.batches_from(0)

    def __getitem__(self, index: int) -> Batch:
        if not -len(self) <= (batch := operator.index(index)) < len(self):
            raise IndexError(f"an epoch has {len(self):,} batches, so there is no batch {index}")
        return self._batcher[self._position._replace(row=batch % len(self) * self._epochs.step)]

    def __iter__(self) -> Iterator[Batch]:
        epoch = self.epoch
        while self.epoch == epoch:
            batch = self._batcher[self._position]
            # The position moves first, so that a state saved in the loop resumes after this batch.
            self._position = self._epochs.after(self._position)
            yield batch

    def to_torch(self, **options: Any) -> Iterable[Any]:
        """Get the same batches as tensors, from a PyTorch `DataLoader`.

        Loop over the result as you would over the loader. The loader's position follows that loop,
        however far ahead the workers are, so `state_dict` and `load_state_dict` work as usual.

        Args:
            **options: arguments for the `DataLoader`, such as `num_workers`, `pin_memory` and
                `persistent_workers`.

        Example:
            >>> tok = tokkit.bpe.train(iter(["a b"]), 256)
            >>> _ = tokkit.data.write_shards(iter(["a" * 50]), tok, "shards", end_token=None)
            >>> loader = tokkit.data.ShardLoader("shards", batch_size=2, seq_len=8)
            >>> [loader.epoch for x, y in loader.to_torch(num_workers=2)]  # doctest: +SKIP
            [0, 0, 1]
        """
        return TorchBatches(self, options)

    def to_dataset(self) -> Any:
        """Get all the rows of an epoch as a `datasets.Dataset`, for `Trainer` or `SFTTrainer`.

        Each row has `input_ids`, `labels`, `position_ids` and `seq_lengths`. The labels are not
        shifted, since transformers does that. Attention stays within each document of a row. The
        trainer makes the batches and divides them among the processes, so `batch_size`, `rank` and
        `world_size` play no part.

        This needs datasets and PyTorch. The rows are written to the cache of datasets, where they
        take 12 bytes for each token.

        Example:
            >>> tok = tokkit.bpe.train(iter(["a b"]), 256)
            >>> _ = tokkit.data.write_shards(iter(["a" * 50]), tok, "shards", end_token=None)
            >>> loader = tokkit.data.ShardLoader("shards", batch_size=2, seq_len=8)
            >>> loader.to_dataset()[0]["position_ids"]  # doctest: +SKIP
            [0, 1, 2, 3, 4, 5, 6, 7]
        """
        from tokkit.data._load.datasets import dataset_of

        return dataset_of(self._batcher.for_all_rows(), self.epoch)

    def passes(self, tokens: float) -> dict[Any, float]:
        """Tell how many passes over each folder a run makes.

        Args:
            tokens: the length of the run: its steps times `batch_size * seq_len * world_size`.

        Returns:
            A dict from each folder, as you gave it, to the number of passes.

        Example:
            >>> tok = tokkit.bpe.train(iter(["a b"]), 256)
            >>> _ = tokkit.data.write_shards(iter(["a" * 50]), tok, "shards", end_token=None)
            >>> tokkit.data.ShardLoader("shards", batch_size=2, seq_len=8).passes(120)
            {'shards': 2.5}
        """
        if not isinstance(tokens, Real) or not tokens >= 0:
            raise ValueError(f"tokens must be a number of 0 or more, not {tokens!r}")
        sources = zip(self._shares.items(), self._batcher.sources, strict=True)
        return {
            name: tokens * share / (rows.count * rows.length) for (name, share), rows in sources
        }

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
        return self._epochs.state_of(self._position, self._settings)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go back to a saved position, so that the next `for` loop continues from there.

        The state may come from a loader with another `batch_size` or `world_size`. The epoch then
        goes on with exactly the rows that no rank has had.

        Args:
            state: what `state_dict` returned, on any rank.

        Raises:
            ValueError: if the state was saved with other shards or weights, or with another
                `seed`, `seq_len`, `packing`, `shuffle` or `drop_last`.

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
        batcher, settings = self._batcher, self._settings
        # `drop_last` changes the order of the rows, and a state without it means True.
        if self._takes_drop_last_from_state and isinstance(state, Mapping):
            settings = settings | {"drop_last": bool(state.get("drop_last", True))}
            batcher = batcher.with_drop_last(bool(settings["drop_last"]))
        self._position = batcher.epochs.position_in(state, settings)
        self._batcher, self._settings = batcher, settings


def _rank_and_size(rank: int | None, world_size: int | None) -> tuple[int, int]:
    processes = _processes() if world_size is None else check_integer("world_size", world_size, 1)
    if processes > 1 and (rank is None or world_size is None):
        raise ValueError(
            f"there are {processes} processes, and each would get the same batches. Give "
            'rank=int(os.environ["RANK"]) and world_size=int(os.environ["WORLD_SIZE"]), or rank=0 '
            "and world_size=1 for a process that should get them all"
        )
    if (rank := check_integer("rank", rank or 0, 0)) >= processes:
        raise ValueError(f"rank ({rank}) must be less than world_size ({processes})")
    return rank, processes


def _processes() -> int:
    """How many processes the training run has, as far as its launcher or PyTorch says."""
    torch = sys.modules.get("torch.distributed")
    if torch and torch.is_available() and torch.is_initialized():
        return int(torch.get_world_size())
    size = os.environ.get("WORLD_SIZE", "")
    return max(int(size), 1) if size.isdecimal() else 1


def _shares(weights: Mapping[Any, float]) -> dict[Any, float]:
    if not weights:
        raise ValueError("the mixture is empty: give a folder and its weight")
    for folder, weight in weights.items():
        if not isinstance(weight, Real) or not 0 < weight < math.inf:
            raise ValueError(f"the weight of {folder} must be above 0, not {weight!r}")
    total = math.fsum(weights.values())
    # With the rounding, weights such as 0.1 and 0.7 give exactly the shares of 1 and 7.
    return {folder: float(f"{weight / total:.13g}") for folder, weight in weights.items()}


def _check_same_tokenizer(streams: list[Stream]) -> None:
    for other in streams[1:]:
        if other.manifest.tokenizer != streams[0].manifest.tokenizer:
            raise DataError(
                f"{streams[0].folder.location} and {other.folder.location} were written with "
                "different tokenizers, so their ids can't be mixed: write one of them again"
            )


def _check_enough(sources: list[Rows], split: str, epochs: Epochs) -> None:
    empty = next((rows.stream for rows in sources if not rows.count), None)
    if empty is None and epochs.batches_from(0):
        return
    size = sum(rows.stream.size for rows in sources) if empty is None else empty.size
    whose = f" of {empty.folder.location}" if empty and epochs.is_mixture else ""
    fix = "lower batch_size or seq_len"
    if empty and size and empty.holds_chats:
        raise ValueError(f"every chat in {empty.folder.location} was skipped: raise seq_len")
    if not size:
        fix = "write the shards again, with more documents or another validation="
    raise ValueError(
        f"the {split} split{whose} has {size:,} tokens, and one batch for each rank needs "
        f"{epochs.step * sources[0].length + 1:,}: {fix}"
    )


def _fingerprint(streams: list[Stream], is_packed: bool) -> str:
    if len(streams) == 1 and not is_packed:
        return streams[0].fingerprint
    parts = (stream.fingerprint + stream.index_checksums * is_packed for stream in streams)
    return hashlib.sha256("".join(parts).encode()).hexdigest()


_NOT_FOR_TORCH = {"batch_size", "shuffle", "sampler", "batch_sampler", "drop_last", "in_order"}


class TorchBatches:
    """Has the workers of a PyTorch `DataLoader` make a loader's batches.

    The workers run ahead, but the loader's position moves only when the user's loop gets a batch.
    """

    def __init__(self, loader: ShardLoader, options: dict[str, Any]) -> None:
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

    def __init__(self, loader: ShardLoader) -> None:
        self._loader = loader

    def __iter__(self) -> Iterator[Position]:
        first, epochs = self._loader._position, self._loader._epochs
        batches = range(epochs.batches_from(first.row))
        return (first._replace(row=first.row + batch * epochs.step) for batch in batches)
