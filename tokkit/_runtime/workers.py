"""Runs a function on many tasks in parallel, on threads, processes or a Dask cluster."""

import functools
import itertools
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from tokkit._runtime.allocation import keep_freed_memory
from tokkit._runtime.interrupts import ctrl_c_delayed, ctrl_c_hidden_from_children
from tokkit._runtime.machine import has_gil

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
    # Tells the tasks that need so much memory that the calling thread must run them, one at a time.
    is_too_large: Callable[[Any], bool] | None = None

    def as_processes(self, *, independent: bool = False) -> "Workers":
        """The same number of workers, as processes.

        The workers stay threads if there is only one, if this Python has no GIL to escape, or if
        this process may not start others.
        """
        if self.count == 1 or not has_gil() or not _may_start_processes():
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
            started = (self._submit(executor, function, task) for task in tasks)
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
                    with self._uninterrupted():
                        future.add_done_callback(lambda _: something_finished.set())
                    pending.append(future)
                if not pending:
                    return
                with self._uninterrupted():
                    something_finished.clear()
                    finished = [each for each in pending[: 1 if ordered else None] if each.done()]
                    if not finished:
                        something_finished.wait(0.1)
                for future in finished:
                    pending.remove(future)
                    yield future.result()
                while_waiting()
        except Exception as error:
            if type(error).__name__ == "KilledWorker":  # Dask's, which we don't import
                raise _worker_was_killed() from None
            raise
        finally:
            for future in pending if self.client else ():
                future.cancel()

    def _submit(self, executor: Executor, function: Callable[[Task], Result], task: Task) -> Any:
        if self.is_too_large and self.is_too_large(task):
            done: Future[Result] = Future()
            done.set_result(function(task))
            return done
        with self._uninterrupted():
            return executor.submit(function, task)

    def _uninterrupted(self) -> AbstractContextManager[None]:
        """Ctrl-C could leave a lock held that the pool of processes needs in order to stop."""
        return ctrl_c_delayed() if self.processes else nullcontext()

    @contextmanager
    def _executor(self) -> Iterator[Executor]:
        if self.processes:
            # Unlike multiprocessing, loky neither forks nor imports __main__ again. The user's
            # script therefore needs no `if __name__ == "__main__"` guard.
            from loky import ProcessPoolExecutor
            from loky.process_executor import TerminatedWorkerError

            with ctrl_c_delayed():
                processes = ProcessPoolExecutor(
                    self.count, initializer=_set_up_process, initargs=(os.getpid(),)
                )
            try:
                # A pool that is interrupted while it starts its workers can't stop them.
                with ctrl_c_delayed(), ctrl_c_hidden_from_children():
                    processes.submit(int)  # The first task starts the workers.
                yield processes
            except TerminatedWorkerError:
                raise _worker_was_killed() from None
            finally:
                with ctrl_c_delayed():
                    processes.shutdown(kill_workers=True)
        else:
            threads = ThreadPoolExecutor(self.count, "tokkit")
            try:
                yield threads
            finally:
                threads.shutdown(wait=False, cancel_futures=True)


def _worker_was_killed() -> MemoryError:
    return MemoryError(
        "a worker process was killed, most likely for lack of memory: lower max_workers= "
        "(--workers), or on a cluster give each worker more memory"
    )


def _may_start_processes() -> bool:
    """A daemon process, such as a worker of a `multiprocessing.Pool`, may not have children."""
    import multiprocessing

    return not multiprocessing.current_process().daemon


def _set_up_process(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent process handles Ctrl-C.
    keep_freed_memory()
    if sys.platform != "win32":  # There, a process keeps the number of a parent that has died.
        threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    """A worker would otherwise wait for ever for tasks from a parent that has been killed."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
