"""`Reader` turns a file of any format into parts."""

import posixpath
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module

from tokkit._corpus import formats, metadata
from tokkit._corpus.files import File, HeldFile, OpenFile
from tokkit._corpus.forward import ForwardReader
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.parts import Counted, Group, Part, grouped
from tokkit._corpus.plain import PlainText
from tokkit._corpus.ranges import FileRange, StreamLayout
from tokkit._corpus.records import accepted
from tokkit._corpus.streams import open_decompressed, open_stream
from tokkit._corpus.texts import batched
from tokkit._runtime import limits
from tokkit._runtime.errors import DataError, log_from_main_process, warn

MAX_ARCHIVE_DEPTH = 4
# A member whose format has its index at the end must be held in memory, and may be this large.
MAX_HELD_BYTES = 1 << 29
_NEED_SEEKING = (".parquet", ".pq", ".feather", ".zip")
# The module with the `records` function of each format, and what its errors call a record. The
# modules are imported on first use, to keep `import tokkit` quick.
_RECORD_READERS = {
    "json": ("json_array", "record"),
    "csv": ("delimited", "row"),
    "tsv": ("delimited", "row"),
    "plain-tsv": ("delimited", "row"),
    "arrow": ("arrow", "row"),
    "wet": ("wet", "page"),
}

ChooseLayout = Callable[[File, PlainText], StreamLayout]


@dataclass(frozen=True)
class Reader:
    """All the files that have the same options share one, because `text` compiles a regex."""

    text: PlainText
    choose_layout: ChooseLayout | None = None  # lets sharding read some plain text differently
    warned: set[str] = field(default_factory=set)  # the kinds of `Doubt`
    depth: int = 0  # how many archives lie around the files

    @property
    def options(self) -> ReadOptions:
        return self.text.options

    def parts(self, file: File) -> Iterator[Part]:
        if file.refusal:
            raise DataError(file.refusal)
        if file.format == "auto":
            yield _Pipe(file, self)
        elif file.format in formats.ARCHIVES:
            yield _Archive(file, self)
        elif file.format == "text":
            yield FileRange(file, self._layout(file))
        else:
            yield from self._record_parts(file)

    def subparts(self, file: File) -> Iterator[Part]:
        """Read a file that was found only while its pipe or archive was being read."""
        warn_of_doubt(file, self.warned)
        for part in self.parts(file):
            yield from part.subparts()

    def _layout(self, file: File) -> StreamLayout:
        if self.options.skip_first and not self.options.separator:
            raise DataError(
                f"{file.path} is a single document, so skip_first would skip all of it: to "
                "skip lines, add Corpus(separator='\\n') or --separator '\\n'"
            )
        return self.choose_layout(file, self.text) if self.choose_layout else self.text

    def _record_parts(self, file: File) -> Iterator[Part]:
        from tokkit._corpus import json_array, json_lines, parquet

        options, format = self.options, file.format
        if format == "json" and not json_array.holds_array(file, options):
            format = "jsonl"
        if format == "parquet":
            yield from parquet.row_groups(file, options)
        elif format == "jsonl":
            yield FileRange(file, json_lines.JsonLines(options))
        else:
            yield _Records(file, self)


def warn_of_doubt(file: File, warned: set[str]) -> None:
    if file.doubt and file.doubt.kind not in warned:
        warned.add(file.doubt.kind)
        warn(file.doubt.message)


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
        module, noun = _RECORD_READERS[file.format]
        # In the binary formats, `encoding` applies to each record, and not to the file.
        is_binary = file.format in ("arrow", "wet")
        with open_stream(file, ReadOptions() if is_binary else options) as stream:
            records = import_module(f"tokkit._corpus.{module}").records(file, options, stream)
            texts = accepted(records, options, lambda number: f"{file.path}, {noun} {number},")
            yield from batched(texts, options.skip_first, file.name, options, stream.newly_consumed)


class _Pipe(_WholeFile):
    def subparts(self) -> Iterator[Part]:
        with open_decompressed(self.file) as read:
            opened = _open_file(self.file, read)
            yield from self.reader.subparts(formats.identified(opened, self.reader.options))


class _Archive(_WholeFile):
    """The members are read as the files of a folder are. Small ones are gathered into one part."""

    def subparts(self) -> Iterator[Part]:
        from tokkit._corpus import archives

        file, reader = self.file, replace(self.reader, depth=self.reader.depth + 1)
        if reader.depth > MAX_ARCHIVE_DEPTH:
            raise DataError(
                f"{file.path} lies inside {MAX_ARCHIVE_DEPTH} other archives: unpack it"
            )
        left_out = metadata.LeftOut()
        done = counted = 0  # how much of the stored archive has been read, and reported

        def files(members: Iterator[archives.Member]) -> Iterator[File]:
            nonlocal done
            for index, member in enumerate(members):
                done = member.stored_end or done
                name = posixpath.normpath("/" + member.name.replace("\\", "/")).lstrip("/")
                if "/." in f"/{name}" or name.startswith("__MACOSX/"):
                    continue
                if member.read is None:
                    left_out.add(f"{file.path}/{name} (a link)")
                else:
                    yield from self._opened(name, member.size, member.read, index)

        def member_parts(members: Iterator[archives.Member]) -> Iterator[Part]:
            found = files(members)
            is_all_text = reader.options.format == "text"
            for each in found if is_all_text else metadata.marked_in_stream(found):
                if each.is_left_out:
                    left_out.add(each.path)
                else:
                    yield from reader.subparts(each)

        with open_stream(file, ReadOptions()) as stream:
            is_tar = file.format == "tar"
            members = archives.tar_members(file, stream) if is_tar else archives.zip_members(file)
            for group in grouped(member_parts(members), limits.BLOCK_SIZE // 2):
                done += stream.newly_consumed() if is_tar else 0
                yield Counted(group, done - counted)
                counted = done
        yield Counted(Group(()), max(self.size - counted, 0))
        if left_out.count:
            log_from_main_process(str(left_out))

    def _opened(
        self, name: str, size: int, read: Callable[[int], bytes], index: int
    ) -> Iterator[File]:
        """Yield the member as a `File`, which can be read until this generator goes on."""
        bare_name, compression = formats.without_compression(name)
        where = f"{self.file.path}/{name}", self.file.location, f"{self.file.name}/{bare_name}"
        options = self.reader.options
        most = MAX_HELD_BYTES if name.lower().endswith(_NEED_SEEKING) else limits.BLOCK_SIZE
        if size <= most:
            # Reading up to the end is what checks a zip's CRC.
            content = b"".join(iter(partial(read, size + 1), b""))
            held = HeldFile(*where, size, compression=compression, content=content)
            yield formats.identified(held, options, index)
            return
        stored = OpenFile(*where, None, compression=compression, reader=ForwardReader(read))
        with open_decompressed(stored) as decompressed:
            yield formats.identified(_open_file(stored, decompressed), options)


def _open_file(file: File, read: Callable[[int], bytes]) -> OpenFile:
    return OpenFile(file.path, file.location, file.name, None, reader=ForwardReader(read))
