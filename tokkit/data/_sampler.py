"""Makes batches of `(x, y)` straight from documents.

The windows of many documents are collected in a *pool*. A full pool is shuffled, sorted by length
and divided into batches, and the windows that are left over start the next pool.
"""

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

from tokkit._corpus.corpus import Corpus, refuse_path
from tokkit._corpus.readers.tables import is_single_batch
from tokkit._runtime.arrays import Ids
from tokkit._runtime.errors import DataError, check_integer
from tokkit._runtime.randomness import permutation
from tokkit.data._load.batches import NO_TARGET
from tokkit.data._text_splitter import TextSplitter

Batch = tuple[Ids, Ids]
Item = TypeVar("Item")

_POOL_TOKENS = 1 << 24  # A pool is full at this many tokens, which take 64 MB.
_ARRAY_OVERHEAD = 32  # An array itself takes about as much memory as this many tokens.


@dataclass
class Stats:
    """Counts of what `batch_sampler` has done so far in one pass over the documents.

    The counts are complete when the pass has ended.

    Attributes:
        batches: how many batches were served.
        windows: how many windows those batches held.
        dropped_windows: how many windows were left out for being shorter than `min_block_size`.
        dropped_tokens: how many tokens the dropped windows had.
        trimmed_tokens: how many tokens were cut off the windows, which is always 0.
        padded_tokens: how many places were filled to make the windows of a batch equally long.

    Example:
        >>> tok = tokkit.bpe.train(iter(["a b"]), 256)  # one token for each byte
        >>> splitter = tokkit.data.TextSplitter(8, 0, tok)
        >>> batches = tokkit.data.batch_sampler(["abcde", "abc", "a"], splitter)
        >>> _ = list(batches)
        >>> batches.stats.windows, batches.stats.dropped_windows, batches.stats.padded_tokens
        (2, 1, 2)
    """

    batches: int = 0
    windows: int = 0
    dropped_windows: int = 0
    dropped_tokens: int = 0
    trimmed_tokens: int = 0
    padded_tokens: int = 0


class Batches:
    """The batches of `(x, y)` that `batch_sampler` returns.

    Each `for` loop is a new pass over the documents, in a new order if they are shuffled. You can
    also call `next` to take one batch. A loop that follows `next` continues that same pass.

    Attributes:
        stats: the `Stats` of the current pass, or of the last one if it has ended.

    Example:
        >>> tok = tokkit.bpe.train(iter(["a b"]), 256)  # one token for each byte
        >>> splitter = tokkit.data.TextSplitter(32, 0, tok)
        >>> batches = tokkit.data.batch_sampler(["a" * 320], splitter, batch_size=4)
        >>> [x.shape for x, y in batches]
        [(4, 31), (4, 31), (2, 31)]
        >>> batches.stats.windows
        10
    """

    def __init__(self, start: Callable[[int, Stats], Generator[Batch, None, None]]) -> None:
        self.stats = Stats()
        self._start, self._passes = start, count()
        self._begun: Generator[Batch, None, None] | None = None  # a pass that `next` started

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
    min_block_size: int = 2,
    seed: int = 0,
) -> Batches:
    """Make batches of `(x, y)` straight from documents, with `y` one token ahead of `x`.

    Each document is divided into windows. Windows of similar length go into the same batch, and are
    padded to the length of the longest. Every window that has a target is served once in each pass.

    Args:
        documents: a list or an iterator of strings, a table, or a `Corpus`. An iterator lasts for
            only one pass, and a second one is an error.
        splitter: the `TextSplitter` that encodes each document and divides it into windows.
        batch_size: the number of windows in a batch. The last batch may have fewer.
        buffer_size: how many batches a background thread prepares ahead of your loop.
        shuffle: whether to shuffle the windows across documents, within pools of about 16 million
            tokens. They are grouped by length either way.
        min_block_size: a window with fewer tokens than this is dropped. It must be at least 2, and
            at most the splitter's `chunk_size`.
        seed: chooses the order of each pass.

    Returns:
        An iterable of `(x, y)`, which are int32 arrays with a row for each window. A row of `x`
            lacks the window's last token, and a row of `y` its first. Where a row is padded, `x` is
            0 and `y` is -100. The iterable's `stats` counts what was served, dropped and padded.

    Example:
        >>> tok = tokkit.bpe.train(iter(["a b"]), 256)  # one token for each byte
        >>> splitter = tokkit.data.TextSplitter(chunk_size=4, chunk_overlap=0, tokenizer=tok)
        >>> batches = tokkit.data.batch_sampler(["abcdefg"], splitter)
        >>> for x, y in batches:
        ...     print(x.tolist(), y.tolist())
        [[97, 98, 99], [101, 102, 0]] [[98, 99, 100], [102, 103, -100]]
    """
    if isinstance(documents, str | bytes | os.PathLike):
        raise TypeError("documents must be a list or an iterator of strings, or a Corpus")
    if is_single_batch(documents):
        documents = Corpus.from_texts(documents)
    elif isinstance(documents, list | tuple) and documents:
        refuse_path(documents[0], "give a Corpus of the paths")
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
    seed: str | None  # None if nothing is shuffled

    def batches(self, stop: threading.Event) -> Iterator[tuple[Batch | None, Stats]]:
        """Yield each batch with the stats up to it, and at the end None with the final stats."""
        stats = Stats()
        for rows in self._rows(stats, stop):
            shape = len(rows), max(map(len, rows)) - 1
            x, y = np.zeros(shape, np.int32), np.full(shape, NO_TARGET, np.int32)
            for number, row in enumerate(rows):
                x[number, : len(row) - 1], y[number, : len(row) - 1] = row[:-1], row[1:]
            stats.batches += 1
            stats.windows += len(rows)
            stats.padded_tokens += y.size + len(rows) - sum(map(len, rows))
            yield (x, y), replace(stats)
        yield None, stats

    def _rows(self, stats: Stats, stop: threading.Event) -> Iterator[list[Ids]]:
        """Yield the windows of each batch, before they are padded."""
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
                    tokens += len(window) + _ARRAY_OVERHEAD
            if tokens >= _POOL_TOKENS:
                pool = yield from self._full_batches(pool, pools)
                tokens, pools = 0, pools + 1
        if pool := (yield from self._full_batches(pool, pools)):
            yield pool

    def _full_batches(self, pool: list[Ids], number: int) -> Generator[list[Ids], None, list[Ids]]:
        """Yield the full batches of the pool with this `number`, and return the other windows."""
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
    """Yield the batches of the pass with this `number`, which a background thread prepares."""
    if number and isinstance(sampler.documents, Iterator):
        raise ValueError(
            "the documents are an iterator that has been read already: for several passes, give a "
            "list or a Corpus"
        )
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
                    raise DataError(
                        f"no batch can be made, because no window has {sampler.min_block_size} "
                        "tokens: give more text, or lower min_block_size"
                    )
                return
            yield batch
        raise item
    finally:
        stop.set()
        with suppress(Empty):
            ready.get_nowait()  # The thread may be waiting in `put`, so make room for it.
        thread.join(1)  # The user's own iterator may be stuck, so wait only for a second.
