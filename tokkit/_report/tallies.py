"""Makes the one pass over a corpus, and adds up all that the figures need, block by block."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from tokkit._corpus import scheduling
from tokkit._corpus.corpus import Corpus, files_of, finish_reading, parts, stored_size, with_labels
from tokkit._corpus.records import LabelledBlock
from tokkit._corpus.scheduling import scan
from tokkit._pretokenize.blocks import DOCUMENT_END, FILLER, Block
from tokkit._pretokenize.cuts import Cutter
from tokkit._pretokenize.unicode import CharacterTable, code_points
from tokkit._report.candidate import Candidate, CommonCutter, Failure, Trial
from tokkit._runtime import limits
from tokkit._runtime.arrays import Indices, as_array
from tokkit._runtime.errors import DataError
from tokkit._runtime.escaping import printable
from tokkit._runtime.progress import Meter
from tokkit._runtime.resources import Resources

# A character is whitespace, or belongs to a run that makes one word, or is a word by itself.
_SPACE, _IN_RUN, _ALONE = 1, 2, 3
_KINDS = CharacterTable({r"\s": _SPACE, r"[\p{Han}\p{Hiragana}\p{Katakana}]": _ALONE}, _IN_RUN)


class WordTally(NamedTuple):
    """Counts whitespace-separated words, as a word processor does.

    These are not the words of a pattern, which "word" means everywhere else in tokkit. Here each
    Han or kana character is a word, and so is each other run of characters between whitespace.
    """

    total: int = 0
    # A run that spans two blocks is counted in both. These flags let `followed_by` correct that.
    starts_in_run: bool = False
    ends_in_run: bool = False

    def followed_by(self, other: "WordTally") -> "WordTally":
        total = self.total + other.total - (self.ends_in_run and other.starts_in_run)
        return WordTally(total, self.starts_in_run, other.ends_in_run)


def tally_words(text: bytearray) -> WordTally:
    """Count the words of a block that is not empty, and whose only gaps are ends of documents."""
    text = text.replace(bytes([DOCUMENT_END]), b" ")
    kinds = _KINDS.look_up(as_array(text) if text.isascii() else code_points(text.decode()))
    in_run = kinds == _IN_RUN
    runs = np.count_nonzero(np.diff(in_run, prepend=False, append=False)) // 2
    count = runs + np.count_nonzero(kinds == _ALONE)
    return WordTally(int(count), bool(in_run[0]), bool(in_run[-1]))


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


MAX_GROUPS = 2000  # Each group holds a count for every token of every tokenizer.
_MAX_BLOCKS_WAITING = 16


def tally_groups(
    name: str, corpus: Corpus, key: str, candidates: Sequence[Candidate], resources: Resources
) -> dict[str, CorpusTally]:
    """The groups come in the order of their names."""

    def measured(task: tuple[str, list[str]]) -> tuple[str, Measured]:
        return task[0], measure(candidates, Block.of(task[1]))

    tallies: dict[str, CorpusTally] = {}
    workers, phase = resources.threads(), f"encoding {printable(name)}"
    with resources.meter(phase, "bytes", stored_size(corpus), workers.count) as meter:
        for group, block in workers.map(measured, _batches(corpus, key, meter)):
            if group not in tallies:
                tallies[group] = CorpusTally(list(map(TokenTally, candidates)))
            tallies[group].add(block)
    if not tallies:
        raise DataError(f"the corpus {name!r} has no records to group by {key!r}")
    return dict(sorted(tallies.items()))


def _batches(corpus: Corpus, key: str, meter: Meter) -> Iterator[tuple[str, list[str]]]:
    """Each group's documents in their order, at most about a block at a time."""
    waiting: dict[str, list[str]] = {}
    sizes: dict[str, int] = {}
    total = 0
    for group, text in _labelled_documents(corpus, key, meter):
        if group not in sizes and "\n" in group:
            start = group.partition("\n")[0][:40]
            raise DataError(
                f"a value of {key!r} has a line break, after {start!r}: group by a field of short "
                "names"
            )
        waiting.setdefault(group, []).append(text)
        sizes[group] = sizes.get(group, 0) + len(text) + 1
        total += len(text) + 1
        if len(sizes) > MAX_GROUPS:
            raise DataError(
                f"{key!r} has over {MAX_GROUPS:,} different values: group by a field that has fewer"
            )
        if total > _MAX_BLOCKS_WAITING * limits.BLOCK_SIZE:
            group = max(sizes, key=sizes.__getitem__)
        elif sizes[group] < limits.BLOCK_SIZE:
            continue
        yield group, waiting.pop(group)
        total, sizes[group] = total - sizes[group], 0
    yield from waiting.items()


def _labelled_documents(corpus: Corpus, key: str, meter: Meter) -> Iterator[tuple[str, str]]:
    """Yield each record's value of `key`, and its text."""
    if plain := next((file for file in files_of(corpus) if file.format == "text"), None):
        raise DataError(f"{plain.path} is plain text, so it has no {key!r} to group by")
    bad_records = 0
    for part in parts(with_labels(corpus, key), Cutter()):
        for block in part.blocks():
            meter.add(block.source_bytes, block.documents)
            bad_records += block.bad_records
            if isinstance(block, LabelledBlock):
                yield from zip(block.labels, block.texts(), strict=True)
            elif block.data:  # It comes from a pipe, an archive or a WET file.
                raise DataError(f"the corpus has plain text, which has no {key!r} to group by")
    finish_reading(corpus, bad_records)
