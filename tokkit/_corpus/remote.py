"""Lists and reads the files at a URL, through fsspec. A failed request is tried again."""

import errno
import io
import os
import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from tarfile import TarError
from typing import Any, NamedTuple, TypeVar
from zipfile import BadZipFile

from tokkit._runtime.errors import DataError, import_extra
from tokkit._runtime.escaping import for_display

Result = TypeVar("Result")

WILDCARD = re.compile(r"[*?\[]")
PAUSES = (0.25, 1.0, 4.0)  # the seconds before each new try
_URL = re.compile(r"[a-zA-Z][\w+.-]+(://|::)")
# Each file system has its own key for a value that changes when a file does.
_STAMPS = ("ETag", "etag", "md5Hash", "blob_id", "mtime", "last_modified", "modify", "created")
_MIN_AHEAD, _MAX_AHEAD, _LARGE_READ = 1 << 13, 1 << 23, 1 << 20


def is_url(path: str) -> bool:
    return _URL.match(path) is not None


def folder_before_wildcard(pattern: str) -> str:
    return os.path.dirname(WILDCARD.split(pattern)[0])


class Entry(NamedTuple):
    name: str  # the path below the URL's folder, or "" if the URL names the file itself
    size: int | None
    stamp: str
    is_web_page: bool  # whether its server calls it HTML


class Store:
    """The file system behind one URL. The URL's host, login and chain serve all of its files."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._local = threading.local()  # Threads can't share a connection such as FTP's.
        self._listed: dict[str, Entry] = {}

    def __reduce__(self) -> tuple[type["Store"], tuple[str]]:
        return Store, (self.url,)

    def call(self, action: Callable[[Any, str], Result], shown: str | None = None) -> Result:
        """Give `action` the fsspec file system and the URL's path in it. Errors name `shown`."""
        pauses = iter(PAUSES)
        while True:
            try:
                if getattr(self._local, "process", None) != os.getpid():
                    fsspec = import_extra("fsspec", "remote", "URLs")
                    self._local.found, self._local.process = fsspec.url_to_fs(self.url), os.getpid()
                return action(*self._local.found)
            except (DataError, ImportError, MemoryError):
                raise
            except Exception as error:  # Each file system has exception classes of its own.
                failure, is_transient = _failure(error, for_display(shown or self.url))
            if not is_transient or (pause := next(pauses, None)) is None:
                raise failure  # It is raised here, because the library's error may hold a secret.
            self._local.process = None
            time.sleep(pause)

    def entries(self) -> dict[str, Entry]:
        """The files that the URL names, by their paths in the file system."""
        self._listed = self.call(_listing)
        return self._listed

    def changed(self) -> set[str]:
        """The files that differ from what `entries` gave. One listing serves them all."""
        now = self._listed
        with suppress(PermissionError):  # A signed URL may expire once it has been read.
            now = self.call(_listing)
        return {path for path, entry in self._listed.items() if now.get(path) != entry}

    def serves_ranges(self, size: int) -> bool:
        """Only a request can tell this of an HTTP server, which need not announce it."""

        def ask(system: Any, path: str) -> bool:
            if "http" not in system.protocol or size < 2:
                return True
            with suppress(ValueError), system.open(path, size=size, cache_type="none") as file:
                file.seek(1)
                return bool(file.read(1))
            return False

        return self.call(ask)

    @property
    def is_archive(self) -> bool:
        return self.url.startswith(("zip:", "tar:"))


def _listing(system: Any, path: str) -> dict[str, Entry]:
    system.invalidate_cache()
    if WILDCARD.search(path) and "http" not in system.protocol:
        root, found = folder_before_wildcard(path), system.glob(path, detail=True)
        for folder, entry in list(found.items()):
            if entry["type"] == "directory" and "**" not in path.rpartition("/")[2]:
                found |= system.find(folder, detail=True)
    elif (entry := system.info(path))["type"] == "directory":
        root, found = path, system.find(path, detail=True)
    else:
        root, found = path, {path: entry}
    return {
        each: Entry(
            each.lstrip("/").removeprefix(root.strip("/")).lstrip("/"),
            entry["size"],
            str(next((entry[key] for key in _STAMPS if key in entry), "")),
            entry.get("mimetype") == "text/html",
        )
        for each, entry in found.items()
        if entry["type"] == "file"
    }


def _failure(error: BaseException, shown: str) -> tuple[Exception, bool]:
    """The error to raise, and whether another try may go through."""
    cause = error.__cause__
    if cause and (isinstance(cause, OSError) or type(cause).__module__.startswith("aiohttp")):
        error = cause  # For HTTP, fsspec calls any failure a missing file.
    status = getattr(error, "status", None)
    if isinstance(error, FileNotFoundError) or status in (404, 410):
        return FileNotFoundError(errno.ENOENT, "No such file or folder", shown), False
    reason = f"HTTP status {status}" if status else for_display(str(error) or type(error).__name__)
    if isinstance(error, PermissionError) or status in (401, 403) or reason.startswith("530 "):
        return PermissionError(errno.EACCES, f"No access ({reason}): check the login", shown), False
    if isinstance(error, ValueError | TypeError | NotImplementedError | BadZipFile | TarError):
        return DataError(f"{shown} can't be opened ({reason}): check the URL"), False
    if getattr(error, "errno", None) == errno.ENOSPC:
        return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), shown), False
    advice = f"A network error ({reason}): check the URL and the connection, and try again"
    return ConnectionError(errno.EIO, advice, shown), True


class RemoteReader(io.BufferedIOBase):
    """A remote file, open for reading. Without a `size`, it is a stream.

    fsspec's own file doesn't resume after a failed request, and reads up to 50 MiB ahead, which a
    worker that wants one range never uses. Here the read-ahead starts small, and doubles for as
    long as small reads follow one another.
    """

    def __init__(self, store: Store, path: str, size: int | None, shown: str) -> None:
        self._store, self._path, self._size, self._shown = store, path, size, shown
        self._stored: Any = None  # fsspec's file
        self._position, self._ahead = 0, _MIN_AHEAD
        self._held, self._held_from = b"", 0
        self._has_ended = False  # aiohttp logs a stack if a stream is read often after its end.

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._size is not None

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._position = max((0, self._position, self._size or 0)[whence] + offset, 0)
        return self._position

    def read(self, size: int | None = -1, /) -> bytes:
        if size is None or size < 0:
            return b"".join(iter(lambda: self.read(self._size or _MAX_AHEAD), b""))
        if not 0 <= self._position - self._held_from <= len(self._held):
            self._held, self._held_from, self._ahead = b"", self._position, _MIN_AHEAD
        at = self._position - self._held_from
        data = self._held[at : at + size]
        while (missing := size - len(data)) > 0:
            start, count = self._position + len(data), max(missing, self._ahead)
            if missing < _LARGE_READ:
                self._ahead = min(2 * self._ahead, _MAX_AHEAD)
            self._held, self._held_from = self._fetch(start, count), start
            if not self._held:
                break
            data += self._held[:missing]
        self._position += len(data)
        return data

    def close(self) -> None:
        stored, self._stored = self._stored, None
        if stored is not None:
            stored.close()
        super().close()

    def _fetch(self, start: int, count: int) -> bytes:
        count = count if self._size is None else min(count, self._size - start)
        if count <= 0 or self._has_ended:
            return b""

        def attempt(system: Any, _: str) -> bytes:
            stored, self._stored = self._stored, None  # After a failure, it is opened again.
            stored = self._open(system, start) if stored is None else stored
            if isinstance(stored, io.BytesIO):  # For `memory://`, all readers get this one.
                data = bytes(stored.getbuffer()[start : start + count])
            else:
                if self._size is not None:
                    stored.seek(start)
                data = bytes(stored.read(count))
            self._stored = stored
            return data

        if not (data := self._store.call(attempt, self._shown)) and self._size is not None:
            raise DataError(f"{self._shown} became shorter during the job: run the job again")
        self._has_ended = not data
        return data

    def _open(self, system: Any, start: int) -> Any:
        if self._size is not None:
            return system.open(self._path, "rb", size=self._size, cache_type="none")
        options = {}
        if "http" in system.protocol:  # aiohttp would end any download after five minutes.
            limits = import_extra("aiohttp", "remote", "HTTP URLs").ClientTimeout
            options = {"size": 1, "timeout": limits(sock_connect=30, sock_read=120)}
        stored = system.open(self._path, "rb", block_size=0, **options)
        while start > 0 and (skipped := stored.read(min(start, _MAX_AHEAD))):
            start -= len(skipped)
        return stored
