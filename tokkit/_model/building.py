"""Builds a model from a user's data, adds tokens to a model, and checks that a model is valid."""

import operator
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from itertools import chain

from tokkit._model.algorithms import BPE, Unigram
from tokkit._model.alphabet import BYTES, Alphabet
from tokkit._model.model import Model
from tokkit._model.pipeline import AddedToken, TextPipeline
from tokkit._model.template import IdOf
from tokkit._runtime.errors import check_integer

SpecialTokens = Iterable[str] | Mapping[str, int] | None

MAX_VOCAB_SIZE = 1 << 24
MAX_ADDED_TOKEN_BYTES = 1024
_MAX_SCORE, _MAX_FLOAT32_SCORE = 1e30, 1e24  # so that no sum of scores overflows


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


def with_tokens(model: Model, tokens: Iterable[AddedToken], id_of: IdOf) -> Model:
    """Add those of the tokens that are not added tokens yet, and number them as tokenizers does.

    A token that the vocabulary has keeps its id there, and any other gets the id after the largest.
    """
    added = {token.text: token for token in model.added_tokens}
    known = {text for text, token in added.items() if token.reachable}
    if not (new := [token for token in tokens if token.text not in known]):
        return model
    next_id = model.vocab_size
    for token in new:
        if token.text not in known:
            known.add(token.text)
            id = id_of(token.text)
            added[token.text] = replace(token, id=next_id if id is None else id)
            next_id += id is None
    return with_valid_added_tokens(model.with_added_tokens(tuple(added.values())))


def validated(model: Model) -> Model:
    """The model in its standard form, or a ValueError if it contradicts itself."""
    _check_id_range([*model.vocab, *(token.id for token in model.added_tokens)])
    _check_no_merge_is_empty(model)
    model = with_valid_added_tokens(model)
    if len(set(model.vocab.values())) < len(model.vocab):
        raise ValueError("two ids have the same bytes")
    match model.algorithm:
        case Unigram(scores, float32=True) | BPE(scores=dict(scores)):
            _check_scores(scores, _MAX_FLOAT32_SCORE)
        case Unigram(scores):
            _check_scores(scores, _MAX_SCORE)
    return model


def with_valid_added_tokens(model: Model) -> Model:
    """Like `validated`, for a valid model whose added tokens have changed."""
    _check_id_range([token.id for token in model.added_tokens])
    check_special_tokens([token.text for token in model.added_tokens])
    _check_added_ids(model)
    check_added_whitespace([token for token in model.added_tokens if token.reachable])
    return _without_added_tokens_in_vocab(model)


def check_special_tokens(tokens: Iterable[str] | None) -> tuple[str, ...]:
    if isinstance(tokens, str | bytes):
        raise TypeError(f"special_tokens must be a list of strings: write [{tokens!r}]")
    if isinstance(tokens, set | frozenset):
        tokens = sorted(tokens)  # a set's own order changes from run to run, and so would the ids
    checked: dict[str, None] = {}
    for token in () if tokens is None else tokens:
        if not isinstance(token, str):
            raise TypeError(f"a special token must be a string, not {token!r}")
        if not token:
            raise ValueError("a special token is empty: remove it from the list")
        if token in checked:
            raise ValueError(f"the special token {token!r} is repeated: list it once")
        if len(token.encode()) > MAX_ADDED_TOKEN_BYTES:
            raise ValueError(
                f"the special token {token[:20]!r}... is over {MAX_ADDED_TOKEN_BYTES:,} bytes long"
            )
        checked[token] = None
    return tuple(checked)


def check_vocab_size(vocab_size: int, specials: int) -> int:
    size = check_integer("vocab_size", vocab_size, 0)
    if size < 256 + specials:
        raise ValueError(
            f"vocab_size must be at least {256 + specials}, not {size}: it counts the 256 bytes "
            "and the special tokens"
        )
    if size > MAX_VOCAB_SIZE:
        raise ValueError(f"vocab_size must be at most {MAX_VOCAB_SIZE:,}, not {size:,}")
    return size


def _check_id_range(ids: list[int]) -> None:
    for id in min(ids, default=0), max(ids, default=0):
        if not 0 <= id < MAX_VOCAB_SIZE:
            raise ValueError(f"the id {id} is not between 0 and {MAX_VOCAB_SIZE - 1:,}")


def _check_no_merge_is_empty(model: Model) -> None:
    if all(model.vocab.values()):
        return
    empty = next(id for id, token in model.vocab.items() if not token)
    if empty in chain.from_iterable(model.merges):
        raise ValueError("a merge uses the empty token")


def _check_added_ids(model: Model) -> None:
    """An added token may share its id only with a token of the same bytes."""
    owners: dict[int, bytes] = {}
    for added in model.added_tokens:
        is_bytes = model.alphabet.is_byte_level or added.id not in model.vocab
        token = added.text.encode() if is_bytes else model.alphabet.token_named(added.text)
        owner = owners.setdefault(added.id, model.vocab.get(added.id, token))
        if owner != token:
            raise ValueError(
                f"the added token {added.text!r} can't have the id {added.id}, which is also that "
                f"of the token {owner!r}: one id for two different tokens is not supported"
            )


def check_added_whitespace(tokens: list[AddedToken]) -> None:
    """Two added tokens must not both claim the same whitespace."""
    if any(added.rstrip for added in tokens):
        for added in tokens:
            if added.text[0].isspace():
                raise ValueError(
                    f"the added token {added.text!r} starts with whitespace, which another added "
                    "token would take in because it has rstrip: that is not supported"
                )


def _without_added_tokens_in_vocab(model: Model) -> Model:
    """Files list added tokens in their vocabulary too, but a word must not be encoded as one.

    An added token stays in `vocab` only if words need it: as a symbol, or in a merge. With
    an alphabet of pieces it always stays, since the other libraries can reach it from a word.
    """
    if not model.alphabet.is_byte_level:
        return model
    in_both = {added.id for added in model.added_tokens} & model.vocab.keys()
    only_added = {id for id in in_both if not model.alphabet.is_symbol(model.vocab[id])}
    if not only_added:
        return model
    only_added.difference_update(chain.from_iterable(model.merges))
    return replace(model, vocab={id: t for id, t in model.vocab.items() if id not in only_added})


def _check_scores(scores: dict[int, float], limit: float) -> None:
    for id, score in scores.items():
        if not abs(score) <= limit:
            raise ValueError(f"the score of token {id}, {score}, is not within ±{limit:g}")
