"""One pass over a corpus: the workers apply a function to each block."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

from tokkit._corpus.corpus import after_reading
from tokkit._corpus.parts import Part, Totals
from tokkit._corpus.scheduling import Schedule
from tokkit._pretokenize.blocks import Block
from tokkit._runtime.progress import Meter

Result = TypeVar("Result")


def scan(
    function: Callable[[Block], Result], schedule: Schedule, meter: Meter | None = None
) -> Iterator[Result]:
    """The function's result for each block that is not empty, in the order of the corpus."""
    corpus, workers, tasks = schedule
    report = meter.add if meter else lambda *_: None
    bad_records = 0
    for results, totals in workers.map(partial(_scan_part, function), tasks, while_waiting=report):
        yield from results
        report(totals.source_bytes, totals.documents)
        bad_records += totals.bad_records
    after_reading(corpus, bad_records)


def _scan_part(function: Callable[[Block], Result], part: Part) -> tuple[list[Result], Totals]:
    results, totals = [], Totals()
    for block in part.blocks():
        totals.add(block)
        if block.data:
            results.append(function(block))
    return results, totals
