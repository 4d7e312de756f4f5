"""Builds a model from a user's vocabulary and merges, and gives special tokens their ids."""

import operator
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from tokkit._model.algorithms import BPE
from tokkit._model.alphabet import BYTES, Alphabet
from tokkit._model.model import Model
from tokkit._model.pipeline import AddedToken, TextPipeline
from tokkit._model.validation import check_special_tokens, validated, with_valid_added_tokens

SpecialTokens = Iterable[str] | Mapping[str, int] | None


def bpe_from_dicts(
    vocab: Mapping[int, bytes],
    merges: Iterable[tuple[bytes, bytes]],
    special_tokens: SpecialTokens,
    pipeline: TextPipeline,
    ignore_merges: bool = False,
) -> Model:
    """The model for what `train_bpe` returns: merges as pairs of bytes, and all ids in `vocab`."""
    if not isinstance(vocab, Mapping) or not all(isinstance(t, bytes) for t in vocab.values()):
        raise TypeError("vocab must be a dict from id to bytes")
    if not isinstance(ignore_merges, bool):
        raise TypeError(f"ignore_merges must be True or False, not {ignore_merges!r}")
    tokens = {operator.index(id): token for id, token in vocab.items()}
    specials = _new_special_tokens(special_tokens, tokens, (), BYTES)
    ids = _ids_by_token(tokens, {special.id for special in specials})
    try:
        by_id = [(ids[left], ids[right], ids[left + right]) for left, right in merges]
    except KeyError as error:
        raise ValueError(f"a merge needs the token {error.args[0]!r}, which vocab lacks") from None
    model = Model({id: token for token, id in ids.items()}, BPE(by_id, ignore_merges), pipeline)
    return validated(model.with_added_tokens(specials))


def with_special_tokens(model: Model, special_tokens: SpecialTokens) -> Model:
    """The model with those of the special tokens that it lacks. Only these are validated."""
    if not isinstance(special_tokens, Mapping | None):
        special_tokens = check_special_tokens(special_tokens)
    named = set(special_tokens or ())
    if any(not token.reachable and token.text in named for token in model.added_tokens):
        tokens = (
            replace(t, special=True, reachable=True) if t.text in named and not t.reachable else t
            for t in model.added_tokens
        )
        model = model.with_added_tokens(tuple(tokens))
    new = _new_special_tokens(special_tokens, model.vocab, model.added_tokens, model.alphabet)
    if not new:
        return model
    return with_valid_added_tokens(model.with_added_tokens(model.added_tokens + new))


def _ids_by_token(vocab: dict[int, bytes], special_ids: set[int]) -> dict[bytes, int]:
    """If a special and an ordinary token have the same bytes, merges mean the ordinary one."""
    ids = {token: id for id, token in vocab.items() if id in special_ids}
    for id, token in vocab.items():
        if id in special_ids:
            continue
        if token in ids and ids[token] not in special_ids:
            raise ValueError(f"the ids {ids[token]} and {id} are both spelt {token!r}")
        ids[token] = id
    return ids


def _new_special_tokens(
    special_tokens: SpecialTokens,
    vocab: dict[int, bytes],
    added: tuple[AddedToken, ...],
    alphabet: Alphabet,
) -> tuple[AddedToken, ...]:
    """The special tokens that are not yet among `added`, with their ids.

    A token takes the first of these that exists: the id that the user gave it, its id among the
    added tokens, its id in the vocabulary, and the next id after all others.
    """
    texts = check_special_tokens(special_tokens)
    if not texts:
        return ()
    given = dict(special_tokens) if isinstance(special_tokens, Mapping) else {}
    already_added = {token.text: token.id for token in added}
    chosen = already_added | given
    chosen |= _ids_in_vocab([text for text in texts if text not in chosen], vocab, alphabet)
    next_id = max([max(vocab, default=-1), -1, *already_added.values(), *given.values()]) + 1
    new = []
    for text in texts:
        if text not in chosen:
            chosen[text] = next_id
            next_id += 1
        id = operator.index(chosen[text])
        if already_added.get(text) != id:
            new.append(AddedToken(text, id))
    return tuple(new)


def _ids_in_vocab(
    texts: Collection[str], vocab: dict[int, bytes], alphabet: Alphabet
) -> dict[str, int]:
    """The id of each text that is in the vocabulary.

    A special token of one byte, such as a newline, is there twice: as itself and as that byte.
    The byte's id is the one that lies among the other bytes, so the special token gets the other.
    """
    if not alphabet.is_byte_level:  # There, a special token's text is a token's name.
        ids = {alphabet.name_of(vocab[id]): id for id in sorted(vocab)} if texts else {}
        return {text: ids[text] for text in texts if text in ids}
    wanted = {text.encode(): text for text in texts}
    found: dict[str, int] = {}
    for id, token in vocab.items() if wanted else ():
        if token in wanted and not (wanted[token] in found and _is_among_bytes(vocab, id)):
            found[wanted[token]] = id
    return found


def _is_among_bytes(vocab: dict[int, bytes], id: int) -> bool:
    """Whether the id before holds the byte before, or the id after holds the byte after."""
    byte = vocab[id][0]
    return any(vocab.get(id + step) == bytes([(byte + step) % 256]) for step in (-1, 1))
