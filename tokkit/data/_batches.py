"""Batches of `(x, y)`, straight from documents."""

import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from queue import Empty, Queue
from typing import TypeVar

import numpy as np

from tokkit._runtime.arrays import Ids
from tokkit._runtime.errors import check_integer, warn
from tokkit._runtime.randomness import permutation
from tokkit.data._windows import TextSplitter

Batch = tuple[Ids, Ids]
Item = TypeVar("Item")

_POOL_TOKENS = 1 << 24  # windows are shuffled among this many tokens: 64 MB


@dataclass
class Stats:
    """Of the pass so far, and complete when the pass is."""

    batches: int = 0
    windows: int = 0
    dropped_windows: int = 0
    dropped_tokens: int = 0
    trimmed_tokens: int = 0


class Batches:
    """From `batch_sampler`. Each `for` loop is a new pass, in a new order; `next` works too."""

    def __init__(self, start: Callable[[int, Stats], Generator[Batch, None, None]]) -> None:
        self.stats = Stats()
        self._start, self._passes = start, count()
        self._begun: Generator[Batch, None, None] | None = None

    def __iter__(self) -> Generator[Batch, None, None]:
        # The loop holds the only reference, so leaving it closes the generator and its thread.
        begun, self._begun = self._begun, None
        if begun is None:
            self.stats = Stats()
        return begun or self._start(next(self._passes), self.stats)

    def __next__(self) -> Batch:
        self._begun = self.__iter__()
        return next(self._begun)


def batch_sampler(
    documents: Iterable[str],
    splitter: TextSplitter,
    *,
    batch_size: int = 8,
    buffer_size: int = 16,
    shuffle: bool = True,
    min_block_size: int = 32,
    seed: int = 0,
) -> Batches:
    """Yield `(x, y)`: int32 arrays `[batch, time]`, with `y` one token ahead of `x`.

    Windows of under `min_block_size` tokens are dropped, and every other is served once. Windows of
    like length share a batch, which is trimmed to its shortest; the last batch may have fewer rows.
    The result's `stats` counts what was dropped and trimmed. A background thread keeps
    `buffer_size` batches ready.
    """
    if isinstance(documents, str | bytes | os.PathLike):
        raise TypeError("documents must be a list or an iterator of strings, or a Corpus")
    if not isinstance(splitter, TextSplitter):
        raise TypeError("splitter must be a TextSplitter: use TextSplitter(tokenizer=...)")
    check_integer("buffer_size", buffer_size, 1)
    if check_integer("min_block_size", min_block_size, 2) > splitter._size:
        raise ValueError(
            f"min_block_size ({min_block_size}) is above chunk_size ({splitter._size}), "
            "so every window would be dropped"
        )
    sampler = _Sampler(
        documents,
        splitter,
        check_integer("batch_size", batch_size, 1),
        min_block_size,
        str(check_integer("seed", seed, 0)) if shuffle else None,
    )
    return Batches(partial(_serve, sampler, buffer_size))


@dataclass(frozen=True)
class _Sampler:
    documents: Iterable[str]
    splitter: TextSplitter
    batch_size: int
    min_block_size: int
    seed: str | None

    def batches(self, stop: threading.Event) -> Iterator[tuple[Batch | None, Stats]]:
        stats = Stats()
        for rows in self._rows(stats, stop):
            length = min(map(len, rows))
            stats.batches += 1
            stats.windows += len(rows)
            stats.trimmed_tokens += sum(map(len, rows)) - length * len(rows)
            tokens = np.stack([row[:length] for row in rows])
            yield (tokens[:, :-1].copy(), tokens[:, 1:].copy()), replace(stats)
        yield None, stats

    def _rows(self, stats: Stats, stop: threading.Event) -> Iterator[list[Ids]]:
        pool: list[Ids] = []
        tokens = pools = 0
        for document in self.documents:
            if stop.is_set():
                return
            for window in self.splitter.split_text(document):
                if len(window) < self.min_block_size:
                    stats.dropped_windows += 1
                    stats.dropped_tokens += len(window)
                else:
                    pool.append(window)
                    tokens += len(window) + 32  # an array's own overhead
            if tokens >= _POOL_TOKENS:
                pool = yield from self._full_batches(pool, pools)
                tokens, pools = 0, pools + 1
        if pool := (yield from self._full_batches(pool, pools)):
            yield pool

    def _full_batches(self, pool: list[Ids], number: int) -> Generator[list[Ids], None, list[Ids]]:
        """Returns the windows that are left over."""
        windows = sorted(self._shuffled(pool, f"windows {number}"), key=len, reverse=True)
        size = self.batch_size
        full = len(windows) - len(windows) % size
        batches = [windows[start : start + size] for start in range(0, full, size)]
        yield from self._shuffled(batches, f"batches {number}")
        return windows[full:]

    def _shuffled(self, items: list[Item], purpose: str) -> list[Item]:
        if self.seed is None:
            return items
        order = permutation(f"{self.seed} {purpose}", len(items), np.arange(len(items)))
        return [items[index] for index in order.tolist()]


def _serve(
    sampler: _Sampler, buffer_size: int, number: int, stats: Stats
) -> Generator[Batch, None, None]:
    ready: Queue[tuple[Batch | None, Stats] | BaseException] = Queue(buffer_size)
    stop = threading.Event()
    sampler = replace(sampler, seed=sampler.seed and f"{sampler.seed} {number}")

    def produce() -> None:
        try:
            for item in sampler.batches(stop):
                if stop.is_set():
                    return
                ready.put(item)
        except BaseException as error:
            if not stop.is_set():
                ready.put(error)

    thread = threading.Thread(target=produce, name="tokkit-batches", daemon=True)
    thread.start()
    try:
        while not isinstance(item := ready.get(), BaseException):
            batch, so_far = item
            vars(stats).update(vars(so_far))
            if batch is None:
                if not stats.batches:
                    warn(
                        f"no batch was made: {stats.dropped_windows:,} windows were under "
                        "min_block_size. An iterator serves one pass, and a list must hold "
                        "documents: for files, use Corpus"
                    )
                return
            yield batch
        raise item
    finally:
        stop.set()
        with suppress(Empty):
            ready.get_nowait()  # makes room for the one `put` that may still be under way
        thread.join(1)  # longer only if the user's own iterator is stuck
