"""Makes parts from documents that are already strings in memory."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from tokkit._corpus.chunks import Chunk, Chunker, appending
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.parts import Part
from tokkit._corpus.records import BadRecord, bad_record, block_of, in_sample
from tokkit._pretokenize.blocks import DOCUMENT_END, Block
from tokkit._pretokenize.cuts import Cutter
from tokkit._pretokenize.surrogates import to_utf8
from tokkit._runtime import limits
from tokkit._runtime.errors import DataError

# Each record counts as this many characters more than it has, so that empty ones can't pile up.
_OVERHEAD = 8
# A document of more blocks than this is divided into chunks, so that several workers can take it.
_MOST_BLOCKS_PER_DOCUMENT = 4


@dataclass(frozen=True)
class Texts(Part):
    """Consecutive documents of one source. `first` and `name` decide which are in a sample."""

    records: list[str | None]  # None stands for a bad record.
    first: int  # the index of the first record in its source
    name: str  # the source's `File.name`, or "" for the user's own strings
    options: ReadOptions
    characters: int
    source_bytes: int | None = None  # for progress; None means the size of the text in UTF-8

    @property
    def size(self) -> int:
        return self.characters

    def blocks(self) -> Iterator[Block]:
        places = np.arange(self.first, self.first + len(self.records))
        block = block_of(self.records, self.options, self.name, places)
        text_bytes = len(block.data) - block.documents
        block.source_bytes = text_bytes if self.source_bytes is None else self.source_bytes
        yield block


@dataclass(frozen=True)
class _LongDocument(Part):
    text: str
    index: int
    cutter: Cutter

    @property
    def size(self) -> int:
        return len(self.text)

    def subparts(self) -> Iterator[Part]:
        read = io.BytesIO(to_utf8(self.text)).read
        chunker = Chunker(appending(read), self.cutter, f"document {self.index}", 0)
        return map(_DocumentChunk, chunker.chunks())


@dataclass(frozen=True)
class _DocumentChunk(Part):
    """One chunk of a long document."""

    chunk: Chunk

    @property
    def size(self) -> int:
        return len(self.chunk.data)

    def blocks(self) -> Iterator[Block]:
        data, is_last = self.chunk.data, self.chunk.is_last
        ending = bytes([DOCUMENT_END]) if is_last else b""
        yield Block(
            data + ending, documents=int(is_last), source_bytes=len(data), start=self.chunk.start()
        )


def batched(
    records: Iterable[str | None],
    first: int,
    name: str,
    options: ReadOptions,
    newly_consumed: Callable[[], int | None] = lambda: None,
    size: int | None = None,
) -> Iterator[Texts]:
    """Gather records into parts of about `size` characters, or of about a block by default.

    `first` is the index of the first record. `newly_consumed` tells how many stored bytes were read
    since it was last called.
    """
    batch: list[str | None] = []
    characters, full = 0, size or limits.BLOCK_SIZE
    for record in records:
        batch.append(record)
        characters += len(record or "") + _OVERHEAD
        if characters >= full:
            yield Texts(batch, first, name, options, characters, newly_consumed())
            batch, first, characters = [], first + len(batch), 0
    if (rest := newly_consumed()) or batch:
        yield Texts(batch, first, name, options, characters, rest)


def in_smaller_parts(part: Part, size: int) -> Iterable[Part]:
    """Divide `Texts` into parts of about `size` characters. Any other part stays whole."""
    if not isinstance(part, Texts):
        return [part]
    return batched(part.records, part.first, part.name, part.options, size=size)


def text_parts(texts: Iterable[object], options: ReadOptions, cutter: Cutter) -> Iterator[Part]:
    """Yield the parts of the user's documents."""
    stays_whole = options.clean is not None or options.group_by is not None
    for batch in batched(_checked(texts, options), options.skip_first, "", options):
        last = batch.records[-1] or ""  # A long document is always the last of its batch.
        if len(last) <= _MOST_BLOCKS_PER_DOCUMENT * limits.BLOCK_SIZE or stays_whole:
            yield batch
            continue
        index = batch.first + len(batch.records) - 1
        yield replace(batch, records=batch.records[:-1], characters=batch.characters - len(last))
        if in_sample(options, "", [index])[0]:
            yield _LongDocument(last, index, cutter)


def _checked(texts: Iterable[object], options: ReadOptions) -> Iterator[str | None]:
    for index, text in enumerate(islice(texts, options.skip_first, None), options.skip_first):
        if isinstance(text, str):
            yield text
        elif options.on_bad == "skip":
            yield None
        elif isinstance(text, BadRecord):
            raise bad_record(f"document {index} (counting from 0)", text.fault)
        else:
            raise DataError(
                f"document {index} (counting from 0) is of type {type(text).__name__}, not str. "
                'Give only strings. In a Corpus, on_bad="skip" leaves the others out'
            )
