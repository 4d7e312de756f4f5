"""One parallel map, over threads, processes or a Dask cluster."""

import functools
import itertools
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from tokkit._runtime.allocator import keep_freed_memory

Task = TypeVar("Task")
Result = TypeVar("Result")
Item = TypeVar("Item")

MAX_WORKERS = 1024


class Client(Protocol):
    """What we use of a `dask.distributed.Client`."""

    def submit(self, func: Callable[..., Any], *args: Any, **kwargs: Any) -> Any: ...

    def nthreads(self) -> dict[str, int]: ...


@dataclass(frozen=True)
class Workers:
    count: int
    processes: bool = False  # if set, tasks and their results are pickled
    # Independent processes take long tasks, and do all their own reading and writing.
    independent: bool = False
    client: Client | None = None  # set if the processes are those of a Dask cluster

    def as_processes(self, *, independent: bool = False) -> "Workers":
        """As many processes as there are threads, unless there is one, or none can be started."""
        if self.count == 1 or not _may_start_processes():
            return self
        return Workers(self.count, processes=True, independent=independent)

    def map(
        self,
        function: Callable[[Task], Result],
        tasks: Iterable[Task],
        *,
        ordered: bool = True,
        while_waiting: Callable[[], object] = lambda: None,
    ) -> Iterator[Result]:
        """`map(function, tasks)`, a bounded number of tasks ahead of the consumer.

        `tasks` is read on the calling thread alone, since a database cursor may demand that.
        """
        keep_freed_memory()
        if self.client is not None:
            futures = map(functools.partial(self.client.submit, function, pure=False), tasks)
            yield from self.results(futures, ordered=ordered, while_waiting=while_waiting)
            return
        tasks = iter(tasks)
        first = list(itertools.islice(tasks, min(self.count, 2)))
        alone = len(first) < 2
        tasks = itertools.chain(first, tasks)
        del first
        if alone:
            yield from map(function, tasks)
            return
        with self._executor() as executor:
            started = (executor.submit(function, task) for task in tasks)
            yield from self.results(started, ordered=ordered, while_waiting=while_waiting)

    def results(
        self, futures: Iterator[Any], *, ordered: bool, while_waiting: Callable[[], object]
    ) -> Iterator[Any]:
        """The results of futures, the standard library's or Dask's, that start as they are read."""
        pending: list[Any] = []
        something_finished = threading.Event()
        try:
            while True:
                # A cluster may grow while the job runs.
                count = sum(self.client.nthreads().values()) if self.client else self.count
                for future in itertools.islice(futures, max(2 * count + 1 - len(pending), 0)):
                    future.add_done_callback(lambda _: something_finished.set())
                    pending.append(future)
                if not pending:
                    return
                something_finished.clear()
                finished = [future for future in pending[: 1 if ordered else None] if future.done()]
                if not finished:
                    something_finished.wait(0.1)
                for future in finished:
                    pending.remove(future)
                    yield future.result()
                while_waiting()
        finally:
            for future in pending if self.client else ():
                future.cancel()

    @contextmanager
    def _executor(self) -> Iterator[Executor]:
        if self.processes:
            # Unlike multiprocessing, loky neither forks nor imports __main__ again.
            from loky import ProcessPoolExecutor

            processes = ProcessPoolExecutor(self.count, initializer=_start_process)
            try:
                with _interrupts_held():  # workers inherit this, so none dies noisily as it starts
                    processes.submit(int)
                yield processes
            finally:
                processes.shutdown(kill_workers=True)
        else:
            threads = ThreadPoolExecutor(self.count, "tokkit")
            try:
                yield threads
            finally:
                threads.shutdown(wait=False, cancel_futures=True)


class Lender(Generic[Item]):
    """Lends each task a table or a cache of its own, so there are never more than threads."""

    def __init__(self, make: Callable[[], Item]) -> None:
        self._make = make
        self._idle: list[Item] = []
        self.made: list[Item] = []

    @contextmanager
    def borrowed(self) -> Iterator[Item]:
        try:
            item = self._idle.pop()
        except IndexError:
            self.made.append(item := self._make())
        try:
            yield item
        finally:
            self._idle.append(item)

    def take_all(self) -> list[Item]:
        items, self.made, self._idle = self.made, [], []
        return items


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _may_start_processes() -> bool:
    import multiprocessing

    return not multiprocessing.current_process().daemon


@contextmanager
def _interrupts_held() -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # starting it later would lift the block
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start_process() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    keep_freed_memory()
