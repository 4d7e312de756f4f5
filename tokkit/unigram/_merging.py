"""`merge`: grows a vocabulary by joining the tokens that most often stand side by side."""

from collections.abc import Iterable

import numpy as np

from tokkit._corpus.corpus import CorpusLike
from tokkit._counts.word_counts import WordCounts
from tokkit._counts.words import Words
from tokkit._kernels.encode.unigram_segmenter import UnigramSegmenter
from tokkit._model.token_rules import TokenRules
from tokkit._runtime.arrays import Indices
from tokkit._runtime.progress import Meter, ProgressOption
from tokkit._runtime.resources import Resources
from tokkit._runtime.workers import Client
from tokkit._tokenizer import Tokenizer
from tokkit.unigram._passes import Passes
from tokkit.unigram._vocabulary import (
    Vocabulary,
    ordinary_size,
    scores_from,
    take_apart,
    warn_if_too_small,
    with_vocabulary,
)

# Pairs overlap, so they are counted afresh each time the vocabulary has grown by this fraction.
_GROWTH = 0.1
# Pairs are sorted in this many ranges of keys. That keeps each call short, so Ctrl-C is seen soon.
_KEY_RANGES = 64


def merge(
    tok: Tokenizer,
    corpus: CorpusLike | WordCounts,
    vocab_size: int,
    *,
    allow: str | Iterable[str] | None = None,
    max_token_length: int = 32,
    max_workers: int | None = None,
    client: Client | None = None,
    max_memory: int | str | None = None,
    progress: ProgressOption = None,
) -> Tokenizer:
    """Grow a Unigram tokenizer by joining the tokens that most often stand side by side in a word.

    The scores are fitted again as the vocabulary grows. The tokens get new ids.

    Args:
        tok: the Unigram tokenizer to start from. It is not changed.
        corpus: as in `tokkit.unigram.generate`.
        vocab_size: the number of tokens to reach, including the 256 bytes and the special tokens.
            If the pairs run out first, tokkit warns.
        allow: regexes and named shapes, one of which each new token must match in full. None allows
            any token.
        max_token_length: the most bytes that a new token may have, up to 255.
        max_workers: as in `tokkit.bpe.train`.
        client: as in `tokkit.bpe.train`.
        max_memory: as in `tokkit.bpe.train`.
        progress: as in `tokkit.bpe.train`.

    Raises:
        ValueError: if `tok` is not Unigram, or already has more than `vocab_size` tokens.

    Example:
        >>> corpus = tokkit.Corpus.from_texts(["low lower lowest slow slower"] * 10)
        >>> small = tokkit.unigram.train(corpus, 258)
        >>> tokkit.unigram.merge(small, corpus, 260).vocab_size
        260
    """
    vocabulary, pipeline = take_apart(tok)
    rules = TokenRules.of(allow, max_token_length)
    size = ordinary_size(vocab_size, pipeline, 0)
    if size < len(vocabulary):
        raise ValueError(
            f"the tokenizer already has {len(vocabulary) + len(pipeline.added_tokens):,} tokens, "
            f"more than vocab_size={vocab_size:,}: to make it smaller, use prune or filter"
        )
    resources = Resources(max_workers, client, max_memory, progress)
    passes = Passes.over(corpus, pipeline, resources, vocab_size)
    grown = grow_to(vocabulary, passes, size, rules)
    warn_if_too_small(grown, pipeline, size, "pair")
    return with_vocabulary(tok, grown)


def grow_to(vocabulary: Vocabulary, passes: Passes, size: int, rules: TokenRules) -> Vocabulary:
    """Add tokens until there are `size`, or until no pair is left that the rules admit."""
    with passes.meter("merging", "tokens", size - len(vocabulary)) as meter:
        while len(vocabulary) < size:
            wanted = min(size - len(vocabulary), int(len(vocabulary) * _GROWTH))
            joined = _best_pairs(vocabulary, passes, wanted, rules, meter)
            if not joined:
                break
            scores = dict(zip(vocabulary.tokens, vocabulary.scores.tolist(), strict=True))
            required = {vocabulary.tokens[i] for i in np.flatnonzero(vocabulary.required).tolist()}
            grown = Vocabulary.of(scores | joined, required)
            counts = passes.expected_counts(grown.trie, grown.scores, meter)
            vocabulary = Vocabulary(grown.tokens, scores_from(counts), grown.required)
            meter.add(len(joined))
    return vocabulary


def _best_pairs(
    vocabulary: Vocabulary, passes: Passes, wanted: int, rules: TokenRules, meter: Meter
) -> dict[bytes, float]:
    """Up to `wanted` new tokens from the commonest pairs, each scored by its log frequency."""
    pairs, counts, total = count_pairs(vocabulary, passes, meter)
    tokens, known = vocabulary.tokens, set(vocabulary.tokens)
    joined: dict[bytes, float] = {}
    for index in np.argsort(-counts, kind="stable"):
        left, right = divmod(int(pairs[index]), len(tokens))
        token = tokens[left] + tokens[right]
        if token not in known and token not in joined and rules.admit(token):
            joined[token] = float(np.log(counts[index] / total))
            if len(joined) == wanted:
                break
    return joined


def count_pairs(
    vocabulary: Vocabulary, passes: Passes, meter: Meter
) -> tuple[Indices, Indices, int]:
    """Count the pairs of adjacent tokens within words.

    Return the distinct pairs in order, each as the key `left * len(vocabulary) + right`, then their
    counts, and then the number of tokens in the whole text.
    """
    segmenter = UnigramSegmenter(vocabulary.trie, vocabulary.scores)
    bounds = np.arange(1, _KEY_RANGES) * len(vocabulary) ** 2 // _KEY_RANGES

    def count_batch(batch: Words) -> tuple[list[Indices], int]:
        ids, ends = segmenter.segment_all(batch.data, batch.offsets)
        weights = np.repeat(batch.counts, np.diff(ends))
        rows = np.stack([ids[:-1] * np.int64(len(vocabulary)) + ids[1:], weights[1:]])
        # The last token of one word and the first token of the next are not a pair.
        rows = _summed(np.delete(rows, ends[1:-1] - 1, axis=1))
        return np.split(rows, rows[0].searchsorted(bounds), axis=1), int(weights.sum())

    counted = list(passes.map(count_batch, passes.words, meter))
    by_range = zip(*(ranges for ranges, _ in counted), strict=True)
    sums = [_summed(np.hstack(of_all_batches)) for of_all_batches in by_range]
    pairs, counts = np.hstack([np.zeros((2, 0), np.int64), *sums])
    return pairs, counts, sum(tokens for _, tokens in counted)


def _summed(rows: Indices) -> Indices:
    """Given a row of keys and a row of counts, sort by key and add up the counts of equal keys."""
    keys, counts = rows.take(rows[0].argsort(), axis=1)
    firsts = np.flatnonzero(np.diff(keys, prepend=-1))
    return np.stack([keys[firsts], np.add.reduceat(counts, firsts)])
