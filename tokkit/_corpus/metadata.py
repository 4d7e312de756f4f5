"""Finds the files that only describe a dataset, such as its README, so that they are left out."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from tokkit._corpus.files import Doubt, File, HeldFile
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.streams import first_bytes

SHARD_NAME = re.compile(r"(train|val)-\d{8}-\d{6}\.(bin|idx|ends)")  # of `tokkit.data`
BESIDE_SHARDS = ("manifest.json", "tokens.json", "train.bin", "train.ends", "val.bin", "val.ends")
# Spark, `datasets` and tokkit itself write these. They are never text, whatever lies beside them.
_ALWAYS = re.compile(
    r"_SUCCESS|_(common_)?metadata|_(started|committed)_\d+"
    r"|dataset_(info|infos|dict)\.json|cache-[0-9a-f]{16}(_\d+_of_\d+)?\.arrow"
    rf"|{SHARD_NAME.pattern}"
)
# These are text in a folder of text or code.
_BESIDE_RECORDS = re.compile(
    r"(readme|licen[cs]e|copying|notice|citation|changelog|datasheet)([-_]\w+)?"
    r"(\.(md|txt|rst|cff|bib))?"
    r"|(state|manifest|croissant)\.json|(md5|sha\d+)sums?(\.txt)?|checksums?(\.txt)?"
    r"|.*\.(md5|sha1|sha256|crc)",
    re.IGNORECASE,
)
# A few of these beside records are more likely to be about the data than to be data.
_SUSPECT_SUFFIXES = (".md", ".rst", ".py", ".sh", ".ipynb", ".yaml", ".yml", ".toml", ".bib")
_SPLIT = re.compile(r"(?:^|/)(train|test|validation)[-./]")
_MOST_HELD, _MOST_NAMED = 16, 5


class Survey:
    """Tells a dataset, which is mostly records or archives, from a folder of text or code."""

    def __init__(self, files: Iterable[File] = ()) -> None:
        self._files, self._bytes = [0, 0], [0, 0]  # of plain text, and of the other formats
        self._suspects = Names()
        for file in files:
            self.add(file)

    def add(self, file: File) -> None:
        has_records = file.format != "text"
        if not _is_about_data(file):
            self._files[has_records] += 1
            self._bytes[has_records] += file.size or 0
        if file.is_left_out:
            return
        if _is_about_data(file) or file.name.endswith(_SUSPECT_SUFFIXES):
            self._suspects.add(file.path)

    @property
    def is_dataset(self) -> bool:
        return self._files[1] > self._files[0] or self._bytes[1] > 20 * self._bytes[0]

    @property
    def is_mostly_text(self) -> bool:
        return self._files[0] > self._files[1] and not self.is_dataset

    def doubts(self) -> Iterator[Doubt]:
        """About the files that are read."""
        if self.is_dataset and 0 < self._suspects.count <= _MOST_HELD:
            yield Doubt(
                "description",
                f"these files may only describe the dataset, but they are read as documents: "
                f"{self._suspects}. To leave them out, give a glob for the data alone, such as "
                '"data/*.jsonl". To keep them, give them a Corpus(format="text") of their own',
            )


def marked(files: list[File], options: ReadOptions) -> list[File]:
    """The files of a folder or a glob, with `is_left_out` set."""
    survey, saved = Survey(files), _saved_by_datasets(files)
    has_train = survey.is_dataset and any(_split(file) == "train" for file in files)
    with_shards = {
        _folder(file)
        for file in files
        if SHARD_NAME.fullmatch(_base(file)) or _base(file) == "train.ends"
    }

    def mark(file: File) -> File:
        listed = saved.get(_folder(file)) if file.format == "arrow" else None
        is_stale = listed is not None and _base(file) not in listed
        if is_stale or (_base(file) in BESIDE_SHARDS and _folder(file) in with_shards):
            return replace(file, is_left_out=True)
        if has_train and file.format != "text" and _split(file) not in (None, "train"):
            message = (
                f"all the dataset's splits are read, and so is {file.path}. To settle this, name "
                "the folder or the files of each split that you want"
            )
            file = replace(file, doubt=file.doubt or Doubt("splits", message))
        return _marked(file, survey, options)

    return list(map(mark, files))


def marked_in_stream(files: Iterable[File], options: ReadOptions) -> Iterator[File]:
    """The same for an archive, judged by its members so far. A first README waits for the next."""
    survey, waiting, has_begun = Survey(), list[File](), False
    for file in files:
        if not _is_about_data(file):
            survey.add(file)
            has_begun = True
        elif not has_begun and isinstance(file, HeldFile) and len(waiting) < _MOST_HELD:
            waiting.append(file)
            continue
        yield from (_marked(each, survey, options) for each in [*waiting, file])
        waiting.clear()
    yield from (_marked(each, survey, options) for each in waiting)


def _marked(file: File, survey: Survey, options: ReadOptions) -> File:
    if _is_about_data(file) and (survey.is_dataset or _ALWAYS.fullmatch(_base(file))):
        return replace(file, is_left_out=True)
    is_chosen = options.names_key or options.format != "auto"
    if file.format in ("csv", "tsv") and survey.is_mostly_text and not is_chosen:
        message = (
            f"{file.path} is read as plain text, as most files beside it are. To read its column "
            """'text', use Corpus(text_key="text") or --text-key text. To keep it as text, set """
            'Corpus(format="text") or --input-format text'
        )
        return replace(file, format="text", doubt=Doubt("columns", message))
    return file


def _saved_by_datasets(files: list[File]) -> dict[str, set[str]]:
    """The Arrow files that each folder's state.json lists. Saving again leaves older ones there."""
    listed = {}
    for file in files:
        if _base(file) == "state.json" and file.size:
            with suppress(ValueError, LookupError, TypeError, RecursionError):  # another tool's
                entries = json.loads(first_bytes(file, 1 << 24))["_data_files"]
                listed[_folder(file)] = {entry["filename"] for entry in entries}
    return listed


def _is_about_data(file: File) -> bool:
    return bool(_ALWAYS.fullmatch(name := _base(file)) or _BESIDE_RECORDS.fullmatch(name))


def _split(file: File) -> str | None:
    return found[1] if (found := _SPLIT.search(file.name)) else None


def _base(file: File) -> str:
    return file.name.rpartition("/")[2]


def _folder(file: File) -> str:
    return posixpath.dirname(file.name)


class Names:
    """Any number of paths, of which a message names the first few."""

    def __init__(self, paths: Iterable[str] = ()) -> None:
        self.count, self._first = 0, list[str]()
        for path in paths:
            self.add(path)

    def add(self, path: str) -> None:
        self.count += 1
        if len(self._first) < _MOST_NAMED:
            self._first.append(path)

    def __str__(self) -> str:
        rest = self.count - len(self._first)
        return ", ".join(self._first) + (f" and {rest:,} more" if rest else "")
