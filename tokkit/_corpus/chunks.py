"""Divides a stream of bytes into chunks.

A *chunk* is a file's raw bytes from one cut to another, before they are parsed into a block. A
*cut* is a position where the text can be divided without changing any word.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Protocol

from tokkit._pretokenize.cuts import Cutter
from tokkit._pretokenize.fragments import Start
from tokkit._runtime import limits
from tokkit._runtime.errors import DataError

# A cut is nearly always close by, so the search reads this many bytes and then doubles them.
_FIRST_LOOK_AHEAD = 4096
_MAX_BLOCKS_AHEAD = 16


AppendTo = Callable[[bytearray, int], object]


class ChunkOverBudget(DataError):
    """A text without cuts needs more than one worker's share of the memory."""


class Cuts(Protocol):
    """A rule that says where the cuts are."""

    @property
    def margin(self) -> int:
        """How many bytes on each side of a position decide whether it is a cut."""

    @property
    def longest(self) -> int | None:
        """The most bytes without a cut, if the memory budget sets a limit."""

    def find(self, data: bytes | bytearray, start: int, stop: int, offset: int) -> int | None:
        """The first cut in `range(start, stop)`, where `data` starts at `offset` in its file."""


class Chunk(NamedTuple):
    data: bytearray
    offset: int  # where the chunk starts in the file's text
    is_last: bool  # whether the file ends with this chunk
    # Errors need line numbers. Only a pipe counts them here, because it can't be read again.
    lines_before: int | None = None
    before: bytes = b""  # the last bytes before the chunk

    def start(self, separators: Iterable[str] = ()) -> Start:
        """Whether the chunk starts a document, in a file whose documents end with these."""
        is_new = not self.offset or self.before.endswith(tuple(map(str.encode, separators)))
        return Start.DOCUMENT if is_new else Start.AT_CUT


def count_lines(data: bytes | bytearray, end: int | None = None) -> int:
    """How many lines end before `end`. Text without any LF has CR as its line end."""
    return data.count(b"\n", 0, end) or data.count(b"\r", 0, end)


def appending(read: Callable[[int], bytes]) -> AppendTo:
    return lambda buffer, size: buffer.extend(read(size))


class Chunker:
    """Reads chunks through `append_to(buffer, size)`, which adds a file's bytes from `offset` on.

    `path` only names the file in error messages.
    """

    def __init__(self, append_to: AppendTo, cuts: Cuts, path: str, offset: int) -> None:
        self._append_to, self._cuts, self._path = append_to, cuts, path
        self._buffer = bytearray()
        self._offset = offset  # where the buffer starts in the file
        self._at_end = False

    def chunks(
        self, start: int = 0, stop: int | None = None, size: int | None = None
    ) -> Iterator[Chunk]:
        """The chunks from the first cut at or after `start`, to the first at or after `stop`."""
        size = size or limits.BLOCK_SIZE
        begin, is_common_cut = self.skip_to_cut(start, stop) if start else 0, True
        # A cut that was found from the start of a chunk is unknown to whoever reads on from `stop`.
        while stop is None or begin < stop or not is_common_cut:
            target = begin + size if stop is None else max(min(begin + size, stop), begin + 1)
            end, is_common_cut = self._end_of_chunk(begin, target, size)
            if end == begin:
                return
            is_last = self._at_end and end == self._offset + len(self._buffer)
            # To avoid a large copy, the chunk takes over the buffer. The new buffer gets the bytes
            # after the chunk, and the margin that the next search for a cut needs.
            data, kept = self._buffer, max(end - self._cuts.margin, self._offset)
            self._buffer = data[kept - self._offset :]
            before = bytes(
                data[max(begin - self._offset - self._cuts.margin, 0) : begin - self._offset]
            )
            del data[end - self._offset :], data[: begin - self._offset]
            self._offset = kept
            yield Chunk(data, begin, is_last, before=before)
            begin = end

    def cut_from(self, target: int, give_up: int | None) -> int | None:
        """The first cut at or after `target`, or the end of the file if there is none.

        If the search reaches `give_up`, it may stop and return None.
        """
        margin, ahead = self._cuts.margin, min(_FIRST_LOOK_AHEAD, limits.BLOCK_SIZE)
        while give_up is None or target < give_up:
            self._fill(target + ahead + margin)
            start, size = target - self._offset, len(self._buffer)
            stop = size if self._at_end else size - margin
            cut = self._cuts.find(self._buffer, start, stop, self._offset)
            if cut is not None or self._at_end:
                return self._offset + (size if cut is None else cut)
            if size > (limit := min(self._cuts.longest or math.inf, limits.MAX_BLOCK_SIZE)):
                raise self._too_long_without_a_cut(limit)
            target = self._offset + stop
            ahead = min(2 * ahead, _MAX_BLOCKS_AHEAD * limits.BLOCK_SIZE)
            if give_up is not None:
                ahead = min(ahead, give_up - target)
        return None

    def skip_to_cut(self, start: int, stop: int | None) -> int:
        """The first cut at or after `start`, or `stop` if that comes first. It keeps no text."""
        while stop is None or start < stop:
            give_up = start + limits.BLOCK_SIZE
            if cut := self.cut_from(start, give_up if stop is None else min(give_up, stop)):
                return cut
            start = give_up
            unneeded = min(max(start - self._cuts.margin - self._offset, 0), len(self._buffer))
            del self._buffer[:unneeded]
            self._offset += unneeded
        return stop

    def _end_of_chunk(self, begin: int, target: int, size: int) -> tuple[int, bool]:
        """Where the chunk from `begin` ends, and whether any reader would find that cut."""
        give_up = target + size
        if (end := self.cut_from(target, give_up)) is not None:
            return end, True
        if isinstance(self._cuts, Cutter) and self._cuts.can_cut_from_start:
            # A long run of text has no cut. The chunk ends where that run starts...
            if (end := self._last_cut(begin + 1, target)) is not None:
                return end, True
            # ...and the run itself is divided by reading it from its start.
            run = self._buffer[begin - self._offset : give_up - self._offset]
            if length := self._cuts.last_from_start(run):
                return begin + length, False
        end = self.cut_from(give_up, None)
        assert end is not None
        return end, True

    def _last_cut(self, start: int, stop: int) -> int | None:
        """The last cut in `range(start, stop)`, which is in the buffer. It halves the range."""
        last, start, stop = None, start - self._offset, stop - self._offset
        while start < stop:
            middle = (start + stop) // 2
            if (cut := self._cuts.find(self._buffer, middle, stop, self._offset)) is None:
                stop = middle
            else:
                last, start = self._offset + cut, cut + 1
        return last

    def _too_long_without_a_cut(self, limit: float) -> DataError:
        message = (
            f"{self._path} has over {limit:,} bytes in one piece, from byte offset {self._offset} "
            "on. tokkit can't divide a record or a word, nor a document if you use clean= or a "
            "pattern that allows no cuts. Put a separator between the documents, and name it with "
            "Corpus(separator=...) or --separator"
        )
        if limit < limits.MAX_BLOCK_SIZE:
            return ChunkOverBudget(f"{message}, or allow more memory")
        return DataError(message)

    def _fill(self, end: int) -> None:
        """Read until the buffer reaches the offset `end`, or the file ends."""
        while not self._at_end and (missing := end - self._offset - len(self._buffer)) > 0:
            size = len(self._buffer)
            self._append_to(self._buffer, missing)
            self._at_end = len(self._buffer) == size
