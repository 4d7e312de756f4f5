"""Passes over the counted words, on threads. No result depends on the order of the words."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from tokkit._corpus.corpus import CorpusLike
from tokkit._counts.counting import words_to_train_on
from tokkit._counts.word_counts import WordCounts
from tokkit._counts.words import Words
from tokkit._kernels.lattice import Lattice
from tokkit._kernels.trie import Trie
from tokkit._model import TextPipeline
from tokkit._model.scores import Scores
from tokkit._runtime.memory import Cost
from tokkit._runtime.progress import Meter
from tokkit._runtime.resources import Resources
from tokkit._runtime.workers import Lender

Result = TypeVar("Result")

# A longer word is trained on in pieces, which bounds a lattice's memory and the wait for Ctrl-C.
LONGEST_WORD = 1 << 14
BATCH_BYTES = 1 << 17
MAX_DISTINCT_BYTES = 2**31 - 2
MAX_TEXT_BYTES = 1 << 50
_LOWEST_SCORE = -170.0  # the lattice takes probabilities down to 2**-256


class Passes:
    def __init__(self, words: Words, resources: Resources) -> None:
        if (np.diff(words.offsets) * words.counts.astype(np.float64)).sum() > MAX_TEXT_BYTES:
            raise OverflowError("the counts are too large: the text would have over 2**50 bytes")
        self.words = _without_long_words(words)
        self.workers, self._resources = resources.threads(), resources
        self.text_bytes = int(np.diff(words.offsets) @ words.counts)

    @classmethod
    def over(
        cls,
        corpus: CorpusLike | WordCounts,
        pipeline: TextPipeline,
        resources: Resources,
        most_tokens: int,
    ) -> "Passes":
        """`most_tokens` is about the largest that the vocabulary will be at any time."""
        cost = Cost(per_byte=16, per_word=40, fixed=800 * most_tokens)
        resources.budget.check_vocabulary(cost)
        words = words_to_train_on(corpus, pipeline, resources)
        words = words.within(resources.budget, cost, MAX_DISTINCT_BYTES)
        return cls(words, resources)

    def meter(self, phase: str, unit: str, total: int) -> Meter:
        return self._resources.meter(phase, unit, total, self.workers.count)

    def map(
        self, function: Callable[[Words], Result], words: Words, meter: Meter
    ) -> Iterator[Result]:
        """The function's result for each batch of `words`, in order."""
        batches = words.batches(BATCH_BYTES)
        for result in self.workers.map(function, batches, while_waiting=meter.add):
            meter.add()
            yield result

    def expected_counts(
        self, trie: Trie, scores: Scores, meter: Meter, dropout: float = 0, seed: int = 0
    ) -> Scores:
        """The E step. No token can occur more often than there are bytes, so no sum overflows."""
        scale = 2.0 ** (61 - max(self.text_bytes.bit_length(), 20))
        lattice = Lattice(trie, probabilities(scores), scale, dropout, seed)
        sums = Lender(lambda: np.zeros(len(scores), np.int64))

        def add_batch(batch: Words) -> None:
            with sums.borrowed() as expected:
                lattice.add_expected(*batch, expected)

        for _ in self.map(add_batch, self.words, meter):
            pass
        return sum(sums.made, np.zeros(len(scores), np.int64)) / scale


def probabilities(scores: Scores) -> Scores:
    """A file's scores may be any numbers. Ours need no change beyond rounding."""
    weights = np.exp(scores - scores.max())
    shares: Scores = np.maximum(weights / weights.sum(), np.exp(_LOWEST_SCORE))
    return shares


def _without_long_words(words: Words) -> Words:
    """Cut each long word, between two characters."""
    cuts = []
    for word in np.flatnonzero(np.diff(words.offsets) > LONGEST_WORD).tolist():
        start, end = words.offsets[word : word + 2].tolist()
        cuts.append(np.arange(start + LONGEST_WORD, end, LONGEST_WORD))
    if not cuts:
        return words
    places = np.concatenate(cuts)
    for _ in range(3):
        places -= words.data[places] & 0xC0 == 0x80
    after = words.offsets.searchsorted(places)
    offsets = np.insert(words.offsets, after, places)
    return Words(words.data, offsets, np.insert(words.counts, after, words.counts[after - 1]))
