"""A pass over a corpus that applies a function to each block, with progress."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from tokkit._corpus.corpus import Corpus, parts, stored_size, tasks, warn_of_bad_records
from tokkit._corpus.parts import Part
from tokkit._pretokenize.blocks import Block
from tokkit._pretokenize.cuts import Cutter
from tokkit._runtime import limits
from tokkit._runtime.progress import Meter, ProgressOption
from tokkit._runtime.workers import Workers

Result = TypeVar("Result")


def scan(
    corpus: Corpus,
    cutter: Cutter,
    measure: Callable[[Block], Result],
    add: Callable[[Result], None],
    workers: Workers,
    progress: ProgressOption,
    phase: str,
) -> None:
    """The workers `measure` each block that has text, and this thread `add`s them in order."""
    work = tasks(parts(corpus, cutter), limits.BLOCK_SIZE // 2)
    bad_records = 0
    with Meter(progress, phase, "bytes", stored_size(corpus), workers.count) as meter:
        for results in workers.map(partial(_measured, measure), work, while_waiting=meter.add):
            for result, source_bytes, documents, bad in results:
                if result is not None:
                    add(result)
                meter.add(source_bytes, documents)
                bad_records += bad
    warn_of_bad_records(bad_records)


def _measured(
    measure: Callable[[Block], Result], part: Part
) -> list[tuple[Result | None, int, int, int]]:
    return [
        (measure(each) if each.data else None, each.source_bytes, each.documents, each.bad_records)
        for each in part.blocks()
    ]
