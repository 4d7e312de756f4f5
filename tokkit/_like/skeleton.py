"""A model's *skeleton* is the model with only the tokens that it has whatever the corpus.

Those are the added tokens, the unknown token, the byte tokens, and the tokens that the template or
the model's maker requires. They have the first ids, and the learned tokens follow. At the end, the
tokens that were last in the original move behind the learned ones.
"""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from tokkit._formats.common import BYTE_NAMES
from tokkit._model import BPE, BYTES, Model, PieceAlphabet, Unigram
from tokkit._model.algorithms import Algorithm
from tokkit._model.layout import layout_of
from tokkit._model.renumbering import renumbered


class Skeleton(NamedTuple):
    model: Model
    last: list[int]  # the ids that move behind the learned tokens

    def finished(self, learned: Model) -> Model:
        """The model that was learned from this skeleton, with its final ids."""
        if not self.last:
            return learned
        moving = set(self.last)
        order = [id for id in range(learned.vocab_size) if id not in moving]
        return _renumbered(learned, order + self.last)


def skeleton_of(model: Model) -> Skeleton:
    original_ids, model = model.vocab.keys(), _with_all_bytes(model)
    added = {token.id for token in model.added_tokens}
    reserved, byte_symbols = added | reserved_ids(model), _byte_symbols(model)
    order = sorted(reserved - byte_symbols) + sorted(byte_symbols, key=model.vocab.__getitem__)

    last_learned = max(original_ids - reserved, default=model.vocab_size)
    last = {id for id in added - byte_symbols if id > last_learned}
    if not model.alphabet.is_byte_level:
        # tokenizers gives the last ids to the added tokens that its vocabulary doesn't list.
        last |= added - model.vocab.keys()
        listed = reserved | byte_symbols
    else:
        listed = (reserved - added) | byte_symbols
    vocab = {id: model.vocab[id] for id in sorted(listed & model.vocab.keys())}
    bare = replace(model, vocab=vocab, algorithm=_untrained(model.algorithm, vocab))
    moving = [(old not in vocab, new) for new, old in enumerate(order) if old in last]
    return Skeleton(_renumbered(bare, order), [new for _, new in sorted(moving)])


def _byte_symbols(model: Model) -> set[int]:
    """The ids of the single bytes, in a model that merges bytes and not characters."""
    alphabet = model.alphabet
    if not alphabet.of_bytes:
        return set()
    return {id for id, token in model.vocab.items() if alphabet.is_symbol(token)}


def _with_all_bytes(model: Model) -> Model:
    """The model with a token for each byte, if it has such tokens at all. Some lack a few."""
    alphabet = model.alphabet
    if alphabet.of_bytes:
        ends = dict.fromkeys(["", alphabet.suffix])
        needed = alphabet.tokens_named(
            [BYTES.name_of(b) + end for end in ends for b in BYTES.symbols]
        )
    else:
        needed = alphabet.tokens_named(BYTE_NAMES) if alphabet.byte_ids else []
    ids = {token: id for id, token in model.vocab.items()}
    new = dict(enumerate((token for token in needed if token not in ids), model.vocab_size))
    ids |= {token: id for id, token in new.items()}
    if isinstance(alphabet, PieceAlphabet) and alphabet.byte_ids:
        alphabet = replace(alphabet, byte_ids=tuple(ids[token] for token in needed))
    return replace(model, vocab=model.vocab | new, alphabet=alphabet)


def reserved_ids(model: Model) -> set[int]:
    """The ids that must stay, apart from those of the added tokens."""
    alphabet, ids = model.alphabet, set(getattr(model.algorithm, "required", ()))
    if alphabet.is_byte_level:
        return ids
    ids.update(alphabet.byte_ids)
    with suppress(ValueError):  # A template that can't be applied needs no token.
        layout = layout_of(model.template.post_processor)
        used = {slot.id for slot in layout.single + layout.pair if slot.text is None}
        ids |= {id for id in used & model.vocab.keys() if not alphabet.is_symbol(model.vocab[id])}
    return ids if alphabet.unknown is None else ids | {alphabet.unknown}


def _untrained(algorithm: Algorithm, vocab: dict[int, bytes]) -> Algorithm:
    match algorithm:
        case BPE(_, ignore_merges, scores):
            return BPE([], ignore_merges, None if scores is None else {})
        case Unigram(scores, required):
            kept = {id: scores[id] for id in vocab if id in scores}
            return replace(algorithm, scores=kept, required=required.intersection(vocab))
    return algorithm


def _renumbered(model: Model, order: list[int]) -> Model:
    """`order` lists all the model's ids, and each one's place there is its new id."""
    return renumbered(model, {id: number for number, id in enumerate(order)})
