"""Documents that are already strings in memory."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from tokkit._corpus.chunks import Chunk, Chunker
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.parts import Part
from tokkit._pretokenize.blocks import DOCUMENT_END, Block, to_utf8
from tokkit._pretokenize.cuts import Cutter
from tokkit._runtime import limits
from tokkit._runtime.errors import DataError


@dataclass(frozen=True)
class Texts(Part):
    """Records that follow one another, from the index `first` on, in the source `name`."""

    records: list[str | None]  # None for a bad one
    first: int
    name: str
    options: ReadOptions
    characters: int
    source_bytes: int | None = None  # None: as many as the text has

    @property
    def size(self) -> int:
        return self.characters

    def blocks(self) -> Iterator[Block]:
        places = np.arange(self.first, self.first + len(self.records))
        block = self.options.block_of(self.records, self.name, places)
        text_bytes = len(block.data) - block.documents
        block.source_bytes = text_bytes if self.source_bytes is None else self.source_bytes
        yield block


@dataclass(frozen=True)
class _Slice(Part):
    """Some of a long document, so that all the workers can share it."""

    chunk: Chunk

    @property
    def size(self) -> int:
        return len(self.chunk.data)

    def blocks(self) -> Iterator[Block]:
        data, is_last = self.chunk.data, self.chunk.is_last
        yield Block(data + bytes([DOCUMENT_END] * is_last), is_last, len(data))


def batched(
    records: Iterable[str | None],
    first: int,
    name: str,
    options: ReadOptions,
    newly_consumed: Callable[[], int | None] = lambda: None,
    size: int | None = None,
) -> Iterator[Texts]:
    """Records, the first of which has the index `first`, in parts of about a block."""
    batch: list[str | None] = []
    characters, full = 0, size or limits.BLOCK_SIZE
    for record in records:
        batch.append(record)
        characters += len(record or "") + 8
        if characters >= full:
            yield Texts(batch, first, name, options, characters, newly_consumed())
            batch, first, characters = [], first + len(batch), 0
    if (rest := newly_consumed()) or batch:
        yield Texts(batch, first, name, options, characters, rest)


def in_smaller_parts(part: Part, size: int) -> Iterable[Part]:
    """Texts as parts of about `size` characters. Any other part stays whole."""
    if not isinstance(part, Texts):
        return [part]
    return batched(part.records, part.first, part.name, part.options, size=size)


def text_parts(texts: Iterable[object], options: ReadOptions, cutter: Cutter) -> Iterator[Part]:
    """The parts of a user's iterable."""
    for batch in batched(_checked(texts, options), options.skip_first, "", options):
        last = batch.records[-1] or ""  # a long document always closes its batch
        if len(last) <= 4 * limits.BLOCK_SIZE or options.clean:
            yield batch
            continue
        index = batch.first + len(batch.records) - 1
        yield replace(batch, records=batch.records[:-1], characters=batch.characters - len(last))
        if options.keeps("", [index])[0]:
            read = io.BytesIO(to_utf8(last)).read
            yield from map(_Slice, Chunker(read, cutter, f"document {index}", 0).chunks())


def _checked(texts: Iterable[object], options: ReadOptions) -> Iterator[str | None]:
    for index, text in enumerate(islice(texts, options.skip_first, None), options.skip_first):
        if isinstance(text, str):
            yield text
        elif options.on_bad == "skip":
            yield None
        else:
            raise DataError(
                f"document {index} (counting from 0) is of type {type(text).__name__}, not str. "
                'Give only strings (a Corpus can skip others, with on_bad="skip")'
            )
