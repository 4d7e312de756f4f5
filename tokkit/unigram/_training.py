"""Trains a Unigram model: seed a vocabulary that is too large, and then prune it.

`train` makes a new tokenizer. `add_byte_tokens` and `add_pieces` serve `train_like`, and fill a
model that so far has only the tokens that it must have.
"""

from collections.abc import Iterable, Set
from dataclasses import replace

import numpy as np

from tokkit._corpus.corpus import CorpusLike
from tokkit._counts.word_counts import (
    DEFAULT_CODE,
    DEFAULT_EMPTY,
    WordCounts,
    pipeline_from_options_or_counts,
)
from tokkit._counts.words import NO_TOKEN, Words, split_at_barriers, symbol_ids
from tokkit._model import BYTES, Model, Unigram
from tokkit._model.algorithms import rounded
from tokkit._model.alphabet import Alphabet
from tokkit._model.token_rules import TokenRules, taken_tokens
from tokkit._pretokenize.patterns.named import PatternLike
from tokkit._pretokenize.user_tokens import Tokens, user_tokens
from tokkit._runtime.progress import ProgressOption
from tokkit._runtime.resources import Resources
from tokkit._runtime.workers import Client
from tokkit._tokenizer import Tokenizer
from tokkit.unigram._passes import Passes
from tokkit.unigram._pruning import PruneRules, prune_to
from tokkit.unigram._seeding import best_substrings, seed_vocabulary
from tokkit.unigram._vocabulary import Vocabulary, ordinary_size, scores_from, warn_if_too_small

# Training starts with this many times the tokens wanted. More take longer and compress no better.
SEED_FACTOR = 5

_PRUNING = PruneRules(shrink_factor=0.75, em_iterations=2, dropout=0.0, seed=0)
_LONGEST_OF_BYTES = 32
_LONGEST_PIECE = 48  # Other trainers allow 16 characters, and many scripts take 3 bytes for each.


def train(
    corpus: CorpusLike | WordCounts,
    vocab_size: int,
    *,
    special_tokens: Iterable[str] | None = DEFAULT_EMPTY,
    pattern: PatternLike = DEFAULT_CODE,
    allow: str | Iterable[str] | None = None,
    required: Tokens = (),
    suggested: Tokens = (),
    max_token_length: int = 32,
    shrink_factor: float = 0.75,
    em_iterations: int = 2,
    dropout: float = 0.0,
    seed: int = 0,
    normalize: Iterable[str] = DEFAULT_EMPTY,
    max_workers: int | None = None,
    client: Client | None = None,
    max_memory: int | str | None = None,
    progress: ProgressOption = None,
) -> Tokenizer:
    """Train a byte-level Unigram tokenizer, with defaults that suit source code.

    This runs `generate` for five times as many tokens as you want, and then `prune`. It reads the
    corpus only once. The result doesn't depend on the number of workers or the order of the files.

    Args:
        corpus: a path, a folder, a glob, a list of those, an iterator of documents, a `Corpus`, or
            `WordCounts`. Counts supply `pattern`, `special_tokens` and `normalize` where you leave
            those out.
        vocab_size: the number of tokens, including the 256 bytes and the special tokens. If the
            corpus has too few substrings, tokkit warns.
        special_tokens: strings that are never split or learned from. They get the last ids.
        pattern: what splits the text into words, as in `tokkit.bpe.train`.
        allow: regexes and named shapes, one of which each learned token must match in full. `tokkit
            unigram shapes` lists the names. None allows any token.
        required: tokens that are always kept, as in `tokkit.unigram.generate`.
        suggested: tokens to start with, which pruning may remove.
        max_token_length: the most bytes that a learned token may have, up to 255.
        shrink_factor: the fraction of the tokens that each round of pruning keeps.
        em_iterations: as in `tokkit.unigram.prune`.
        dropout: as in `tokkit.unigram.prune`.
        seed: as in `tokkit.unigram.prune`. It matters only with `dropout`.
        normalize: as in `tokkit.unigram.generate`.
        max_workers: as in `tokkit.bpe.train`.
        client: as in `tokkit.bpe.train`.
        max_memory: as in `tokkit.bpe.train`.
        progress: as in `tokkit.bpe.train`.

    Example:
        >>> corpus = tokkit.Corpus.from_texts(["low lower lowest slow slower"] * 10)
        >>> tok = tokkit.unigram.train(corpus, 260)
        >>> [tok.vocab[id] for id in tok.encode("slower")]
        [b's', b'low', b'e', b'r']
    """
    pipeline = pipeline_from_options_or_counts(corpus, pattern, special_tokens, normalize)
    token_rules = TokenRules.of(allow, max_token_length)
    prune_rules = PruneRules(shrink_factor, em_iterations, dropout, seed)
    kept = user_tokens("required", required, pipeline)
    offered = user_tokens("suggested", suggested, pipeline)
    size = ordinary_size(vocab_size, pipeline, sum(len(token) > 1 for token in kept))

    most = SEED_FACTOR * size + len(offered)
    resources = Resources(max_workers, client, max_memory, progress)
    passes = Passes.over(corpus, pipeline, resources, most)
    seeds = seed_vocabulary(passes, most, token_rules, kept, offered)
    pruned = prune_to(seeds, passes, size, prune_rules)
    warn_if_too_small(pruned, pipeline, size, "substring")
    return Tokenizer._of(pruned.to_model(pipeline))


def add_byte_tokens(model: Model, words: Words, wanted: int, resources: Resources) -> Model:
    """A byte-level model with up to `wanted` more tokens, and with a score for every token."""
    given = set(model.vocab.values())
    size = len(given) + wanted
    passes = Passes.within(words, resources, SEED_FACTOR * size)
    rules = TokenRules(_LONGEST_OF_BYTES, None)
    seeds = seed_vocabulary(passes, SEED_FACTOR * size, rules, given, set())
    return _with_tokens(model, _pruned(model, seeds, passes, size), frozenset())


def add_pieces(
    model: Model, words: Words, characters: dict[bytes, int], wanted: int, resources: Resources
) -> Model:
    """The model with the characters, and with up to `wanted` longer tokens made only of those.

    `characters` has the count of each. The trainer works on bytes, but its substrings are whole
    characters. The bytes that are not among the characters start without a count, and are dropped.
    """
    spare = set(BYTES.symbols) - characters.keys()
    size = len(spare) + len(characters) + wanted
    words = _made_of(words, characters.keys(), model.alphabet, resources)
    passes = Passes.within(words, resources, SEED_FACTOR * size)
    worths = best_substrings(passes, SEED_FACTOR * size, TokenRules(_LONGEST_PIECE, None))
    worths |= dict.fromkeys(spare, 0) | {token: n * len(token) for token, n in characters.items()}
    seeds = Vocabulary.of(worths, characters)
    seeds = replace(seeds, scores=scores_from(seeds.scores))
    return _with_tokens(model, _pruned(model, seeds, passes, size), spare)


def _made_of(
    words: Words, characters: Set[bytes], alphabet: Alphabet, resources: Resources
) -> Words:
    """The parts of the words that lie between the characters which have no token."""
    ids, _ = symbol_ids(words, alphabet, dict.fromkeys(characters, 0), resources.threads())
    if ids.min(initial=0) != NO_TOKEN:
        return words
    starts = np.flatnonzero(words.data & 0xC0 != 0x80)
    lacking = (ids == NO_TOKEN).repeat(np.diff(starts, append=len(words.data)))
    offsets, counts = split_at_barriers(lacking, words.offsets, words.counts)
    return Words(words.data, offsets, counts).only(~lacking[offsets[:-1]])


def _pruned(model: Model, seeds: Vocabulary, passes: Passes, size: int) -> Vocabulary:
    taken = taken_tokens(model)
    is_free = np.array([token not in taken for token in seeds.tokens])
    return prune_to(seeds.only(is_free | seeds.fixed), passes, size, _PRUNING)


def _with_tokens(model: Model, learned: Vocabulary, left_out: Set[bytes]) -> Model:
    """The new tokens follow the model's own, from the highest score to the lowest."""
    assert isinstance(model.algorithm, Unigram)
    scores = dict(zip(learned.tokens, rounded(learned.scores).tolist(), strict=True))
    tokens = sorted((token for token in scores if token not in left_out), key=lambda t: -scores[t])
    ids = {token: id for id, token in model.vocab.items()}
    new = dict(enumerate((token for token in tokens if token not in ids), model.vocab_size))
    ids |= {token: id for id, token in new.items()}
    by_id = model.algorithm.scores | {ids[token]: scores[token] for token in tokens}
    return replace(model, vocab=model.vocab | new, algorithm=replace(model.algorithm, scores=by_id))
