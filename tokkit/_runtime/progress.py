"""Progress of long phases: to a callback, to a bar, and to the log."""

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
    """What a `progress=` callback receives, a few times a second, on the calling thread."""

    phase: str
    unit: str  # of `done` and `total`, such as "bytes" or "merges"
    done: int
    total: int | None  # None for a pipe or an iterator
    documents: int
    seconds: float
    workers: int
    finished: bool

    @property
    def percent(self) -> float | None:
        return 100 * self.done / self.total if self.total else None

    @property
    def eta(self) -> float | None:
        """Seconds to go, at the rate so far."""
        if self.finished:
            return 0.0
        if self.total is None or not self.done:
            return None
        return self.seconds * max(self.total - self.done, 0) / self.done

    @property
    def mb_per_second(self) -> float | None:
        return self.done / 1e6 / self.seconds if self.unit == "bytes" and self.seconds else None

    @property
    def mb_per_second_per_worker(self) -> float | None:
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
    """Measures one phase. Any thread may `add`; only the thread that entered it reports."""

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
        """Record some work. Once the phase has failed, this stops the worker that calls it."""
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
