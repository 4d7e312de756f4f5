"""`Corpus`, which tells every job what to read and how, and the way from a corpus to its parts."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any, Self

from tokkit._corpus.files import File, find_files, with_distinct_names
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.parts import Part
from tokkit._corpus.plain import PlainText
from tokkit._corpus.ranges import FileRange
from tokkit._corpus.texts import text_parts
from tokkit._pretokenize.cuts import Cutter
from tokkit._runtime.atomic_files import StrPath
from tokkit._runtime.errors import DataError, warn

_LONGEST_PATH = 998  # A longer string is taken for a document without asking the file system.


class Corpus:
    """A collection of documents, together with the options for reading them.

    A function that takes a corpus also takes a plain path, so you need a `Corpus` only to set these
    options. The files are found at once, but are not read until the corpus is used. Iterating over
    a corpus gives its documents as strings.

    Args:
        sources: a path, a folder, a glob, an fsspec URL, `"-"` for standard input, or a list of
            those. The list may also hold other corpora, which keep their own options.
        text_key: the field or column that holds a record's text, in JSON and Parquet.
        separator: the string between the documents of a plain-text file. It is dropped from the
            text. Without it, each plain-text file is one document.
        skip_first: how many records to skip at the start of each file. In plain text it skips
            documents, and needs a `separator`.
        clean: a function that takes a document and returns the text to use. Any worker may call it.
        encoding: the files' encoding. A byte order mark is dropped.
        errors: what to do with bytes that can't be decoded. `"strict"` raises `DataError`, and
            `"ignore"` and `"replace"` act as in `bytes.decode`.
        on_bad: what to do with a record that is broken or has no text. `"raise"` raises
            `DataError`. `"skip"` leaves such records out, and warns of how many there were.
        fraction: the probability that each document is kept, for taking a sample. A plain-text file
            without a separator is sampled in sections of about 64 KB of whole lines.
        seed: chooses the sample.
        format: `"text"`, `"jsonl"`, `"json"` or `"parquet"`. With `"auto"`, each file's suffix
            decides.

    Raises:
        FileNotFoundError: if a source names no file.
        DataError: if the input is bad. Most faults show only when the corpus is read.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("stories.txt").write_text("One.<|endoftext|>Two.")
        >>> list(tokkit.Corpus("stories.txt", separator="<|endoftext|>"))
        ['One.', 'Two.']
        >>> _ = Path("posts.jsonl").write_text('{"id": 7, "body": "Three."}')
        >>> list(tokkit.Corpus("posts.jsonl", text_key="body"))
        ['Three.']
    """

    def __init__(
        self,
        sources: "StrPath | Corpus | Iterable[StrPath | Corpus]",
        *,
        text_key: str = "text",
        separator: str | None = None,
        skip_first: int = 0,
        clean: Callable[[str], str] | None = None,
        encoding: str = "utf-8",
        errors: str = "strict",
        on_bad: str = "raise",
        fraction: float = 1.0,
        seed: int = 0,
        format: str = "auto",
    ) -> None:
        options = ReadOptions(
            text_key, separator, skip_first, clean, encoding, errors, on_bad, fraction, seed, format
        )
        self._sources: Sources = []
        for source in [sources] if isinstance(sources, str | os.PathLike | Corpus) else sources:
            if isinstance(source, Corpus):
                self._sources += source._sources
            elif isinstance(source, str | os.PathLike):
                self._sources += [(file, options) for file in find_files(os.fspath(source), format)]
            else:
                raise TypeError(f"a source must be a path or a Corpus, not {type(source).__name__}")
        renamed = with_distinct_names(file for file, _ in self._sources if isinstance(file, File))
        self._sources = [
            (renamed[source] if isinstance(source, File) else source, own)
            for source, own in self._sources
        ]
        options_are_used = any(own is options for _, own in self._sources)
        if options != ReadOptions() and self._sources and not options_are_used:
            raise ValueError(
                "these options would have no effect, because each source is a Corpus that keeps "
                "its own options: give them to the Corpus that names the files"
            )

    @classmethod
    def _of(cls, sources: "Sources") -> Self:
        corpus = cls.__new__(cls)
        corpus._sources = sources
        return corpus

    @classmethod
    def from_texts(
        cls,
        texts: Iterable[str],
        *,
        skip_first: int = 0,
        clean: Callable[[str], str] | None = None,
        on_bad: str = "raise",
        fraction: float = 1.0,
        seed: int = 0,
    ) -> Self:
        """Make a corpus from documents that are in memory, or that an iterator produces.

        Args:
            texts: the documents, as strings. If this is an iterator, the corpus can be read only
                once.
            skip_first: how many documents to skip at the start.
            clean: a function that takes a document and returns the text to use.
            on_bad: what to do with an item that is not a string. `"raise"` raises `DataError` when
                it is read. `"skip"` leaves such items out, and warns of how many there were.
            fraction: the probability that each document is kept, for taking a sample.
            seed: chooses the sample.

        Example:
            >>> list(tokkit.Corpus.from_texts(["Title", "One", "Two"], skip_first=1))
            ['One', 'Two']
        """
        if isinstance(texts, str | bytes | Mapping):
            raise TypeError(
                f"expected a list or an iterator of documents, not {type(texts).__name__}"
            )
        options = ReadOptions(
            skip_first=skip_first, clean=clean, on_bad=on_bad, fraction=fraction, seed=seed
        )
        return cls._of([(_Documents(texts), options)])

    def __iter__(self) -> Iterator[str]:
        bad_records = 0
        for block in (block for part in parts(self, Cutter()) for block in part.blocks()):
            bad_records += block.bad_records
            yield from block.texts()
        warn_of_bad_records(bad_records)

    def __repr__(self) -> str:
        count, size = len(self._sources), stored_size(self)
        megabytes = "" if size is None else f", {size / 1e6:,.1f} MB"
        noun = "source" if count == 1 else "sources"
        return f"<Corpus: {count:,} {noun}{megabytes}>"


class _Documents:
    """The user's documents. Reading a used-up iterator is an error, and not an empty corpus."""

    size = None  # unknown, as for a pipe

    def __init__(self, texts: Iterable[str]) -> None:
        self._texts, self._had_some = texts, False

    def __iter__(self) -> Iterator[str]:
        spent = self._had_some and isinstance(self._texts, Iterator)
        texts = iter(self._texts)
        first = [] if spent else list(islice(texts, 1))
        if self._had_some and not first:
            raise ValueError(
                "the documents are an iterator that has been read already: give a list, or count "
                "once with count_words and train from the counts"
            )
        self._had_some = bool(first)
        return chain(first, texts)


Sources = list[tuple[File | _Documents, ReadOptions]]


CorpusLike = Corpus | StrPath | Iterable[StrPath | Corpus]


def as_corpus(corpus: CorpusLike) -> Corpus:
    """Turn what the user gave as a corpus into a `Corpus`.

    A list, a tuple or a set holds paths. Any other iterable holds documents, unless its first item
    is a `Path`, as with `Path.glob`.
    """
    if isinstance(corpus, Corpus):
        return corpus
    if isinstance(corpus, str | os.PathLike | list | tuple):
        return Corpus(corpus)
    if isinstance(corpus, set | frozenset):
        return Corpus(sorted(corpus))
    if isinstance(corpus, bytes | Mapping) or not isinstance(corpus, Iterable):
        raise TypeError(
            "a corpus must be a path, a list of paths, an iterator of documents or a Corpus, "
            f"not {type(corpus).__name__}"
        )
    items: Iterator[Any] = iter(corpus)
    first = list(islice(items, 1))
    items = chain(first, items)
    if first and _names_a_file(first[0]):
        warn(f"{first[0]!r} is taken as a document: to read the files, put their paths in a list")
    are_paths = first and isinstance(first[0], os.PathLike)
    return Corpus(items) if are_paths else Corpus.from_texts(items)


def _names_a_file(item: object) -> bool:
    return isinstance(item, str) and len(item) <= _LONGEST_PATH and os.path.isfile(item)


def stored_size(corpus: Corpus) -> int | None:
    """The total bytes of the corpus's files, or None if it has a pipe or documents in memory."""
    sizes = [source.size for source, _ in corpus._sources]
    return None if None in sizes else sum(filter(None, sizes))


def rereadable(corpus: Corpus) -> Corpus:
    """A corpus that can be read many times: it keeps the text of pipes and iterators in memory."""
    sources: Sources = []
    for source, options in corpus._sources:
        if source.size is None:
            source, options = _Documents(list(Corpus._of([(source, options)]))), ReadOptions()
        sources.append((source, options))
    return Corpus._of(sources)


def files_of(corpus: Corpus) -> list[File]:
    return [source for source, _ in corpus._sources if isinstance(source, File)]


def parts(corpus: Corpus, cutter: Cutter, memory_cutter: Cutter | None = None) -> Iterator[Part]:
    """Yield a part for each file, run of Parquet row groups, or batch of documents in memory.

    The parts come in the order of the corpus. `cutter` finds the cuts in long text.
    `memory_cutter`, if given, does so for the documents in memory.
    """
    layouts: dict[int, PlainText] = {}  # Files share these, because each compiles a regex.
    for source, options in corpus._sources:
        if isinstance(source, _Documents):
            yield from text_parts(source, options, memory_cutter or cutter)
        elif source.format == "text":
            if options.skip_first and not options.separator:
                raise DataError(
                    f"{source.path} is a single document, so skip_first would skip all of it: to "
                    "skip lines, add Corpus(separator='\\n') or --separator '\\n'"
                )
            if id(options) not in layouts:
                layouts[id(options)] = PlainText(options, cutter)
            yield FileRange(source, layouts[id(options)])
        else:
            yield from _record_parts(source, options)


def _record_parts(file: File, options: ReadOptions) -> Iterator[Part]:
    # These are imported on first use, to keep `import tokkit` quick.
    from tokkit._corpus import json_array, json_lines, parquet

    if file.format == "parquet":
        yield from parquet.row_groups(file, options)
    elif file.format == "json" and (file.size is None or json_array.holds_array(file, options)):
        yield json_array.JsonArray(file, options)
    else:
        yield FileRange(file, json_lines.JsonLines(options))


def warn_of_bad_records(count: int) -> None:
    if count:
        noun = "record" if count == 1 else "records"
        warn(f"skipped {count:,} bad {noun}")
