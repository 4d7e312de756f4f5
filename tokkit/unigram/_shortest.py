"""`train_shortest`: the vocabulary with which a corpus takes the fewest tokens.

Superword BPE proposes three times as many tokens as are wanted. Rounds of pruning then keep those
without which the shortest segmentations would grow most. All tokens get the same score, so the best
segmentation of a Unigram model is the shortest.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from tokkit._corpus.corpus import CorpusLike, as_corpus, rereadable
from tokkit._counts.word_counts import WordCounts
from tokkit._counts.words import Words
from tokkit._kernels.unigram.shortest_paths import add_losses
from tokkit._model import TextPipeline, Unigram
from tokkit._model.token_rules import TokenRules, taken_tokens
from tokkit._pretokenize.patterns.named import GPT2, pattern_for
from tokkit._pretokenize.splitter import pipeline_from_options
from tokkit._runtime.arrays import Indices
from tokkit._runtime.errors import check_integer
from tokkit._runtime.progress import Meter, ProgressOption
from tokkit._runtime.resources import Resources
from tokkit._runtime.workers import Client
from tokkit._tokenizer import Tokenizer
from tokkit.bpe._merging import MergeRules
from tokkit.bpe._training import BPETrainer
from tokkit.unigram._passes import Passes
from tokkit.unigram._vocabulary import Vocabulary, ordinary_size, warn_if_too_small

_SEED_FACTOR = 3
# How many tokens are left after each round, as a multiple of the final size. Two tokens that stand
# in for each other both seem needless, so the last rounds remove few at once.
_ROUNDS = (2.25, 1.75, 1.44, 1.22, 1.09, 1.03, 1.0)
# In a large corpus, so many first rounds look only at a sample, of about so many bytes for a token.
_SAMPLED_ROUNDS, _SAMPLE_BYTES = 5, 1000
_WEIGHT_OF_A_USE = 0.1  # Of tokens that save the same, the one that is used more stays.
_MOST_DIGITS = 20


def train_shortest(
    corpus: CorpusLike,
    vocab_size: int,
    special_tokens: Iterable[str] | None = (),
    *,
    max_digits: int | None = None,
    max_token_length: int = 64,
    normalize: Iterable[str] = (),
    max_workers: int | None = None,
    client: Client | None = None,
    max_memory: int | str | None = None,
    progress: ProgressOption = None,
) -> Tokenizer:
    """Train the vocabulary that needs the fewest tokens for text like the corpus.

    A token may be any part of a line, with the whitespace that follows the line. The result is a
    byte-level Unigram tokenizer, which always encodes a text as the fewest tokens that it can.

    Args:
        corpus: the text, as in `tokkit.bpe.train`. It is read three times, so a pipe or an iterator
            is held in memory. `WordCounts` can't serve.
        vocab_size: the number of tokens, including the 256 bytes and the special tokens.
        special_tokens: strings that are never split or learned from. They get the last ids.
        max_digits: if given, digits are kept apart from all other text, in groups of at most this
            many from the left. With 1, each digit is a token. With None, they are like any text.
        max_token_length: the most bytes that a token may have, up to 255.
        normalize: as in `tokkit.bpe.train`.
        max_workers: as in `tokkit.bpe.train`.
        client: as in `tokkit.bpe.train`.
        max_memory: as in `tokkit.bpe.train`.
        progress: as in `tokkit.bpe.train`.

    Example:
        >>> corpus = tokkit.Corpus.from_texts(["to be or not", "to be sure"] * 2)
        >>> tok = tokkit.unigram.train_shortest(corpus, 262)
        >>> [tok.vocab[id] for id in tok.encode("to be or not")]
        [b'to be or not']
    """
    if isinstance(corpus, WordCounts):
        raise ValueError(
            "train_shortest needs the text: counts don't say which words are neighbours"
        )
    pipeline = pipeline_from_options(_lines(max_digits), special_tokens, normalize)
    size = ordinary_size(vocab_size, pipeline, 0)
    longest = TokenRules.of(None, max_token_length).max_length
    resources = Resources(max_workers, client, max_memory, progress)
    corpus = rereadable(as_corpus(corpus))

    vocabulary = _candidates(corpus, pipeline, size, longest, resources)
    passes = Passes.over(corpus, pipeline, resources, len(vocabulary))
    with passes.meter("pruning", "rounds", len(_ROUNDS)) as meter:
        for round_number, factor in enumerate(_ROUNDS):
            if len(vocabulary) > (next_size := int(size * factor)) or factor == 1:
                is_sampled = round_number < _SAMPLED_ROUNDS
                one_in = 1 + len(passes.words.data) // (_SAMPLE_BYTES * size) if is_sampled else 1
                losses, uses = _losses_and_uses(vocabulary, passes, one_in, round_number, meter).T
                stays = vocabulary.best(next_size, losses + _WEIGHT_OF_A_USE * uses)
                vocabulary = replace(vocabulary, scores=uses.astype(np.float64)).only(stays)
            meter.add(1)
    warn_if_too_small(vocabulary, pipeline, size, "repeated string")
    model = vocabulary.to_model(pipeline)  # The commonest tokens get the first ids.
    return Tokenizer._of(replace(model, algorithm=Unigram(dict.fromkeys(model.vocab, -1.0))))


def _lines(max_digits: int | None) -> str:
    """The pattern. It splits seldom, but often enough that a long text can be divided."""
    if max_digits is None:
        return r"[^\n]+\s*|\s+"
    if check_integer("max_digits", max_digits, 1) > _MOST_DIGITS:
        raise ValueError(f"max_digits must be at most {_MOST_DIGITS}, not {max_digits}")
    return rf"\p{{N}}{{1,{max_digits}}}|[^\n\p{{N}}]+\s*|\s+"


def _candidates(
    corpus: CorpusLike, pipeline: TextPipeline, size: int, longest: int, resources: Resources
) -> Vocabulary:
    rules = MergeRules(min_frequency=2, max_token_length=longest, whole_characters=True)
    trainer, merges = BPETrainer(rules, resources), size - 256
    model = trainer.on_words(corpus, replace(pipeline, pattern=GPT2.text), merges // 2)
    model = trainer.on_superwords(model, corpus, pipeline, _SEED_FACTOR * merges)
    names = taken_tokens(replace(model, vocab={}, pipeline=pipeline))  # of the special tokens

    def usable() -> Iterator[bytes]:
        words = pattern_for(pipeline.pattern).words
        for token in model.vocab.values():
            if token not in names and len(words(token.decode(errors="ignore"))) < 2:
                yield token

    return Vocabulary.of(dict.fromkeys(usable(), 0.0), ())


def _losses_and_uses(
    vocabulary: Vocabulary, passes: Passes, one_in: int, round_number: int, meter: Meter
) -> Indices:
    """A row for each token, as `_kernels/unigram/shortest_paths.pyx` describes."""
    trie = vocabulary.trie

    def add(batch: Words, sums: Indices) -> None:
        add_losses(trie, *_sample(batch, one_in, round_number), sums)

    return passes.total(add, (len(vocabulary), 2), meter)


def _sample(words: Words, one_in: int, round_number: int) -> Words:
    """The common words, and one in so many of the others, which then count for that many.

    The choice depends on a word's bytes, and not on the order of the words.
    """
    if one_in == 1:
        return words
    is_rare = words.counts < one_in
    sums = np.add.reduceat(words.data, words.offsets[:-1], dtype=np.int64)
    weighted = words._replace(counts=np.where(is_rare, words.counts * one_in, words.counts))
    return weighted.only(~is_rare | ((sums + round_number) % one_in == 0))
