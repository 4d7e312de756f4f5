"""Learns the tokens of a Unigram model that so far has only those that it must have."""

from collections.abc import Set
from dataclasses import replace

import numpy as np

from tokkit._counts.symbols import NO_TOKEN, cut_around, symbol_ids
from tokkit._counts.words import Words
from tokkit._model import BYTES, Model, Unigram
from tokkit._model.alphabet import Alphabet
from tokkit._model.scores import rounded
from tokkit._model.shapes import TokenRules
from tokkit._model.taken import taken_tokens
from tokkit._runtime.resources import Resources
from tokkit.unigram._passes import Passes
from tokkit.unigram._pruning import PruneRules, prune_to
from tokkit.unigram._seeding import best_substrings, seed_vocabulary
from tokkit.unigram._training import SEED_FACTOR
from tokkit.unigram._vocabulary import Vocabulary, scores_from

_PRUNING = PruneRules(shrink_factor=0.75, em_iterations=2, dropout=0.0, seed=0)
_LONGEST_OF_BYTES = 32
_LONGEST_PIECE = 48  # Other trainers allow 16 characters, and many scripts take 3 bytes for each.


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
    offsets, counts = cut_around(lacking, words.offsets, words.counts)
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
