"""Writes the ids of one unit of the input as shards."""

import hashlib
from collections.abc import Iterable
from contextlib import ExitStack
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from tokkit._runtime.arrays import Indices
from tokkit._runtime.randomness import uniform
from tokkit.data._folder import Folder
from tokkit.data._layouts import Layout
from tokkit.data._manifest import Job, Shard

Tokens = NDArray[Any]
Piece = tuple[Tokens, Indices]  # ids, and where in them documents end

_MAX_SHARDS_A_UNIT = 1_000_000  # what the names have room for


def write_unit(job: Job, folder: Folder, unit: int, pieces: Iterable[Piece]) -> list[Shard]:
    """The result depends on the ids alone, not on how they are divided into pieces."""
    with ExitStack() as train_file, ExitStack() as val_file:
        train = _Writer(job, folder, f"train-{unit:08}", train_file)
        val = _Writer(job, folder, f"val-{unit:08}", val_file)
        document = 0
        for ids, ends in pieces:
            if not job.validation:
                train.add(ids, ends)
                continue
            numbers = np.arange(document, document + len(ends) + 1)  # the last is still open
            held_out = uniform(f"{job.seed} validation {unit}", numbers) < job.validation
            lengths = np.diff(ends, prepend=0, append=len(ids))
            for writer, chosen in (train, ~held_out), (val, held_out):
                writer.add(ids[np.repeat(chosen, lengths)], lengths[:-1][chosen[:-1]].cumsum())
            document += len(ends)
        return train.finish() + val.finish()


class _Writer:
    """Fills shard after shard. A document is cut only if it alone is more than a shard."""

    def __init__(self, job: Job, folder: Folder, prefix: str, closer: ExitStack) -> None:
        self._layout, self._ceiling = Layout(job.format, job.dtype), job.shard_tokens
        self._folder, self._prefix, self._closer = folder, prefix, closer
        self._shards: list[Shard] = []
        self._file: IO[bytes] | None = None
        self._hash = hashlib.sha256()
        self._size = 0  # tokens in the open shard
        self._ends: list[Indices] = []  # of its documents
        # The start of a document, until it is known whether the whole of it fits.
        self._held: list[Tokens] = []
        self._held_size = 0

    def add(self, ids: Tokens, ends: Indices) -> None:
        while True:
            room = self._ceiling - self._size - self._held_size
            fitting = int(ends.searchsorted(room, "right"))
            if fitting:
                whole = ends[fitting - 1]
                self._ends.append(ends[:fitting] + self._size + self._held_size)
                self._write(ids[:whole])
                ids, ends = ids[whole:], ends[fitting:] - whole
            elif len(ids) <= room and self._ends:
                self._held.append(ids.copy())
                self._held_size += len(ids)
                return
            elif len(ids) <= room:
                self._write(ids)
                return
            else:
                if not self._size:
                    self._ends.clear()  # nothing but empty documents
                if not self._ends:
                    self._write(ids[:room])
                    ids, ends = ids[room:], ends - room
                self._close()

    def finish(self) -> list[Shard]:
        if self._held_size:
            self._write(self._held[0][:0])
        if self._size:
            self._close()
        return self._shards

    def _write(self, ids: Tokens) -> None:
        """What is held, and then `ids`."""
        for piece in filter(len, [*self._held, ids]):
            if self._file is None:
                self._file = self._closer.enter_context(self._folder.create(self._name("bin")))
                self._file.write(self._layout.header(0))
            self._file.write(piece.data)
            self._hash.update(piece.data)
            self._size += len(piece)
        self._held, self._held_size = [], 0

    def _close(self) -> None:
        assert self._file is not None
        if header := self._layout.header(self._size):
            self._file.seek(0)
            self._file.write(header)
            self._file.seek(0)
            self._hash = hashlib.sha256()
            while data := self._file.read(1 << 20):
                self._hash.update(data)
        self._closer.close()

        ends = np.concatenate([np.zeros(0, np.int64), *self._ends])
        split = self._prefix.partition("-")[0]
        shard = Shard(self._name("bin"), split, self._size, len(ends), self._hash.hexdigest())
        if self._layout.format == "megatron":
            index = self._layout.index(ends if self._size in ends[-1:] else np.r_[ends, self._size])
            self._folder.write(self._name("idx"), index)
            shard.index_sha256 = hashlib.sha256(index).hexdigest()
        self._shards.append(shard)
        self._file, self._hash, self._size, self._ends = None, hashlib.sha256(), 0, []

    def _name(self, suffix: str) -> str:
        if len(self._shards) >= _MAX_SHARDS_A_UNIT:
            raise ValueError("one input file would need over a million shards: raise shard_tokens")
        return f"{self._prefix}-{len(self._shards):06}.{suffix}"
