"""The parts of a file that is read as a stream of bytes: plain text and JSON Lines."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from tokkit._corpus.chunks import Chunk, Chunker, Cuts
from tokkit._corpus.files import File
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.parts import Part
from tokkit._corpus.streams import open_stream
from tokkit._pretokenize.blocks import Block
from tokkit._runtime.arrays import as_array


class StreamLayout(Protocol):
    """How a stream of bytes holds documents."""

    @property
    def options(self) -> ReadOptions: ...

    @property
    def cuts(self) -> Cuts: ...

    @property
    def document_ends(self) -> Cuts | None:
        """If other places are cuts too."""

    def count(self, chunk: Chunk) -> int:
        """How many records end in the chunk."""

    def block(self, file: File, chunk: Chunk, skip: int, bom: int) -> Block:
        """The chunk's documents, without the first `skip` records."""


@dataclass(frozen=True)
class FileRange(Part):
    """From the first cut at or after `start` to the first at or after `stop`, or to the end."""

    file: File
    layout: StreamLayout
    start: int = 0
    stop: int | None = None
    reach: int = 0  # how far each end may move on, to where a document ends

    @property
    def size(self) -> int:
        return max((self.stop or self.file.size or 0) - self.start, 0)

    @property
    def is_seekable(self) -> bool:
        options = self.layout.options
        in_order_only = self.file.compression or options.transcodes or options.skip_first
        return self.file.size is not None and not in_order_only

    def divided(self, size: int) -> Iterator["FileRange"]:
        """As ranges of equal length, at most `size`, if the file can be read from anywhere."""
        count = max(-(-self.size // size), 1) if self.is_seekable else 1
        starts = (self.start + self.size * index // count for index in range(1, count))
        start = self.start
        for stop in starts:
            yield replace(self, start=start, stop=stop)
            start = stop
        yield replace(self, start=start)

    def settled(self) -> "FileRange":
        """With its ends moved. The range next to it moves the shared end just the same."""
        if not self.reach:
            return self
        stop = self.stop and self._document_end(self.stop)
        return replace(
            self, start=self.start and self._document_end(self.start), stop=stop, reach=0
        )

    def _document_end(self, place: int) -> int:
        cuts = self.layout.document_ends
        if cuts is None:
            return place
        with open_stream(self.file, self.layout.options) as stream:
            stream.seek(offset := max(place - cuts.margin, 0))
            chunker = Chunker(stream.read, cuts, self.file.path, offset)
            found = chunker.cut_from(place, place + self.reach)
        return max(found, place) if found < place + self.reach else place

    def subparts(self) -> Iterator[Part]:
        cuts, skip = self.layout.cuts, self.layout.options.skip_first
        with open_stream(self.file, self.layout.options) as stream:
            offset = max(self.start - cuts.margin, 0)
            if offset:
                stream.seek(offset)
            chunker = Chunker(stream.read, cuts, self.file.path, offset)
            lines = 0
            for chunk in chunker.chunks(self.start, self.stop):
                if self.file.size is None:
                    chunk = chunk._replace(line=lines)
                    lines += int(np.count_nonzero(as_array(chunk.data) == ord("\n")))
                stored = len(chunk.data) + (0 if chunk.offset else stream.bom)
                if not self.is_seekable:
                    stored = stream.newly_consumed()
                piece = _Piece(self.file, self.layout, chunk, skip, stream.bom, stored)
                if skip:
                    skip = max(skip - self.layout.count(chunk), 0)
                yield piece


@dataclass(frozen=True)
class _Piece(Part):
    file: File
    layout: StreamLayout
    chunk: Chunk
    skip: int
    bom: int
    source_bytes: int

    @property
    def size(self) -> int:
        return len(self.chunk.data)

    def blocks(self) -> Iterator[Block]:
        block = self.layout.block(self.file, self.chunk, self.skip, self.bom)
        block.source_bytes = self.source_bytes
        yield block
