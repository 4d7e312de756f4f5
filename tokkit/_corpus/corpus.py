"""`Corpus`, which tells every job what to read and how, and the way from a corpus to its parts."""

import io
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any, Self, cast

from tokkit._corpus.discovery import find_files, log_files, with_distinct_names
from tokkit._corpus.files import File, RemoteFile
from tokkit._corpus.formats import ARCHIVES
from tokkit._corpus.options import DEFAULT_KEY, ReadOptions, check_effect
from tokkit._corpus.parts import Part
from tokkit._corpus.readers import ChooseLayout, Reader
from tokkit._corpus.readers.tables import documents_in, is_series, is_single_batch, is_table
from tokkit._corpus.readers.text import PlainText
from tokkit._corpus.records import text_parts
from tokkit._pretokenize.cuts import Cutter
from tokkit._runtime.atomic_files import StrPath
from tokkit._runtime.errors import DataError, warn
from tokkit._runtime.forks import cached_property

_RECORDS = re.compile(r"\.(jsonl?|ndjson|[ct]sv)(\.\w+)?$", re.IGNORECASE)
_LONGEST_PATH = 998  # A longer string is taken for a document without asking the file system.


class Corpus:
    """A collection of documents, together with the options for reading them.

    A function that takes a corpus also takes a plain path, so you need a `Corpus` only to set these
    options. The files are found at once, but only their first bytes are read before the corpus is
    used. Iterating over a corpus gives its documents as strings. A record or a piece of a file
    that is empty or only whitespace is no document. A record that has a chat in place of the text
    gives a document for each message.

    Args:
        sources: a path, a folder, a glob, an fsspec URL, `"-"` for standard input, a table, or a
            list of those. A table is a pandas or polars DataFrame, a pyarrow Table, or a `datasets`
            Dataset or IterableDataset. The list may also hold other corpora, which keep their own
            options.
        text_key: the field or column that holds a record's text. A dot goes into a nested record,
            as in `"meta.body"`. With a list of keys, their texts are joined by a blank line.
        separator: the string between the documents of a plain-text file. It is dropped from the
            text. Without it, each plain-text file is one document.
        skip_first: how many records to skip at the start of each file. In plain text it skips
            documents, and needs a `separator`.
        clean: a function that takes a document and returns the text to use, or None to leave it
            out. Any worker may call it.
        encoding: the files' encoding. A byte order mark is dropped.
        errors: what to do with bytes that can't be decoded. `"strict"` raises `DataError`, and
            `"ignore"` and `"replace"` act as in `bytes.decode`.
        on_bad: what to do with a record that is broken or has no text. `"raise"` raises
            `DataError`. `"skip"` leaves such records out, and warns of how many there were. It also
            leaves out the files in a folder or an archive that are not text.
        fraction: the probability that each document is kept, for taking a sample. A plain-text file
            without a separator is sampled in sections of about 64 KB of whole lines.
        seed: chooses the sample.
        format: `"text"`, `"jsonl"`, `"json"`, `"csv"`, `"tsv"`, `"plain-tsv"`, `"parquet"`,
            `"arrow"` or `"wet"`. With `"auto"`, each file's suffix decides. In a tar or zip
            archive, it applies to the files inside.
        split: which files of a folder, a glob or an archive to read, by their names: `"train"`,
            `"validation"`, `"test"` or `"all"`. With `"auto"`, only the training split is read if
            there are several.

    Raises:
        FileNotFoundError: if a source names no file.
        DataError: if the input is bad or ambiguous, or an option can't apply to it. Most faults
            show only when the corpus is read.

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
        sources: "CorpusLike",
        *,
        text_key: str | Sequence[str] = DEFAULT_KEY,
        separator: str | None = None,
        skip_first: int = 0,
        clean: Callable[[str], str | None] | None = None,
        encoding: str = "utf-8",
        errors: str = "strict",
        on_bad: str = "raise",
        fraction: float = 1.0,
        seed: int = 0,
        format: str = "auto",
        split: str = "auto",
    ) -> None:
        reading = text_key, separator, skip_first, clean, encoding, errors, on_bad
        options = ReadOptions(*reading, fraction, seed, format, split)
        found: Sources = []
        is_one = isinstance(sources, str | os.PathLike | Corpus) or is_table(sources)
        _refuse_table_wrapper(sources)
        if is_series(sources):
            raise TypeError(
                "a Series holds documents, so give it to Corpus.from_texts. If it holds paths, "
                "make it a list"
            )
        for source in [sources] if is_one else cast(Iterable[Any], sources):
            if isinstance(source, Corpus):
                found += source._found
            elif isinstance(source, str | os.PathLike):
                found += sources_at(os.fspath(source), options)
            elif is_table(source):
                found.append((_Documents(source), options))
            else:
                raise TypeError(
                    f"a source must be a path, a table or a Corpus, not {type(source).__name__}"
                )
        renamed = with_distinct_names([file for file, _ in found if isinstance(file, File)])
        if renamed:
            found = [(renamed.get(s, s) if isinstance(s, File) else s, own) for s, own in found]
        self._found: Sources = found
        own_sources = [source for source, own in found if own is options]
        check_options_apply(own_sources, options)
        if options != ReadOptions() and found and not own_sources:
            raise ValueError(
                "these options would have no effect, because each source is a Corpus that keeps "
                "its own options: give them to the Corpus that names the files"
            )

    @classmethod
    def _of(cls, found: "Sources") -> Self:
        corpus = cls.__new__(cls)
        corpus._found = found
        return corpus

    @cached_property
    def _sources(self) -> "Sources":
        """What is read: all that was found, except for the files that are left out."""
        return [(s, own) for s, own in self._found if not (isinstance(s, File) and s.is_left_out)]

    @classmethod
    def from_texts(
        cls,
        texts: Iterable[Any],
        *,
        skip_first: int = 0,
        clean: Callable[[str], str | None] | None = None,
        on_bad: str = "raise",
        fraction: float = 1.0,
        seed: int = 0,
        text_key: str | Sequence[str] = DEFAULT_KEY,
    ) -> Self:
        """Make a corpus from documents that are in memory, or that an iterator produces.

        Args:
            texts: the documents, or a table of them. Each item is a string, a record as a dict, or
                a batch of those: a list, a dict of columns or a table. If this is an iterator, the
                corpus can be read only once.
            skip_first: how many documents to skip at the start.
            clean: a function that takes a document and returns the text to use, or None.
            on_bad: what to do with an item that is not a string. `"raise"` raises `DataError` when
                it is read. `"skip"` leaves such items out, and warns of how many there were.
            fraction: the probability that each document is kept, for taking a sample.
            seed: chooses the sample.
            text_key: the field or column that holds the text of a record, as in `Corpus`.

        Example:
            >>> list(tokkit.Corpus.from_texts(["Title", "One", "Two"], skip_first=1))
            ['One', 'Two']
        """
        _check_iterable(texts)
        options = ReadOptions(
            text_key,
            skip_first=skip_first,
            clean=clean,
            on_bad=on_bad,
            fraction=fraction,
            seed=seed,
            drops="blank" if is_table(texts) else "empty",
        )
        return cls._of([(_Documents(texts), options)])

    def __iter__(self) -> Iterator[str]:
        corpus, bad_records = as_corpus(self), 0
        for block in (block for part in parts(corpus, Cutter()) for block in part.blocks()):
            bad_records += block.bad_records
            yield from block.texts()
        finish_reading(corpus, bad_records)

    def __repr__(self) -> str:
        count, size = len(self._sources), stored_size(self)
        megabytes = "" if size is None else f", {size / 1e6:,.1f} MB"
        noun = "source" if count == 1 else "sources"
        return f"<Corpus: {count:,} {noun}{megabytes}>"


class _LoggedCorpus(Corpus):
    """A corpus that a job has told the user about, so that no later stage does so again."""


class _Documents:
    """The user's documents. Reading a used-up iterator is an error, and not an empty corpus."""

    size = None  # unknown, as for a pipe

    def __init__(self, texts: Iterable[Any], *, only_strings: bool = False) -> None:
        self._texts, self._only_strings, self._had_some = texts, only_strings, False

    def read(self, options: ReadOptions) -> Iterator[object]:
        spent = self._had_some and isinstance(self._texts, Iterator)
        source = self._texts
        texts = iter(source) if self._only_strings else documents_in(source, options)
        first = [] if spent else list(islice(texts, 1))
        if self._had_some and not first:
            raise ValueError(
                "the documents are an iterator that has been read already: give a list, or count "
                "once with count_words and train from the counts"
            )
        self._had_some = bool(first)
        return chain(first, texts)


Sources = list[tuple[File | _Documents, ReadOptions]]


# An iterable holds paths, documents or batches of them, or it is a table.
CorpusLike = Corpus | StrPath | Iterable[Any]


def sources_at(path: str, options: ReadOptions) -> Sources:
    return [(file, options) for file in find_files(path, options)]


def check_options_apply(sources: Sequence[File | _Documents], options: ReadOptions) -> None:
    """Refuse options that no source uses. A pipe or an archive shows that only when it is read."""
    files = [source for source in sources if isinstance(source, File)]
    read = [file for file in files if not file.is_left_out]
    found = {file.format for file in read} | ({"table"} if len(files) < len(sources) else set())
    if not found.isdisjoint(["auto", *ARCHIVES]):
        read[0].is_only_source = len(read) == len(sources) == 1
    elif found:
        check_effect(
            options, found, read[0].path if len(read) == len(sources) == 1 else "the corpus"
        )
        if options.split != "auto" and all(file.is_named for file in files):
            raise ValueError("split would have no effect: it chooses among the files of a folder")
        if options.format != "auto" and not files:
            raise ValueError("format would have no effect: it is for files, and not for tables")


def as_corpus(corpus: CorpusLike) -> Corpus:
    """Turn what the user gave to a job into a `Corpus`, and tell the user what it holds."""
    if isinstance(corpus, _LoggedCorpus):
        return corpus
    found = snapshot(corpus)._found if isinstance(corpus, Corpus) else _to_corpus(corpus)._found
    log_files([source for source, _ in found if isinstance(source, File)])
    return _LoggedCorpus._of(found)


def snapshot(corpus: Corpus) -> Corpus:
    """The corpus with its files' current sizes. They may have been written since it was made."""
    found = corpus._found
    return Corpus._of([(s.snapshot() if isinstance(s, File) else s, own) for s, own in found])


def of_strings(texts: Iterable[str]) -> Corpus:
    """A corpus with exactly one document for each item, as a batch of results needs."""
    _check_iterable(texts)
    if is_table(texts):
        raise TypeError('expected strings, not a table: give its column, as in table["text"]')
    return _LoggedCorpus._of([(_Documents(texts, only_strings=True), ReadOptions(drops="none"))])


def with_blank_documents(corpus: Corpus) -> Corpus:
    """The corpus for a job whose results must line up with the lines or records of its input."""
    return _with_options(corpus, drops="none", chats="refused")


def without_chats(corpus: Corpus) -> Corpus:
    """The corpus for a job that makes a model's input, for which a chat needs its template."""
    return _with_options(corpus, chats="refused")


def of_chats(sources: CorpusLike, on_bad: str | None) -> Corpus:
    """The corpus whose blocks are `ChatBlock`s. Here, a list may also hold the records."""
    is_listed = isinstance(sources, list | tuple) and sources
    if is_listed and isinstance(sources[0], Mapping | list):  # type: ignore[index]
        sources = Corpus.from_texts(sources)  # type: ignore[arg-type]
    corpus = as_corpus(sources)
    for source, options in corpus._sources:
        if options.clean is not None:
            raise ValueError(
                "clean is for plain text: change the conversations before you give them"
            )
        if len(options.keys) > 2:
            raise ValueError("text_key must name the messages, or a question and its answer")
        if isinstance(source, File) and source.format in ("text", "wet"):
            raise DataError(
                f"{source.path} is plain text: give only files of chats, such as JSON Lines with "
                "the field 'messages'"
            )
    return _with_options(corpus, chats="whole", **({} if on_bad is None else {"on_bad": on_bad}))


def first_records(corpus: Corpus) -> tuple[bool, bool]:
    """Whether the first file's records give text, and whether chats. A pipe is not looked into."""
    if not (files := files_of(corpus)) or files[0].size is None or files[0].format == "text":
        return True, False

    def has_documents(chats: str) -> bool:
        changes = {"chats": chats, "on_bad": "skip", "clean": None, "fraction": 1.0}
        first = _with_options(corpus._of(corpus._sources[:1]), **changes)
        blocks = (block for part in parts(first, Cutter()) for block in part.blocks())
        try:
            return any(block.documents for block in islice(blocks, 1))
        except DataError:  # The job itself will say what is wrong.
            return False

    return has_documents("refused"), has_documents("whole")


def with_labels(corpus: Corpus, key: str) -> Corpus:
    """The corpus whose records are read with the field `key`, and give `LabelledBlock`s."""
    return _with_options(corpus, group_by=key)


def _with_options(corpus: Corpus, **changes: Any) -> Corpus:
    """Sources that shared their options still do, and so they share a reader."""
    distinct = {id(options): options for _, options in corpus._found}
    changed = {key: replace(options, **changes) for key, options in distinct.items()}
    return corpus._of([(source, changed[id(options)]) for source, options in corpus._found])


def _check_iterable(texts: object) -> None:
    _refuse_table_wrapper(texts)
    if isinstance(texts, str | bytes | Mapping):
        raise TypeError(f"expected a list or an iterator of documents, not {type(texts).__name__}")


def _refuse_table_wrapper(source: object) -> None:
    if type(source).__name__ == "LazyFrame":
        raise TypeError("a LazyFrame holds no rows yet: call its collect()")
    if isinstance(source, Mapping) and any(map(is_table, source.values())):
        raise TypeError(
            f"a {type(source).__name__} holds several tables: choose one, as in "
            f"tables[{next(iter(source))!r}]"
        )


def _to_corpus(corpus: StrPath | Iterable[Any]) -> Corpus:
    """A list, a tuple or a set holds paths.

    Any other iterable holds documents, unless its first item is a `Path`, as with `Path.glob`.
    """
    if is_single_batch(corpus):
        return Corpus.from_texts(cast(Iterable[Any], corpus))
    _refuse_table_wrapper(corpus)
    if isinstance(corpus, str | os.PathLike | list | tuple):
        return Corpus(corpus)
    if isinstance(corpus, set | frozenset):
        return Corpus(sorted(corpus))
    if isinstance(corpus, bytes | Mapping) or not isinstance(corpus, Iterable):
        raise TypeError(
            "a corpus must be a path, a list of paths, an iterator of documents, a table or a "
            f"Corpus, not {type(corpus).__name__}"
        )
    if isinstance(corpus, io.IOBase) and _RECORDS.search(name := str(getattr(corpus, "name", ""))):
        raise TypeError(
            f"an open file would give the lines of {name}, not its records: give its path"
        )
    items: Iterator[Any] = iter(corpus)
    first = list(islice(items, 1))
    items = chain(first, items)
    if first:
        refuse_path(first[0], "put the paths in a list")
    are_paths = first and isinstance(first[0], os.PathLike)
    return Corpus(items) if are_paths else Corpus.from_texts(items)


def refuse_path(document: object, how_to_read: str) -> None:
    """A first document that names a file or a folder is more likely to be meant as its path."""
    if not isinstance(document, str) or len(document) > _LONGEST_PATH:
        return
    is_folder = os.sep in document and document.strip("./") and os.path.isdir(document)
    if is_folder or os.path.isfile(document):
        raise DataError(
            f"{document!r} is given as a document, but it is also a path. To read the files, "
            f"{how_to_read}. If it is a document, use Corpus.from_texts"
        )


def stored_size(corpus: Corpus) -> int | None:
    """The total bytes of the corpus's files, or None if it has a pipe or documents in memory."""
    sizes = [source.size for source, _ in corpus._sources]
    return None if None in sizes else sum(filter(None, sizes))


def rereadable(corpus: Corpus) -> Corpus:
    """A corpus that can be read many times: it keeps the text of pipes and iterators in memory."""
    sources: Sources = []
    for source, options in corpus._sources:
        if source.size is None:
            source = _Documents(list(corpus._of([(source, options)])))
            options = ReadOptions(drops="none")
        sources.append((source, options))
    return corpus._of(sources)


def files_of(corpus: Corpus) -> list[File]:
    return [source for source, _ in corpus._sources if isinstance(source, File)]


def data_files_of(corpus: Corpus) -> list[File]:
    """Also those of other splits. Only leftovers, such as earlier outputs, get no format."""
    found = (source for source, _ in corpus._found if isinstance(source, File))
    return [file for file in found if not file.is_left_out or file.format != "auto"]


def parts(
    corpus: Corpus, cutter: Cutter, choose_layout: ChooseLayout | None = None
) -> Iterator[Part]:
    """Yield a part for each file, run of Parquet row groups, or batch of documents in memory.

    The parts come in the order of the corpus. `cutter` finds the cuts in long text.
    """
    readers: dict[int, Reader] = {}
    for source, options in corpus._sources:
        if isinstance(source, _Documents):
            yield from text_parts(source.read(options), options, cutter)
            continue
        if id(options) not in readers:
            readers[id(options)] = Reader(PlainText(options, cutter), choose_layout)
        yield from readers[id(options)].parts(source)


def finish_reading(corpus: Corpus, bad_records: int) -> None:
    """Check that no remote file has changed during the job, and tell of the skipped records."""
    remote = [file for file in files_of(corpus) if isinstance(file, RemoteFile)]
    changed = {store: store.changed() for store in {file.store for file in remote}}
    if file := next((file for file in remote if file.location in changed[file.store]), None):
        raise file.changed()
    warn_of_bad_records(bad_records)


def warn_of_bad_records(count: int) -> None:
    if count:
        noun = "record" if count == 1 else "records"
        warn(f"skipped {count:,} bad {noun}")


def no_documents(bad_records: int) -> DataError:
    if bad_records:
        return DataError(
            f"the corpus has no documents, because all its {bad_records:,} records were skipped: "
            'leave out on_bad="skip" (--on-bad) to see what is wrong with them'
        )
    return DataError(
        "the corpus has no documents: its files are empty or left out, or fraction, skip_first or "
        "clean leaves nothing of them. Give it some text"
    )
