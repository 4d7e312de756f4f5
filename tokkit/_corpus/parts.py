"""A *part* is a portion of a corpus that one worker can read on its own, and turn into blocks.

A part only describes what to read, so it is cheap to make and can be sent to another process. The
usual one is a `FileRange` of plain text or JSON Lines. A worker's task is a `Group` of parts.
"""

import codecs
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Protocol

from tokkit._corpus.chunks import Chunk, Chunker, Cuts, count_lines
from tokkit._corpus.files import File, RemoteFile
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.streams import open_stream
from tokkit._pretokenize.blocks import Block
from tokkit._runtime import limits

# Each part or block counts as this many bytes more than it has, so that empty ones can't pile up.
PART_OVERHEAD = 256


@dataclass
class Totals:
    """How much input some blocks came from, for showing progress and warning of bad records."""

    source_bytes: int = 0
    documents: int = 0
    bad_records: int = 0

    def add(self, block: "Block | Totals") -> None:
        self.source_bytes += block.source_bytes
        self.documents += block.documents
        self.bad_records += block.bad_records


class Part(ABC):
    """A subclass defines either `blocks` or `subparts`."""

    @property
    @abstractmethod
    def size(self) -> int:
        """Roughly how many bytes the part is stored in."""

    def blocks(self) -> Iterator[Block]:
        """Yield the part's text. A block may use the part's own memory, so call this only once."""
        for subpart in self.subparts():
            yield from subpart.blocks()

    def subparts(self) -> Iterator["Part"]:
        """Yield the same text as smaller parts.

        For a file, the caller does the reading, and the smaller parts hold their text in memory.
        Other workers can then parse them.
        """
        yield self


@dataclass(frozen=True)
class Group(Part):
    """Parts that follow one another. Small blocks are joined, to save numpy's cost per call."""

    parts: tuple[Part, ...]

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    def blocks(self) -> Iterator[Block]:
        held: list[Block] = []
        size = 0
        for block in (block for part in self.parts for block in part.blocks()):
            is_large = len(block.data) >= limits.BLOCK_SIZE // 2
            if held and (is_large or not held[0].can_join(block)):
                yield Block.joined(held)
                held, size = [], 0
            held.append(block)
            size += len(block.data) + PART_OVERHEAD
            if size >= limits.BLOCK_SIZE // 2:
                yield Block.joined(held)
                held, size = [], 0
        if held:
            yield Block.joined(held)


def grouped(parts: Iterable[Part], size: int) -> Iterator[Group]:
    """Gather consecutive parts into groups. A group ends as soon as it has `size` bytes."""
    run: list[Part] = []
    total = 0
    for part in parts:
        run.append(part)
        total += part.size + PART_OVERHEAD
        if total >= size:
            yield Group(tuple(run))
            run, total = [], 0
    if run:
        yield Group(tuple(run))


class StreamLayout(Protocol):
    """How a format keeps documents in a stream of bytes: `PlainText` or `JsonLines`."""

    @property
    def options(self) -> ReadOptions: ...

    @property
    def cuts(self) -> Cuts:
        """Where the stream may be divided into chunks."""

    @property
    def document_ends(self) -> Cuts | None:
        """Finds only the cuts that end a document, or is None if there is no need to look.

        It is None if every cut ends a document, or if the file is a single document.
        """

    def count(self, chunk: Chunk) -> int:
        """How many records end in the chunk."""

    def blocks(self, file: File, chunk: Chunk, skip: int, bom: int) -> list[Block]:
        """Parse a chunk, leaving out its first `skip` records. `bom` is as in `Stream`."""


@dataclass(frozen=True)
class FileRange(Part):
    """A file's text from the first cut at or after `start` to the first at or after `stop`.

    If `stop` is None, the range runs to the end of the file. Neighbouring ranges find the same cut
    between them, so together they cover the text exactly once.
    """

    file: File
    layout: StreamLayout
    start: int = 0
    stop: int | None = None
    reach: float = 0  # how many bytes `at_document_ends` may move each end forward

    @property
    def size(self) -> int:
        return max((self.stop or self.file.size or 0) - self.start, 0)

    @property
    def is_seekable(self) -> bool:
        """Whether reading can start anywhere in the file, and not only at its beginning."""
        options = self.layout.options
        return self.file.is_seekable and not (options.transcodes or options.skip_first)

    def divided(self, size: int) -> Iterator["FileRange"]:
        """Yield ranges of equal length, at most `size` bytes. An unseekable file stays whole."""
        count = max(-(-self.size // size), 1) if self.is_seekable else 1
        starts = (self.start + self.size * index // count for index in range(1, count))
        start = self.start
        for stop in starts:
            yield replace(self, start=start, stop=stop)
            start = stop
        yield replace(self, start=start) if count > 1 else self

    def at_document_ends(self) -> "FileRange":
        """Move each end forward to the end of a document, if there is one within `reach`.

        This keeps a document within one range. The neighbouring range moves the end that they have
        in common to the same offset.
        """
        if not self.reach or (self.start, self.stop) == (0, None):
            return self
        # With no limit, a range in which no document ends is empty, and need not search further.
        is_unlimited = math.isinf(self.reach)
        limit = self.stop if is_unlimited else self.start + int(self.reach)
        if (start := self.start and self._document_end(self.start, limit)) is None:
            if is_unlimited:
                return replace(self, stop=self.start, reach=0)
            start = self.start
        limit = None if is_unlimited or not self.stop else self.stop + int(self.reach)
        stop = self.stop and (self._document_end(self.stop, limit) or self.stop)
        return replace(self, start=start, stop=stop, reach=0)

    def _document_end(self, position: int, limit: int | None) -> int | None:
        """The first end of a document from `position` on, if it comes before `limit`."""
        cuts = self.layout.document_ends
        if cuts is None:
            return position
        with open_stream(self.file, self.layout.options) as stream:
            stream.seek(offset := max(position - cuts.margin, 0))
            found = Chunker(stream.append_to, cuts, self.file.path, offset).skip_to_cut(
                position, limit
            )
        return max(found, position) if limit is None or found < limit else None

    def subparts(self) -> Iterator[Part]:
        cuts, skip = self.layout.cuts, self.layout.options.skip_first
        with open_stream(self.file, self.layout.options) as stream:
            offset = max(self.start - cuts.margin, 0)
            if offset:
                stream.seek(offset)
            chunker = Chunker(stream.append_to, cuts, self.file.path, offset)
            lines = 0
            for chunk in chunker.chunks(self.start, self.stop):
                if self.file.size is None and self.file.format != "text":
                    chunk = chunk._replace(lines_before=lines)
                    lines += count_lines(chunk.data)
                stored = len(chunk.data) + (0 if chunk.offset else stream.bom)
                if not self.is_seekable:
                    stored = stream.newly_consumed()
                part = _ChunkPart(self.file, self.layout, chunk, skip, stream.bom, stored)
                if skip:
                    skip = max(skip - self.layout.count(chunk), 0)
                yield part


@dataclass
class SmallFile(Part):
    """A file that is read as one chunk, which saves most of the cost of a file."""

    file: File
    layout: StreamLayout
    stored: bytes | None = None  # its content, once that has been read

    @property
    def size(self) -> int:
        return self.file.size or 0

    def subparts(self) -> Iterator[Part]:
        """Threads that make many short calls to the system only hand the GIL to and fro."""
        is_local = not isinstance(self.file, RemoteFile)
        yield SmallFile(self.file, self.layout, self.content()) if is_local else self

    def content(self) -> bytes:
        return self.file.content() if self.stored is None else self.stored

    def blocks(self) -> Iterator[Block]:
        stored = self.content()
        data = bytearray(stored.removeprefix(codecs.BOM_UTF8))
        blocks = self.layout.blocks(self.file, Chunk(data, 0, True, 0), 0, len(stored) - len(data))
        blocks[-1].source_bytes = len(stored)
        return iter(blocks)


@dataclass(frozen=True)
class _ChunkPart(Part):
    """A chunk that has been read, and that any worker can parse into a block."""

    file: File
    layout: StreamLayout
    chunk: Chunk
    skip: int  # how many records are still to be skipped where the chunk starts
    bom: int  # the length of the file's byte order mark
    source_bytes: int  # how much of the stored file it came from, for progress

    @property
    def size(self) -> int:
        return len(self.chunk.data)

    def blocks(self) -> Iterator[Block]:
        blocks = self.layout.blocks(self.file, self.chunk, self.skip, self.bom)
        blocks[-1].source_bytes = self.source_bytes
        yield from blocks
