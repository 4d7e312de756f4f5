"""Adds symbols and merged tokens to a model whose alphabet is one of pieces.

The kernel first runs with a provisional id for each new symbol. The symbols and merges that are
worth their place then get the real ids. A symbol that has no token is a *barrier*: it is made a
word of its own, so no merge crosses it.
"""

import re
from collections.abc import Set
from dataclasses import replace

import numpy as np

from tokkit._counts.words import NO_TOKEN, Words, count_symbols, split_at_barriers, symbol_ids
from tokkit._model import BPE, Merge, Model, Unigram
from tokkit._model.alphabet import Alphabet
from tokkit._model.token_rules import taken_tokens
from tokkit._runtime.allocation import collector_paused
from tokkit._runtime.resources import Resources
from tokkit.bpe._merging import MergeRules, learn_merges, with_merges
from tokkit.bpe._word_array import EncodedWords
from tokkit.bpe._words import encode_words, words_that_fit


def add_pieces(
    model: Model, words: Words, wanted: int, rules: MergeRules, resources: Resources
) -> Model:
    """The model with up to `wanted` more tokens: first the new symbols, and then merged ones."""
    alphabet = model.alphabet
    counts = count_symbols(words, alphabet, resources.threads())
    new = new_symbols(model, counts)
    provisional = dict(enumerate(new, model.vocab_size))
    start = _with_symbols(model, provisional)
    needed = 0 if alphabet.byte_ids else len(new)
    check_symbols_fit(needed, wanted)
    barriers, merge_count = _barriers(model, alphabet), wanted - needed

    def get_words() -> EncodedWords:
        usable = _without_written_marks(words, alphabet)
        if model.merges or not isinstance(model.algorithm, BPE):
            ids, offsets, weights = encode_words(start, usable, merge_count, resources)
        else:
            usable = words_that_fit(usable, merge_count, resources)
            known = {token: id for id, token in start.vocab.items() if token in counts}
            ids, offsets = symbol_ids(usable, alphabet, known, resources.threads())
            weights = usable.counts
        is_barrier = np.zeros(start.vocab_size + 1, np.bool_)
        is_barrier[[NO_TOKEN, *barriers]] = True
        return EncodedWords(ids, *split_at_barriers(is_barrier[ids], offsets, weights))

    merges, gains = learn_merges(start, get_words, merge_count, start.vocab_size, rules, resources)
    if not alphabet.byte_ids:
        return _with_tokens(model, provisional, merges)
    savings = {id: new[symbol] * (len(symbol) - 1) for id, symbol in provisional.items()}
    chosen, merge_count = _most_useful(savings, merges, gains, wanted)
    return _with_tokens(model, {id: provisional[id] for id in chosen}, merges[:merge_count])


def new_symbols(model: Model, counts: dict[bytes, int]) -> dict[bytes, int]:
    """The symbols that could become tokens, with their counts, in the order of `counts`."""
    alphabet, taken = model.alphabet, taken_tokens(model)
    if alphabet.space != " ":
        taken.add(b"\0")  # sentencepiece refuses a piece that holds this character.
    # As in tokenizers, each character also gets the token whose name is that character alone.
    if alphabet.suffix:
        counts = counts | {
            bare: 0 for symbol in counts if (bare := symbol.rstrip(b" ")) not in counts
        }
    elif alphabet.prefix:
        counts = counts | {
            bare: 0 for symbol in counts if (bare := b" " + symbol.lstrip(b" ")) not in counts
        }
    return {
        symbol: count
        for symbol, count in counts.items()
        if symbol not in taken and alphabet.token_named(alphabet.name_of(symbol)) == symbol
    }


def check_symbols_fit(count: int, room: int) -> None:
    """Without byte fallback, a character that has no token would be lost in encoding."""
    if count > room:
        raise ValueError(
            f"the corpus needs {count:,} new tokens for its characters, and there is room for "
            f"{room:,}, so some would stay unknown: ask for at least {count - room:,} more"
        )


def _barriers(model: Model, alphabet: Alphabet) -> Set[int]:
    """The ids that no merge may use. Gemma's byte token for the tab is the tab's own token."""
    ids = {id for id in alphabet.byte_ids if not alphabet.is_symbol(model.vocab[id])}
    ids |= {token.id for token in model.added_tokens}
    ids |= getattr(model.algorithm, "required", frozenset())  # such as user-defined pieces
    return ids if alphabet.unknown is None else ids | {alphabet.unknown}


def _without_written_marks(words: Words, alphabet: Alphabet) -> Words:
    """Leave out words such as `##a` and `a</w>`, whose tokens would have other tokens' names."""
    if not (mark := (alphabet.suffix or alphabet.prefix or "").encode()):
        return words
    first, rest = re.escape(mark[:1]), re.escape(mark[1:])
    found = re.finditer(b"%s(?=%s)" % (first, rest), words.data.data)
    positions = np.fromiter((match.start() for match in found), np.int64)
    owners = words.offsets.searchsorted(positions, "right") - 1
    if alphabet.suffix:
        clashes = positions + len(mark) <= words.offsets[owners + 1]
    else:
        clashes = (positions == words.offsets[owners]) & (
            positions + len(mark) < words.offsets[owners + 1]
        )
    if not clashes.any():
        return words
    stays = np.ones(len(words.counts), np.bool_)
    stays[owners[clashes]] = False
    return words.only(stays)


def _most_useful(
    savings: dict[int, int], merges: list[Merge], gains: list[int], wanted: int
) -> tuple[list[int], int]:
    """With byte fallback, choose the `wanted` symbols and merges that save the most tokens.

    Return the symbols' ids, and the number of merges. The merges' gains never rise, so those chosen
    are the first ones. A symbol is worth at least as much as a merge that needs it, and wins a tie.
    """
    savings = savings.copy()
    for (left, right, _), gain in zip(merges, gains, strict=True):
        for id in left, right:
            if savings.get(id, gain) < gain:
                savings[id] = gain
    ids = [id for id, saving in savings.items() if saving]
    values = np.array([*map(savings.__getitem__, ids), *gains], np.float64)
    best = np.argsort(-values, kind="stable")[:wanted]
    chosen = sorted(ids[index] for index in best[best < len(ids)].tolist())
    return chosen, len(best) - len(chosen)


@collector_paused()
def _with_tokens(model: Model, symbols: dict[int, bytes], merges: list[Merge]) -> Model:
    """Add the symbols and the merges, whose provisional ids close up after the model's own."""
    order = [*symbols, *(joined for _, _, joined in merges)]
    new_ids = {id: number for number, id in enumerate(order, model.vocab_size)}
    model = _with_symbols(model, {new_ids[id]: symbol for id, symbol in symbols.items()})
    merges = [(new_ids.get(a, a), new_ids.get(b, b), new_ids[joined]) for a, b, joined in merges]
    return with_merges(model, merges)


def _with_symbols(model: Model, symbols: dict[int, bytes]) -> Model:
    """For Unigram, a new symbol scores as the rarest token does."""
    algorithm = model.algorithm
    if isinstance(algorithm, Unigram):
        lowest = min(algorithm.scores.values(), default=0.0)
        algorithm = replace(algorithm, scores=algorithm.scores | dict.fromkeys(symbols, lowest))
    return replace(model, vocab=model.vocab | symbols, algorithm=algorithm)
