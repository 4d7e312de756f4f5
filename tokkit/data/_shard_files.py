"""Reads ids from shards, with few open files however many shards and loaders there are."""

import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokkit._runtime.errors import DataError
from tokkit.data._folder import Folder
from tokkit.data._layouts import ShardFormat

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
