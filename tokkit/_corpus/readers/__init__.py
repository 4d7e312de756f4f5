"""The readers, with one module for each format, and `Reader`, which hands each file to its own.

To add a format, write a module here with a function `records(file, options, stream)` that yields
each record's text, as `wet.py` does. Then give it a row in `formats.FORMATS`, and add its name to
`options.FORMAT_NAMES`. One worker reads such a file from its start to its end. Plain text, JSON
Lines and Parquet make parts of their own, so that several workers can read one file.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from importlib import import_module

from tokkit._corpus.files import File, InMemoryFile
from tokkit._corpus.formats import (
    ARCHIVES,
    FORMATS,
    SINGLE_REQUEST_BYTES,
    defers_json_detection,
    identify,
    json_format,
)
from tokkit._corpus.options import ReadOptions, check_effect
from tokkit._corpus.parts import FileRange, Part, SmallFile, StreamLayout
from tokkit._corpus.readers.text import PlainText
from tokkit._corpus.records import batched, checked_texts
from tokkit._corpus.streams import as_streamed, open_decompressed, open_stream
from tokkit._runtime import limits
from tokkit._runtime.errors import DataError

MAX_ARCHIVE_DEPTH = 4

ChooseLayout = Callable[[File, PlainText], StreamLayout]


@dataclass(frozen=True)
class Reader:
    """Makes parts of files. Files with the same options share one, as `text` compiles a regex."""

    text: PlainText
    choose_layout: ChooseLayout | None = None  # lets a caller read some plain text differently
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
        elif file.format in ("json", "jsonl") and defers_json_detection(file):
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
        """Each reader is imported on first use, to keep start-up quick."""
        if file.format == "parquet":
            from tokkit._corpus.readers.parquet import row_groups

            yield from row_groups(file, self.options)
        elif file.format == "jsonl":
            from tokkit._corpus.readers.json_lines import JsonLines

            yield self._stream_part(file, JsonLines(self.options))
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
    """A file that the `records` function of its format reads."""

    def subparts(self) -> Iterator[Part]:
        file, options = self.file, self.reader.options
        format = FORMATS[file.format]
        module = import_module(f"tokkit._corpus.readers.{format.module}")
        with open_stream(file, ReadOptions() if format.is_binary else options) as stream:
            records = module.records(file, options, stream)
            texts = checked_texts(records, options, lambda n: f"{file.path}, {format.noun} {n},")
            yield from batched(texts, options.skip_first, file.name, options, stream.newly_consumed)


class _RemoteJson(_WholeFile):
    """A remote file that the worker finds to be JSON or JSON Lines."""

    def subparts(self) -> Iterator[Part]:
        file = self.file
        if self.size <= SINGLE_REQUEST_BYTES:
            file = InMemoryFile(**file.common_fields(), data=file.content())
        file = replace(file, format=json_format(file, self.reader.options))
        for part in self.reader.record_parts(file):
            yield from part.subparts()


class _Pipe(_WholeFile):
    """A stream, whose format shows only once it is open."""

    def subparts(self) -> Iterator[Part]:
        with open_decompressed(self.file) as read:
            identify(opened := as_streamed(self.file, read), self.reader.options)
            if opened.is_only_source and opened.format not in ARCHIVES:
                check_effect(self.reader.options, {opened.format}, opened.path)
            yield from self.reader.subparts(opened)


class _Archive(_WholeFile):
    """A tar or zip archive, each of whose members goes through the `Reader` again."""

    def subparts(self) -> Iterator[Part]:
        from tokkit._corpus.readers.archive import ArchiveReader

        file, reader = self.file, replace(self.reader, depth=self.reader.depth + 1)
        if reader.depth > MAX_ARCHIVE_DEPTH:
            raise DataError(
                f"{file.path} lies inside {MAX_ARCHIVE_DEPTH} other archives: unpack it"
            )
        return ArchiveReader(file, reader.options).parts(reader.subparts)
