"""A folder of shards, on a local disk or at a URL. Each file appears whole or not at all."""

import os
import posixpath
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from tokkit._corpus.files import file_system, is_url, open_stored
from tokkit._runtime.atomic_files import StrPath, atomic_write
from tokkit._runtime.errors import DataError
from tokkit._runtime.file_locks import locked

_RUN = ".run"  # This file has the random id of the run that holds the folder.


@dataclass(frozen=True)
class Folder:
    location: str
    run: bytes | None = None  # If set, files are made only while this run holds the folder.

    @classmethod
    def at(cls, folder: StrPath) -> "Folder":
        path = os.fspath(folder)
        if path == "-":
            raise ValueError("shards need a folder: they can't go to standard output")
        return cls(path.rstrip("/") if is_url(path) else str(Path(path).expanduser().absolute()))

    @contextmanager
    def reserved(self) -> Iterator[None]:
        """Refuse a local folder that a living job is using. Other folders have no locks."""
        if is_url(self.location):
            yield
            return
        os.makedirs(self.location, exist_ok=True)
        with locked(self.location) as is_free:
            if is_free is False:
                raise DataError(
                    f"{self.location} is in use: another job is writing shards there. Wait for it "
                    "or stop it, or write into another folder"
                )
            yield

    def is_at(self, folder: str) -> bool:
        """Whether this is that folder, however each is spelt."""
        if is_url(folder) or is_url(self.location):
            return _plain_url(folder) == _plain_url(self.location)
        return os.path.realpath(folder) == os.path.realpath(self.location)

    @contextmanager
    def held(self) -> Iterator["Folder"]:
        """Take the folder for one run, and give a `Folder` for that run to write through.

        Once the run has ended or another has begun, any workers that it left behind can't write.
        """
        mine = Folder(self.location, secrets.token_bytes(16))
        self.write(_RUN, mine.run or b"")
        try:
            yield mine
        finally:
            with suppress(OSError, DataError):
                mine._check_held()  # If another run has taken over, its file must stay.
                self.remove(_RUN)

    def _check_held(self) -> None:
        with suppress(FileNotFoundError):
            if self.run is None or self.read(_RUN) == self.run:
                return
        raise DataError(
            f"{self.location} is not this run's: another job is writing there, or this worker "
            "doesn't share the folder. On a cluster, use a shared file system or a URL"
        )

    def path(self, name: str) -> str:
        return f"{self.location}/{name}"

    def sizes(self) -> dict[str, int]:
        """The size of each file in the folder, by name. A missing folder counts as empty."""
        with suppress(FileNotFoundError):
            if not is_url(self.location):
                return {entry.name: entry.stat().st_size for entry in os.scandir(self.location)}
            system, path = file_system(self.location)
            system.invalidate_cache()
            return {e["name"].rpartition("/")[2]: e["size"] for e in system.ls(path, detail=True)}
        return {}

    def read(self, name: str) -> bytes:
        if not is_url(self.location):
            return Path(self.path(name)).read_bytes()
        system, path = file_system(self.path(name))
        return bytes(system.cat_file(path))

    def chunks(self, name: str) -> Iterator[bytes]:
        """A file's content, some megabytes at a time."""
        with open_stored(self.path(name)) as file:
            while data := file.read(1 << 23):
                yield data

    def write(self, name: str, content: bytes) -> None:
        with self.create(name) as file:
            file.write(content)

    @contextmanager
    def create(self, name: str) -> Iterator[IO[bytes]]:
        """Open a seekable local file, which appears as `name` if the `with` ends without error."""
        self._check_held()
        if not is_url(self.location):
            # The journal clears what killed runs left, once for the whole folder.
            with atomic_write(self.path(name), clear_leftovers=False) as file:
                yield file
                self._check_held()
            return
        system, path = file_system(self.path(name))
        with tempfile.TemporaryDirectory() as scratch:
            with open(local := os.path.join(scratch, name), "w+b") as file:
                yield file
            self._check_held()
            system.makedirs(path.rpartition("/")[0], exist_ok=True)
            system.put_file(local, path)

    def remove(self, name: str) -> None:
        if is_url(self.location):
            system, path = file_system(self.path(name))
            system.rm_file(path)
        else:
            os.remove(self.path(name))


def _plain_url(location: str) -> str:
    system, path = file_system(location)
    return str(system.unstrip_protocol(posixpath.normpath(path)))
