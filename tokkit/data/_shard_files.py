"""Reads ids from shards, with few open files however many shards and loaders there are."""

import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokkit._runtime.errors import DataError
from tokkit.data._folder import Folder
from tokkit.data._layouts import Layout

# A memory map is the fastest way to read a row, but each holds a file descriptor. So the whole
# process has only this many, and any other shard is opened for each row.
MOST_MAPS = 32
_maps: "weakref.WeakValueDictionary[int, NDArray[Any]]" = weakref.WeakValueDictionary()


class ShardFiles:
    def __init__(self, folder: Folder, layout: Layout) -> None:
        self._folder = folder
        self._dtype, self._header = np.dtype(layout.dtype), layout.size(0)
        self._maps: dict[str, NDArray[Any]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_maps": {}}  # Pickling a memory map would copy its whole shard.

    def read(self, name: str, start: int, count: int) -> NDArray[Any]:
        if (ids := self._maps.get(name)) is not None:
            return ids[start : start + count]
        offset, size = self._header + start * self._dtype.itemsize, count * self._dtype.itemsize
        path = self._folder.path(name)
        if len(_maps) < MOST_MAPS and not self._folder.store:
            ids = self._maps[name] = np.asarray(np.memmap(path, self._dtype, "r", self._header))
            _maps[id(ids)] = ids
            return ids[start : start + count]
        data = b"".join(self._folder.chunks(name, offset + size, offset))
        if len(data) != size:
            raise DataError(f"{path} has become shorter while it was in use: copy it again")
        return np.frombuffer(data, self._dtype)
