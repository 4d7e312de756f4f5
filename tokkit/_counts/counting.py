"""Counts the words of a corpus. This is the only pass over the text that training needs.

`scheduling.for_reducing` divides the corpus into tasks. For each of its tasks, a worker reads a
block, splits it into words, and adds them to a hash table (`_count_part`). At the end the tables
are added up. `WordCounter` does this on threads, on processes or on a cluster.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import pairwise
from operator import itemgetter
from typing import Any

import numpy as np

from tokkit._corpus import scheduling
from tokkit._corpus.corpus import (
    Corpus,
    CorpusLike,
    as_corpus,
    finish_reading,
    no_documents,
    stored_size,
)
from tokkit._corpus.parts import Part, Totals
from tokkit._counts.word_counts import WordCounts
from tokkit._counts.words import Words, summed
from tokkit._kernels.count.word_table import MAX_RANGES, WordTable
from tokkit._model import Model, Spacing, TextPipeline
from tokkit._model.pipeline import RESERVED
from tokkit._pretokenize.patterns.derived import pipeline_for_retraining
from tokkit._pretokenize.patterns.named import PatternLike
from tokkit._pretokenize.splitter import Splitter, pipeline_from_options
from tokkit._runtime import limits
from tokkit._runtime.allocation import keep_freed_memory
from tokkit._runtime.errors import DataError
from tokkit._runtime.lender import Lender
from tokkit._runtime.memory import Budget
from tokkit._runtime.progress import Meter, ProgressOption
from tokkit._runtime.randomness import fresh_seed
from tokkit._runtime.resources import Resources
from tokkit._runtime.workers import Client, Workers

_FAN_IN = 8  # how many tables one task on a cluster adds up
_TREE_HEIGHT = 32  # more levels of such tasks than any corpus needs
_WORDS_PER_RANGE = 1 << 17  # The table for so many words fits in the processor's largest cache.


def count_words(
    corpus: CorpusLike,
    *,
    pattern: PatternLike = "gpt2",
    special_tokens: Iterable[str] | None = (),
    normalize: Iterable[str] = (),
    max_workers: int | None = None,
    client: Client | None = None,
    max_memory: int | str | None = None,
    progress: ProgressOption = None,
) -> WordCounts:
    """Split a corpus into words, and count how often each one occurs.

    Counting is the only step of training that reads the text. If you keep the counts, you can train
    many vocabularies without reading the corpus again. The counts remember `pattern`,
    `special_tokens` and `normalize`, so you can leave those out when you train from them.

    Args:
        corpus: a file, a folder, a glob, a list of those, an iterator of documents, or a `Corpus`.
        pattern: what splits the text into words, as in `tokkit.bpe.train`.
        special_tokens: strings that are taken out of the text, and are not counted.
        normalize: as in `tokkit.bpe.train`.
        max_workers: as in `tokkit.bpe.train`.
        client: as in `tokkit.bpe.train`.
        max_memory: a memory budget of at least 300 MB, as a number of bytes or a size such as
            `"4GB"`. None means the machine's memory. Counting never leaves out a word to fit.
        progress: as in `tokkit.bpe.train`.

    Returns:
        The `WordCounts`.

    Raises:
        DataError: a file or a document can't be read as text, or the corpus has no documents.
        MemoryError: the distinct words don't fit in memory.

    Example:
        >>> counts = tokkit.count_words(iter(["to be or not to be"]))
        >>> dict(counts)
        {b' be': 2, b' not': 1, b' or': 1, b' to': 1, b'to': 1}
        >>> tokkit.bpe.train(counts, 257).merges
        [(b't', b'o')]
    """
    pipeline = pipeline_from_options(pattern, special_tokens, normalize)
    resources = Resources(max_workers, client, max_memory, progress)
    return WordCounts._of(_count(as_corpus(corpus), pipeline, resources), pipeline)


def words_to_train_on(
    corpus: CorpusLike | WordCounts,
    pipeline: TextPipeline,
    resources: Resources,
    *,
    for_merging: bool = False,
) -> Words:
    """Count the corpus, unless it is counted already.

    A word of one byte holds no pair. So with `for_merging`, its count may be too low or missing.
    """
    if not isinstance(corpus, WordCounts):
        return _count(as_corpus(corpus), pipeline, resources, for_merging)
    corpus._check_split_like(pipeline)
    if not len(corpus):
        raise DataError("the word counts are empty: count a corpus that has some text")
    _check_tokens_were_removed(corpus, pipeline)
    return corpus._words


def words_for_model(
    model: Model,
    corpus: CorpusLike | WordCounts,
    resources: Resources,
    *,
    for_merging: bool = False,
) -> Words:
    """`words_to_train_on`, with the text split as an existing model splits it."""
    if isinstance(corpus, WordCounts):
        _check_counts_fit_model(model)
    pipeline = pipeline_for_retraining(model)
    words = words_to_train_on(corpus, pipeline, resources, for_merging=for_merging)
    if pipeline.spacing.whitespace != "drop":
        return words
    return summed(map(_without_spaces, words.batches(limits.BLOCK_SIZE)))


def _count(
    corpus: Corpus, pipeline: TextPipeline, resources: Resources, for_merging: bool = False
) -> Words:
    count = partial(_count_on, corpus, Splitter(pipeline), for_merging)
    return scheduling.retry_on_one_worker(count, corpus, resources)


def _count_on(corpus: Corpus, splitter: Splitter, for_merging: bool, resources: Resources) -> Words:
    _, workers, tasks = scheduling.for_reducing(corpus, splitter, resources)
    with resources.meter("counting words", "bytes", stored_size(corpus), workers.count) as meter:
        counter = WordCounter(splitter, workers, resources.budget, meter)
        if workers.client is not None:
            words = counter.on_cluster(tasks, workers.client)
        elif workers.processes:
            words = counter.on_processes(tasks)
        else:
            words = counter.on_threads(tasks, for_merging)
    if not counter.totals.documents:
        raise no_documents(counter.totals.bad_records)
    finish_reading(corpus, counter.totals.bad_records)
    return words


@dataclass
class WordCounter:
    """Runs the tasks of one job on its workers, and adds up their words."""

    splitter: Splitter
    workers: Workers
    budget: Budget
    meter: Meter
    totals: Totals = field(default_factory=Totals)

    def on_threads(self, tasks: Iterable[Part], for_merging: bool) -> Words:
        """Each thread adds to a table of its own, and the tables are added up at the end."""
        tables = Lender(partial(WordTable, for_merging, fresh_seed()))

        def report(source_bytes: int, documents: int) -> None:
            self.meter.add(source_bytes, documents)
            words = sum(table.distinct_words for table in tables.made)
            word_bytes = sum(table.distinct_bytes for table in tables.made)
            self.budget.check_counting(words, word_bytes, self.workers.count)

        def count(part: Part) -> Totals:
            with tables.borrowed() as table:
                return _count_part(table, self.splitter, part, report)

        for totals in self.workers.map(count, tasks, ordered=False, while_waiting=self.meter.add):
            self.totals.add(totals)
        return _sum_tables(tables.take_all() or [WordTable()], Workers(self.workers.count))

    def on_processes(self, tasks: Iterable[Part]) -> Words:
        """Each task sends its words back, and this process adds them to one table."""
        table, count = WordTable(), partial(_count_in_process, self.splitter)
        results = self.workers.map(count, tasks, ordered=False, while_waiting=self.meter.add)
        for words, totals in results:
            table.add_words(*words)
            # A worker process loads its own interpreter, so it needs twice the memory of a thread.
            as_threads = 2 * self.workers.count
            self.budget.check_counting(table.distinct_words, table.distinct_bytes, as_threads)
            self._record(totals)
        return Words(*table.words())

    def on_cluster(self, tasks: Iterable[Part], client: Client) -> Words:
        """A tree of tasks adds up the words on the cluster, and only the final sum comes here."""
        submit = partial(client.submit, pure=False)
        # The futures of words that wait to be added up, by their height in the tree.
        levels: list[list[Any]] = [[] for _ in range(_TREE_HEIGHT)]

        def start(part: Part) -> Any:
            """Returns the future of the part's totals."""
            counted = submit(_count_in_process, self.splitter, part)
            levels[0].append(submit(itemgetter(0), counted))
            for level, above in pairwise(levels):
                if len(level) == _FAN_IN:
                    above.append(submit(summed, level.copy()))
                    level.clear()
            return submit(itemgetter(1), counted)

        try:
            started = map(start, tasks)
            for totals in self.workers.results(
                started, ordered=False, while_waiting=self.meter.add
            ):
                self._record(totals)
            root = submit(summed, [future for level in levels for future in level])
            self.budget.check_counting(*submit(_size_of, root).result())
            words: Words = root.result()
            return words
        finally:
            levels.clear()  # Dask drops the tasks that no future refers to

    def _record(self, totals: Totals) -> None:
        self.meter.add(totals.source_bytes, totals.documents)
        self.totals.add(totals)


def _count_part(
    table: WordTable, splitter: Splitter, part: Part, report: Callable[[int, int], None]
) -> Totals:
    """Add a part's words to the table. `report` gets each block's stored bytes and documents."""
    totals = Totals()
    for block in part.blocks():
        for split in splitter.split_block(block.data, block.start):
            table.add_text(split.text, split.starts)
            report(0, 0)  # gives Ctrl-C and the budget a chance to stop a huge block
        report(block.source_bytes, block.documents)
        totals.add(block)
    return totals


def _sum_tables(tables: list[WordTable], threads: Workers) -> Words:
    """Each task adds up one range of hashes. The tables must share a seed, and are freed."""
    if len(tables) == 1:
        return Words(*tables.pop().words())
    list(threads.map(WordTable.flush, tables))
    words = sum(table.distinct_words for table in tables)
    ranges = min(1 << (words // _WORDS_PER_RANGE).bit_length(), MAX_RANGES)

    def add_up(number: int) -> Words:
        total = WordTable(words=words // ranges)
        for table in tables:
            total.take_from(table, number, ranges)
        return Words(*total.words())

    sums = list(threads.map(add_up, range(ranges)))
    tables.clear()
    return Words.joined(sums, threads)


def _count_in_process(splitter: Splitter, part: Part) -> tuple[Words, Totals]:
    """One task in another process."""
    keep_freed_memory()
    table = WordTable()
    totals = _count_part(table, splitter, part, lambda *_: None)
    return Words(*table.words()), totals


def _size_of(words: Words) -> tuple[int, int]:
    return len(words.counts), len(words.data)


def _check_tokens_were_removed(counts: WordCounts, pipeline: TextPipeline) -> None:
    """A token that was counted as text would be learned in pieces, unless it never occurred."""
    texts = (token.text for token in pipeline.added_tokens if token.reachable)
    uncut = [t for t in texts if t not in counts.special_tokens and not t.startswith(RESERVED)]
    if not uncut:
        return
    splitter, data = Splitter(counts._pipeline), counts._words.data.tobytes()
    was_counted = cache(lambda piece: piece.encode() in data)
    for token in uncut:
        text = "".join(fragment.text for fragment in splitter.fragments(token))
        # Its first and last words may have been split in another way, beside other text.
        if all(map(was_counted, splitter.pattern.words(text)[1:-1] or text)):
            raise ValueError(
                f"{token!r} was not cut out when the words were counted, and the text may hold it: "
                "count again with it among the special_tokens (--special)"
            )


def _check_counts_fit_model(model: Model) -> None:
    pipeline = model.pipeline
    if not model.alphabet.is_byte_level:
        kind = "that is not plain byte-level, such as a SentencePiece or WordPiece model"
    elif pipeline.spacing != Spacing():
        kind = "with a prefix space"
    elif pipeline.splits:
        kind = "with a split that removes text"
    elif specs := [spec for spec in pipeline.normalizers if not isinstance(spec, str)]:
        kind = f"with the normalizer {specs[0].name}"
    else:
        return
    raise ValueError(
        f"word counts can't train a tokenizer {kind}, because it has other words than "
        "count_words finds: give the text itself"
    )


def _without_spaces(words: Words) -> Words:
    """Where whitespace is dropped, a word may start with spaces, which get no token."""
    stays = words.data != ord(" ")
    lengths = np.add.reduceat(stays, words.offsets[:-1], dtype=np.int64)
    offsets = np.append(0, lengths[lengths > 0].cumsum())
    return Words(words.data[stays], offsets, words.counts[lengths > 0])
