"""An input file, which may be local, remote, a pipe, or a member of an archive.

A `File` knows how to open its stored bytes, and notices if they change during a job.
"""

import io
import os
import platform
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, fields, replace
from typing import Any, BinaryIO, Self, cast

from tokkit._corpus.remote import RemoteReader, Store
from tokkit._runtime.errors import DataError

STDIN = "-"
_HOST = platform.node()

_MAX_READ = 1 << 24


_COMPRESSIONS = {".gz": "gz", ".bz2": "bz2", ".xz": "xz", ".zst": "zst", ".zstd": "zst"}
_COMPRESSIONS |= {".gzip": "gz", ".bzip2": "bz2"}
COMPRESSED_TARS = {".tgz": "gz", ".tbz2": "bz2", ".txz": "xz", ".tzst": "zst"}


@dataclass(eq=False)
class File:
    """One input file. Its name, size, stamp and format go into the fingerprint of shards."""

    path: str  # what messages call the file
    location: str = field(repr=False)  # the absolute path, so that any worker finds it
    # The path below the folder that the user gave, without a compression suffix. It seeds the
    # choice of a sample.
    name: str
    size: int | None  # None for a pipe, which can be read only once and only in order
    stamp: str = ""  # the modification time or the like, which changes when the file does
    compression: str | None = None
    suffix: str = ""  # in lower case; the one before a compression suffix
    format: str = "auto"  # `formats.identify` decides it; for a pipe, only when it is opened
    member_name_start: int = 0  # In a member's name, that of its archive comes first.
    is_named: bool = False  # the user named this file, and not a folder or an archive around it
    is_only_source: bool = False  # no other source has the same options
    is_left_out: bool = False  # `discovery.select` has found that it is not data
    host: str = _HOST  # A copy on another machine may have another stamp.

    @property
    def is_seekable(self) -> bool:
        """Whether its text can be read from any offset, without reading all that comes before."""
        return self.size is not None and not self.compression

    def common_fields(self) -> dict[str, Any]:
        """The fields that every kind of file has, for making another kind of it."""
        return {each.name: getattr(self, each.name) for each in fields(File)}

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Leaving the `with` checks that the file is unchanged, so two versions are never mixed."""
        if self.location == STDIN:
            yield sys.stdin.buffer
            return
        try:
            with open(self.location, "rb") as stored:
                yield stored
        except Exception:
            self.check_unchanged()  # A change is the likely cause of the other error.
            raise
        self.check_unchanged()

    def content(self) -> bytes:
        """All the stored bytes of a small file, with as few calls to the system as will do."""
        descriptor = os.open(self.location, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:
            data = os.read(descriptor, (self.size or 0) + 1)
            if len(data) != self.size:  # One call can't mix two versions, but several could.
                with open(descriptor, "rb", closefd=False) as rest:
                    data += rest.read()
                self._check_status(os.fstat(descriptor))
        finally:
            os.close(descriptor)
        return data

    def check_unchanged(self) -> None:
        if self.size is not None:
            self._check_status(os.stat(self.location))

    def _check_status(self, status: os.stat_result) -> None:
        if status.st_size != self.size:
            raise self.changed(
                f"had {self.size:,} bytes when it was found, and has {status.st_size:,} where it "
                "is read"
            )
        # /proc has files of size 0.
        if self.size and self.host == _HOST and str(status.st_mtime_ns) != self.stamp:
            raise self.changed()

    def changed(self, how: str = "was written again during the job") -> DataError:
        return DataError(
            f"{self.path} {how}. If it has changed, let whatever writes it finish, and make the "
            "Corpus again. On a cluster, every worker must see the same file"
        )

    def snapshot(self) -> Self:
        """A local file may be written between the jobs on one `Corpus`, unless it gets shorter."""
        if self.size is not None:
            with suppress(OSError):
                status = os.stat(self.location)
                if status.st_size >= self.size and str(status.st_mtime_ns) != self.stamp:
                    return replace(self, size=status.st_size, stamp=str(status.st_mtime_ns))
        return self


@dataclass(eq=False, kw_only=True)
class RemoteFile(File):
    """Its `location` is its path in the store. It has no `size` if its server can only stream it.

    Asking whether each file has changed would take too many requests. So that is checked for a
    whole store at once, when a job has read it.
    """

    store: Store

    @property
    def is_seekable(self) -> bool:
        return super().is_seekable and not self.store.is_archive

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        with RemoteReader(self.store, self.location, self.size, self.path) as stored:
            yield cast(BinaryIO, stored)

    def content(self) -> bytes:
        with self.open() as stored:
            return stored.read()

    def check_unchanged(self) -> None:
        pass

    def snapshot(self) -> Self:
        return self


@dataclass(eq=False, kw_only=True)
class InMemoryFile(File):
    """A member of an archive, whose bytes are in memory."""

    data: bytes = field(repr=False)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        yield io.BytesIO(self.data)

    def content(self) -> bytes:
        return self.data


class ForwardReader(io.BufferedIOBase):
    """A binary file that gets its bytes from `read(size)`, and can look any distance ahead.

    `io.BufferedReader.peek` won't do, because it may return fewer bytes than the file has left.
    """

    def __init__(self, read: Callable[[int], bytes], least_read: int = 1 << 16) -> None:
        self._read, self._least = read, least_read
        self._held, self._at = b"", 0  # what was fetched, and how much of it has been returned
        self._position = 0
        self.ran_out = False  # whether someone has tried to read past the end

    def readable(self) -> bool:
        return True

    def peek(self, size: int, /) -> bytes:
        """The next `size` bytes, which stay unread. There are fewer only at the end."""
        if (missing := size - (len(self._held) - self._at)) > 0:
            pieces = [self._held[self._at :]]
            while missing > 0 and (more := self._read(min(max(missing, self._least), _MAX_READ))):
                pieces.append(more)
                missing -= len(more)
            self._held, self._at = b"".join(filter(None, pieces)), 0
        return self._held[self._at : self._at + size]

    def read(self, size: int | None = -1, /) -> bytes:
        if size is None or size < 0:
            raise io.UnsupportedOperation("a damaged file asks for a negative number of bytes")
        data = self.peek(size)
        self._at += len(data)
        self._position += len(data)
        self.ran_out |= len(data) < size
        return data

    def tell(self) -> int:
        return self._position

    def seek(self, position: int, whence: int = io.SEEK_SET, /) -> int:
        if whence != io.SEEK_SET or position < self._position:
            raise io.UnsupportedOperation("it can be read only from its start to its end")
        while self._position < position and self.read(min(position - self._position, _MAX_READ)):
            pass
        return self._position


@dataclass(eq=False, kw_only=True)
class StreamedFile(File):
    """A pipe that is being read, or a large member of an archive. It has no `size`."""

    reader: ForwardReader | None

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        yield cast(BinaryIO, self.reader)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"reader": None}  # Another process gets only chunks that were read.


def is_hidden(name: str) -> bool:
    """Whether the name, or a folder on the way to it, starts with a dot or is Python's cache."""
    name = f"/{name}"
    return "/." in name or "/__pycache__/" in name


def parse_name(name: str) -> tuple[str, str | None, str]:
    """A file's name without its compression suffix, that compression, and the suffix before it."""
    suffix = _suffix(name)
    if compression := _COMPRESSIONS.get(suffix):
        name = name[: -len(suffix)]
        return name, compression, _suffix(name)
    return name, COMPRESSED_TARS.get(suffix), suffix


def _suffix(name: str) -> str:
    stem, _, last = name.rpartition(".")
    return f".{last.lower()}" if stem and "/" not in last else ""
