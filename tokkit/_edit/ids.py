"""Gives a model's tokens other ids, drops tokens, and says which ones no edit may drop."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from tokkit._model import BPE, Model, Unigram


def renumbered(model: Model, new: Mapping[int, int]) -> Model:
    """`new` has the new id of each token that stays. The template is left as it is."""
    algorithm, alphabet = model.algorithm, model.alphabet
    if isinstance(algorithm, BPE):
        merges = [
            (new[left], new[right], new[joined])
            for left, right, joined in algorithm.merges
            if left in new and right in new and joined in new
        ]
        algorithm = replace(algorithm, merges=merges)
    if isinstance(algorithm, Unigram):
        required = frozenset(new[id] for id in algorithm.required if id in new)
        algorithm = replace(algorithm, required=required)
    if isinstance(algorithm, BPE | Unigram) and algorithm.scores is not None:
        scores = {new[id]: score for id, score in algorithm.scores.items() if id in new}
        algorithm = replace(algorithm, scores=scores)
    vocab = dict(sorted((new[id], token) for id, token in model.vocab.items() if id in new))
    added = tuple(replace(token, id=new[token.id]) for token in model.added_tokens)
    model = replace(model, vocab=vocab, algorithm=algorithm, alphabet=alphabet.renumbered(new))
    return model.with_added_tokens(added)


def numbered_in_order(model: Model, order: list[int]) -> Model:
    """`order` lists the ids that stay, and each one's position there is its new id."""
    return renumbered(model, {id: position for position, id in enumerate(order)})


def all_ids(model: Model) -> list[int]:
    return sorted(model.vocab.keys() | {token.id for token in model.added_tokens})


def reserved_ids(model: Model) -> set[int]:
    """The ids that must stay, apart from those of the added tokens."""
    alphabet, ids = model.alphabet, set(getattr(model.algorithm, "required", ()))
    if alphabet.is_byte_level:
        return ids
    ids.update(alphabet.byte_ids)
    with suppress(ValueError):  # A template that can't be applied needs no token.
        processor = model.template.processor
        used = {slot.id for slot in processor.single + processor.pair if slot.text is None}
        ids |= {id for id in used & model.vocab.keys() if not alphabet.is_symbol(model.vocab[id])}
    return ids if alphabet.unknown is None else ids | {alphabet.unknown}
