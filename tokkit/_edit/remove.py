"""Removes tokens from a model, without harming any of the others.

`shrink` drops BPE's last merges, and needs no corpus. `remove_tokens` drops the tokens that a
corpus needs least, in any family. Each only chooses the tokens, and `renumbered` takes them out.

BPE builds a token by the same merges wherever it stands. A token's children are the two that its
last merge joins, and a token that is no child of another can go without changing how any other is
built. A child counts as used whenever its parent is, and so it goes later than its parent.

Unigram and WordPiece tokens don't depend on each other. There the uses are counted again in several
rounds, because the tokens that stand in for a removed one become more useful.

`unigram.prune` and `unigram.filter` are stages of the Unigram trainer. They choose by the scores,
and number all tokens anew.
"""

import operator
from collections.abc import Callable, Set
from dataclasses import replace
from functools import cache
from typing import TypeVar

import numpy as np

from tokkit._counts.words import Words
from tokkit._edit.arguments import bpe_model
from tokkit._edit.ids import all_ids, renumbered, reserved_ids
from tokkit._edit.implied_merges import has_whole_word_ranks, with_tiktoken_merges
from tokkit._model import BPE, BYTES, Model, Unigram, WordPiece
from tokkit._model.names import with_template
from tokkit._pretokenize.patterns.named import pattern_for
from tokkit._runtime.allocation import collector_paused
from tokkit._runtime.errors import check_integer
from tokkit._runtime.resources import Resources
from tokkit._tokenizer import Tokenizer
from tokkit.bpe._required import apply_merges, ranks_of
from tokkit.bpe._words import encode_words

Value = TypeVar("Value")

_ROUNDS = 4


def shrink(tok: Tokenizer, vocab_size: int) -> Tokenizer:
    """Make a BPE tokenizer smaller, by removing its last merges.

    The result is the tokenizer that training would have given, had it stopped at `vocab_size`.
    Ordinary tokens keep their ids. Special tokens that came after the merges get lower ids, so that
    they are still last. A tokenizer with superwords keeps its pattern, however small it becomes.

    Args:
        tok: the BPE tokenizer to start from. It is not changed.
        vocab_size: the number of tokens to keep, including the bytes and the special tokens.

    Returns:
        A new `Tokenizer`.

    Raises:
        ValueError: `vocab_size` is more than the present size, or too small for the bytes and the
            special tokens; or `tok` is not a byte-level BPE tokenizer whose ids are in the order
            of its merges.

    Example:
        >>> tok = tokkit.bpe.train(iter(["low lower lowest"]), 260)
        >>> tokkit.bpe.shrink(tok, 258).merges
        [(b'o', b'w'), (b'l', b'ow')]
    """
    model = bpe_model(tok, "shrink")
    if not model.alphabet.is_byte_level:
        raise ValueError(
            "shrink is for plain byte-level BPE, and not for SentencePiece's or another BPE of "
            "pieces: to train a smaller one, use tokkit.train_like (tokkit train --like)"
        )
    staying = {token.id for token in model.added_tokens}
    staying |= {id for id, token in model.vocab.items() if model.alphabet.is_symbol(token)}
    if not len(staying) <= check_integer("vocab_size", vocab_size, 0) <= tok.vocab_size:
        raise ValueError(
            f"vocab_size must be between {len(staying):,} (the bytes and the special tokens) and "
            f"{tok.vocab_size:,} (the present size), not {vocab_size:,}"
        )
    new_ids = _ids_below(staying, vocab_size)

    # What is left must be the first merges, as if training had stopped there.
    count = sum(joined in new_ids for _, _, joined in model.merges)
    if any(joined not in new_ids for _, _, joined in model.merges[:count]):
        raise ValueError("this tokenizer's ids are not in the order of its merges: it can't shrink")
    return Tokenizer._of(with_template(renumbered(model, new_ids), model.template))


def _ids_below(staying: set[int], vocab_size: int) -> dict[int, int]:
    """The new id for each old id that is kept.

    An id below `vocab_size` stays as it is. But an id in `staying` that is too large must move,
    and it takes the place of one of the last other tokens.
    """
    moving = sorted(id for id in staying if id >= vocab_size)
    others = [id for id in range(vocab_size) if id not in staying]
    kept = len(others) - len(moving)
    unchanged = {id: id for id in (*staying, *others[:kept])}
    return unchanged | dict(zip(moving, others[kept:], strict=True))


def remove_tokens(
    model: Model, words: Words, number: int, resources: Resources, kept: Set[int] = frozenset()
) -> Model:
    """The model without the `number` tokens that the words need least. No id changes."""
    if not number:
        return model
    fits_rank_file = has_whole_word_ranks(model)
    children, rarity = _children(model), _rarity(model)
    needed = dict.fromkeys(_needed_ids(model) | kept, True)
    _pass_down(needed, children, operator.or_, False)
    _pass_down(rarity, children, min, 1.0)
    removable = [id for id in model.vocab if not needed.get(id)]
    if number > len(removable):
        raise ValueError(
            f"remove must be at most {len(removable):,}, not {number:,}: the tokenizer needs "
            "its other tokens, such as its special tokens and bytes, whatever the corpus"
        )
    for rounds_left in range(1 if isinstance(model.algorithm, BPE) else _ROUNDS, 0, -1):
        uses = _count_uses(model, words, resources)
        _pass_down(uses, children, operator.add, 0)
        removable.sort(key=lambda id: (uses[id], -rarity[id], -len(model.vocab[id])))
        unused = sum(not uses[id] for id in removable)
        # Each round but the last takes half of what is left to take, or all the unused tokens.
        now = min(max(unused, -(-number // min(rounds_left, 2))), number)
        going, removable, number = set(removable[:now]), removable[now:], number - now
        model = renumbered(model, {id: id for id in all_ids(model) if id not in going})
        if not number:
            break
    return with_tiktoken_merges(model, model.vocab) if fits_rank_file else model


def _pass_down(
    values: dict[int, Value],
    children: dict[int, tuple[int, int]],
    combine: Callable[[Value, Value], Value],
    default: Value,
) -> None:
    """Combine each token's value into those of its children."""
    for parent, pair in children.items():
        for child in pair:
            values[child] = combine(values.get(child, default), values.get(parent, default))


@collector_paused()
def _children(model: Model) -> dict[int, tuple[int, int]]:
    """The children of each merged token, with the longest tokens first."""
    if not isinstance(model.algorithm, BPE):
        return {}
    merges = sorted(model.merges, key=lambda merge: -len(model.vocab[merge[2]]))
    children = {joined: (left, right) for left, right, joined in merges}

    @cache
    def symbols(id: int) -> tuple[int, ...]:
        return symbols(children[id][0]) + symbols(children[id][1]) if id in children else (id,)

    if ambiguous := {joined for left, right, joined in merges if children[joined] != (left, right)}:
        ranks = ranks_of(model.algorithm)
        for id in reversed(children):  # The shortest come first, so `symbols` never nests deeply.
            word = symbols(id)
            if id in ambiguous and (last := apply_merges(word, ranks)[1]) and last[2] == id:
                children[id] = last[:2]
    return children


def _rarity(model: Model) -> dict[int, float]:
    """From 0 for the model's commonest token to 1 for its rarest.

    Trainers number tokens from the commonest on, but list the characters apart from the others.
    """
    algorithm, vocab = model.algorithm, model.vocab
    if isinstance(algorithm, Unigram):
        lists = [sorted(vocab, key=lambda id: (-algorithm.scores.get(id, 0.0), id))]
    else:
        symbols = {id for id, token in vocab.items() if model.alphabet.is_symbol(token)}
        lists = [sorted(symbols), sorted(vocab.keys() - symbols)]
    rarity = {id: position / len(ids) for ids in lists for position, id in enumerate(ids)}
    if isinstance(algorithm, WordPiece):  # BERT's first ids, such as [unused0], fit in no word.
        words = pattern_for(model.pipeline.pattern).words
        rarity |= {id: 1.0 for id in vocab if len(words(vocab[id].decode(errors="ignore"))) > 1}
    return rarity


def _needed_ids(model: Model) -> Set[int]:
    """The tokens that must stay, apart from their children."""
    alphabet = model.alphabet
    needed = reserved_ids(model) | {token.id for token in model.added_tokens}
    symbols = {id: token for id, token in model.vocab.items() if alphabet.is_symbol(token)}
    if alphabet.is_byte_level:
        return needed | symbols.keys()
    if isinstance(model.algorithm, BPE):  # With byte fallback, even a character can go.
        return needed | {id for id, s in symbols.items() if not alphabet.byte_ids or len(s) == 1}
    # A token stays if one of its characters has no token of its own, in that position of a word.
    known = {token.decode(errors="replace") for token in symbols.values()}
    for id, token in model.vocab.items():
        text = token.decode(errors="replace")
        first = 2 if alphabet.prefix is not None and text[:1] == " " else 1
        rest = {" " + c for c in text[first:]} if alphabet.prefix == "" else set(text[first:])
        if id in symbols or not (alphabet.byte_ids or known >= {text[:first], *rest}):
            needed.add(id)
    return needed


def _count_uses(model: Model, words: Words, resources: Resources) -> dict[int, int]:
    """How often each token occurs in the encoded corpus."""
    if model.alphabet == BYTES:  # Some vocabularies lack a few bytes, which the corpus may have.
        lacking = dict(enumerate(BYTES.missing_from(model.vocab.values()), model.vocab_size))
        model = replace(model, vocab=model.vocab | lacking)
    ids, offsets, counts = encode_words(model, words, 0, resources)
    weights = counts.astype(np.float64).repeat(np.diff(offsets))
    return dict(enumerate(map(int, np.bincount(ids, weights, model.vocab_size).tolist())))
