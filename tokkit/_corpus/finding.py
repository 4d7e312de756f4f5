"""Finds the files that paths, folders, globs and URLs name."""

import errno
import glob
import os
import re
import stat
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from tokkit._corpus import metadata
from tokkit._corpus.files import STDIN, File, file_system, is_hidden, is_url, stamp_of
from tokkit._corpus.formats import without_compression
from tokkit._corpus.identifying import identified
from tokkit._corpus.options import ReadOptions

_WILDCARD = re.compile(r"[*?\[]")


def find_files(source: str, options: ReadOptions) -> list[File]:
    """The files of one source, in the order of their names. A folder's hidden files are skipped."""
    if source == STDIN:
        return [File("standard input", STDIN, name="", size=None)]
    found = sorted(
        _remote(source) if is_url(source) else _local(source),
        key=lambda file: (file.name, file.path),
    )
    if not found:
        raise FileNotFoundError(errno.ENOENT, _why_no_file(source), source[:200])
    files = [
        file if file.size is None else identified(file, options, index)
        for index, file in enumerate(found)
    ]
    is_named = len(files) == 1 and (is_url(source) or not os.path.isdir(source))
    return files if is_named or options.format == "text" else metadata.marked(files, options)


def _why_no_file(source: str) -> str:
    if os.path.isdir(source):
        return "The folder holds no files"
    if re.search(r"\s", source) and not re.search(r"\.\w{1,8}$", source):
        # It has whitespace and no suffix, so it is probably a document and not a path.
        return "No such file (for text itself, use Corpus.from_texts, or a pipe)"
    return "No file matches" if _WILDCARD.search(source) else "No such file or folder"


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


def _file(path: str, location: str, name: str, size: int | None, stamp: str) -> File:
    name, compression = without_compression(name)
    return File(path, location, name, size, stamp, compression)


def _local(source: str) -> Iterator[File]:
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
        yield _file(path, location, name, size, stamp=str(status.st_mtime_ns))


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


def _remote(url: str) -> Iterator[File]:
    system, path = file_system(url)
    system.invalidate_cache()
    if _WILDCARD.search(path) and not url.startswith("http"):
        root, entries = _folder_before_wildcard(path), system.glob(path, detail=True)
    elif (entry := system.info(path))["type"] != "directory":
        file = _file(url, url, path.partition("?")[0].rpartition("/")[2], *_size_and_stamp(entry))
        yield replace(file, is_web_page=entry.get("mimetype") == "text/html")
        return
    else:
        root, entries = path.rstrip("/"), system.find(path, detail=True)
    in_folders: dict[str, Any] = {}
    for found, entry in sorted(entries.items()):
        if entry["type"] == "directory" and "**" not in path.rpartition("/")[2]:
            in_folders |= system.find(found, detail=True)
    for found, entry in (in_folders | entries).items():
        name = found.removeprefix(root).lstrip("/")
        if entry["type"] == "file" and not is_hidden(name):
            location = system.unstrip_protocol(found)
            file = _file(location, location, name, *_size_and_stamp(entry))
            yield replace(file, in_matched_folder=found not in entries)


def _size_and_stamp(entry: dict[str, Any]) -> tuple[int | None, str]:
    return entry["size"], stamp_of(entry)


def _folder_before_wildcard(pattern: str) -> str:
    return os.path.dirname(_WILDCARD.split(pattern)[0])
