"""Reads plain text, which is one document, or documents with a separator between them."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import filterfalse, pairwise
from operator import methodcaller
from typing import cast

import numpy as np

from tokkit._corpus.chunks import Chunk, Cuts
from tokkit._corpus.files import File
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.parts import Group, Part, SmallFile, grouped
from tokkit._corpus.records import block_of
from tokkit._corpus.streams import check_not_binary, check_utf8
from tokkit._kernels.common.utf8 import is_utf8
from tokkit._pretokenize.blocks import DOCUMENT_END, Block, write_gaps
from tokkit._pretokenize.cuts import NO_LITERALS, Cutter
from tokkit._pretokenize.fragments import Start
from tokkit._pretokenize.literals import Literals
from tokkit._runtime import limits
from tokkit._runtime.arrays import Indices, as_array
from tokkit._runtime.forks import cached_property

SECTION_SIZE = 1 << 16
_END = bytes([DOCUMENT_END])
_SPACES = [chr(point).encode() for point in range(0x3001) if chr(point).isspace()]
_BLANK = re.compile(b"(?:%s)*+" % b"|".join(map(re.escape, _SPACES)))
_MAY_BE_SPACE = np.isin(np.arange(256), list(b"".join(_SPACES)))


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
        after_text = self.options.drops != "none"  # so that a blank document is seen whole
        return replace(self.cutter, separator=self._separator, only_after_text=after_text)

    @property
    def document_ends(self) -> Cuts | None:
        return Cutter(self._separator) if self.options.separator else None

    @property
    def is_one_document(self) -> bool:
        return not (self.options.separator or self._is_sampled_by_section)

    def count(self, chunk: Chunk) -> int:
        """How many documents end in the chunk."""
        return len(self._documents(chunk))

    def blocks(self, file: File, chunk: Chunk, skip: int, bom: int) -> list[Block]:
        check_not_binary(file, self.options, chunk)
        check_utf8(file, self.options, chunk, bom)
        data = chunk.data
        if self._needs_whole_documents:
            spans = self._documents(chunk)[skip:]
            texts = [data[start:end].decode() for start, end in spans]
            offsets = [chunk.offset + start for start, _ in spans]
            return [replace(block_of(texts, self.options, file.name, offsets), plain_text=True)]
        start, documents, last = chunk.start(self._separator.texts), 0, 0
        drops = self.options.drops != "none"
        if self._may_have_separator(data):
            starts, ends, _ = self._separator.find(data)
            last = int(ends[-1]) if len(ends) else 0  # where the last document starts
            if drops and len(ends):
                starts, ends, skipped = _without_blanks(data, starts, ends, start)
                del data[:skipped]
                last -= skipped
            write_gaps(data, starts, ends, DOCUMENT_END)
            documents = len(ends)
        if chunk.is_last and last < len(data):
            if drops and (last or start is Start.DOCUMENT) and _BLANK.fullmatch(data, last):
                data = data[:last]
            else:  # This makes a copy, because a bytearray can't grow while it has a view.
                data, documents = data + _END, documents + 1
        return [Block(data, documents, plain_text=True, start=start)]

    def block_of_files(self, contents: list[bytes]) -> Block | None:
        """What `blocks` gives for several whole files, or None if any needs more than joining."""
        if self._needs_whole_documents or self.options.drops == "none":
            return None
        text = bytearray(b"\n").join(contents)
        has_mark = any(map(methodcaller("startswith", codecs.BOM_UTF8), contents))
        if has_mark or 0 in text or not is_utf8(text) or self._needs_a_look(text):
            return None
        documents = list(filterfalse(_BLANK.fullmatch, contents))
        data = bytearray(_END).join([*documents, b""])
        return Block(data, len(documents), len(text) - len(contents) + 1, plain_text=True)

    def _needs_a_look(self, text: bytearray) -> bool:
        return self._may_have_separator(text) and bool(len(self._separator.find(text)[0]))

    def _may_have_separator(self, data: bytearray) -> bool:
        """For a small file, this is much quicker than numpy's search."""
        texts = self._separator.texts
        return bool(texts) and (len(data) > SECTION_SIZE or any(t.encode() in data for t in texts))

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
        """The separator, also with the CRLF or CR that other systems end their lines with."""
        text = self.options.separator
        if not text:
            return NO_LITERALS
        ends = ["\n"] if "\r" in text else ["\n", "\r\n", "\r"]
        return Literals(sorted({text.replace("\n", end) for end in ends}))


def _without_blanks(
    data: bytearray, starts: Indices, ends: Indices, start: Start
) -> tuple[Indices, Indices, int]:
    """Widen each separator over the blank documents after it.

    The blank documents before the first separator go too. The last result is their length, and the
    separators' offsets count from their end.
    """
    array, firsts = as_array(data), np.append(0, ends[:-1])
    is_blank = firsts == starts
    edges = _MAY_BE_SPACE[array[firsts]] & _MAY_BE_SPACE[array[starts - 1]]
    for index in np.flatnonzero(edges & ~is_blank).tolist():
        is_blank[index] = bool(_BLANK.fullmatch(data, firsts.item(index), starts.item(index)))
    is_blank[0] &= start is Start.DOCUMENT  # Otherwise its text is in the chunk before.
    if not is_blank.any():
        return starts, ends, 0
    kept = np.flatnonzero(~is_blank)
    skipped = int(firsts[kept[0]] if len(kept) else ends[-1])
    lasts = np.append(kept, len(ends))[1:] - 1
    return starts[kept] - skipped, ends[lasts] - skipped, skipped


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


def small_files_together(group: Group) -> Group:
    """The same text, with each run of small plain-text files as one part."""
    parts: list[Part] = []
    for part in group.parts:
        if not (isinstance(part, SmallFile) and isinstance(part.layout, PlainText)):
            parts.append(part)
        elif parts and isinstance(last := parts[-1], _SmallTexts) and last.layout is part.layout:
            last.files.append(part)
        else:
            parts.append(_SmallTexts([part], part.layout))
    return Group(tuple(parts))


@dataclass(frozen=True)
class _SmallTexts(Part):
    """Small files that are checked and joined at once, which is faster than one by one."""

    files: list[SmallFile]
    layout: PlainText

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    def blocks(self) -> Iterator[Block]:
        for group in grouped(self.files, limits.BLOCK_SIZE):
            files = cast(tuple[SmallFile, ...], group.parts)
            contents = [each.content() for each in files]
            if block := self.layout.block_of_files(contents):
                yield block
                continue
            for each, stored in zip(files, contents, strict=True):
                yield from SmallFile(each.file, each.layout, stored).blocks()
