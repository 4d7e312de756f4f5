"""An input file, which may be local, remote, a pipe, or a member of an archive."""

import io
import os
import platform
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO, NamedTuple, Self, cast

from tokkit._corpus.forward import ForwardReader
from tokkit._runtime.errors import DataError, import_extra

STDIN = "-"
_URL = re.compile(r"[a-zA-Z][\w+.-]+(://|::)")
# Each remote file system has its own key for a value that changes when a file does. The first of
# these that a file has goes into the fingerprint of shards, so the list must stay as it is.
_STAMPS = ("ETag", "etag", "md5Hash", "blob_id", "mtime", "last_modified", "created")


class Doubt(NamedTuple):
    """Why a file might be meant to be read in another way. A job warns once of each `kind`."""

    kind: str
    message: str


@dataclass(frozen=True)
class File:
    """One input file. Its name, size, stamp and format go into the fingerprint of shards."""

    path: str  # what messages call the file
    location: str  # the absolute path or the URL, so that any worker finds it
    # The path below the folder that the user gave, without a compression suffix. It seeds the
    # choice of a sample.
    name: str
    size: int | None  # None for a pipe, which can be read only once and only in order
    stamp: str = ""  # the modification time or the like, which changes when the file does
    compression: str | None = None
    format: str = "auto"  # `identifying.py` decides it; for a pipe, only when it is opened
    doubt: Doubt | None = None
    refusal: str | None = None  # the error to raise before anything is read
    is_left_out: bool = False  # it only describes the dataset (`metadata.py`)
    is_web_page: bool = False  # its server calls it HTML
    in_matched_folder: bool = False  # a remote glob matched a folder above it
    host: str = platform.node()  # A copy on another machine may have another stamp.

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Leaving the `with` checks that the file is unchanged, so two versions are never mixed."""
        if self.location == STDIN:
            yield sys.stdin.buffer
            return
        try:
            with open_stored(self.location) as stored:
                yield stored
        except Exception:
            self.check_unchanged()  # A change is the likely cause of the other error.
            raise
        self.check_unchanged()

    def check_unchanged(self) -> None:
        if self.size is None:
            return
        if is_url(self.location):
            system, path = file_system(self.location)
            system.invalidate_cache(path)
            entry = system.info(path)
            size, stamps = entry["size"], _spellings_of_stamps(entry)
        else:
            status = os.stat(self.location)
            size, stamps = status.st_size, {str(status.st_mtime_ns)}
            if self.host != platform.node() or not self.size:  # /proc has files of size 0.
                stamps.clear()
        if size != self.size or (self.stamp and stamps and self.stamp not in stamps):
            how = (
                f"had {self.size:,} bytes when it was found, and has {size or 0:,} where it is read"
            )
            raise DataError(
                f"{self.path} {how if size != self.size else 'was written again during the job'}. "
                "If it has changed, let whatever writes it finish, and make the Corpus again. On a "
                "cluster, every worker must see the same file"
            )

    def as_it_is_now(self) -> Self:
        """A local file may be written between the jobs on one `Corpus`, unless it gets shorter."""
        if self.size is not None and not is_url(self.location):
            with suppress(OSError):
                status = os.stat(self.location)
                if status.st_size >= self.size and str(status.st_mtime_ns) != self.stamp:
                    return replace(self, size=status.st_size, stamp=str(status.st_mtime_ns))
        return self


@dataclass(frozen=True)
class HeldFile(File):
    """A member of an archive, whose bytes are in memory."""

    content: bytes = field(default=b"", repr=False)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        yield io.BytesIO(self.content)


@dataclass(frozen=True)
class OpenFile(File):
    """A pipe that is being read, or a large member of an archive. It has no `size`."""

    reader: ForwardReader | None = None

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        yield cast(BinaryIO, self.reader)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"reader": None}  # Another process gets only chunks that were read.


def is_hidden(name: str) -> bool:
    """Whether the file, or a folder on the way to it, has a name that starts with a dot."""
    return "/." in f"/{name}"


def is_url(path: str) -> bool:
    return _URL.match(path) is not None


def file_system(url: str) -> tuple[Any, str]:
    """The fsspec file system of a URL, and the URL's path within it."""
    system, path = import_extra("fsspec", "remote", "URLs").url_to_fs(url)
    return system, path


@contextmanager
def open_stored(location: str) -> Iterator[BinaryIO]:
    """Open a path or a URL for reading, with a position that no other reader moves."""
    system, path = file_system(location) if is_url(location) else (io, location)
    with system.open(path, "rb") as stored:
        if isinstance(stored, io.BytesIO):  # For `memory://`, fsspec gives all readers this one.
            with stored.getbuffer() as view:
                yield io.BufferedReader(_ViewReader(view))
        else:
            yield stored


class _ViewReader(io.RawIOBase):
    """Reads a buffer like `io.BytesIO`, without copying all of it first."""

    def __init__(self, view: memoryview) -> None:
        self._view, self._position = view, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, (0, self._position, len(self._view))[whence] + offset)
        return self._position

    def readinto(self, buffer: Any) -> int:
        piece = self._view[self._position : self._position + len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)


def stamp_of(entry: dict[str, Any]) -> str:
    """The stamp of a remote file, or "" if its file system has none."""
    return str(next((entry[name] for name in _STAMPS if name in entry), ""))


def _spellings_of_stamps(entry: dict[str, Any]) -> set[str]:
    """A folder's listing may give a time as a number, where the file's own entry has a date."""
    values = [entry[name] for name in _STAMPS if name in entry]
    values += [value.timestamp() for value in values if hasattr(value, "timestamp")]
    return set(map(str, values))
