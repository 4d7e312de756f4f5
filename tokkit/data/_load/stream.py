"""The *stream*: the ids in all the shards of one split, and where its documents end."""

import hashlib
import weakref
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokkit._runtime.arrays import Flags, Indices
from tokkit._runtime.errors import DataError, check_choice
from tokkit._runtime.forks import cached_property
from tokkit.data import _manifest
from tokkit.data._folder import Folder
from tokkit.data._manifest import SPLITS, Manifest, Shard, checksum, damaged
from tokkit.data._shard_formats import Megatron, ShardFormat, between, mask_name, mask_size

# A memory map is the fastest way to read a row, but each holds a file descriptor. So the whole
# process has only this many, and any other shard is opened for each row.
MAX_MAPS = 32
_maps: "weakref.WeakValueDictionary[int, NDArray[Any]]" = weakref.WeakValueDictionary()


class ShardFiles:
    """Reads ids from shards, with few open files however many shards and loaders there are."""

    def __init__(self, folder: Folder, shard_format: ShardFormat) -> None:
        self._folder = folder
        self._dtype, self._header = np.dtype(shard_format.dtype), shard_format.size(0)
        self._maps: dict[str, NDArray[Any]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_maps": {}}  # Pickling a memory map would copy its whole shard.

    def read(self, name: str, start: int, count: int) -> NDArray[Any]:
        if (ids := self._maps.get(name)) is not None:
            return ids[start : start + count]
        offset, size = self._header + start * self._dtype.itemsize, count * self._dtype.itemsize
        path = self._folder.path(name)
        if len(_maps) < MAX_MAPS and not self._folder.store:
            ids = self._maps[name] = np.asarray(np.memmap(path, self._dtype, "r", self._header))
            _maps[id(ids)] = ids
            return ids[start : start + count]
        data = b"".join(self._folder.chunks(name, offset + size, offset))
        if len(data) != size:
            raise DataError(f"{path} has become shorter while it was in use: copy it again")
        return np.frombuffer(data, self._dtype)


MAX_CACHED_ENDS = 1 << 24  # Each takes 8 bytes.
_SCANNED_AT_ONCE = 1 << 24


class Indexes:
    """Reads where the documents end in each shard, and keeps a bounded amount of that in memory.

    Version 1 has an index only in Megatron's format. Its other shards are searched for the end
    token.
    """

    def __init__(
        self, folder: Folder, manifest: Manifest, shards: list[Shard], files: ShardFiles
    ) -> None:
        self._folder, self._shards, self._files = folder, shards, files
        self._format = manifest.shard_format
        self._end_token_id = manifest.end_token_id
        self._cache: dict[int, Indices] = {}
        self._room = MAX_CACHED_ENDS
        # Past the limit, a local index is mapped for each use, which reads only what is looked at.
        is_large = sum(shard.documents for shard in shards) > MAX_CACHED_ENDS
        self._is_mapped = is_large and not folder.store

    def check(self, sizes: dict[str, int]) -> None:
        """Fail now, and not in the middle of a run, if the ends can't be known."""
        for shard in self._shards:
            name = self._format.index_name(shard.file)
            if shard.index_sha256 is None and self._end_token_id is None:
                raise DataError(
                    f"{self._folder.location} doesn't record where its documents end, because an "
                    "earlier tokkit wrote it without an end token: write the shards again"
                )
            if shard.index_sha256 and sizes.get(name) not in self._format.index_sizes(
                shard.documents
            ):
                raise damaged(self._folder, name)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cache": {}, "_room": MAX_CACHED_ENDS}

    def count(self, number: int) -> int:
        shard = self._shards[number]
        return shard.documents if shard.index_sha256 else len(self.ends(number))

    def ends(self, number: int) -> Indices:
        """The offsets in a shard where its documents end."""
        if (ends := self._cache.get(number)) is not None:
            return ends
        shard = self._shards[number]
        if not shard.index_sha256:
            ends = self._search(shard, 0, shard.tokens)
        elif self._is_mapped and shard.documents and not isinstance(self._format, Megatron):
            # Megatron's ends are sums of its lengths, so those are worth keeping.
            return self._format.ends_in(self._map(shard), shard.documents)
        else:
            index = self._folder.read(name := self._format.index_name(shard.file))
            if checksum(index) != shard.index_sha256:
                raise damaged(self._folder, name)
            ends = self._format.ends_in(index, shard.documents)
        if len(ends) > self._room:
            self._cache, self._room = {}, MAX_CACHED_ENDS
        self._cache[number], self._room = ends, self._room - len(ends)
        return ends

    def ends_between(self, number: int, start: int, stop: int) -> list[int]:
        """The ends after `start` and up to `stop`. This is called for each row, in any order."""
        shard = self._shards[number]
        if not shard.index_sha256:
            ends = self._search(shard, max(start, 0), min(stop, shard.tokens))
        elif self._is_mapped and shard.documents:
            ends = self._format.ends_between(self._map(shard), shard.documents, start, stop)
        else:
            ends = between(self.ends(number), start, stop)
        found: list[int] = ends.tolist()
        return found

    def _map(self, shard: Shard) -> memoryview:
        return np.memmap(self._folder.path(self._format.index_name(shard.file)), np.uint8, "r").data

    def _search(self, shard: Shard, start: int, stop: int) -> Indices:
        found = [np.zeros(0, np.int64)]
        for first in range(start, stop, _SCANNED_AT_ONCE):
            ids = self._files.read(shard.file, first, min(stop - first, _SCANNED_AT_ONCE))
            found.append(np.flatnonzero(ids == self._end_token_id) + first + 1)
        return np.concatenate(found)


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
            if shard.mask_sha256 and sizes.get(mask_name(shard.file)) != mask_size(shard.tokens):
                raise _manifest.damaged(folder, mask_name(shard.file))
        self._starts = list(accumulate((shard.tokens for shard in shards), initial=0))
        self._names = [shard.file for shard in shards]
        self._files = ShardFiles(folder, shard_format)
        self._indexes = Indexes(folder, self.manifest, shards, self._files)
        self.holds_chats = self.manifest.chat is not None
        self._masks = ShardFiles(folder, ShardFormat("uint8"))
        if with_documents or self.holds_chats:
            self._indexes.check(sizes)
        self.dtype, self.size = np.dtype(shard_format.dtype), self._starts[-1]
        checksums = "".join(shard.sha256 + (shard.mask_sha256 or "") for shard in shards)
        self.fingerprint = hashlib.sha256(checksums.encode()).hexdigest()
        self.index_checksums = "".join(shard.index_sha256 or "" for shard in shards)

    def check_documents(self) -> None:
        """For a stream that was opened without `with_documents`."""
        self._indexes.check(self.folder.sizes())

    def read(self, start: int, stop: int) -> Indices:
        ids = np.empty(stop - start, np.int64)
        self.read_into(ids, 0, start, stop - start)
        return ids

    def read_into(self, out: NDArray[Any], at: int, start: int, count: int) -> None:
        """Copy `count` ids from the offset `start` on, to `out[at:]`."""
        for name, offset, length in self._in_shards(start, count):
            out[at : at + length] = self._files.read(name, offset, length)
            at += length

    def mask(self, start: int, stop: int) -> Flags:
        """For chats, which of these ids are to be learned."""
        parts = [np.zeros(0, np.uint8)]
        for name, offset, length in self._in_shards(start, stop - start):
            first, skipped = divmod(offset, 8)
            bits = self._masks.read(mask_name(name), first, mask_size(skipped + length))
            parts.append(np.unpackbits(bits, bitorder="little")[skipped : skipped + length])
        return np.concatenate(parts).view(np.bool_)

    def _in_shards(self, start: int, count: int) -> Iterator[tuple[str, int, int]]:
        starts = self._starts
        while count:
            shard = bisect_right(starts, start) - 1
            length = min(count, starts[shard + 1] - start)
            yield self._names[shard], start - starts[shard], length
            start, count = start + length, count - length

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
