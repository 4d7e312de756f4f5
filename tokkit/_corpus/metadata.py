"""Finds the files that only describe a dataset, such as its README, so that they are left out."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from tokkit._corpus.files import File, HeldFile

_SHARD = re.compile(r"(train|val)-\d{8}-\d{6}\.(bin|idx)$")
# Spark, `datasets` and tokkit itself write these. They are never text, whatever lies beside them.
_ALWAYS = re.compile(
    r"_SUCCESS|_(common_)?metadata|_(started|committed)_\d+"
    r"|dataset_(info|infos|dict)\.json|cache-[0-9a-f]{16}(_\d+_of_\d+)?\.arrow"
    rf"|{_SHARD.pattern}"
)
# These are text in a folder of text or code.
_BESIDE_RECORDS = re.compile(
    r"(readme|licen[cs]e|copying|notice|citation|changelog)(\.(md|txt|rst|cff|bib))?"
    r"|(state|manifest|croissant)\.json|(md5|sha\d+)sums?(\.txt)?|checksums?(\.txt)?"
    r"|.*\.(md5|sha1|sha256|crc)",
    re.IGNORECASE,
)
_MOST_HELD, _MOST_NAMED = 16, 5


class _Balance:
    """Tells a dataset, which is mostly records or archives, from a folder of text or code."""

    def __init__(self) -> None:
        self._files, self._bytes = [0, 0], [0, 0]  # of plain text, and of the other formats

    def add(self, file: File) -> None:
        self._files[file.format != "text"] += 1
        self._bytes[file.format != "text"] += file.size or 0

    @property
    def is_dataset(self) -> bool:
        return self._files[1] > self._files[0] or self._bytes[1] > 20 * self._bytes[0]


def marked(files: list[File]) -> list[File]:
    """The files of a folder or a glob, with `is_left_out` set."""
    balance = _Balance()
    for file in files:
        if not (_is_never_text(file) or _may_describe(file)):
            balance.add(file)
    manifests = {
        _SHARD.sub("manifest.json", file.name) for file in files if _SHARD.search(file.name)
    }
    return [_marked(file, balance.is_dataset or file.name in manifests) for file in files]


def marked_in_stream(files: Iterable[File]) -> Iterator[File]:
    """The same for an archive. A README that comes first waits for the next member to decide."""
    balance, waiting, has_begun = _Balance(), list[File](), False
    for file in files:
        if not (_is_never_text(file) or _may_describe(file)):
            balance.add(file)
            has_begun = True
        elif not has_begun and isinstance(file, HeldFile) and len(waiting) < _MOST_HELD:
            waiting.append(file)
            continue
        yield from (_marked(each, balance.is_dataset) for each in [*waiting, file])
        waiting.clear()
    yield from (_marked(each, False) for each in waiting)


def _marked(file: File, in_dataset: bool) -> File:
    is_left_out = _is_never_text(file) or (in_dataset and _may_describe(file))
    return replace(file, is_left_out=True) if is_left_out else file


def _is_never_text(file: File) -> bool:
    return _ALWAYS.fullmatch(_base(file)) is not None


def _may_describe(file: File) -> bool:
    return _BESIDE_RECORDS.fullmatch(_base(file)) is not None


def _base(file: File) -> str:
    return file.name.rpartition("/")[2]


class LeftOut:
    """The log line about the files that were left out."""

    def __init__(self) -> None:
        self.count, self._first = 0, list[str]()

    def add(self, path: str) -> None:
        self.count += 1
        if len(self._first) < _MOST_NAMED:
            self._first.append(path)

    def __str__(self) -> str:
        rest = self.count - len(self._first)
        more = f" and {rest:,} more" if rest else ""
        return f"left out, as not part of the data: {', '.join(self._first)}{more}"
