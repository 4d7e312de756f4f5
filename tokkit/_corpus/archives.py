"""Yields the files inside a tar or a zip archive. Nothing is written to disk."""

import errno
import functools
import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

from tokkit._corpus.files import File
from tokkit._corpus.forward import ForwardReader
from tokkit._corpus.records import damaged
from tokkit._corpus.streams import Stream, open_seekable
from tokkit._runtime.errors import DataError

# tarfile reads a long name whole, and zipfile its list of all members. That list takes about eight
# times its stored size in memory, and this much of it is some 400,000 members.
MAX_LISTING_BYTES = 1 << 25
_TAR_BLOCK = tarfile.BLOCKSIZE
_MOST_READ = 1 << 22


class Member(NamedTuple):
    name: str
    size: int
    read: Callable[[int], bytes] | None  # None for a link or a device. It lasts until the next one.
    stored_end: int | None = None  # how much of a zip has been read once this member has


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
    guarded: Any = _Guarded(source, f"{file.path} has a header", "fetch it again")
    with tarfile.open(fileobj=guarded, mode="r:", encoding="utf-8") as archive:
        content = None
        while entry := archive.next():
            guarded.room = None
            archive.members.clear()  # type: ignore[attr-defined]  # It would keep them all.
            if not entry.isdir():
                opener = functools.partial(archive.extractfile, entry)
                content = _Content(file, "tar", opener) if entry.isreg() else None
                yield Member(entry.name, entry.size, content.read if content else None)
            guarded.room = MAX_LISTING_BYTES
    # tarfile takes a damaged or missing header for the end, which is really a block of zeros.
    if guarded.last != bytes(_TAR_BLOCK):
        raise damaged(file.path, "tar", f"no header is at byte offset {archive.offset:,}")
    if content and content.is_zeroed_text:
        raise damaged(file.path, "tar", "the text of its last member ends in zeros")


def zip_members(file: File) -> Iterator[Member]:
    """The members in the order of their names, as in a folder."""
    with open_seekable(file, "a zip archive") as stored, _errors(file, "zip"):
        advice = "unpack it, or make it a tar archive, which may have any number of members"
        guarded: Any = _Guarded(stored, f"{file.path} has a list of members", advice)
        with zipfile.ZipFile(guarded) as archive:
            done, guarded.room = 0, None
            for entry in sorted(archive.infolist(), key=lambda entry: entry.filename):
                done += entry.compress_size
                if done > (file.size or 0):
                    raise damaged(file.path, "zip", "its members overlap")
                if entry.flag_bits & 1:
                    raise DataError(f"{file.path} is encrypted: unpack it with its password")
                if stat.S_ISLNK(entry.external_attr >> 16):
                    yield Member(entry.filename, 0, None, done)
                elif not entry.is_dir():
                    content = _Content(file, "zip", functools.partial(archive.open, entry))
                    yield Member(entry.filename, entry.file_size, content.read, done)


class _Guarded:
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


class _Content:
    """Opens a member when it is first read, and names the archive in any error."""

    def __init__(self, file: File, format: str, opener: Callable[[], Any]) -> None:
        self._file, self._format, self._opener = file, format, opener
        self._stored: Any = None
        self._head = self._tail = b""

    def read(self, size: int) -> bytes:
        try:
            self._stored = self._stored or self._opener()
            data: bytes = self._stored.read(min(size, _MOST_READ))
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
        is_machines = getattr(error, "errno", None) not in (None, errno.EINVAL)
        if is_machines or isinstance(error, DataError | MemoryError):
            raise
        raise damaged(file.path, format, error) from None
