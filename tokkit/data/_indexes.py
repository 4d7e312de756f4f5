"""Reads where the documents end in each shard, and keeps a bounded amount of that in memory."""

from typing import Any

import numpy as np

from tokkit._corpus.files import is_url
from tokkit._runtime.arrays import Indices
from tokkit._runtime.errors import DataError
from tokkit.data._folder import Folder
from tokkit.data._layouts import ENDS, Layout
from tokkit.data._manifest import Manifest, Shard, checksum
from tokkit.data._shard_files import ShardFiles

MOST_KEPT = 1 << 24  # ends, which take 8 bytes each
_SCANNED_AT_ONCE = 1 << 24


class Indexes:
    """Version 1 has an index only in Megatron's format. Its other shards are searched instead."""

    def __init__(
        self, folder: Folder, manifest: Manifest, shards: list[Shard], files: ShardFiles
    ) -> None:
        self._folder, self._shards, self._files = folder, shards, files
        self._layout = Layout.of(manifest.format, manifest.vocab_size)
        self._end_token_id = manifest.end_token_id
        self._kept: dict[int, Indices] = {}
        self._room = MOST_KEPT
        # Past the limit, a local index is mapped for each use, which reads only what is looked at.
        is_large = sum(shard.documents for shard in shards) > MOST_KEPT
        self._is_mapped = is_large and manifest.format != "megatron" and not is_url(folder.location)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": {}, "_room": MOST_KEPT}

    def count(self, number: int) -> int:
        shard = self._shards[number]
        return shard.documents if shard.index_sha256 else len(self.ends(number))

    def ends(self, number: int) -> Indices:
        """The places in a shard where its documents end."""
        if (ends := self._kept.get(number)) is not None:
            return ends
        shard = self._shards[number]
        if self._is_mapped and shard.index_sha256 and shard.documents:
            return self._mapped(shard)
        ends = self._read(shard) if shard.index_sha256 else self._searched(shard)
        if len(ends) > self._room:
            self._kept, self._room = {}, MOST_KEPT
        self._kept[number], self._room = ends, self._room - len(ends)
        return ends

    def _mapped(self, shard: Shard) -> Indices:
        path = self._folder.path(self._layout.index_name(shard.file))
        try:
            return np.asarray(np.memmap(path, ENDS, "r", shape=shard.documents))
        except (FileNotFoundError, ValueError):
            raise self._damaged(shard) from None

    def _read(self, shard: Shard) -> Indices:
        try:
            index = self._folder.read(self._layout.index_name(shard.file))
        except FileNotFoundError:
            raise self._damaged(shard) from None
        if checksum(index) != shard.index_sha256:
            raise self._damaged(shard)
        return self._layout.ends_in(index)[: shard.documents]

    def _searched(self, shard: Shard) -> Indices:
        if self._end_token_id is None:
            raise DataError(
                f"{self._folder.location} doesn't record where its documents end, because an "
                "earlier tokkit wrote it without an end token: write the shards again"
            )
        path, found = self._folder.path(shard.file), [np.zeros(0, np.int64)]
        for start in range(0, shard.tokens, _SCANNED_AT_ONCE):
            ids = self._files.read(path, start, min(shard.tokens - start, _SCANNED_AT_ONCE))
            found.append(np.flatnonzero(ids == self._end_token_id) + start + 1)
        return np.concatenate(found)

    def _damaged(self, shard: Shard) -> DataError:
        path = self._folder.path(self._layout.index_name(shard.file))
        return DataError(
            f"{path} is missing or damaged: copy it again, or delete it and run write_shards "
            "(tokkit shard) again"
        )
