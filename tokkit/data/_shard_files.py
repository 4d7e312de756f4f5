"""Reads ids from shards, with few open files however many shards and loaders there are."""

import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokkit._corpus.files import file_system, is_url
from tokkit._runtime.errors import DataError
from tokkit.data._layouts import Layout

# A memory map is the fastest way to read a row, but each holds a file descriptor. So the whole
# process has only this many, and any other shard is opened for each row.
MOST_MAPS = 32
_maps: "weakref.WeakValueDictionary[int, NDArray[Any]]" = weakref.WeakValueDictionary()


class ShardFiles:
    def __init__(self, layout: Layout) -> None:
        self._dtype, self._header = np.dtype(layout.dtype), layout.size(0)
        self._maps: dict[str, NDArray[Any]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_maps": {}}  # Pickling a memory map would copy its whole shard.

    def read(self, path: str, start: int, count: int) -> NDArray[Any]:
        if (ids := self._maps.get(path)) is not None:
            return ids[start : start + count]
        offset, size = self._header + start * self._dtype.itemsize, count * self._dtype.itemsize
        if is_url(path):
            system, inner = file_system(path)
            data = system.cat_file(inner, start=offset, end=offset + size)
        elif len(_maps) < MOST_MAPS:
            ids = self._maps[path] = np.asarray(np.memmap(path, self._dtype, "r", self._header))
            _maps[id(ids)] = ids
            return ids[start : start + count]
        else:
            with open(path, "rb", buffering=0) as file:
                file.seek(offset)
                data = file.read(size)
        if len(data) != size:
            raise DataError(f"{path} has become shorter while it was in use: copy it again")
        return np.frombuffer(data, self._dtype)
