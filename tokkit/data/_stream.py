"""The *stream*: the ids in all the shards of one split, and where its documents end."""

import hashlib
from bisect import bisect_right
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokkit._runtime.arrays import Indices
from tokkit._runtime.errors import check_choice
from tokkit._runtime.forks import cached_property
from tokkit.data import _manifest
from tokkit.data._folder import Folder
from tokkit.data._indexes import Indexes
from tokkit.data._manifest import SPLITS
from tokkit.data._shard_files import ShardFiles


class Stream:
    """The ids in all the shards of a split. Offsets count ids from the first shard's start."""

    def __init__(self, folder: Folder, split: str, *, with_documents: bool) -> None:
        check_choice("split", split, SPLITS)
        self.folder = folder
        self.manifest, sizes = _manifest.read_finished(folder)
        shard_format = self.manifest.shard_format
        shards = [shard for shard in self.manifest.shards if shard.split == split]
        for shard in shards:
            if sizes.get(shard.file) != shard_format.size(shard.tokens):
                fault = "is missing or not of the size in the manifest"
                raise _manifest.damaged(folder, shard.file, fault)
        self._starts = list(accumulate((shard.tokens for shard in shards), initial=0))
        self._names = [shard.file for shard in shards]
        self._files = ShardFiles(folder, shard_format)
        self._indexes = Indexes(folder, self.manifest, shards, self._files)
        if with_documents:
            self._indexes.check(sizes)
        self.dtype, self.size = np.dtype(shard_format.dtype), self._starts[-1]
        checksums = "".join(shard.sha256 for shard in shards)
        self.fingerprint = hashlib.sha256(checksums.encode()).hexdigest()
        self.index_checksums = "".join(shard.index_sha256 or "" for shard in shards)

    def read(self, start: int, stop: int) -> Indices:
        ids = np.empty(stop - start, np.int64)
        self.read_into(ids, 0, start, stop - start)
        return ids

    def read_into(self, out: NDArray[Any], at: int, start: int, count: int) -> None:
        """Copy `count` ids from the offset `start` on, to `out[at:]`."""
        starts = self._starts
        while count:
            shard = bisect_right(starts, start) - 1
            length = min(count, starts[shard + 1] - start)
            out[at : at + length] = self._files.read(
                self._names[shard], start - starts[shard], length
            )
            at, start, count = at + length, start + length, count - length

    def ends_between(self, start: int, stop: int) -> list[int]:
        """The ends of documents after `start` and up to `stop`, counted from `start`."""
        found: list[int] = []
        shard = bisect_right(self._starts, start) - 1
        while (first := self._starts[shard]) < stop:
            ends = self._indexes.ends_between(shard, start - first, stop - first)
            found += [end + first - start for end in ends]
            shard += 1
        return found

    @cached_property
    def documents(self) -> int:
        """How many there are. Any ids after the last end count as one more."""
        ended = self._ended_before[-1]
        return ended + (int(self._edges_of_ended(ended, ended)[0]) < self.size)

    def edges(self, first: int, last: int) -> Indices:
        """The start of each document in `range(first, last)`, and then the last one's end."""
        ended = self._ended_before[-1]
        edges = self._edges_of_ended(first, min(last, ended))
        return np.append(edges, self.size) if last > ended else edges

    def _edges_of_ended(self, first: int, last: int) -> Indices:
        """Edge 0 is the start of the stream, and any other is the end of the document before it."""
        parts, number = [np.zeros(int(first == 0), np.int64)], max(first - 1, 0)
        while number < last:
            shard = bisect_right(self._ended_before, number) - 1
            skipped = self._ended_before[shard]
            ends = self._indexes.ends(shard)[number - skipped : last - skipped]
            parts.append(ends + self._starts[shard])
            number += len(ends)
        return np.concatenate(parts)

    @cached_property
    def _ended_before(self) -> list[int]:
        """How many documents end in the shards before each one, and in all."""
        return list(accumulate(map(self._indexes.count, range(len(self._names))), initial=0))
