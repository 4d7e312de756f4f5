"""Reads tar and zip archives. Their members are chosen and read as the files of a folder are.

Nothing is written to disk. A small member is held in memory, and a large one is streamed.
"""

import errno
import functools
import posixpath
import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, NamedTuple

from tokkit._corpus.discovery import FileSelector, Kind, LeftOutPaths
from tokkit._corpus.files import (
    File,
    ForwardReader,
    InMemoryFile,
    StreamedFile,
    is_hidden,
    parse_name,
)
from tokkit._corpus.formats import ARCHIVES, NEEDS_SEEKING
from tokkit._corpus.options import ReadOptions, check_effect
from tokkit._corpus.parts import PART_OVERHEAD, Group, Part, grouped
from tokkit._corpus.readers.text import small_files_together
from tokkit._corpus.records import damaged
from tokkit._corpus.streams import (
    Read,
    Stream,
    as_streamed,
    open_decompressed,
    open_seekable,
    open_stream,
)
from tokkit._pretokenize.blocks import Block
from tokkit._runtime import limits
from tokkit._runtime.errors import DataError

# A member whose format has its index at the end must be held in memory, and may be this large.
MAX_HELD_BYTES = 1 << 29
# This much of a tar is held back, to see what kind of archive it is before any of it is read.
LOOK_AHEAD_BYTES = 1 << 23
_BYTES_PER_MEMBER = 1 << 10

# tarfile reads a long name whole, and zipfile its list of all members. That list takes about eight
# times its stored size in memory, and this much of it is some 400,000 members.
MAX_LISTING_BYTES = 1 << 25
_TAR_BLOCK = tarfile.BLOCKSIZE
_MAX_READ = 1 << 22


class Member(NamedTuple):
    """One entry of a tar or a zip, before it is known whether it will be read."""

    name: str
    size: int
    read: Callable[[int], bytes] | None  # None for a link or a device. It lasts until the next one.
    stored_end: int | None = None  # how much of a zip has been read once this member has


class ArchiveReader:
    """Reads one archive once. `parts` makes parts of the members that are data."""

    def __init__(self, archive: File, options: ReadOptions) -> None:
        self._archive, self._options = archive, options
        self._left_out, self._selector = LeftOutPaths(), FileSelector(options, archive.path)
        self._formats: set[str] = set()  # of the members that are read
        self._done = 0  # how much of the stored archive has been read, for progress

    def parts(self, parts_of: Callable[[File], Iterator[Part]]) -> Iterator[Part]:
        """Small members are gathered into one part."""
        archive, counted = self._archive, 0
        with open_stream(archive, ReadOptions()) as stream:
            is_tar = archive.format == "tar"
            files = self._of_tar(tar_members(archive, stream)) if is_tar else self._of_zip()
            parts = (part for file in files for part in parts_of(file))
            for group in grouped(parts, limits.BLOCK_SIZE // 2):
                self._done += stream.newly_consumed() if is_tar else 0
                yield _ArchivePart(small_files_together(group), self._done - counted)
                counted = self._done
        yield _ArchivePart(Group(()), max((archive.size or 0) - counted, 0))
        self._selector.check()
        self._left_out.log()
        if archive.is_only_source and self._formats:
            check_effect(self._options, self._formats, archive.path)

    def _of_zip(self) -> Iterator[File]:
        """A zip lists its members, so all of them are known before any is read."""
        listed = self._files(zip_members(self._archive), hold=False)
        kinds = [(self._selector.add(file, size), file.format) for file, size in listed]
        self._selector.is_complete, self._left_out = True, LeftOutPaths()
        files = self._files(zip_members(self._archive))
        for (file, _), (kind, format) in zip(files, kinds, strict=True):
            file.format = format
            yield from self._selected([(file, kind)])

    def _of_tar(self, members: Iterable[Member]) -> Iterator[File]:
        waiting: list[tuple[File, Kind]] = []
        room = LOOK_AHEAD_BYTES
        for file, size in self._files(members):
            waiting.append((file, self._selector.add(file, size)))
            room -= size + _BYTES_PER_MEMBER
            if room < 0 or isinstance(file, StreamedFile):
                yield from self._selected(waiting)
                waiting = []
        self._selector.is_complete = True
        yield from self._selected(waiting)

    def _selected(self, files: Iterable[tuple[File, Kind]]) -> Iterator[File]:
        for file, kind in files:
            if self._selector.accept(file, kind):
                # Nothing is known yet of what an archive in this one holds.
                self._formats |= {"text", "jsonl"} if file.format in ARCHIVES else {file.format}
                yield file
            else:
                self._left_out.add(file.path)

    def _files(self, members: Iterable[Member], hold: bool = True) -> Iterator[tuple[File, int]]:
        """Each file and its size. Only a `InMemoryFile` can be read after the next is asked for."""
        for member in members:
            self._done = (hold and member.stored_end) or self._done
            name = posixpath.normpath("/" + member.name.replace("\\", "/")).lstrip("/")
            if name.startswith("__MACOSX/"):
                continue
            if member.read is None or is_hidden(name):
                why = "hidden" if member.read else "a link"
                self._left_out.add(f"{self._archive.path}/{name} ({why})")
            elif hold and member.size <= limits.BLOCK_SIZE:
                yield self._in_memory(name, member.size, member.read), member.size
            else:
                with ExitStack() as stack:
                    yield self._large(name, member.size, member.read, hold, stack), member.size

    def _in_memory(self, name: str, size: int, read: Read) -> File:
        # Reading up to the end is what checks a zip's CRC.
        data = b"".join(iter(partial(read, size + 1), b""))
        return InMemoryFile(**self._file_fields(name, size), data=data)

    def _large(self, name: str, size: int, read: Read, hold: bool, stack: ExitStack) -> File:
        source = ForwardReader(read, least_read=0)
        if hold and size <= MAX_HELD_BYTES and source.peek(8).startswith(NEEDS_SEEKING):
            return self._in_memory(name, size, source.read)
        file = StreamedFile(**self._file_fields(name, None), reader=source)
        return (
            as_streamed(file, stack.enter_context(open_decompressed(file)))
            if file.compression
            else file
        )

    def _file_fields(self, name: str, size: int | None) -> dict[str, Any]:
        archive, (bare, compression, suffix) = self._archive, parse_name(name)
        return {
            "path": f"{archive.path}/{name}",
            "location": archive.location,
            "name": f"{archive.name}/{bare}",
            "member_name_start": len(archive.name) + 1,
            "size": size,
            "compression": compression,
            "suffix": suffix,
        }


@dataclass(frozen=True)
class _ArchivePart(Part):
    """Parts from inside an archive, where progress counts the archive's bytes and not theirs."""

    part: Group
    source_bytes: int

    @property
    def size(self) -> int:
        return self.part.size + PART_OVERHEAD * len(self.part.parts)

    def blocks(self) -> Iterator[Block]:
        left = self.source_bytes
        for block in self.part.blocks():
            block.source_bytes, left = left, 0
            yield block
        if left:
            yield Block(bytearray(), 0, left)


def tar_members(file: File, stream: Stream) -> Iterator[Member]:
    """The members in their stored order, which is the only one that a stream allows."""
    source = ForwardReader(stream.read)
    with _errors(file, "tar"):
        while source.peek(1):  # Archives may follow one another, with zeros between them.
            start = source.tell()
            if source.peek(_TAR_BLOCK).strip(b"\0"):
                yield from _one_tar(file, source)
            end = source.tell()
            while (block := source.peek(_TAR_BLOCK)) and not block.strip(b"\0"):
                source.read(_TAR_BLOCK)
            # A writer pads to 20 blocks, or to a power of two. More zeros have replaced members.
            length = source.tell() - start
            if source.tell() - end > max(tarfile.RECORDSIZE, length & -length):
                raise damaged(file.path, "tar", f"it has only zeros from byte offset {end:,} on")
    if not source.tell():
        raise damaged(file.path, "tar", "it is empty")


def _one_tar(file: File, source: ForwardReader) -> Iterator[Member]:
    limited: Any = _LimitedReader(source, f"{file.path} has a header", "fetch it again")
    with tarfile.open(fileobj=limited, mode="r:", encoding="utf-8") as archive:
        content = None
        while entry := archive.next():
            limited.room = None
            archive.members.clear()  # type: ignore[attr-defined]  # It would keep them all.
            if not entry.isdir():
                opener = functools.partial(archive.extractfile, entry)
                content = _MemberReader(file, "tar", opener) if entry.isreg() else None
                yield Member(entry.name, entry.size, content.read if content else None)
            limited.room = MAX_LISTING_BYTES
    # tarfile takes a damaged or missing header for the end, which is really a block of zeros.
    if limited.last != bytes(_TAR_BLOCK):
        raise damaged(file.path, "tar", f"no header is at byte offset {archive.offset:,}")
    if content and content.is_zeroed_text:
        raise damaged(file.path, "tar", "the text of its last member ends in zeros")


def zip_members(file: File) -> Iterator[Member]:
    """The members in the order of their names, as in a folder."""
    with open_seekable(file, "a zip archive") as stored, _errors(file, "zip"):
        advice = "unpack it, or make it a tar archive, which may have any number of members"
        limited: Any = _LimitedReader(stored, f"{file.path} has a list of members", advice)
        with zipfile.ZipFile(limited) as archive:
            done, limited.room = 0, None
            for entry in sorted(archive.infolist(), key=lambda entry: entry.filename):
                done += entry.compress_size
                if done > (file.size or 0):
                    raise damaged(file.path, "zip", "its members overlap")
                if entry.flag_bits & 1:
                    raise DataError(f"{file.path} is encrypted: unpack it with its password")
                if stat.S_ISLNK(entry.external_attr >> 16):
                    yield Member(entry.filename, 0, None, done)
                elif not entry.is_dir():
                    content = _MemberReader(file, "zip", functools.partial(archive.open, entry))
                    yield Member(entry.filename, entry.file_size, content.read, done)


class _LimitedReader:
    """A file that gives only so many bytes while a library reads its listing."""

    def __init__(self, file: IO[bytes] | ForwardReader, subject: str, advice: str) -> None:
        self._read, self._subject, self._advice = file.read, subject, advice
        self.seek, self.tell, self.seekable = file.seek, file.tell, file.seekable
        self.last = b""  # what was read last
        self.room: int | None = MAX_LISTING_BYTES  # None while a member's content is read

    def read(self, size: int = -1) -> bytes:
        if self.room is not None:
            self.room -= max(size, 0)
            if self.room < 0:
                limit = f"{MAX_LISTING_BYTES:,} bytes"
                raise DataError(f"{self._subject} of over {limit}: {self._advice}")
        self.last = self._read(size)
        return self.last


class _MemberReader:
    """Opens a member when it is first read, and names the archive in any error."""

    def __init__(self, file: File, format: str, opener: Callable[[], Any]) -> None:
        self._file, self._format, self._opener = file, format, opener
        self._stored: Any = None
        self._head = self._tail = b""

    def read(self, size: int) -> bytes:
        try:
            self._stored = self._stored or self._opener()
            data: bytes = self._stored.read(min(size, _MAX_READ))
        except Exception:
            with _errors(self._file, self._format):
                raise
        if len(self._head) < _TAR_BLOCK:
            self._head += data[:_TAR_BLOCK]
        self._tail = self._tail[-4:] + data[-4:]
        return data

    @property
    def is_zeroed_text(self) -> bool:
        """A binary file may end in zeros too, but it also has some near its start."""
        return self._tail.endswith(bytes(4)) and 0 not in self._head.rstrip(b"\0")


@contextmanager
def _errors(file: File, format: str) -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        raise DataError(f"Python can't read {file.path} ({error}): unpack it") from None
    except Exception as error:  # Each decompressor has exception classes of its own.
        # EINVAL comes from seeking to a damaged offset. Any other number is the machine's fault.
        is_system_error = getattr(error, "errno", None) not in (None, errno.EINVAL)
        if is_system_error or isinstance(error, DataError | MemoryError):
            raise
        raise damaged(file.path, format, error) from None
