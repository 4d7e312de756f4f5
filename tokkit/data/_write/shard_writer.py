"""Writes the ids of one unit of the input as shards, and joins the small ones of several units.

A shard takes whole documents, in order, for as long as they fit. A document that doesn't fit
starts the next shard. Only a document that is longer than a shard is cut: it fills shards of its
own, and later documents join its remainder. With room for 5 ids, and a letter for each document:

    documents   aa bb ccc ddddddd e
    shards      [aabb] [ccc] [ddddd] [dde]

`_ShardFiller` applies that rule. `ShardWriter` writes, hashes and indexes the files.
"""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import pairwise
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from tokkit._runtime.arrays import Flags, Indices
from tokkit.data._folder import Folder
from tokkit.data._manifest import SPLITS, Job, Shard, checksum
from tokkit.data._shard_formats import TRAINED, mask_name

ShardIds = NDArray[Any]  # ids in the job's dtype
_MAX_SHARDS_PER_UNIT = 1_000_000  # A file name has six digits for the shard's number.
_NO_ENDS: Indices = np.zeros(0, np.int64)


def write_unit(
    job: Job, folder: Folder, unit: int, encoded: Iterable[tuple[str, ShardIds, Indices]]
) -> list[Shard]:
    """Write a unit's training and validation shards, and return their records in that order.

    Each item of `encoded` has a split, some ids, and the offsets in them where documents end. The
    ids after the last end belong to the open document, which goes on in the split's next item.
    The result doesn't depend on how the ids are divided among the items. If an error occurs, the
    finished shards stay and the unfinished ones leave no file.
    """
    with ExitStack() as train_cleanup, ExitStack() as val_cleanup:
        writers = [
            ShardWriter(job, folder, split, f"{split}-{unit:08}-{{:06}}.bin", cleanup)
            for split, cleanup in zip(SPLITS, (train_cleanup, val_cleanup), strict=True)
        ]
        fillers = {writer.split: _ShardFiller(job.shard_tokens, writer) for writer in writers}
        for split, ids, ends in encoded:
            fillers[split].add(ids, ends)
        for filler in fillers.values():
            filler.finish()
        return [shard for writer in writers for shard in writer.shards]


class _ShardFiller:
    """Decides where shards end.

    Ids go straight to the file, with one exception. If the open document follows another in the
    shard, it may yet have to move to the next shard. Its ids then wait in memory until it ends or
    the shard overflows, so at most one shard's worth of ids ever waits.
    """

    def __init__(self, capacity: int, files: "ShardWriter") -> None:
        self._capacity = capacity
        self._files = files
        self._size = 0  # the ids in this shard, including those that wait
        self._ends: list[Indices] = []  # where documents end in this shard
        self._open_start = 0  # where the open document starts in this shard
        self._waiting: list[ShardIds] = []

    def add(self, ids: ShardIds, ends: Indices) -> None:
        while len(ids) > (room := self._capacity - self._size):
            fitting = ends.searchsorted(room, "right")
            self._append(ids[:room], ends[:fitting])
            self._start_next_shard()
            ids, ends = ids[room:], ends[fitting:] - room
        self._append(ids, ends)

    def finish(self) -> None:
        """End the last shard, even if its last document is still open. No shard is ever empty."""
        self._write_waiting()
        if self._size:
            self._files.end_shard(np.concatenate([_NO_ENDS, *self._ends]))

    def _append(self, ids: ShardIds, ends: Indices) -> None:
        """Add ids that fit in this shard."""
        open_ids = ids
        if len(ends):
            last_end = int(ends[-1])
            self._write_waiting()
            self._files.write(ids[:last_end])
            self._ends.append(self._size + ends)
            self._open_start = self._size + last_end
            open_ids = ids[last_end:]
        if self._open_start:
            self._waiting.append(open_ids.copy())  # A view would keep all of `ids` in memory.
        else:
            self._files.write(open_ids)
        self._size += len(ids)

    def _start_next_shard(self) -> None:
        """This shard is full, and the open document has more ids to come."""
        if self._open_start:  # The open document moves to the next shard.
            self._files.end_shard(np.concatenate(self._ends))
            self._write_waiting()
            self._size -= self._open_start
        else:  # It fills this shard alone, and is cut. Empty documents before it aren't recorded.
            self._files.end_shard(_NO_ENDS)
            self._size = 0
        self._ends, self._open_start = [], 0

    def _write_waiting(self) -> None:
        for ids in self._waiting:
            self._files.write(ids)
        self._waiting = []


class ShardWriter:
    """Writes the files of one split, one shard after another. `name` has a field for the number.

    The unfinished file is held by `cleanup`, which discards it if an exception passes through.
    """

    def __init__(self, job: Job, folder: Folder, split: str, name: str, cleanup: ExitStack) -> None:
        self.shards: list[Shard] = []  # the finished ones
        self._format = job.shard_format
        self._folder = folder
        self.split = split
        self._template = name
        self._cleanup = cleanup
        self._file: IO[bytes] | None = None
        self._hash = hashlib.sha256()
        self._size = 0  # the ids in `_file`
        self._mask = _MaskBits() if job.chat else None

    def write(self, ids: ShardIds) -> None:
        """Append to the current shard. Its first id creates its file."""
        if not len(ids):
            return
        if self._file is None:
            self._file = self._cleanup.enter_context(self._folder.create(self._name()))
            self._file.write(self._format.header(0))
        if self._mask:
            self._mask.add(ids >= TRAINED)
            ids = (ids & ~TRAINED).astype(self._format.dtype)
        self._file.write(ids.data)
        self._hash.update(ids.data)
        self._size += len(ids)

    def end_shard(self, ends: Indices) -> None:
        """Complete the current shard, whose documents end at `ends`."""
        assert self._file is not None
        sha256 = self._hash.hexdigest()
        if header := self._format.header(self._size):
            sha256 = _replace_header_and_hash(self._file, header)
        self._cleanup.close()  # The file now appears under its name.

        name, index = self._name(), self._format.index(ends, self._size)
        self._folder.write(self._format.index_name(name), index)
        shard = Shard(name, self.split, self._size, len(ends), sha256, checksum(index))
        if self._mask:
            self._folder.write(mask_name(name), bits := self._mask.packed())
            shard.mask_sha256, shard.trained = checksum(bits), self._mask.trained
            self._mask = _MaskBits()
        self.shards.append(shard)
        self._file, self._hash, self._size = None, hashlib.sha256(), 0

    def _name(self) -> str:
        if len(self.shards) >= _MAX_SHARDS_PER_UNIT:
            raise ValueError("one input file would need over a million shards: raise shard_tokens")
        return self._template.format(len(self.shards))


class _MaskBits:
    def __init__(self) -> None:
        self.trained = 0
        self._bytes, self._rest = bytearray(), np.zeros(0, np.bool_)

    def add(self, mask: Flags) -> None:
        self.trained += int(np.count_nonzero(mask))
        whole, self._rest = np.split(
            np.append(self._rest, mask), [len(self._rest) + len(mask) & ~7]
        )
        self._bytes += np.packbits(whole, bitorder="little").tobytes()

    def packed(self) -> bytes:
        return b"".join([self._bytes, np.packbits(self._rest, bitorder="little").tobytes()])


def _replace_header_and_hash(file: IO[bytes], header: bytes) -> str:
    """A header counts the shard's ids, so it is written last, and the file is then hashed again."""
    file.seek(0)
    file.write(header)
    file.seek(0)
    digest = hashlib.sha256()
    while data := file.read(1 << 20):
        digest.update(data)
    return digest.hexdigest()


_MIN_JOINED_TOKENS = 1 << 22  # GPT-3's largest batch has 3.2 million.


def own_files(job: Job) -> list[str]:
    """The names of a job's files that are not made from the numbers of its units."""
    names = [f"{split}.{suffix}" for split in SPLITS for suffix in ("bin", "ends")]
    return names if job.format == "nanogpt" else []


def join_small_shards(folder: Folder, job: Job, shards: list[Shard]) -> list[Shard]:
    """Join the shards of several units, and return the final list. The units' own files stay.

    nanoGPT reads one file for each split. llm.c and Megatron stop at a shard that is shorter than
    one batch or one sample, and each unit's part of a small validation split may be that short.
    """
    if job.format == "raw":
        return shards
    result = []
    for split in SPLITS:
        own = [shard for shard in shards if shard.split == split]
        if job.format == "nanogpt":
            result += _write_joined(folder, job, own, f"{split}.bin", np.inf)
            continue
        for group in _groups(own, min(_MIN_JOINED_TOKENS, job.shard_tokens // 2)):
            name = group[0].file.replace(".", "-{}.")
            result += (
                _write_joined(folder, job, group, name, job.shard_tokens) if group[1:] else group
            )
    return result


def _groups(shards: list[Shard], least: int) -> list[list[Shard]]:
    """Runs of shards with at least `least` tokens. Each fits in two shards, and most fit in one."""
    groups: list[list[Shard]] = [[]]
    size = 0
    for shard in shards:
        groups[-1].append(shard)
        if (size := size + shard.tokens) >= least:
            groups.append([])
            size = 0
    rest = groups.pop()
    return [*groups[:-1], groups[-1] + rest] if groups else [rest] * bool(rest)


def _write_joined(
    folder: Folder, job: Job, group: list[Shard], name: str, limit: float
) -> list[Shard]:
    """Write the group as one shard, or as two halves if it has more than `limit` tokens."""
    starts = np.cumsum([0, *(shard.tokens for shard in group)]).tolist()
    ends = np.concatenate(
        [_ends(folder, job, s) + at for s, at in zip(group, starts, strict=False)]
    )
    total = starts[-1]
    cuts = [0, total] if total <= limit else [0, _middle(ends, total, int(limit)), total]
    with ExitStack() as cleanup:
        writer = ShardWriter(job, folder, group[0].split, name, cleanup)
        for start, stop in pairwise(cuts):
            for shard, at in zip(group, starts, strict=False):
                for data in _ids(folder, job, shard, start - at, stop - at):
                    writer.write(np.frombuffer(data, job.dtype))
            writer.end_shard(ends[(ends > start if start else ends >= 0) & (ends <= stop)] - start)
        return writer.shards


def _middle(ends: Indices, total: int, limit: int) -> int:
    """The end of a document near the middle, or the middle itself if none is near enough."""
    distances = np.abs(2 * ends - total)
    if not len(ends) or distances.min() > min(total // 2, 2 * limit - total):
        return total // 2
    return int(ends[distances.argmin()])


def _ends(folder: Folder, job: Job, shard: Shard) -> Indices:
    index = folder.read(job.shard_format.index_name(shard.file))
    return job.shard_format.ends_in(index, shard.documents)


def _ids(folder: Folder, job: Job, shard: Shard, start: int, stop: int) -> Iterator[bytes]:
    start, stop = max(start, 0), min(stop, shard.tokens)
    if start < stop:
        yield from folder.chunks(
            shard.file, job.shard_format.size(stop), job.shard_format.size(start)
        )
