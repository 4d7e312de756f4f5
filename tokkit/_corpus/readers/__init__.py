"""`Reader` turns a file of any format into parts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from importlib import import_module

from tokkit._corpus.files import File, HeldFile
from tokkit._corpus.formats import (
    ARCHIVES,
    FORMATS,
    ONE_REQUEST,
    identify,
    is_settled_later,
    json_layout,
)
from tokkit._corpus.options import ReadOptions, check_effect
from tokkit._corpus.parts import FileRange, Part, SmallFile, StreamLayout
from tokkit._corpus.readers.text import PlainText
from tokkit._corpus.records import accepted, batched
from tokkit._corpus.streams import open_decompressed, open_stream, opened_as
from tokkit._runtime import limits
from tokkit._runtime.errors import DataError

MAX_ARCHIVE_DEPTH = 4

ChooseLayout = Callable[[File, PlainText], StreamLayout]


@dataclass(frozen=True)
class Reader:
    """All the files that have the same options share one, because `text` compiles a regex."""

    text: PlainText
    choose_layout: ChooseLayout | None = None  # lets sharding read some plain text differently
    depth: int = 0  # how many archives lie around the files

    @property
    def options(self) -> ReadOptions:
        return self.text.options

    def parts(self, file: File) -> Iterator[Part]:
        if file.format == "auto":
            yield _Pipe(file, self)
        elif file.format in ARCHIVES:
            yield _Archive(file, self)
        elif file.format == "text":
            yield self._stream_part(file, self._layout(file))
        elif file.format in ("json", "jsonl") and is_settled_later(file):
            yield _RemoteJson(file, self)
        else:
            yield from self.record_parts(file)

    def subparts(self, file: File) -> Iterator[Part]:
        """Read a file that was found only while its pipe or archive was being read."""
        for part in self.parts(file):
            yield from part.subparts()

    def _layout(self, file: File) -> StreamLayout:
        layout = self.choose_layout(file, self.text) if self.choose_layout else self.text
        if layout.options.skip_first and not layout.options.separator:
            raise DataError(
                f"{file.path} is a single document, so skip_first would skip all of it: to "
                "skip lines, add Corpus(separator='\\n') or --separator '\\n'"
            )
        return layout

    def _stream_part(self, file: File, layout: StreamLayout) -> Part:
        is_small = 3 < (file.size or 0) <= limits.BLOCK_SIZE // 8 and not file.compression
        if is_small and not (self.options.transcodes or self.options.skip_first):
            return SmallFile(file, layout)
        return FileRange(file, layout)

    def record_parts(self, file: File) -> Iterator[Part]:
        from tokkit._corpus.readers import json_lines, parquet

        if file.format == "parquet":
            yield from parquet.row_groups(file, self.options)
        elif file.format == "jsonl":
            yield self._stream_part(file, json_lines.JsonLines(self.options))
        else:
            yield _Records(file, self)


@dataclass(frozen=True)
class _WholeFile(Part):
    """A file that can be read only from its start to its end."""

    file: File
    reader: Reader

    @property
    def size(self) -> int:
        return self.file.size or 0


class _Records(_WholeFile):
    def subparts(self) -> Iterator[Part]:
        file, options = self.file, self.reader.options
        format = FORMATS[file.format]
        module = import_module(
            f"tokkit._corpus.readers.{format.module}"
        )  # only now, to start up quickly
        with open_stream(file, ReadOptions() if format.is_binary else options) as stream:
            records = module.records(file, options, stream)
            texts = accepted(records, options, lambda n: f"{file.path}, {format.noun} {n},")
            yield from batched(texts, options.skip_first, file.name, options, stream.newly_consumed)


class _RemoteJson(_WholeFile):
    def subparts(self) -> Iterator[Part]:
        file = self.file
        if self.size <= ONE_REQUEST:
            file = HeldFile(**file.facts(), data=file.content())
        file = replace(file, format=json_layout(file, self.reader.options))
        for part in self.reader.record_parts(file):
            yield from part.subparts()


class _Pipe(_WholeFile):
    def subparts(self) -> Iterator[Part]:
        with open_decompressed(self.file) as read:
            identify(opened := opened_as(self.file, read), self.reader.options)
            if opened.is_alone and opened.format not in ARCHIVES:
                check_effect(self.reader.options, {opened.format}, opened.path)
            yield from self.reader.subparts(opened)


class _Archive(_WholeFile):
    def subparts(self) -> Iterator[Part]:
        from tokkit._corpus.readers.archive import Members

        file, reader = self.file, replace(self.reader, depth=self.reader.depth + 1)
        if reader.depth > MAX_ARCHIVE_DEPTH:
            raise DataError(
                f"{file.path} lies inside {MAX_ARCHIVE_DEPTH} other archives: unpack it"
            )
        return Members(file, reader.options).parts(reader.subparts)
