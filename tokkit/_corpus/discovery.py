"""Finds the files that a path, a folder, a glob or a URL names, and chooses which are the data.

A folder may also hold notes, metadata, scripts and other splits. So each file gets a `Kind` from
its name and its format. The numbers of each kind then tell a dataset, which is mostly records, from
source code, and say whether the files are named after splits. The members of an archive are chosen
in the same way. The log tells the user what was found and what was left out.
"""

import errno
import glob
import os
import posixpath
import re
import stat
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from tokkit._corpus.files import STDIN, File, RemoteFile, StreamedFile, is_hidden, parse_name
from tokkit._corpus.formats import ARCHIVES, FORMATS, SOURCE_SUFFIXES, has_text_field, identify
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.remote import WILDCARD, Store, folder_before_wildcard, is_url
from tokkit._corpus.streams import is_text
from tokkit._runtime.errors import DataError, log_from_main_process
from tokkit._runtime.escaping import for_display, without_secrets

_ROLE = re.compile(
    # What Spark, `datasets`, editors, downloads and tokkit itself leave behind
    r"(?P<leftover>_SUCCESS|_(common_)?metadata|_(started|committed)_\d+"
    r"|dataset_(info|infos|dict)\.json|cache-[0-9a-f]{16}(_\d+_of_\d+)?\.arrow"
    r"|(train|val)(-\d{8}-\d{6}(-\d)?)?\.(bin|idx|ends|mask)|tokenizer(_config)?\.json)"
    r"|(?P<metadata>(state|manifest|tokens|croissant|config|metadata)\.json)"
    r"|(?P<notes>(readme|licen[cs]e|copying|notice|citation|changelog|datasheet)([-_]\w+)?"
    r"(\.(md|txt|rst|cff|bib))?|(md5|sha\d+|check)sums?(\.txt)?)"
    r"|(?P<source>(package|composer|[jt]sconfig)([-.][\w.]+)?\.json|makefile|dockerfile)",
    re.IGNORECASE,
)
_LEFTOVER_SUFFIX = re.compile(
    r".*~|\.(bak|orig|old\d*|tmp|part(ial)?|crdownload|incomplete|counts)"
)
_NOTES_SUFFIXES = (".md5", ".sha1", ".sha256", ".crc", ".bib")
# The words by which `datasets` knows a split, a few more, and what may stand on either side.
_SPLIT = re.compile(
    r"(?=[tvdeh])(?<![^-._ =\d/])(?:(?P<train>train(?:ing)?)"
    r"|(?P<validation>validation|valid|dev|val|h[eo]ld-?out)"
    r"|(?P<test>test(?:ing)?|eval(?:uation)?))(?:set|data)?(?![^-._ \d/])",
    re.IGNORECASE,
)
_NUMBERING = re.compile(r"-of-|[-._ \d]")
_PROSE_SUFFIXES = (".md", ".rst", ".html", ".htm")  # The name of such a file says what it is about.
_ALSO_LANGUAGE_CODES = (".cs", ".el", ".ml", ".pl", ".sv")  # `train.pl` is Polish, and not Perl.
_MAX_SCRIPTS = 10  # With more source files than this, large records may be a project's fixtures.
_DATA_ROLES = ("text", "records", "archive")
_MAX_NAMES_KEPT = 100_000  # Copies lie near each other, and an archive may have any number.

_MAX_NAMED = 5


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
    by_name: dict[str, dict[File, str]] = {}
    for file in files:
        path = file.path if isinstance(file, RemoteFile) else file.location.replace(os.sep, "/")
        by_name.setdefault(file.name, {})[file] = path
    renamed: dict[File, File] = {}
    for paths in by_name.values():
        if len(distinct := list(set(paths.values()))) > 1:
            shared = os.path.commonprefix(distinct).rfind("/") + 1  # noqa: RUF071
            renamed |= {file: replace(file, name=path[shared:]) for file, path in paths.items()}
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
    name, compression, suffix = parse_name(name)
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
        name, compression, suffix = parse_name(below or location.split("?")[0].rpartition("/")[2])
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


class Kind(NamedTuple):
    role: str  # one of `_DATA_ROLES`, or the name of a group in `_ROLE`
    folder_split: str | None = None
    name_split: str | None = None
    is_exact: bool = False  # whether the name is the split's word alone, as in `test.txt`


_WITHOUT_SPLIT = {role: Kind(role) for role in _DATA_ROLES}


def select(files: list[File], options: ReadOptions, source: str) -> None:
    """Set the `format` and `is_left_out` of each file that a folder or a glob has."""
    selector = FileSelector(options, source)
    kinds = [selector.add(file, file.size or 0) for file in files]
    selector.is_complete = True
    stale = _stale_arrow_files(files) if options.format != "text" else set()
    for file, kind in zip(files, kinds, strict=True):
        file.is_left_out = file in stale or not selector.accept(file, kind)
    selector.check()


class FileSelector:
    """What is known about the files of one source.

    A tar archive shows its files one by one, so each kind is judged by those so far. `check` tells
    at the end whether all of them together would have given the same choice.
    """

    def __init__(self, options: ReadOptions, source: str) -> None:
        self.is_complete = False
        self._options, self._source = options, source
        self._kinds, self._bytes = Counter[Kind](), Counter[Kind]()
        self._choices: dict[Kind, tuple[bool, bool, str]] = {}  # read, in code, and an example
        self._paths: dict[str, str] = {}

    def add(self, file: File, size: int) -> Kind:
        """Count a file, and set its `format`."""
        kind = self._kind_of(file)
        self._kinds[kind] += 1
        self._bytes[kind] += size
        return kind

    def _kind_of(self, file: File) -> Kind:
        options, name = self._options, _member_name(file)
        folder, _, base = name.rpartition("/")
        role = named.lastgroup if (named := _ROLE.fullmatch(base)) else _role_of_suffix(file.suffix)
        if (role == "leftover" or "/_temporary/" in f"/{folder}/") and options.format != "text":
            return Kind("leftover")
        if file.format == "auto" and (file.size is not None or isinstance(file, StreamedFile)):
            identify(file, options)
        is_plain = file.format == "text"
        is_source = file.suffix in SOURCE_SUFFIXES and (is_plain or file.suffix != ".jl")
        if role == "source" or (
            is_source and not (file.suffix in _ALSO_LANGUAGE_CODES and _is_exact(base, file.suffix))
        ):
            return Kind("source")
        if role and options.format != "text" and (is_plain or not self._has_records(file)):
            return Kind(role)
        role = "text" if is_plain else "archive" if file.format in ARCHIVES else "records"
        if not _SPLIT.search(name):
            return _WITHOUT_SPLIT[role]
        folders = folder.split("/")  # `train` says more than a `dev-kit` around it.
        exact = filter(_SPLIT.fullmatch, folders)
        folder_split = next(filter(None, map(_split, [*exact, *reversed(folders)])), None)
        if file.suffix in _PROSE_SUFFIXES:
            return Kind(role, folder_split)
        in_exact = role != "text" and any(map(_SPLIT.fullmatch, folders))
        return Kind(role, folder_split, _split(base), in_exact or _is_exact(base, file.suffix))

    def accept(self, file: File, kind: Kind) -> bool:
        """Whether to read the file. Among source files, one without records becomes text."""
        if kind not in self._choices:
            self._choices[kind] = self._reads(kind), self._is_code, file.path
        is_read, in_code, _ = self._choices[kind]
        if not is_read:
            if kind.role != "text" and self._is_beside_splits(kind) and self._has_records(file):
                raise self._ambiguity(file.path)
            return False
        if not in_code:
            self._check_no_copy(file, kind)
        elif file.format != "text" and self._options.format == "auto":
            file.format = file.format if self._has_records(file) else "text"
        is_skipped = self._options.on_bad == "skip" and file.format == "text"
        return not is_skipped or is_text(file, self._options)

    def check(self) -> None:
        """Call this once all the files have been added and judged."""
        self.is_complete, wanted = True, self._options.split
        splits = {split for kind in self._kinds if (split := self._split_of(kind))}
        if splits and not any(
            self._reads(kind) for kind in self._kinds if kind.role in _DATA_ROLES
        ):
            raise DataError(
                f"{self._source} has no {'train' if wanted == 'auto' else wanted} split, but "
                f"{' and '.join(sorted(splits))}: choose with Corpus(split=...) or --split"
            )
        for kind, (is_read, in_code, path) in self._choices.items():
            was_misread = is_read and in_code and kind.role == "records" and not self._is_code
            if (is_read != self._reads(kind) and kind.role != "metadata") or was_misread:
                raise DataError(
                    f"{path} was {'read' if is_read else 'left out'}, and only the later files in "
                    f"{self._source} show that this was wrong: unpack the archive. Or say what to "
                    'read, with Corpus(split="train"), split="all" (--split) or format="text"'
                )
            if (
                is_read
                or wanted != "auto"
                or kind.role not in _DATA_ROLES
                or self._is_in_split(kind)
            ):
                continue
            if self._split_of(kind):
                if not kind.is_exact and "train" not in splits:
                    raise self._ambiguity(path)
            elif kind.role == "text" and 20 * self._bytes[kind] > self._size(*_DATA_ROLES):
                raise self._ambiguity(path)

    def _is_beside_splits(self, kind: Kind) -> bool:
        """Whether only the splits of other files keep this kind from being read."""
        is_unnamed = kind.role in _DATA_ROLES and not self._split_of(kind)
        return is_unnamed and self._options.split == "auto" and not self._is_in_split(kind)

    def _ambiguity(self, path: str) -> DataError:
        return DataError(
            f"the names in {self._source} don't show whether {path} is training data: leave it out "
            'with Corpus(split="train") (--split), read every file with split="all", or name the '
            "files to read"
        )

    def _size(self, *roles: str) -> int:
        return sum(size for kind, size in self._bytes.items() if kind.role in roles)

    def _count(self, *roles: str) -> int:
        return sum(count for kind, count in self._kinds.items() if kind.role in roles)

    @property
    def _is_dataset(self) -> bool:
        records, others = ("records", "archive"), ("text", "source")
        if self._count(*records) >= max(self._count(*others), 1):
            return True
        is_larger = self._size(*records) > 20 * self._size(*others)
        return is_larger and self._count("source") <= _MAX_SCRIPTS

    @property
    def _is_code(self) -> bool:
        return self._count("source") > self._count("records", "archive") and not self._is_dataset

    def _reads(self, kind: Kind) -> bool:
        if kind.role == "leftover" or (kind.role == "metadata" and not self._is_code):
            return False
        if (kind.role in ("notes", "source") and self._is_dataset) or (
            kind.role == "archive" and self._is_code
        ):
            return False
        return self._is_in_split(kind)

    def _is_in_split(self, kind: Kind) -> bool:
        wanted, split = self._options.split, self._split_of(kind)
        files = Counter[str | None]()
        for each, count in self._kinds.items():
            files[self._split_of(each)] += count * (each.role in _DATA_ROLES)
        named = files.total() - files[None]
        if wanted == "all" or not named:
            return True
        if wanted != "auto":
            return split == wanted or (wanted == "train" and not split and not files["train"])
        if named == files["train"] or (self.is_complete and len(+files) == 1):
            return True
        if self._is_code and not (files["train"] and named > self._count("source")):
            has_pair = any(each.is_exact and each.name_split == "train" for each in self._kinds)
            return not (has_pair and kind.is_exact and kind.name_split not in (None, "train"))
        if named < files[None]:  # A few names among many, as in `test_cricket.txt`, mean nothing.
            return split in (None, "train") or (kind.role == "text" and not kind.is_exact)
        return split == "train" or (not split and self.is_complete and not files["train"])

    def _split_of(self, kind: Kind) -> str | None:
        """A folder's name comes first, unless all the files share it."""
        folders = {each.folder_split for each in self._kinds if each.role in _DATA_ROLES}
        if self.is_complete and len(folders) == 1:
            return kind.name_split
        return kind.folder_split or kind.name_split

    def _has_records(self, file: File) -> bool:
        is_binary = FORMATS[file.format].signature is not None or file.format == "auto"
        return is_binary or has_text_field(file, self._options)

    def _check_no_copy(self, file: File, kind: Kind) -> None:
        """The same name with another compression or format of records is likely the same data."""
        name = _member_name(file)
        bare = name[: len(name) - len(file.suffix)]
        stem = f"{bare}/" if kind.role in ("records", "archive") else name
        other = self._paths.get(stem)
        if kind.role == "archive":  # and the file that it was unpacked to
            other = other or self._paths.get(bare)
        if "/" in name:  # an archive, and the folder that it was unpacked to
            other = other or self._paths.get(f"{name.partition('/')[0]}//")
        if other and other != file.path:
            raise DataError(
                f"{file.path} and {other} may hold the same data, which would then be read twice. "
                "Give a glob that matches only one of them, or name both if they differ"
            )
        if len(self._paths) > _MAX_NAMES_KEPT:
            self._paths.clear()
        self._paths[stem] = self._paths[name] = file.path
        if kind.role == "archive":
            self._paths[f"{stem}/"] = file.path


@lru_cache(maxsize=256)
def _role_of_suffix(suffix: str) -> str | None:
    if _LEFTOVER_SUFFIX.fullmatch(suffix):
        return "leftover"
    return "notes" if suffix in _NOTES_SUFFIXES else None


def _member_name(file: File) -> str:
    """For a member of an archive, its name inside that."""
    return file.name[file.member_name_start :]


def _is_exact(base: str, suffix: str) -> bool:
    return bool(_SPLIT.fullmatch(_NUMBERING.sub("", base[: len(base) - len(suffix)])))


def _split(name: str) -> str | None:
    """A name with the words of two splits, such as `train_test_split`, says nothing."""
    found = {match.lastgroup for match in _SPLIT.finditer(name)}
    return found.pop() if len(found) == 1 else None


def _stale_arrow_files(files: list[File]) -> set[File]:
    """`datasets` lists its Arrow files in state.json. Saving again leaves older ones in place."""
    arrows: dict[str, list[File]] = {}
    for file in files:
        if file.name.endswith(".arrow"):
            arrows.setdefault(posixpath.dirname(file.name), []).append(file)
    stale: set[File] = set()
    for state in (file for file in files if f"/{file.name}".endswith("/state.json") and file.size):
        beside = arrows.get(posixpath.dirname(state.name))
        if beside and b'"_data_files"' in (content := state.content()):
            stale.update(
                f for f in beside if f'"{posixpath.basename(f.name)}"'.encode() not in content
            )
    return stale


class LeftOutPaths:
    """Any number of paths, of which the log names the first few."""

    def __init__(self, paths: Iterable[str] = ()) -> None:
        self._count, self._first = 0, list[str]()
        for path in paths:
            self.add(path)

    def add(self, path: str) -> None:
        self._count += 1
        if len(self._first) < _MAX_NAMED:
            self._first.append(path)

    def log(self) -> None:
        rest = self._count - len(self._first)
        if names := ", ".join(self._first) + (f" and {rest:,} more" if rest else ""):
            log_from_main_process(f"left out, as not part of the data: {names}")


def log_files(found: list[File]) -> None:
    files = [file for file in found if not file.is_left_out]
    if files and (logging := sys.modules.get("logging")):  # If it isn't imported, nobody listens.
        logging.getLogger("tokkit.inputs").info(_summary(files))
    LeftOutPaths(file.path for file in found if file.is_left_out).log()


def _summary(files: list[File]) -> str:
    """As in "found 2 JSON Lines files (31.0 MB, compressed), 1 CSV file (2.5 kB)"."""
    counts, sizes, compressed = Counter[str](), Counter[str](), set()
    for file in files:
        kind = "stream" if file.size is None else f"{FORMATS[file.format].title} file"
        counts[kind] += 1
        sizes[kind] += file.size or 0
        compressed |= {kind} if file.compression else set()
    kinds = [
        f"{count:,} {kind}{'s' * (count != 1)}"
        + f" ({_size(sizes[kind])}{', compressed' * (kind in compressed)})" * (kind != "stream")
        for kind, count in counts.most_common()
    ]
    return "found " + ", ".join(kinds)


def _size(size: int) -> str:
    units = [(10**12, "TB"), (10**9, "GB"), (10**6, "MB"), (10**3, "kB")]
    return next((f"{size / n:,.1f} {unit}" for n, unit in units if size >= n), f"{size} bytes")
