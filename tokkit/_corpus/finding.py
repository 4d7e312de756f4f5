"""Finds the files that paths, folders, globs and URLs name."""

import errno
import glob
import os
import re
import stat
from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter

from tokkit._corpus.files import STDIN, File, RemoteFile, is_hidden
from tokkit._corpus.formats import name_parts
from tokkit._corpus.identifying import identify
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.remote import WILDCARD, Store, folder_before_wildcard, is_url
from tokkit._corpus.selecting import select
from tokkit._runtime.errors import DataError
from tokkit._runtime.escaping import for_display, without_secrets


def find_files(source: str, options: ReadOptions) -> list[File]:
    """The files of one source, in the order of their names. A folder's hidden files are skipped."""
    if source == STDIN:
        return [File("standard input", STDIN, name="", size=None, is_named=True)]
    found = _remote(source, options) if is_url(source) else _local(source)
    files = sorted(found, key=attrgetter("name", "path"))
    if not files:
        raise FileNotFoundError(errno.ENOENT, _why_no_file(source), without_secrets(source)[:200])
    if not files[0].is_named:
        select(files, options, source)
    elif files[0].size is not None:
        identify(files[0], options)
    return files


def _why_no_file(source: str) -> str:
    if os.path.isdir(source):
        return "The folder holds no files"
    if re.search(r"\s", source) and not re.search(r"\.\w{1,8}$", source):
        # It has whitespace and no suffix, so it is probably a document and not a path.
        return "No such file (for text itself, use Corpus.from_texts, or a pipe)"
    return "No file matches" if WILDCARD.search(source) else "No such file or folder"


def with_distinct_names(files: list[File]) -> dict[File, File]:
    """Map each file whose name another file has, to a version with a name of its own.

    A file's name seeds its sample, so files with the same name would be sampled alike. Each such
    file is renamed to its path below the folder that they have in common.
    """
    if len({file.name for file in files}) == len(files):
        return {}
    namesakes: dict[str, dict[File, str]] = {}
    for file in files:
        place = file.path if isinstance(file, RemoteFile) else file.location.replace(os.sep, "/")
        namesakes.setdefault(file.name, {})[file] = place
    renamed: dict[File, File] = {}
    for places in namesakes.values():
        if len(distinct := list(set(places.values()))) > 1:
            shared = os.path.commonprefix(distinct).rfind("/") + 1  # noqa: RUF071
            renamed |= {file: replace(file, name=place[shared:]) for file, place in places.items()}
    return renamed


def _local(source: str) -> list[File]:
    source = source if os.path.exists(source) else os.path.expanduser(source)
    if os.path.exists(source):  # even if its name looks like a glob
        root, matches = source if os.path.isdir(source) else os.path.dirname(source), [source]
    else:
        root, matches = folder_before_wildcard(source), glob.glob(source, recursive=True)
    files: dict[str, File] = {}
    for match in map(os.path.normpath, matches):
        name = os.path.relpath(match, root or ".").replace(os.sep, "/")
        location = _for_any_process(os.path.abspath(match))
        if "__pycache__" in name.split("/") and matches != [source]:
            continue
        if not os.path.isdir(match):
            found = [_file(match, location, name, os.stat(match))]
            found[0].is_named = len(matches) == 1
        else:
            path, name = (f"{each}/".removeprefix("./") for each in (match, name))
            found = list(_walk(location, path, name))
        files.update((file.location, file) for file in found)
    return list(files.values())


def _file(path: str, location: str, name: str, status: os.stat_result) -> File:
    name, compression, suffix = name_parts(name)
    size = status.st_size if stat.S_ISREG(status.st_mode) else None
    return File(path, location, name, size, str(status.st_mtime_ns), compression, suffix)


def _for_any_process(path: str) -> str:
    """Resolve a path such as /dev/fd/3, which would name another file in a worker process."""
    folder, name = os.path.split(path)
    is_own = folder in ("/dev/fd", "/proc/self/fd")
    return os.path.join(os.path.realpath(folder), name) if is_own else path


def _walk(folder: str, path: str, name: str, above: frozenset[str] = frozenset()) -> Iterator[File]:
    """`path` and `name` are the starts of those of the files in the folder."""
    if (real := os.path.realpath(folder)) in above:
        return  # Links are followed, unless they lead back to a folder above.
    for entry in list(os.scandir(folder)):
        if (own := entry.name).startswith(".") or own == "__pycache__":
            continue
        if entry.is_dir():
            yield from _walk(entry.path, f"{path}{own}/", f"{name}{own}/", above | {real})
        else:
            yield _file(path + own, entry.path, name + own, entry.stat())


def _remote(url: str, options: ReadOptions) -> Iterator[File]:
    store, shown = Store(url), for_display(url)
    inner, chained, outer = shown.partition("::")
    folder = folder_before_wildcard(inner) if WILDCARD.search(inner) else inner.rstrip("/")
    folder += "//" if folder.endswith(":") else "/"
    for location, (below, size, stamp, is_web_page) in store.entries().items():
        if is_hidden(below):
            continue
        path = f"{folder}{below}{chained}{outer}" if below else shown
        name, compression, suffix = name_parts(below or location.split("?")[0].rpartition("/")[2])
        if is_web_page and suffix not in (".html", ".htm") and options.format != "text":
            raise DataError(
                f"{path} is a web page, such as the index of a folder, and HTTP can't list a "
                "folder's files: give the URL of each file itself. To read the page's HTML, use "
                'Corpus(format="text") or --input-format text'
            )
        size = size if below or size is None or store.serves_ranges(size) else None
        yield RemoteFile(
            path, location, name, size, stamp, compression, suffix, is_named=not below, store=store
        )
