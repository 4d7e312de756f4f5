"""Makes the one pass over a corpus, and adds up all that the figures need, block by block."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from tokkit._corpus import scheduling
from tokkit._corpus.corpus import Corpus, stored_size
from tokkit._corpus.scheduling import scan
from tokkit._pretokenize.blocks import FILLER, Block
from tokkit._report.candidate import Candidate, Trial
from tokkit._report.cuts import CommonCutter
from tokkit._report.round_trips import Failure
from tokkit._report.words import WordTally, tally_words
from tokkit._runtime.arrays import Indices
from tokkit._runtime.escaping import printable
from tokkit._runtime.resources import Resources


class TokenTally:
    """The running totals of one tokenizer on one corpus."""

    def __init__(self, candidate: Candidate) -> None:
        self.counts: Indices = np.zeros(candidate.id_limit, np.int64)  # by id
        self.seconds = 0.0
        self.failures = 0
        self.first_failure: Failure | None = None
        self._candidate = candidate
        self._open = candidate.round_trip()  # of the document that the next block starts in

    def add(self, trial: Trial, first_document: int) -> None:
        self.counts[: len(trial.counts)] += trial.counts
        self.seconds += trial.seconds
        self._open.add(trial.first)
        if trial.last is None:
            return
        changed = self._open.finish()
        failures = trial.failures if changed is None else [Failure(0, changed), *trial.failures]
        self.failures += len(failures)
        if failures and self.first_failure is None:
            index, character = failures[0]
            self.first_failure = Failure(first_document + index, character)
        self._open = self._candidate.round_trip()
        self._open.add(trial.last)


@dataclass
class CorpusTally:
    tokens: list[TokenTally]  # one for each candidate
    documents: int = 0
    size: int = 0  # in bytes
    words: WordTally = field(default_factory=WordTally)  # whitespace-separated, not a pattern's

    def add(self, block: "Measured") -> None:
        for tally, trial in zip(self.tokens, block.trials, strict=True):
            tally.add(trial, self.documents)
        self.documents += block.documents
        self.size += block.size
        self.words = self.words.followed_by(block.words)


def tally_corpus(
    name: str, corpus: Corpus, candidates: Sequence[Candidate], resources: Resources
) -> CorpusTally:
    tally = CorpusTally(list(map(TokenTally, candidates)))
    cutter = CommonCutter(cutters=tuple(each.encoding.splitter.cutter for each in candidates))
    schedule = scheduling.for_mapping(corpus, cutter, resources)
    phase = f"encoding {printable(name)}"
    with resources.meter(phase, "bytes", stored_size(corpus), schedule.workers.count) as meter:
        for measured in scan(partial(measure, candidates), schedule, meter):
            tally.add(measured)
    return tally


class Measured(NamedTuple):
    """What one block adds to a `CorpusTally`."""

    trials: list[Trial]
    documents: int
    size: int
    words: WordTally


def measure(candidates: Sequence[Candidate], block: Block) -> Measured:
    text = block.data.replace(bytes([FILLER]), b"")
    return Measured(
        [candidate.try_on(block, text) for candidate in candidates],
        block.documents,
        len(text) - block.documents,
        tally_words(text),
    )
