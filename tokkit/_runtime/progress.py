"""Reports the progress of a long phase to the user's function, to a bar, or to the log."""

import logging
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass
from types import TracebackType
from typing import Any, Self

logger = logging.getLogger("tokkit")

_SECONDS_BETWEEN_REPORTS = 0.1


@dataclass(frozen=True, kw_only=True)
class Progress:
    """How far one phase of a job has come.

    If you pass a function as `progress=`, tokkit calls it with a `Progress` when each phase starts,
    at most ten times a second while it runs, and when it finishes. The calls are made on your own
    thread. `str()` of a `Progress` is a line for a log.

    Attributes:
        phase: the name of the phase, such as `"counting words"` or `"merging"`.
        unit: what `done` and `total` count, such as `"bytes"` or `"merges"`. Bytes are counted as
            they are stored in the files.
        done: how much of the phase is done.
        total: how much there is to do in all, or None if that is unknown, as it is for a pipe or an
            iterator.
        documents: the number of documents that the phase has read so far.
        seconds: the time since the phase started.
        workers: the number of workers in this phase.
        finished: whether the phase has ended.

    Example:
        >>> def show(progress):
        ...     if progress.finished:
        ...         print(f"{progress.phase}: {progress.done} {progress.unit}")
        >>> tok = tokkit.bpe.train(iter(["low lower lowest"]), 260, progress=show)
        counting words: 16 bytes
        merging: 4 merges
    """

    phase: str
    unit: str
    done: int
    total: int | None
    documents: int
    seconds: float
    workers: int
    finished: bool

    @property
    def percent(self) -> float | None:
        """`done` as a percentage of `total`, or None if the total is unknown or zero.

        Example:
            >>> updates = []
            >>> tok = tokkit.bpe.train(iter(["low"]), 258, progress=updates.append)
            >>> updates[-1].percent
            100.0
        """
        return 100 * self.done / self.total if self.total else None

    @property
    def eta(self) -> float | None:
        """The seconds that the phase still needs at its speed so far, or None if that is unknown.

        Example:
            >>> updates = []
            >>> tok = tokkit.bpe.train(iter(["low"]), 258, progress=updates.append)
            >>> updates[0].eta, updates[-1].eta
            (None, 0.0)
        """
        if self.finished:
            return 0.0
        if self.total is None or not self.done:
            return None
        return self.seconds * max(self.total - self.done, 0) / self.done

    @property
    def mb_per_second(self) -> float | None:
        """The speed of all workers together, or None if the phase doesn't count bytes.

        A megabyte is 1,000,000 bytes.

        Example:
            >>> updates = []
            >>> counts = tokkit.count_words(iter(["low"]), max_workers=1, progress=updates.append)
            >>> updates[-1].mb_per_second > 0
            True
        """
        return self.done / 1e6 / self.seconds if self.unit == "bytes" and self.seconds else None

    @property
    def mb_per_second_per_worker(self) -> float | None:
        """`mb_per_second` divided by the number of workers, or None if that speed is None.

        Example:
            >>> updates = []
            >>> counts = tokkit.count_words(iter(["low"]), max_workers=1, progress=updates.append)
            >>> updates[-1].mb_per_second_per_worker == updates[-1].mb_per_second
            True
        """
        rate = self.mb_per_second
        return None if rate is None else rate / self.workers

    def __str__(self) -> str:
        if self.mb_per_second is None:
            return f"{self.phase}: {self.done:,} {self.unit} in {self.seconds:.2f} s"
        return (
            f"{self.phase}: {self.done / 1e6:,.1f} MB, {_documents(self.documents)} in "
            f"{self.seconds:.2f} s ({self.mb_per_second:,.0f} MB/s, "
            f"{self.mb_per_second_per_worker:,.0f} MB/s a worker)"
        )


ProgressOption = bool | Callable[[Progress], object] | None


class Meter:
    """Measures and reports the progress of one phase, which is the body of a `with`.

    Any thread may call `add`. Only the thread that entered the `with` sends reports, so the user's
    function always runs on the user's own thread.
    """

    def __init__(
        self, option: ProgressOption, phase: str, unit: str, total: int | None, workers: int = 1
    ) -> None:
        if not (option is None or isinstance(option, bool) or callable(option)):
            raise TypeError(f"progress must be True, False, None or a function, not {option!r}")
        self._option, self._phase, self._unit = option, phase, unit
        self._total, self._workers = total, workers
        self._done = self._documents = 0
        self._lock = threading.Lock()
        self._closed = False
        self._bar: Any = None

    def __enter__(self) -> Self:
        self._thread = threading.current_thread()
        self._started = self._reported = time.perf_counter()
        if self._option is True and (_on_terminal() or "ipykernel" in sys.modules):
            from tqdm.auto import tqdm

            in_bytes = self._unit == "bytes"
            unit = "B" if in_bytes else f" {self._unit}"
            self._bar = tqdm(desc=self._phase, total=self._total, unit=unit, unit_scale=in_bytes)
        self._log(f"{self._phase}: started")
        self._send(self._snapshot(finished=False))
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        self._closed = True
        try:
            if kind is None:
                last = self._snapshot(finished=True)
                self._send(last)
                self._log(str(last))
        finally:
            if self._bar is not None:
                self._bar.close()

    def add(self, done: int = 0, documents: int = 0) -> None:
        """Record some finished work, and send a report if one is due.

        If the phase has already ended, as it does on an error, this raises `CancelledError` to stop
        the worker that is still running.
        """
        if self._closed:
            raise CancelledError
        with self._lock:
            self._done += done
            self._documents += documents
        now = time.perf_counter()
        due = now - self._reported >= _SECONDS_BETWEEN_REPORTS
        if due and threading.current_thread() is self._thread:
            self._reported = now
            self._send(self._snapshot(finished=False))

    def _snapshot(self, finished: bool) -> Progress:
        return Progress(
            phase=self._phase,
            unit=self._unit,
            done=self._done,
            total=self._total,
            documents=self._documents,
            seconds=time.perf_counter() - self._started,
            workers=self._workers,
            finished=finished,
        )

    def _send(self, progress: Progress) -> None:
        if callable(self._option):
            self._option(progress)
        elif self._bar is not None:
            if rate := progress.mb_per_second_per_worker:
                details = f"{_documents(progress.documents)}, {rate:,.0f} MB/s a worker"
                self._bar.set_postfix_str(details, refresh=False)
            self._bar.update(progress.done - self._bar.n)

    def _log(self, line: str) -> None:
        if logger.isEnabledFor(logging.INFO):
            logger.info(line)
        elif self._option is True and self._bar is None:
            print(line, file=sys.stderr)


def _on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def _documents(count: int) -> str:
    return f"{count:,} document{'s' * (count != 1)}"
