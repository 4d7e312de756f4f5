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
from typing import Any, BinaryIO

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
    path: str  # as the user would know it
    location: str  # absolute, so that any worker finds it
    name: str  # below the folder that was given, without a compression suffix; seeds the sample
    size: int | None  # None for a pipe, which can be read only once and only in order
    stamp: str  # changes when the file does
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
                "it is read. If it has changed, make the Corpus again; workers need the same file"
            )
        return open(self.location, "rb")


def is_url(path: str) -> bool:
    return _URL.match(path) is not None


def file_system(url: str) -> tuple[Any, str]:
    system, path = import_extra("fsspec", "remote", "URLs").url_to_fs(url)
    return system, path


def find_files(source: str, format: str) -> list[File]:
    """The files of one source, in the order of their names. Hidden files in folders are not."""
    if source == STDIN:
        return [_file("standard input", STDIN, "", None, "", format)]
    found = _remote(source) if is_url(source) else _local(source)
    files = [_file(*facts, format) for facts in found]
    if files:
        return sorted(files, key=lambda file: (file.name, file.path))
    if os.path.isdir(source):
        reason = "The folder holds no files"
    elif re.search(r"\s", source) and not re.search(r"\.\w{1,8}$", source):
        reason = "No such file (for text itself, use Corpus.from_texts, or a pipe)"
    else:
        reason = "No file matches" if _WILDCARD.search(source) else "No such file or folder"
    raise FileNotFoundError(errno.ENOENT, reason, source[:200])


def with_distinct_names(files: Iterable[File]) -> dict[File, File]:
    """A file's name seeds its sample, so files of one name are named from their common folder."""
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


_Found = Iterator[tuple[str, str, str, int | None, str]]


def _local(source: str) -> _Found:
    source = source if os.path.exists(source) else os.path.expanduser(source)
    if os.path.exists(source):  # even if its name looks like a glob
        root, matches = source if os.path.isdir(source) else os.path.dirname(source), [source]
    else:
        root, matches = _fixed_part(source), glob.glob(source, recursive=True)
    paths = (_walk(match) if os.path.isdir(match) else [match] for match in matches)
    for path in dict.fromkeys(os.path.normpath(path) for group in paths for path in group):
        status = os.stat(path)
        size = status.st_size if stat.S_ISREG(status.st_mode) else None
        name = PurePath(os.path.relpath(path, root or ".")).as_posix()
        yield path, _for_any_process(os.path.abspath(path)), name, size, str(status.st_mtime_ns)


def _for_any_process(path: str) -> str:
    """A descriptor's path, such as /dev/fd/3, would name another file in a worker."""
    folder, name = os.path.split(path)
    is_own = folder in ("/dev/fd", "/proc/self/fd")
    return os.path.join(os.path.realpath(folder), name) if is_own else path


def _walk(folder: str, above: frozenset[str] = frozenset()) -> Iterator[str]:
    real = os.path.realpath(folder)
    if real not in above:  # links are followed, but not round a loop
        for entry in list(os.scandir(folder)):
            if not entry.name.startswith("."):
                yield from _walk(entry.path, above | {real}) if entry.is_dir() else [entry.path]


def _remote(url: str) -> _Found:
    system, path = file_system(url)
    system.invalidate_cache()
    if _WILDCARD.search(path) and not url.startswith("http"):
        root, entries = _fixed_part(path), system.glob(path, detail=True)
    elif (entry := system.info(path))["type"] != "directory":
        yield url, url, path.partition("?")[0].rpartition("/")[2], entry["size"], _stamp(entry)
        return
    else:
        root, entries = path.rstrip("/"), system.find(path, detail=True)
    for found, entry in entries.items():
        name = found.removeprefix(root).lstrip("/")
        if entry["type"] == "file" and "/." not in f"/{name}":
            yield (system.unstrip_protocol(found),) * 2 + (name, entry["size"], _stamp(entry))


def _stamp(entry: dict[str, Any]) -> str:
    """File systems don't agree on a name for it."""
    names = ("ETag", "etag", "md5Hash", "blob_id", "mtime", "last_modified", "created")
    return str(next((entry[name] for name in names if name in entry), ""))


def _fixed_part(pattern: str) -> str:
    return os.path.dirname(_WILDCARD.split(pattern)[0])


def _file(path: str, location: str, name: str, size: int | None, stamp: str, format: str) -> File:
    stem, suffix = os.path.splitext(name)
    if compression := _COMPRESSIONS.get(suffix.lower()):
        name, suffix = stem, os.path.splitext(stem)[1]
    if format == "auto":
        if suffix.lower() in _BUNDLES:
            raise DataError(f"{path} is a bundle of files, and not text: unpack it")
        format = _FORMATS.get(suffix.lower(), "text")
    return File(path, location, name, size, stamp, compression, format)
