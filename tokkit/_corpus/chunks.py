"""Cuts a stream into chunks of about a block, at places where that changes nothing."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from tokkit._runtime import limits
from tokkit._runtime.errors import DataError


class Cuts(Protocol):
    """A rule for where to cut, which looks no further than `margin` bytes from the place."""

    @property
    def margin(self) -> int: ...

    @property
    def longest(self) -> int | None: ...

    def find(self, data: bytes | bytearray, start: int, stop: int, offset: int) -> int | None:
        """The first cut in `range(start, stop)`, where `data` starts at `offset` in its file."""


class Chunk(NamedTuple):
    data: bytearray
    offset: int
    is_last: bool
    line: int | None = None  # lines before it; counted only for a pipe, which can't be read again


class Chunker:
    """`read(size)` gives the bytes of the file `path`, from `offset` on."""

    def __init__(self, read: Callable[[int], bytes], cuts: Cuts, path: str, offset: int) -> None:
        self._read, self._cuts, self._path = read, cuts, path
        self._buffer = bytearray()
        self._offset = offset  # of the buffer's first byte
        self._at_end = False

    def chunks(
        self, start: int = 0, stop: int | None = None, size: int | None = None
    ) -> Iterator[Chunk]:
        """The chunks from the first cut at or after `start`, to the first at or after `stop`."""
        begin = self.cut_from(start, stop) if start else 0
        while stop is None or begin < stop:
            target = begin + (size or limits.BLOCK_SIZE)
            end = self.cut_from(target if stop is None else min(target, stop), None)
            if end == begin:
                return
            is_last = self._at_end and end == self._offset + len(self._buffer)
            # The chunk takes over the buffer, and only the margin and the rest are copied.
            data, kept = self._buffer, max(end - self._cuts.margin, self._offset)
            self._buffer = data[kept - self._offset :]
            del data[end - self._offset :], data[: begin - self._offset]
            self._offset = kept
            yield Chunk(data, begin, is_last)
            begin = end

    def cut_from(self, target: int, give_up: int | None) -> int:
        """The first cut at or after `target`, or the file's end, or some place after `give_up`."""
        margin, ahead = self._cuts.margin, min(4096, limits.BLOCK_SIZE)
        while give_up is None or target < give_up:
            self._fill(target + ahead + margin)
            start, size = target - self._offset, len(self._buffer)
            stop = size if self._at_end else size - margin
            cut = self._cuts.find(self._buffer, start, stop, self._offset)
            if cut is not None or self._at_end:
                return self._offset + (size if cut is None else cut)
            if size > (limit := min(self._cuts.longest or math.inf, limits.MAX_BLOCK_SIZE)):
                raise DataError(
                    f"{self._path} has over {limit:,} bytes in one piece, from "
                    f"byte offset {self._offset} on. A record or a word must be shorter; so must a "
                    "document under a custom pattern or clean=. Mark the ends of documents, and "
                    "name the mark with Corpus(separator=...) or --separator"
                    + "; or allow more memory"
                    * (limit < limits.MAX_BLOCK_SIZE)
                )
            target, ahead = self._offset + stop, min(2 * ahead, 16 * limits.BLOCK_SIZE)
        return target

    def _fill(self, end: int) -> None:
        while not self._at_end and (missing := end - self._offset - len(self._buffer)) > 0:
            data = self._read(missing)
            self._buffer += data
            self._at_end = not data
