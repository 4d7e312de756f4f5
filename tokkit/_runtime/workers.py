"""Runs a function on many tasks in parallel, on threads, processes or a Dask cluster."""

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
from typing import Any, Protocol, TypeVar

from tokkit._runtime.allocator import keep_freed_memory

Task = TypeVar("Task")
Result = TypeVar("Result")

MAX_WORKERS = 1024


class Client(Protocol):
    """The methods of a `dask.distributed.Client` that tokkit calls."""

    def submit(self, func: Callable[..., Any], *args: Any, **kwargs: Any) -> Any: ...

    def nthreads(self) -> dict[str, int]: ...


@dataclass(frozen=True)
class Workers:
    """How many workers a job has, and of what kind. They start only when `map` needs them."""

    count: int
    # Whether the workers are processes, not threads. If so, tasks and their results are pickled.
    processes: bool = False
    # Independent processes are given long tasks, and do all their own reading and writing.
    independent: bool = False
    # The client, if the processes are those of a Dask cluster.
    client: Client | None = None

    def as_processes(self, *, independent: bool = False) -> "Workers":
        """The same number of workers, as processes.

        The workers stay threads if there is only one, or if this process may not start others.
        """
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
        """Yield `function(task)` for each task, running only a few tasks ahead of the caller.

        Only the calling thread reads `tasks`, because a source such as a database cursor may not
        work on any other. While it waits for the workers, that thread calls `while_waiting` about
        ten times a second or more.
        """
        keep_freed_memory()
        if self.client is not None:
            futures = map(functools.partial(self.client.submit, function, pure=False), tasks)
            yield from self.results(futures, ordered=ordered, while_waiting=while_waiting)
            return
        tasks = iter(tasks)
        first = list(itertools.islice(tasks, min(self.count, 2)))
        # With one worker or one task, the calling thread does the work itself.
        run_here = len(first) < 2
        tasks = itertools.chain(first, tasks)
        del first  # A task may hold a lot of text, so we keep no reference that we don't need.
        if run_here:
            yield from map(function, tasks)
            return
        with self._executor() as executor:
            started = (executor.submit(function, task) for task in tasks)
            yield from self.results(started, ordered=ordered, while_waiting=while_waiting)

    def results(
        self, futures: Iterator[Any], *, ordered: bool, while_waiting: Callable[[], object]
    ) -> Iterator[Any]:
        """Yield the results of futures, which may be the standard library's or Dask's.

        Taking a future from `futures` is what starts its task. We take only enough of them to have
        about two unfinished tasks for each worker.
        """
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
            # Unlike multiprocessing, loky neither forks nor imports __main__ again. The user's
            # script therefore needs no `if __name__ == "__main__"` guard.
            from loky import ProcessPoolExecutor

            processes = ProcessPoolExecutor(self.count, initializer=_set_up_process)
            try:
                # The first task, which does nothing, starts the workers. They inherit the blocked
                # signal, so Ctrl-C can't make one print a traceback while it is starting.
                with _ctrl_c_blocked():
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


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _may_start_processes() -> bool:
    """A daemon process, such as a worker of a `multiprocessing.Pool`, may not have children."""
    import multiprocessing

    return not multiprocessing.current_process().daemon


@contextmanager
def _ctrl_c_blocked() -> Iterator[None]:
    """Delay Ctrl-C until the `with` ends. On Windows this does nothing."""
    if sys.platform == "win32":
        yield
        return
    from multiprocessing import resource_tracker

    # Starting the resource tracker unblocks SIGINT, so it has to start before we block the signal.
    resource_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _set_up_process() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent process handles Ctrl-C.
    keep_freed_memory()
