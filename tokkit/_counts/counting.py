"""`count_words`: the one pass over a corpus that training needs."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from tokkit._corpus.corpus import (
    Corpus,
    CorpusLike,
    as_corpus,
    parts,
    stored_size,
    tasks,
    warn_of_bad_records,
)
from tokkit._corpus.parts import Part
from tokkit._corpus.sharing import sized_for
from tokkit._counts.word_counts import WordCounts, chosen, joined
from tokkit._counts.words import Words
from tokkit._kernels.word_table import WordTable
from tokkit._pretokenize.splitter import Splitter, training_splitter
from tokkit._runtime import limits
from tokkit._runtime.allocator import keep_freed_memory
from tokkit._runtime.errors import warn
from tokkit._runtime.memory import Budget, Cost, ascending
from tokkit._runtime.progress import Meter, ProgressOption
from tokkit._runtime.workers import Client, Lender, Workers

_FAN_IN = 8  # how many results one task on a cluster joins


def count_words(
    corpus: CorpusLike,
    *,
    pattern: str | None = "gpt2",
    special_tokens: Iterable[str] | None = (),
    normalize: Iterable[str] = (),
    max_workers: int | None = None,
    client: Client | None = None,
    max_memory: int | str | None = None,
    progress: ProgressOption = None,
) -> WordCounts:
    """Split a corpus into words and count them. The options are those of `tokkit.bpe.train`."""
    splitter, budget = training_splitter(pattern, special_tokens, normalize), Budget.of(max_memory)
    words = _count(as_corpus(corpus), splitter, max_workers, progress, client, budget)
    return WordCounts._of(words, splitter)


def words_to_train_on(
    corpus: CorpusLike | WordCounts,
    splitter: Splitter,
    max_workers: int | None,
    progress: ProgressOption,
    client: Client | None = None,
    budget: Budget | None = None,
    *,
    for_merging: bool = False,
) -> Words:
    """With `for_merging`, words of one byte may be left out or undercounted."""
    if not isinstance(corpus, WordCounts):
        budget = budget or Budget.of(None)
        return _count(
            as_corpus(corpus), splitter, max_workers, progress, client, budget, for_merging
        )
    corpus._check_made_by(splitter)
    if uncut := [t.text for t in splitter.tokens if t.text not in corpus.special_tokens]:
        warn(f"{uncut[0]!r} was not cut out when the words were counted; if it occurs, count again")
    return corpus._words


def within_budget(words: Words, budget: Budget, cost: Cost, most_bytes: int) -> Words:
    """The words, less the rarest if they would not all fit."""
    order = ascending(words.counts)
    least = budget.least_count(np.diff(words.offsets)[order], words.counts[order], cost, most_bytes)
    return words if least == 1 else chosen(words, words.counts >= least)


def _count(
    corpus: Corpus,
    splitter: Splitter,
    max_workers: int | None,
    progress: ProgressOption,
    client: Client | None,
    budget: Budget,
    for_merging: bool = False,
) -> Words:
    workers = Workers.of(max_workers, processes=splitter.holds_the_gil, client=client)
    if not budget.was_given:  # a budget needs threads, whose tables are watched as they grow
        workers = sized_for(corpus, workers)
    if client is None:
        most = max(budget.most_workers() // (1 + workers.processes), 1)  # each is a Python
        workers = replace(workers, count=min(workers.count, most))
    total, block = stored_size(corpus), limits.BLOCK_SIZE
    # Many tasks a worker, so that none idles at the end; but each long enough to be worth sending.
    share = (total or 0) // (16 * workers.count)
    if workers.independent:
        run = _on_processes if client is None else _on_cluster
        size, longest_stream = min(max(share, 4 * block), 64 * block), sys.maxsize
    elif workers.processes:
        size = min(max(share, block // 8), block)
        run, longest_stream = _on_processes, size
    else:  # a whole stream is one thread's only if there are enough others to even things out
        run = partial(_on_threads, tables=Lender(partial(WordTable, for_merging)))
        size, longest_stream = min(max(share, block // 8), 8 * block), 8 * share
    cutter = replace(
        splitter.cutter, longest=None if client else budget.longest_piece(workers.count)
    )
    work = tasks(parts(corpus, cutter), size, longest_stream)
    with Meter(progress, "counting words", "bytes", total, workers.count) as meter:
        words, bad_records = run(workers, splitter, work, meter, budget)
    warn_of_bad_records(bad_records)
    return words


class _Tally(NamedTuple):
    source_bytes: int
    documents: int
    bad_records: int


def _count_part(
    table: WordTable, splitter: Splitter, part: Part, report: Callable[[int, int], None]
) -> _Tally:
    """`report` gets the stored bytes and the documents of each block."""
    source_bytes = documents = bad_records = 0
    for block in part.blocks():
        for split in splitter.split(block.data):
            table.add_text(split.text, split.starts)
            report(0, 0)  # a huge block can be stopped between its pieces
        report(block.source_bytes, block.documents)
        source_bytes += block.source_bytes
        documents += block.documents
        bad_records += block.bad_records
    return _Tally(source_bytes, documents, bad_records)


def _on_threads(
    workers: Workers,
    splitter: Splitter,
    work: Iterable[Part],
    meter: Meter,
    budget: Budget,
    tables: Lender[WordTable],
) -> tuple[Words, int]:
    def report(source_bytes: int, documents: int) -> None:
        meter.add(source_bytes, documents)
        words = sum(table.distinct_words for table in tables.made)
        budget.check_counting(words, sum(t.distinct_bytes for t in tables.made), workers.count)

    def count_part(part: Part) -> int:
        with tables.borrowed() as table:
            return _count_part(table, splitter, part, report).bad_records

    bad_records = sum(workers.map(count_part, work, ordered=False, while_waiting=meter.add))
    return _joined_in_pairs(tables.take_all(), workers), bad_records


def _joined_in_pairs(tables: list[WordTable], workers: Workers) -> Words:
    """It empties the list, so that each table is freed as soon as it has been taken in."""
    while half := len(tables) // 2:
        list(workers.map(lambda table: table.take_from(tables.pop()), tables[:half]))
    return Words(*(tables.pop() if tables else WordTable()).words())


def _on_processes(
    workers: Workers, splitter: Splitter, work: Iterable[Part], meter: Meter, budget: Budget
) -> tuple[Words, int]:
    table, bad_records = WordTable(), 0
    count_part = partial(_count_alone, splitter)
    for words, tally in workers.map(count_part, work, ordered=False, while_waiting=meter.add):
        table.add_words(*words)
        budget.check_counting(table.distinct_words, table.distinct_bytes, 2 * workers.count)
        meter.add(tally.source_bytes, tally.documents)
        bad_records += tally.bad_records
    return Words(*table.words()), bad_records


def _on_cluster(
    workers: Workers, splitter: Splitter, work: Iterable[Part], meter: Meter, budget: Budget
) -> tuple[Words, int]:
    """The words stay on the workers, where a tree of tasks joins them. Only the root comes here."""
    assert workers.client is not None
    submit = partial(workers.client.submit, pure=False)
    levels: list[list[Any]] = [[] for _ in range(32)]  # futures of words, by height in the tree

    def start(part: Part) -> Any:
        counted = submit(_count_alone, splitter, part)
        levels[0].append(submit(itemgetter(0), counted))
        for level, above in pairwise(levels):
            if len(level) == _FAN_IN:
                above.append(submit(joined, level.copy()))
                level.clear()
        return submit(itemgetter(1), counted)

    bad_records = 0
    try:
        for tally in workers.results(map(start, work), ordered=False, while_waiting=meter.add):
            meter.add(tally.source_bytes, tally.documents)
            bad_records += tally.bad_records
        root = submit(joined, [future for level in levels for future in level])
        budget.check_counting(*submit(_size_of, root).result())
        return root.result(), bad_records
    finally:
        levels.clear()  # Dask drops the tasks that no future refers to


def _count_alone(splitter: Splitter, part: Part) -> tuple[Words, _Tally]:
    keep_freed_memory()
    table = WordTable()
    tally = _count_part(table, splitter, part, lambda *_: None)
    return Words(*table.words()), tally


def _size_of(words: Words) -> tuple[int, int]:
    return len(words.counts), len(words.data)
