"""`prune` and `filter`: remove the tokens that would be missed least, or that score least."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tokkit._corpus.corpus import CorpusLike
from tokkit._counts.word_counts import WordCounts
from tokkit._counts.words import Words
from tokkit._kernels.unigram_segmenter import UnigramSegmenter
from tokkit._model.scores import Scores
from tokkit._runtime.errors import DataError, check_fraction, check_integer
from tokkit._runtime.progress import Meter, ProgressOption
from tokkit._runtime.resources import Resources
from tokkit._runtime.workers import Client
from tokkit._tokenizer import Tokenizer
from tokkit.unigram._passes import Passes, probabilities
from tokkit.unigram._sizes import smaller_size
from tokkit.unigram._vocabulary import Vocabulary, scores_from, take_apart


def prune(
    tok: Tokenizer,
    corpus: CorpusLike | WordCounts,
    vocab_size: int,
    *,
    shrink_factor: float = 0.75,
    em_iterations: int = 2,
    dropout: float = 0.0,
    seed: int = 0,
    max_workers: int | None = None,
    client: Client | None = None,
    max_memory: int | str | None = None,
    progress: ProgressOption = None,
) -> Tokenizer:
    """Shrink a tokenizer in rounds: fit the scores, then remove the tokens that save the least.

    With the tokenizer's own `vocab_size`, this only fits the scores.

    Args:
        shrink_factor: the share of the tokens that each round leaves.
        em_iterations: the EM steps in each round, and after the last.
        dropout: the chance that EM overlooks an occurrence of a token of several bytes. It suits
            the scores to sampling with `Tokenizer.encode(dropout=)`.
        seed: for `dropout`.
    """
    vocabulary, pipeline = take_apart(tok)
    rules = PruneRules(shrink_factor, em_iterations, dropout, seed)
    size = smaller_size(vocab_size, vocabulary, pipeline)
    resources = Resources(max_workers, client, max_memory, progress)
    passes = Passes.over(corpus, pipeline, resources, tok.vocab_size)
    if not passes.text_bytes:
        raise DataError("the corpus has no text, so nothing tells which tokens to keep")
    return prune_to(vocabulary, passes, size, rules).to_tokenizer(pipeline)


def filter(
    tok: Tokenizer, vocab_size: int | None = None, *, min_score: float | None = None
) -> Tokenizer:
    """Drop the tokens of lowest score, down to `vocab_size`. The other scores stay as they are.

    With `min_score`, only tokens that score less are dropped. Bytes and required tokens never are.
    """
    vocabulary, pipeline = take_apart(tok)
    if vocab_size is None and min_score is None:
        raise ValueError("say what to drop, with vocab_size, min_score or both")
    size = 0 if vocab_size is None else smaller_size(vocab_size, vocabulary, pipeline)
    if min_score is not None:
        if math.isnan(min_score):
            raise ValueError("min_score must be a log probability, such as -14, not nan")
        size = max(size, int((vocabulary.fixed | (vocabulary.scores >= min_score)).sum()))
    return vocabulary.only(vocabulary.best(size, vocabulary.scores)).to_tokenizer(pipeline)


@dataclass(frozen=True)
class PruneRules:
    shrink_factor: float
    em_iterations: int
    dropout: float
    seed: int

    def __post_init__(self) -> None:
        if check_fraction("shrink_factor", self.shrink_factor) in (0, 1):
            raise ValueError(f"shrink_factor must be above 0 and below 1, not {self.shrink_factor}")
        check_integer("em_iterations", self.em_iterations, 1)
        check_fraction("dropout", self.dropout)
        check_integer("seed", self.seed, 0)


def prune_to(vocabulary: Vocabulary, passes: Passes, size: int, rules: PruneRules) -> Vocabulary:
    sizes = [len(vocabulary)]
    while sizes[-1] > size:
        sizes.append(max(int(sizes[-1] * rules.shrink_factor), size))
    scores = vocabulary.scores  # those in `vocabulary` stay as they were at the start
    draws = np.random.SeedSequence(rules.seed)
    with passes.meter("pruning", "EM steps", len(sizes) * rules.em_iterations) as meter:
        for next_size in [*sizes[1:], None]:
            for step in draws.spawn(rules.em_iterations):
                seed = int(step.generate_state(1, np.uint64)[0])
                counts = passes.expected_counts(vocabulary.trie, scores, meter, rules.dropout, seed)
                scores = scores_from(counts)
                meter.add(1)
            if next_size is not None:
                merits = losses(vocabulary, scores, counts, passes, meter)
                merits += _promise(vocabulary.scores, counts.sum(), next_size / size - 1)
                stays = vocabulary.best(next_size, merits)
                vocabulary, scores = vocabulary.only(stays), scores[stays]
    return replace(vocabulary, scores=scores)


def _promise(first_scores: Scores, total: float, surplus: float) -> Scores:
    """Credit for the count that a token had at the start, which fades with the surplus of tokens.

    While there is room for most words whole, EM gives their common parts no count. Those parts must
    not go before the rare words do, or nothing would be left to stand in for them.
    """
    promise: Scores = 2 * surplus * total * probabilities(first_scores)
    return promise


def losses(
    vocabulary: Vocabulary, scores: Scores, counts: Scores, passes: Passes, meter: Meter
) -> Scores:
    """How many more tokens the corpus would take without each token, if its best parts stood in.

    This compresses a little better than the loss of likelihood, which SentencePiece uses.
    """
    segmenter = UnigramSegmenter(vocabulary.trie, scores)

    def extra_tokens(batch: Words) -> Scores:
        _, ends = segmenter.segment_all(batch.data, batch.offsets, in_parts=True)
        return np.diff(ends) - 1.0

    extra = np.concatenate(list(passes.map(extra_tokens, Words.of(vocabulary.tokens), meter)))
    merits: Scores = counts * extra
    return merits
