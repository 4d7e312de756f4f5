"""Measures tokkit phase by phase, on the corpus and the machine at hand.

It also reads the process's peak memory, and lists the default corpus: Python's standard library.
"""

import copy
import re
import sys
import sysconfig
import tempfile
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokkit import bpe, unigram
from tokkit._corpus import scheduling
from tokkit._corpus.corpus import Corpus, as_corpus, files_of, stored_size
from tokkit._corpus.scheduling import scan
from tokkit._counts.counting import count_words
from tokkit._counts.word_counts import WordCounts
from tokkit._encoding.batches import encode_corpus
from tokkit._pretokenize.splitter import Splitter, pipeline_from_options
from tokkit._runtime import limits
from tokkit._runtime.forks import cached_property
from tokkit._runtime.resources import Resources
from tokkit._tokenizer import Tokenizer
from tokkit.data import write_shards

PHASES = ("reading", "parsing", "counting", "merging", "encoding", "sharding", "unigram")


@dataclass(frozen=True)
class Measurement:
    phase: str
    seconds: float
    bytes: int  # Reading counts the bytes as stored, and the other phases count bytes of text.
    peak_bytes: int | None
    times_reading: float  # `seconds`, divided by the seconds that reading the files took

    @property
    def mb_per_second(self) -> float:
        return self.bytes / 1e6 / self.seconds


@dataclass
class Phases:
    """Runs the phases on one corpus. A result that later phases need is computed only once."""

    corpus: Corpus
    vocab_size: int
    splitting: dict[str, Any]  # pattern, special_tokens and normalize
    workers: int

    def __post_init__(self) -> None:
        self.corpus = as_corpus(self.corpus)  # It warns now, and not in each phase.

    def measure(
        self, phases: Collection[str], run: Callable[[Callable[[], object]], object]
    ) -> Iterator[Measurement]:
        """Time reading, and then each of `phases`.

        `run` is given each phase's work to call, so that it can wrap the work in a profiler.
        Whatever a phase needs from earlier phases is prepared before its clock starts.
        """
        stored = stored_size(self.corpus)
        if stored is None:
            raise ValueError("each phase reads the input again, so it must be a file, not a pipe")
        # Each phase has two functions: one prepares its input, and the other does the timed work.
        plan: dict[str, tuple[Callable[[], object], Callable[[], object]]] = {
            "reading": (lambda: None, self._read),
            "parsing": (lambda: None, lambda: self._text_size),
            "counting": (lambda: None, lambda: self._counts),
            "merging": (lambda: self._counts, lambda: self._tokenizer),
            "encoding": (lambda: self._tokenizer, self._encode),
            "sharding": (lambda: self._tokenizer, self._shard),
            "unigram": (lambda: self._counts, self._train_unigram),
        }
        times: list[float] = []
        for phase in sorted({"reading", *phases}, key=PHASES.index):
            prepare, work = plan[phase]
            prepare()
            reset_peak()
            started = time.perf_counter()
            run(work)
            seconds, peak = time.perf_counter() - started, peak_bytes()
            size = stored if phase == "reading" else self._text_size
            times.append(seconds)
            yield Measurement(phase, seconds, size, peak, seconds / times[0])

    def _read(self) -> None:
        for file in files_of(self.corpus):
            with file.open() as stream:
                while stream.read(limits.BLOCK_SIZE):
                    pass

    @cached_property
    def _text_size(self) -> int:
        cutter = Splitter(pipeline_from_options(**self.splitting)).cutter
        schedule = scheduling.for_mapping(self.corpus, cutter, Resources(self.workers))
        size = sum(scan(lambda block: len(block.data), schedule))
        if not size:
            raise ValueError("the input holds no text to measure on: name a file that has some")
        return size

    @cached_property
    def _counts(self) -> WordCounts:
        return count_words(self.corpus, **self.splitting, max_workers=self.workers)

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return bpe.train(self._counts, self.vocab_size, **self.splitting, max_workers=self.workers)

    def _encode(self) -> None:
        encoding = self._cold_tokenizer()._encoding("match")
        deque(encode_corpus(encoding, self.corpus, Resources(self.workers)), maxlen=0)

    def _shard(self) -> None:
        tokenizer = self._cold_tokenizer()
        end = next(iter(tokenizer.special_tokens), None)
        with tempfile.TemporaryDirectory() as folder:
            write_shards(self.corpus, tokenizer, folder, end_token=end, max_workers=self.workers)

    def _train_unigram(self) -> None:
        unigram.train(self._counts, self.vocab_size, **self.splitting, max_workers=self.workers)

    def _cold_tokenizer(self) -> Tokenizer:
        """A copy has empty caches, so one phase can't speed up the next."""
        return copy.copy(self._tokenizer)


def reset_peak() -> None:
    """Start a new peak. Only Linux can: elsewhere it stays the highest since the process began."""
    with suppress(OSError), open("/proc/self/clear_refs", "r+b", buffering=0) as control:
        control.write(b"5")


def peak_bytes() -> int | None:
    with suppress(OSError):
        if found := re.search(rb"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_bytes()):
            return int(found[1]) * 1024
    if sys.platform == "win32":
        return None

    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


# Installed packages differ between machines, and the tests hold broken encodings on purpose.
_LEFT_OUT = {"site-packages", "dist-packages", "test", "tests", "idle_test", "__pycache__"}


def standard_library() -> list[Path]:
    """The source files of Python's standard library, about 11 MB."""
    root = Path(sysconfig.get_path("stdlib"))
    files = _sources(root)
    if not files:
        raise ValueError(f"{root} holds no Python source to measure on: name a file")
    return files


def _sources(folder: Path) -> list[Path]:
    found = sorted(folder.glob("*.py"))
    for child in sorted(folder.glob("*/")):
        if child.is_dir() and child.name not in _LEFT_OUT:
            found += _sources(child)
    return found
