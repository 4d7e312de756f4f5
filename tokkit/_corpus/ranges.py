"""The parts of a file that is read as a stream of bytes: plain text and JSON Lines."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from tokkit._corpus.chunks import Chunk, Chunker, Cuts
from tokkit._corpus.files import File, HeldFile
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.parts import Part
from tokkit._corpus.streams import open_stream
from tokkit._pretokenize.blocks import Block
from tokkit._runtime.arrays import as_array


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
    reach: int = 0  # how many bytes `at_document_ends` may move each end forward

    @property
    def size(self) -> int:
        return max((self.stop or self.file.size or 0) - self.start, 0)

    @property
    def is_seekable(self) -> bool:
        """Whether reading can start anywhere in the file, and not only at its beginning."""
        options = self.layout.options
        in_order_only = self.file.compression or options.transcodes or options.skip_first
        return self.file.size is not None and not in_order_only

    def divided(self, size: int) -> Iterator["FileRange"]:
        """Yield ranges of equal length, at most `size` bytes. An unseekable file stays whole."""
        count = max(-(-self.size // size), 1) if self.is_seekable else 1
        starts = (self.start + self.size * index // count for index in range(1, count))
        start = self.start
        for stop in starts:
            yield replace(self, start=start, stop=stop)
            start = stop
        yield replace(self, start=start)

    def at_document_ends(self) -> "FileRange":
        """Move each end forward to the end of a document, if there is one within `reach`.

        Sharding uses this to keep a document within one unit. The neighbouring range moves the end
        that they have in common to the same place.
        """
        if not self.reach:
            return self
        stop = self.stop and self._document_end(self.stop)
        return replace(
            self, start=self.start and self._document_end(self.start), stop=stop, reach=0
        )

    def _document_end(self, place: int) -> int:
        """The first end of a document within `reach` from `place` on, or else `place` itself."""
        cuts = self.layout.document_ends
        if cuts is None:
            return place
        with open_stream(self.file, self.layout.options) as stream:
            stream.seek(offset := max(place - cuts.margin, 0))
            chunker = Chunker(stream.append_to, cuts, self.file.path, offset)
            found = chunker.cut_from(place, place + self.reach)
        return max(found, place) if found is not None and found < place + self.reach else place

    def subparts(self) -> Iterator[Part]:
        cuts, skip = self.layout.cuts, self.layout.options.skip_first
        if isinstance(file := self.file, HeldFile) and self.is_seekable:  # It is one chunk.
            data = bytearray(file.content.removeprefix(codecs.BOM_UTF8))
            bom = len(file.content) - len(data)
            if data:
                yield _ChunkPart(file, self.layout, Chunk(data, 0, True), 0, bom, 0)
            return
        with open_stream(self.file, self.layout.options) as stream:
            offset = max(self.start - cuts.margin, 0)
            if offset:
                stream.seek(offset)
            chunker = Chunker(stream.append_to, cuts, self.file.path, offset)
            lines = 0
            for chunk in chunker.chunks(self.start, self.stop):
                if self.file.size is None and self.file.format != "text":
                    chunk = chunk._replace(lines_before=lines)
                    lines += int(np.count_nonzero(as_array(chunk.data) == ord("\n")))
                stored = len(chunk.data) + (0 if chunk.offset else stream.bom)
                if not self.is_seekable:
                    stored = stream.newly_consumed()
                part = _ChunkPart(self.file, self.layout, chunk, skip, stream.bom, stored)
                if skip:
                    skip = max(skip - self.layout.count(chunk), 0)
                yield part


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
