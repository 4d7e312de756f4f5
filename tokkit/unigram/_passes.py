"""Passes over the counted words, on threads. No result depends on the order of the words."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from tokkit._corpus.corpus import CorpusLike
from tokkit._counts.counting import words_to_train_on
from tokkit._counts.word_counts import WordCounts
from tokkit._counts.words import Words
from tokkit._kernels.common.trie import Trie
from tokkit._kernels.unigram.lattice import Lattice
from tokkit._model import TextPipeline
from tokkit._model.algorithms import Scores
from tokkit._runtime.arrays import Indices
from tokkit._runtime.lender import Lender
from tokkit._runtime.memory import Cost
from tokkit._runtime.progress import Meter
from tokkit._runtime.resources import Resources

Result = TypeVar("Result")

# Training treats a longer word as several words. That bounds the memory of a lattice, and the wait
# for Ctrl-C.
LONGEST_WORD = 1 << 14
BATCH_BYTES = 1 << 17  # A thread takes about this many bytes of words at once.
MAX_DISTINCT_BYTES = 2**31 - 2  # The substring finder keeps positions as int32.
MAX_TEXT_BYTES = 1 << 50  # Below this, counts are exact as floats and their sums fit in int64.
_LOWEST_SCORE = -170.0  # The lattice takes probabilities down to 2**-256, which is about e**-177.


class Passes:
    """The distinct words of a corpus with their counts, and the threads that work through them."""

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
        """Count a corpus's words. `most_tokens` is about the largest the vocabulary will get."""
        resources.budget.check_vocabulary(_cost(most_tokens))
        return cls.within(words_to_train_on(corpus, pipeline, resources), resources, most_tokens)

    @classmethod
    def within(cls, words: Words, resources: Resources, most_tokens: int) -> "Passes":
        """Take counted words, without the rarest if the memory budget calls for that."""
        cost = _cost(most_tokens)
        resources.budget.check_vocabulary(cost)
        return cls(words.within(resources.budget, cost, MAX_DISTINCT_BYTES), resources)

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
        """The E step: how often each token is expected to occur, given the scores.

        The counts are multiplied by `scale` and summed as integers, so the order of the additions
        can't matter. No token occurs more often than there are bytes, so each sum stays under
        2**61.
        """
        scale = 2.0 ** (61 - max(self.text_bytes.bit_length(), 20))
        lattice = Lattice(trie, probabilities(scores), scale, dropout, seed)

        def add(batch: Words, sums: Indices) -> None:
            lattice.add_expected(*batch, sums)

        return self.total(add, (len(scores),), meter) / scale

    def total(
        self, add: Callable[[Words, Indices], object], shape: tuple[int, ...], meter: Meter
    ) -> Indices:
        """A sum over all words. `add` adds one batch's numbers to an array of the given shape."""
        arrays = Lender(lambda: np.zeros(shape, np.int64))  # one for each thread

        def add_batch(batch: Words) -> None:
            with arrays.borrowed() as sums:
                add(batch, sums)

        for _ in self.map(add_batch, self.words, meter):
            pass
        return sum(arrays.made, np.zeros(shape, np.int64))


def _cost(most_tokens: int) -> Cost:
    return Cost(per_byte=16, per_word=40, fixed=800 * most_tokens)


def probabilities(scores: Scores) -> Scores:
    """Turn scores into probabilities that add up to 1, none of them too small for the lattice.

    The scores of a loaded tokenizer may be any numbers. tokkit's own change only by rounding.
    """
    weights = np.exp(scores - scores.max())
    normalized: Scores = np.maximum(weights / weights.sum(), np.exp(_LOWEST_SCORE))
    return normalized


def _without_long_words(words: Words) -> Words:
    """Divide each word of over `LONGEST_WORD` bytes into words that each keep its count."""
    splits = []
    for word in np.flatnonzero(np.diff(words.offsets) > LONGEST_WORD).tolist():
        start, end = words.offsets[word : word + 2].tolist()
        splits.append(np.arange(start + LONGEST_WORD, end, LONGEST_WORD))
    if not splits:
        return words
    positions = np.concatenate(splits)
    for _ in range(3):  # Step back over UTF-8 continuation bytes, to the start of a character.
        positions -= words.data[positions] & 0xC0 == 0x80
    after = words.offsets.searchsorted(positions)
    offsets = np.insert(words.offsets, after, positions)
    return Words(words.data, offsets, np.insert(words.counts, after, words.counts[after - 1]))
