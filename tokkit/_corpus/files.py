"""Finds the files that paths, folders, globs and URLs name, and opens them."""

import errno
import glob
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any, BinaryIO, NamedTuple

from tokkit._runtime.errors import DataError, import_extra

STDIN = "-"
_COMPRESSIONS = {".gz": "gz", ".bz2": "bz2", ".xz": "xz", ".zst": "zst", ".zstd": "zst"}
_FORMATS = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".parquet": "parquet",
    ".pq": "parquet",
}
_BUNDLES = (".tar", ".tgz", ".zip", ".7z")
_URL = re.compile(r"[a-zA-Z][\w+.-]+(://|::)")
_WILDCARD = re.compile(r"[*?\[]")


@dataclass(frozen=True)
class File:
    """One input file. Its name, size, stamp and format go into the fingerprint of shards."""

    path: str  # what messages call the file
    location: str  # the absolute path or the URL, so that any worker finds it
    # The path below the folder that the user gave, without a compression suffix. It seeds the
    # choice of a sample.
    name: str
    size: int | None  # None for a pipe, which can be read only once and only in order
    stamp: str  # the modification time or the like, which changes when the file does
    compression: str | None
    format: str

    def open(self) -> AbstractContextManager[BinaryIO]:
        if self.location == STDIN:
            return nullcontext(sys.stdin.buffer)
        if is_url(self.location):
            system, path = file_system(self.location)
            opened: BinaryIO = system.open(path, "rb")
            return opened
        if self.size and (size := os.stat(self.location).st_size) < self.size:
            raise DataError(
                f"{self.path} had {self.size:,} bytes when it was found, and has {size:,} where "
                "it is read. If it has changed, make the Corpus again. On a cluster, every worker "
                "must see the same file"
            )
        return open(self.location, "rb")


def is_url(path: str) -> bool:
    return _URL.match(path) is not None


def file_system(url: str) -> tuple[Any, str]:
    """The fsspec file system of a URL, and the URL's path within it."""
    system, path = import_extra("fsspec", "remote", "URLs").url_to_fs(url)
    return system, path


def find_files(source: str, format: str) -> list[File]:
    """The files of one source, in the order of their names. A folder's hidden files are skipped."""
    if source == STDIN:
        return [_file(_Found("standard input", STDIN, name="", size=None, stamp=""), format)]
    found = _remote(source) if is_url(source) else _local(source)
    files = [_file(each, format) for each in found]
    if files:
        return sorted(files, key=lambda file: (file.name, file.path))
    if os.path.isdir(source):
        reason = "The folder holds no files"
    elif re.search(r"\s", source) and not re.search(r"\.\w{1,8}$", source):
        # It has whitespace and no suffix, so it is probably a document and not a path.
        reason = "No such file (for text itself, use Corpus.from_texts, or a pipe)"
    else:
        reason = "No file matches" if _WILDCARD.search(source) else "No such file or folder"
    raise FileNotFoundError(errno.ENOENT, reason, source[:200])


def with_distinct_names(files: Iterable[File]) -> dict[File, File]:
    """Map each file to a version of it whose name no other file has.

    A file's name seeds its sample, so files with the same name would be sampled alike. Each such
    file is renamed to its path below the folder that they have in common.
    """
    namesakes: dict[str, dict[File, str]] = {}
    for file in files:
        namesakes.setdefault(file.name, {})[file] = file.location.replace(os.sep, "/")
    renamed = {}
    for places in namesakes.values():
        distinct = list(set(places.values()))
        shared = os.path.commonprefix(distinct).rfind("/") + 1  # noqa: RUF071
        for file, place in places.items():
            renamed[file] = replace(file, name=place[shared:]) if len(distinct) > 1 else file
    return renamed


class _Found(NamedTuple):
    """The first fields of a `File`. Here `name` still has its compression suffix."""

    path: str
    location: str
    name: str
    size: int | None
    stamp: str


def _local(source: str) -> Iterator[_Found]:
    source = source if os.path.exists(source) else os.path.expanduser(source)
    if os.path.exists(source):  # even if its name looks like a glob
        root, matches = source if os.path.isdir(source) else os.path.dirname(source), [source]
    else:
        root, matches = _folder_before_wildcard(source), glob.glob(source, recursive=True)
    paths = (_walk(match) if os.path.isdir(match) else [match] for match in matches)
    for path in dict.fromkeys(os.path.normpath(path) for group in paths for path in group):
        status = os.stat(path)
        size = status.st_size if stat.S_ISREG(status.st_mode) else None
        name = PurePath(os.path.relpath(path, root or ".")).as_posix()
        location = _for_any_process(os.path.abspath(path))
        yield _Found(path, location, name, size, stamp=str(status.st_mtime_ns))


def _for_any_process(path: str) -> str:
    """Resolve a path such as /dev/fd/3, which would name another file in a worker process."""
    folder, name = os.path.split(path)
    is_own = folder in ("/dev/fd", "/proc/self/fd")
    return os.path.join(os.path.realpath(folder), name) if is_own else path


def _walk(folder: str, above: frozenset[str] = frozenset()) -> Iterator[str]:
    real = os.path.realpath(folder)
    if real not in above:  # Links are followed, unless they lead back to a folder above.
        for entry in list(os.scandir(folder)):
            if not entry.name.startswith("."):
                yield from _walk(entry.path, above | {real}) if entry.is_dir() else [entry.path]


def _remote(url: str) -> Iterator[_Found]:
    system, path = file_system(url)
    system.invalidate_cache()
    if _WILDCARD.search(path) and not url.startswith("http"):
        root, entries = _folder_before_wildcard(path), system.glob(path, detail=True)
    elif (entry := system.info(path))["type"] != "directory":
        name = path.partition("?")[0].rpartition("/")[2]
        yield _Found(url, url, name, entry["size"], _stamp(entry))
        return
    else:
        root, entries = path.rstrip("/"), system.find(path, detail=True)
    for found, entry in entries.items():
        name = found.removeprefix(root).lstrip("/")
        if entry["type"] == "file" and "/." not in f"/{name}":
            location = system.unstrip_protocol(found)
            yield _Found(location, location, name, entry["size"], _stamp(entry))


def _stamp(entry: dict[str, Any]) -> str:
    """A value that changes when a remote file does. Each file system has its own key for it."""
    names = ("ETag", "etag", "md5Hash", "blob_id", "mtime", "last_modified", "created")
    return str(next((entry[name] for name in names if name in entry), ""))


def _folder_before_wildcard(pattern: str) -> str:
    return os.path.dirname(_WILDCARD.split(pattern)[0])


def _file(found: _Found, format: str) -> File:
    """Tell the file's compression from its suffix, and its format too if that is "auto"."""
    path, location, name, size, stamp = found
    stem, suffix = os.path.splitext(name)
    if compression := _COMPRESSIONS.get(suffix.lower()):
        name, suffix = stem, os.path.splitext(stem)[1]
    if format == "auto":
        if suffix.lower() in _BUNDLES:
            raise DataError(f"{path} is a bundle of files, and not text: unpack it")
        format = _FORMATS.get(suffix.lower(), "text")
    return File(path, location, name, size, stamp, compression, format)
