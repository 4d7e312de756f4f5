"""A folder of shards, on a local disk or at a URL. Each file appears whole or not at all."""

import os
import posixpath
import re
import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, BinaryIO, TypeVar, cast

from tokkit._corpus.files import File, RemoteFile
from tokkit._corpus.remote import RemoteReader, Store, is_url
from tokkit._runtime.atomic_files import StrPath, atomic_write, locked
from tokkit._runtime.errors import DataError
from tokkit._runtime.escaping import for_display

Result = TypeVar("Result")

SHARD_NAME = re.compile(r"(train|val)(-\d{8}-\d{6}(-\d)?)?\.(bin|idx|ends|mask)")
MANIFEST, TOKENS = BESIDE_SHARDS = "manifest.json", "tokens.json"
RUN = ".run"  # This file has the random id of the run that holds the folder.


@dataclass(frozen=True)
class Folder:
    location: str  # for a URL, only what messages call it
    store: Store | None = field(default=None, repr=False)
    run: bytes | None = None  # If set, files are made only while this run holds the folder.

    @classmethod
    def at(cls, folder: StrPath) -> "Folder":
        path = os.fspath(folder)
        if path == "-":
            raise ValueError("shards need a folder: they can't go to standard output")
        if is_url(path):
            return cls(for_display(path).rstrip("/"), Store(path))
        return cls(str(Path(path).expanduser().absolute()))

    @contextmanager
    def reserved(self) -> Iterator[None]:
        """Refuse a local folder that a living job is using. Other folders have no locks."""
        if self.store:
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

    def holds(self, file: File) -> bool:
        """Whether the file lies in this folder, however each is spelt."""
        folder = os.path.dirname(file.location)
        if self.store and isinstance(file, RemoteFile):
            return self._remotely("", lambda _, path: posixpath.normpath(path)) == folder
        return os.path.realpath(folder) == os.path.realpath(self.location)

    @contextmanager
    def held(self) -> Iterator["Folder"]:
        """Take the folder for one run, and give a `Folder` for that run to write through.

        Once the run has ended or another has begun, any workers that it left behind can't write.
        """
        mine = replace(self, run=secrets.token_bytes(16))
        self.write(RUN, mine.run or b"")
        try:
            yield mine
        finally:
            with suppress(OSError, DataError):
                mine._check_held()  # If another run has taken over, its file must stay.
                self.remove(RUN)

    def _check_held(self) -> None:
        with suppress(FileNotFoundError):
            if self.run is None or self.read(RUN) == self.run:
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
            if not self.store:
                return {entry.name: entry.stat().st_size for entry in os.scandir(self.location)}
            self._remotely("", lambda system, _: system.invalidate_cache())
            entries = self._remotely("", lambda system, path: system.ls(path, detail=True))
            return {entry["name"].rpartition("/")[2]: entry["size"] for entry in entries}
        return {}

    def read(self, name: str) -> bytes:
        if not self.store:
            return Path(self.path(name)).read_bytes()
        return bytes(self._remotely(name, lambda system, path: system.cat_file(path)))

    def open(self, name: str, size: int) -> BinaryIO:
        """Open a file of this size for reading."""
        if not self.store:
            return open(self.path(name), "rb")
        path = self._remotely(name, lambda _, path: str(path))
        return cast(BinaryIO, RemoteReader(self.store, path, size, self.path(name)))

    def chunks(self, name: str, stop: int, start: int = 0) -> Iterator[bytes]:
        """Part of a file's content, some megabytes at a time."""
        with self.open(name, stop) as file:
            file.seek(start)
            while data := file.read(min(stop - start, 1 << 23)):
                start += len(data)
                yield data

    def write(self, name: str, content: bytes) -> None:
        with self.create(name) as file:
            file.write(content)

    @contextmanager
    def create(self, name: str) -> Iterator[IO[bytes]]:
        """Open a seekable local file, which appears as `name` if the `with` ends without error."""
        self._check_held()
        if not self.store:
            # The journal clears what killed runs left, once for the whole folder.
            with atomic_write(self.path(name), clear_leftovers=False) as file:
                yield file
                self._check_held()
            return
        with tempfile.TemporaryDirectory() as scratch:
            with open(local := os.path.join(scratch, name), "w+b") as file:
                yield file
            self._check_held()
            self._remotely("", lambda system, path: system.makedirs(path, exist_ok=True))
            self._remotely(name, lambda system, path: system.put_file(local, path))

    def remove(self, name: str) -> None:
        if self.store:
            self._remotely(name, lambda system, path: system.rm_file(path))
        else:
            os.remove(self.path(name))

    def _remotely(self, name: str, action: Callable[[Any, str], Result]) -> Result:
        """Give `action` the file system and the path of a file, or for "" that of the folder."""
        assert self.store is not None
        return self.store.call(
            lambda system, root: action(system, posixpath.join(root, name).rstrip("/")),
            self.path(name),
        )
