"""Runs the counting kernel on threads, on processes or on a cluster, and adds up the tables."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from operator import itemgetter
from typing import Any

from tokkit._corpus.parts import Part, Totals
from tokkit._counts.words import Words, summed
from tokkit._kernels.word_table import MAX_RANGES, WordTable
from tokkit._pretokenize.splitter import Splitter
from tokkit._runtime.allocator import keep_freed_memory
from tokkit._runtime.lender import Lender
from tokkit._runtime.memory import Budget
from tokkit._runtime.progress import Meter
from tokkit._runtime.randomness import fresh_seed
from tokkit._runtime.workers import Client, Workers

_FAN_IN = 8  # how many tables one task on a cluster adds up
_TREE_HEIGHT = 32  # more levels of such tasks than any corpus needs
_WORDS_PER_RANGE = 1 << 17  # The table for so many words fits in the processor's largest cache.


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


@dataclass
class WordCounter:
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
        return _added_up(tables.take_all() or [WordTable()], Workers(self.workers.count))

    def on_processes(self, tasks: Iterable[Part]) -> Words:
        """Each task sends its words back, and this process adds them to one table."""
        table, count = WordTable(), partial(_count_alone, self.splitter)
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
            counted = submit(_count_alone, self.splitter, part)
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


def _added_up(tables: list[WordTable], threads: Workers) -> Words:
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


def _count_alone(splitter: Splitter, part: Part) -> tuple[Words, Totals]:
    """One task in another process."""
    keep_freed_memory()
    table = WordTable()
    totals = _count_part(table, splitter, part, lambda *_: None)
    return Words(*table.words()), totals


def _size_of(words: Words) -> tuple[int, int]:
    return len(words.counts), len(words.data)
