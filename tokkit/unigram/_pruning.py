"""`prune` and `filter`: remove the tokens that would be missed least, or that score least."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tokkit._corpus.corpus import CorpusLike
from tokkit._counts.word_counts import WordCounts
from tokkit._counts.words import Words
from tokkit._kernels.encode.unigram_segmenter import UnigramSegmenter
from tokkit._model.algorithms import Scores
from tokkit._runtime.errors import DataError, check_fraction, check_integer
from tokkit._runtime.progress import Meter, ProgressOption
from tokkit._runtime.resources import Resources
from tokkit._runtime.workers import Client
from tokkit._tokenizer import Tokenizer
from tokkit.unigram._passes import Passes, probabilities
from tokkit.unigram._vocabulary import (
    Vocabulary,
    scores_from,
    smaller_size,
    take_apart,
    with_vocabulary,
)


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
    """Shrink a Unigram tokenizer by removing the tokens that would be missed least.

    Each round fits the scores to the corpus by expectation-maximization (EM), and then removes some
    tokens. Bytes, special tokens and required tokens always stay. The tokens get new ids.

    Args:
        tok: the Unigram tokenizer to start from. It is not changed.
        corpus: as in `tokkit.unigram.generate`.
        vocab_size: the number of tokens to keep, including the 256 bytes and the special tokens.
            With the tokenizer's present size, this only fits the scores.
        shrink_factor: the fraction of the tokens that each round keeps.
        em_iterations: the number of EM steps in each round, and after the last round.
        dropout: the probability that EM ignores an occurrence of a token of several bytes. This
            fits the scores to sampling with `Tokenizer.encode(dropout=...)`.
        seed: chooses the occurrences that `dropout` ignores.
        max_workers: as in `tokkit.bpe.train`.
        client: as in `tokkit.bpe.train`.
        max_memory: as in `tokkit.bpe.train`.
        progress: as in `tokkit.bpe.train`.

    Raises:
        ValueError: if `tok` is not Unigram, or has fewer than `vocab_size` tokens.
        DataError: if the corpus has no text.

    Example:
        >>> corpus = tokkit.Corpus.from_texts(["low lower lowest slow slower"] * 10)
        >>> seed = tokkit.unigram.generate(corpus, 280)
        >>> tokkit.unigram.prune(seed, corpus, 260).vocab_size
        260
    """
    vocabulary, pipeline = take_apart(tok)
    rules = PruneRules(shrink_factor, em_iterations, dropout, seed)
    size = smaller_size(vocab_size, vocabulary, pipeline)
    resources = Resources(max_workers, client, max_memory, progress)
    passes = Passes.over(corpus, pipeline, resources, tok.vocab_size)
    if not passes.text_bytes:
        raise DataError("the corpus has no text, and prune needs some to choose the tokens to keep")
    return with_vocabulary(tok, prune_to(vocabulary, passes, size, rules))


def filter(
    tok: Tokenizer, vocab_size: int | None = None, *, min_score: float | None = None
) -> Tokenizer:
    """Drop the tokens of a Unigram tokenizer that score lowest, without reading a corpus.

    Bytes, special tokens and required tokens always stay. The remaining tokens keep their scores,
    rounded to multiples of 1/256, but get new ids. Give `vocab_size`, `min_score` or both.

    Args:
        tok: the Unigram tokenizer to start from. It is not changed.
        vocab_size: the number of tokens at which to stop dropping, including the 256 bytes and the
            special tokens.
        min_score: the lowest log probability that is sure to be kept, such as -14. With it, only
            tokens that score less are dropped.

    Raises:
        ValueError: if `tok` is not Unigram, or has fewer than `vocab_size` tokens.

    Example:
        >>> corpus = tokkit.Corpus.from_texts(["low lower lowest slow slower"] * 10)
        >>> tok = tokkit.unigram.train(corpus, 260)
        >>> tokkit.unigram.filter(tok, 258).vocab_size
        258
    """
    vocabulary, pipeline = take_apart(tok)
    if vocab_size is None and min_score is None:
        raise ValueError("say what to drop, with vocab_size, min_score or both")
    size = 0 if vocab_size is None else smaller_size(vocab_size, vocabulary, pipeline)
    if min_score is not None:
        if math.isnan(min_score):
            raise ValueError("min_score must be a log probability, such as -14, not nan")
        size = max(size, int((vocabulary.fixed | (vocabulary.scores >= min_score)).sum()))
    kept = vocabulary.only(vocabulary.best(size, vocabulary.scores))
    return with_vocabulary(tok, kept)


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
    scores = vocabulary.scores  # `vocabulary.scores` keeps the starting scores until the end.
    draws = np.random.SeedSequence(rules.seed)
    with passes.meter("pruning", "EM steps", len(sizes) * rules.em_iterations) as meter:
        for next_size in [*sizes[1:], None]:  # The last round only fits the scores.
            for step in draws.spawn(rules.em_iterations):
                seed = int(step.generate_state(1, np.uint64)[0])
                counts = passes.expected_counts(vocabulary.trie, scores, meter, rules.dropout, seed)
                scores = scores_from(counts)
                meter.add(1)
            if next_size is not None:
                priorities = losses(vocabulary, scores, counts, passes, meter)
                priorities += _starting_credit(
                    vocabulary.scores, counts.sum(), next_size / size - 1
                )
                stays = vocabulary.best(next_size, priorities)
                vocabulary, scores = vocabulary.only(stays), scores[stays]
    return replace(vocabulary, scores=scores)


def _starting_credit(first_scores: Scores, total: float, surplus: float) -> Scores:
    """Extra priority for each token, in proportion to its probability before pruning began.

    While the vocabulary has room for most words whole, EM gives no count to the substrings that
    they have in common. Those must not be removed before the rare words are, or nothing would be
    left to write the rare words with. `surplus` is the fraction by which the vocabulary will still
    be too large after this round, so the credit fades to zero.
    """
    credit: Scores = 2 * surplus * total * probabilities(first_scores)
    return credit


def losses(
    vocabulary: Vocabulary, scores: Scores, counts: Scores, passes: Passes, meter: Meter
) -> Scores:
    """For each token, how many more tokens the corpus would take without it.

    Each occurrence is assumed to be replaced by the best other way to write the token. This measure
    compresses a little better than the loss of likelihood, which SentencePiece uses.
    """
    segmenter = UnigramSegmenter(vocabulary.trie, scores)

    def extra_tokens(batch: Words) -> Scores:
        _, ends = segmenter.segment_all(batch.data, batch.offsets, in_parts=True)
        return np.diff(ends) - 1.0

    extra = np.concatenate(list(passes.map(extra_tokens, Words.of(vocabulary.tokens), meter)))
    loss: Scores = counts * extra
    return loss
