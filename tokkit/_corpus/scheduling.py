"""Decides how work on a corpus is divided: which workers do it, and how large their tasks are.

Nothing here can change a result. It affects only time and memory.

Workers are threads unless there is a reason for processes. Threads start at once and share memory,
and numpy and the kernels release the GIL. There are three reasons for processes:

- The job holds the GIL, as a chat template does, or the `regex` package. Few patterns need that.
- The job is large and the machine has many cores (`_processes_if_large`).
- The user gave a Dask cluster. On free-threaded Python, this is the only reason.

A job that adds up its results, as counting does, asks `for_reducing`. One that needs a result for
each block in order, as encoding does, asks `for_mapping`, and gives that schedule to `scan`.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple, TypeVar

from tokkit._corpus.chunks import ChunkOverBudget
from tokkit._corpus.corpus import Corpus, files_of, finish_reading, parts, stored_size
from tokkit._corpus.files import File, RemoteFile
from tokkit._corpus.parts import FileRange, Group, Part, SmallFile, Totals, grouped
from tokkit._corpus.readers.text import small_files_together
from tokkit._corpus.records import split_texts
from tokkit._pretokenize.blocks import Block
from tokkit._pretokenize.cuts import Cutter
from tokkit._pretokenize.splitter import Splitter
from tokkit._runtime import limits
from tokkit._runtime.errors import log_from_main_process, warn
from tokkit._runtime.memory import Budget, OverBudget
from tokkit._runtime.progress import Meter
from tokkit._runtime.resources import Resources
from tokkit._runtime.workers import Workers

Result = TypeVar("Result")

# Splitting holds the GIL for some of its time, so more threads than this gain little.
MAX_THREADS = 8
# The parsers of records hold it for longer: for a third of the time or more.
MAX_THREADS_WITH_PARSER = 2
# That many threads get through about this many bytes while processes would still be starting.
MIN_BYTES_FOR_PROCESSES = 10**9
# With many tasks for each worker, none of them stands idle for long at the end of the job.
TASKS_PER_WORKER = 16
# A smaller task of documents in memory would not repay the cost of handing it to a thread.
MIN_CHARACTERS_PER_TASK = 1 << 17


class TaskSizes(NamedTuple):
    """The least and the most text in one task of `for_reducing`, in blocks."""

    least: float
    most: float


# A thread adds to a table that outlives its task, so small tasks are cheap.
_ON_THREADS = TaskSizes(1 / 8, 8)
# A process that runs `regex` is slow, and progress shows only when a task ends.
_ON_REGEX_PROCESSES = TaskSizes(1 / 8, 1)
# An independent process sends a table of words back for each task. A long task repeats more of
# its words, so less is sent in all.
_ON_INDEPENDENT_PROCESSES = TaskSizes(4, 64)


class Schedule(NamedTuple):
    corpus: Corpus
    workers: Workers
    tasks: Iterator[Part]  # each is a `Group` of parts; they come in the order of the corpus


def for_reducing(corpus: Corpus, splitter: Splitter, resources: Resources) -> Schedule:
    """Tasks can be long, because a result such as a table of words is small beside its text."""
    workers = _choose_workers(resources, holds_the_gil=splitter.holds_the_gil)
    cutter = splitter.cutter.quickest()
    # To keep within max_memory, the tables must be watched as they grow, which needs threads.
    if not resources.budget.was_given:
        workers = _processes_if_large(corpus, workers)
    if workers.client is None:
        workers, cutter = _within_budget(
            resources.budget, corpus, workers, cutter, workers.processes
        )

    even_size = (stored_size(corpus) or 0) // (TASKS_PER_WORKER * workers.count)
    if workers.independent:
        # These workers do all their own reading, so each takes a compressed file whole.
        size, largest_whole = _clamped(even_size, _ON_INDEPENDENT_PROCESSES), sys.maxsize
    elif workers.processes:
        size = largest_whole = _clamped(even_size, _ON_REGEX_PROCESSES)
    else:
        # One thread takes a compressed file whole only if that is at most half of its work.
        size, largest_whole = _clamped(even_size, _ON_THREADS), even_size * TASKS_PER_WORKER // 2
    return Schedule(corpus, workers, _make_tasks(parts(corpus, cutter), size, largest_whole))


def for_mapping(
    corpus: Corpus, cutter: Cutter, resources: Resources, characters: int = 0
) -> Schedule:
    """Short tasks on threads. `characters` is the length of a list in memory, if that is known."""
    workers, whole_parts = resources.threads(), parts(corpus, cutter)
    each = max(characters // workers.count, MIN_CHARACTERS_PER_TASK)
    if not characters or each >= 2 * limits.BLOCK_SIZE:
        return Schedule(corpus, workers, short_tasks(whole_parts))
    # The batch has only a block or two for each worker. Smaller parts keep them all busy.
    size = min(each, _short_task_size())
    smaller = chain.from_iterable(split_texts(part, size) for part in whole_parts)
    return Schedule(corpus, workers, _make_tasks(smaller, size))


def for_gil_bound_mapping(corpus: Corpus, cutter: Cutter, resources: Resources) -> Schedule:
    """Short tasks on processes, for a function that holds the GIL."""
    workers = _choose_workers(resources, holds_the_gil=True)
    workers, cutter = _within_budget(resources.budget, corpus, workers, cutter, as_processes=True)
    return Schedule(corpus, workers, short_tasks(parts(corpus, cutter)))


def workers_for(
    corpus: Corpus, resources: Resources, task_bytes: int, *, holds_the_gil: bool
) -> Workers:
    """The workers for a caller that divides the corpus by itself, into tasks of `task_bytes`."""
    workers = _choose_workers(resources, holds_the_gil=holds_the_gil)
    # It takes many such tasks for processes to keep more cores busy than threads do.
    return _processes_if_large(corpus, workers, least_bytes=TASKS_PER_WORKER * task_bytes)


def retry_on_one_worker(
    job: Callable[[Resources], Result], corpus: Corpus, resources: Resources
) -> Result:
    """Run a job. If the workers' shares of memory are too small for it, run it again on one."""
    try:
        return job(resources)
    except (OverBudget, ChunkOverBudget):
        if resources.client or resources.threads().count == 1 or stored_size(corpus) is None:
            raise
    log_from_main_process("memory is too short for several workers, so the job starts again on one")
    return job(replace(resources, max_workers=1))


def short_tasks(whole_parts: Iterable[Part]) -> Iterator[Part]:
    """Tasks for work whose results are as large as its text, and must wait to be used in order."""
    return _make_tasks(whole_parts, _short_task_size())


def _choose_workers(resources: Resources, *, holds_the_gil: bool) -> Workers:
    """The cluster if there is one. Otherwise threads, or processes if the work needs them."""
    threads, client = resources.threads(), resources.client
    if client is None:
        return threads.as_processes() if holds_the_gil else threads
    if not hasattr(client, "nthreads"):
        raise TypeError(f"client must be a dask.distributed.Client, not {client!r}")
    if not (count := sum(client.nthreads().values())):
        warn("the cluster has no workers yet: waiting for some (start them with `dask worker`)")
    return Workers(max(count, 1), processes=True, independent=True, client=client)


def _short_task_size() -> int:
    return limits.BLOCK_SIZE // 2


def _clamped(size: int, bounds: TaskSizes) -> int:
    least, most = (int(blocks * limits.BLOCK_SIZE) for blocks in bounds)
    return min(max(size, least), most)


def _make_tasks(whole_parts: Iterable[Part], size: int, largest_whole: int = 0) -> Iterator[Group]:
    """Divide large parts and group small ones, into tasks of about `size` bytes.

    Some files, such as compressed ones, can be read only from their start. One worker takes such
    a file whole if it is stored in at most `largest_whole` bytes. Otherwise the calling thread
    reads it, and hands its text to the workers.
    """

    def divided(part: Part) -> Iterable[Part]:
        if isinstance(part, FileRange) and part.is_seekable:
            # A record at the edge of a range is fetched twice, so remote ranges are long.
            least = 2 * limits.BLOCK_SIZE if isinstance(part.file, RemoteFile) else 0
            return part.at_document_ends().divided(max(2 * size, least))
        return [part] if 0 < part.size <= largest_whole else part.subparts()

    return map(small_files_together, grouped(chain.from_iterable(map(divided, whole_parts)), size))


def _within_budget(
    budget: Budget, corpus: Corpus, workers: Workers, cutter: Cutter, as_processes: bool
) -> tuple[Workers, Cutter]:
    """Limit the number of workers, and the length of uncut text, to what memory allows."""
    # A worker process loads its own interpreter, so it needs twice the memory of a thread.
    most = budget.most_workers() // (2 if as_processes else 1)
    workers = replace(workers, count=min(workers.count, max(most, 1)))
    each = budget.longest_uncut_text(workers.count)
    if stored_size(corpus) is not None:  # `retry_on_one_worker` can start this job again.
        return workers, replace(cutter, longest=each)
    workers = replace(workers, is_too_large=lambda task: task.size > each)
    return workers, replace(cutter, longest=budget.longest_uncut_text(1))


def _processes_if_large(corpus: Corpus, workers: Workers, least_bytes: int = 0) -> Workers:
    """Replace many threads with independent processes, if the job is large enough for them."""
    total = stored_size(corpus) or 0
    plain = sum(file.size or 0 for file in files_of(corpus) if file.format == "text")
    if (
        workers.processes
        or workers.count <= (MAX_THREADS if 2 * plain > total else MAX_THREADS_WITH_PARSER)
        or total < max(least_bytes, MIN_BYTES_FOR_PROCESSES)
        or not _processes_can_read(corpus, total // workers.count)
    ):
        return workers
    return workers.as_processes(independent=True)


def _processes_can_read(corpus: Corpus, bytes_each: int) -> bool:
    """Whether the corpus can be divided evenly among processes that read it for themselves."""
    # A `clean` function, or the settings of a remote file system, might not reach a process.
    return all(
        isinstance(source, File) and not isinstance(source, RemoteFile) and options.clean is None
        for source, options in corpus._sources
    ) and all(
        part.size <= bytes_each
        or isinstance(part, SmallFile)
        or (isinstance(part, FileRange) and part.is_seekable)
        for part in parts(corpus, Cutter())
    )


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
    finish_reading(corpus, bad_records)


def _scan_part(function: Callable[[Block], Result], part: Part) -> tuple[list[Result], Totals]:
    results, totals = [], Totals()
    for block in part.blocks():
        totals.add(block)
        if block.data:
            results.append(function(block))
    return results, totals
