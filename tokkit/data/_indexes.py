"""Reads where the documents end in each shard, and keeps a bounded amount of that in memory."""

from typing import Any

import numpy as np

from tokkit._runtime.arrays import Indices
from tokkit._runtime.errors import DataError
from tokkit.data._folder import Folder
from tokkit.data._layouts import Megatron, between
from tokkit.data._manifest import Manifest, Shard, checksum, damaged
from tokkit.data._shard_files import ShardFiles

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
