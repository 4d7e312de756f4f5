"""Checks a model that comes from a user or a file, and the arguments that make one."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

from tokkit._model.algorithms import BPE, Unigram
from tokkit._model.model import Model
from tokkit._model.pipeline import AddedToken
from tokkit._runtime.errors import check_integer

MAX_VOCAB_SIZE = 1 << 24
MAX_ADDED_TOKEN_BYTES = 1024
_MAX_SCORE, _MAX_FLOAT32_SCORE = 1e30, 1e24  # so that no sum of scores overflows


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
