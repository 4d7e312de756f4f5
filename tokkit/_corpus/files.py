"""An input file, which may be local, remote, a pipe, or a member of an archive."""

import io
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, fields, replace
from typing import Any, BinaryIO, Self, cast

from tokkit._corpus.forward import ForwardReader
from tokkit._corpus.remote import RemoteReader, Store
from tokkit._runtime.errors import DataError

STDIN = "-"
_HOST = platform.node()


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
    format: str = "auto"  # `identifying.py` decides it; for a pipe, only when it is opened
    own_name_at: int = 0  # In a member's name, that of its archive comes first.
    is_named: bool = False  # the user named this file, and not a folder or an archive around it
    is_alone: bool = False  # its options can have an effect on no other file
    is_left_out: bool = False  # it is not part of the data (`selecting.py`)
    host: str = _HOST  # A copy on another machine may have another stamp.

    @property
    def is_seekable(self) -> bool:
        """Whether its text can be read from any offset, without reading all that comes before."""
        return self.size is not None and not self.compression

    def facts(self) -> dict[str, Any]:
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

    def as_it_is_now(self) -> Self:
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

    def as_it_is_now(self) -> Self:
        return self


@dataclass(eq=False, kw_only=True)
class HeldFile(File):
    """A member of an archive, whose bytes are in memory."""

    data: bytes = field(repr=False)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        yield io.BytesIO(self.data)

    def content(self) -> bytes:
        return self.data


@dataclass(eq=False, kw_only=True)
class OpenFile(File):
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
