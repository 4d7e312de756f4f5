"""Reads plain text, which is one document, or documents with a separator between them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from tokkit._corpus.chunks import Chunk, Cuts
from tokkit._corpus.files import File
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.streams import check_utf8
from tokkit._pretokenize.blocks import DOCUMENT_END, Block, write_gaps
from tokkit._pretokenize.cuts import NO_LITERALS, Cutter
from tokkit._pretokenize.literals import Literals
from tokkit._runtime.forks import cached_property

SECTION_SIZE = 1 << 16


@dataclass(frozen=True)
class PlainText:
    """The `StreamLayout` of a plain-text file."""

    options: ReadOptions
    cutter: Cutter  # finds the cuts that suit the splitter which will get the blocks

    @cached_property
    def cuts(self) -> Cuts:
        if self._is_sampled_by_section:
            return Sections()
        if self._needs_whole_documents:
            return Cutter(self._separator, longest=self.cutter.longest)
        return replace(self.cutter, separator=self._separator)

    @property
    def document_ends(self) -> Cuts | None:
        return Cutter(self._separator) if self.options.separator else None

    def count(self, chunk: Chunk) -> int:
        """How many documents end in the chunk."""
        return len(self._documents(chunk))

    def blocks(self, file: File, chunk: Chunk, skip: int, bom: int) -> list[Block]:
        check_utf8(file, self.options, chunk, bom)
        data = chunk.data
        if self._needs_whole_documents:
            spans = self._documents(chunk)[skip:]
            texts = [data[start:end].decode() for start, end in spans]
            places = [chunk.offset + start for start, _ in spans]
            return [replace(self.options.block_of(texts, file.name, places), plain_text=True)]
        documents, ends_with_separator = 0, False
        if self.options.separator:
            starts, ends, _ = self._separator.find(data)
            write_gaps(data, starts, ends, DOCUMENT_END)
            documents, ends_with_separator = len(ends), len(data) in ends[-1:]
        if chunk.is_last and not ends_with_separator:
            # This makes a copy, because a bytearray can't grow while an array is a view of it.
            data = data + bytes([DOCUMENT_END])
            documents += 1
        return [Block(data, documents, plain_text=True, start=chunk.start(self._separator.texts))]

    def _documents(self, chunk: Chunk) -> list[tuple[int, int]]:
        """The start and end of each document or section. The chunk must hold whole ones."""
        size = len(chunk.data)
        if self._is_sampled_by_section:
            return list(pairwise([0, *Sections().all(chunk), size]))
        if not self.options.separator:
            return [(0, size)]
        starts, ends, _ = self._separator.find(chunk.data)
        spans = list(zip([0, *ends.tolist()], [*starts.tolist(), size], strict=True))
        return spans[:-1] if spans[-1][0] == size else spans

    @property
    def _is_sampled_by_section(self) -> bool:
        return self.options.fraction < 1 and not self.options.separator

    @property
    def _needs_whole_documents(self) -> bool:
        options = self.options
        return options.fraction < 1 or options.skip_first > 0 or options.clean is not None

    @cached_property
    def _separator(self) -> Literals:
        """The separator, and also its CRLF form, which a file with Windows line ends would have."""
        text = self.options.separator
        if not text:
            return NO_LITERALS
        return Literals([text] if "\r" in text else list({text, text.replace("\n", "\r\n")}))


class Sections:
    """The `Cuts` between the *sections* by which a file without a separator is sampled.

    A section ends with the first newline at or after each multiple of `SECTION_SIZE`. So a worker
    finds the same sections wherever it starts to read.
    """

    longest = None

    @property
    def margin(self) -> int:
        return SECTION_SIZE + 1

    def find(self, data: bytes | bytearray, start: int, stop: int, offset: int) -> int | None:
        first = max((offset + start - 1) // SECTION_SIZE, 1) * SECTION_SIZE - offset
        for multiple in (first, first + SECTION_SIZE):
            newline = data.find(b"\n", multiple, stop - 1) if multiple >= 0 else -1
            if newline + 1 >= start > 0:
                return newline + 1
        return None

    def all(self, chunk: Chunk) -> Iterator[int]:
        """Yield the cuts inside a chunk, counting from its start."""
        cut: int | None = 0
        while cut := self.find(chunk.data, (cut or 0) + 1, len(chunk.data), chunk.offset):
            yield cut
