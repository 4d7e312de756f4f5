"""Makes a checked `Model` out of what a user or a file gives."""

import operator
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain

from tokkit._model.model import MAX_VOCAB_SIZE, AddedToken, Model, check_special_tokens

SpecialTokens = Iterable[str] | Mapping[str, int] | None

_MAX_SCORE = 1e30  # so that no sum of scores overflows


def assemble(
    vocab: Mapping[int, bytes],
    merges: Iterable[tuple[bytes, bytes]],
    special_tokens: SpecialTokens,
    pattern: str | None,
) -> Model:
    if not isinstance(vocab, Mapping) or not all(isinstance(v, bytes) for v in vocab.values()):
        raise TypeError("vocab must be a dict from id to bytes")
    tokens = {operator.index(token): spelling for token, spelling in vocab.items()}
    added = _special_tokens(Model(tokens, [], pattern), special_tokens)
    special_ids = {token.id for token in added}
    ids = {spelling: token for token, spelling in tokens.items() if token in special_ids}
    for token, spelling in tokens.items():
        if token not in special_ids:
            if spelling in ids and ids[spelling] not in special_ids:
                raise ValueError(f"the ids {ids[spelling]} and {token} are both spelt {spelling!r}")
            ids[spelling] = token
    try:
        triples = [(ids[left], ids[right], ids[left + right]) for left, right in merges]
    except KeyError as error:
        raise ValueError(f"a merge needs the token {error.args[0]!r}, which vocab lacks") from None
    words = {token: spelling for spelling, token in ids.items()}
    return checked(Model(words, triples, pattern, added))


def with_special_tokens(model: Model, special_tokens: SpecialTokens) -> Model:
    new = _special_tokens(model, special_tokens)
    return checked(replace(model, added=model.added + new)) if new else model


def _special_tokens(model: Model, special_tokens: SpecialTokens) -> tuple[AddedToken, ...]:
    """Those that `model` lacks. Each has the id given, its id in the vocabulary, or a new one."""
    texts = check_special_tokens(special_tokens)
    given = special_tokens if isinstance(special_tokens, Mapping) else {}
    known = {token.text: token.id for token in model.added}
    wanted = {text.encode() for text in texts}
    in_vocab: dict[bytes, int] = {}
    for token, spelling in model.vocab.items() if wanted else ():
        # A one-byte special token is there twice. The byte's own id lies among the other bytes.
        if spelling in wanted and not (spelling in in_vocab and _is_in_order(model.vocab, token)):
            in_vocab[spelling] = token
    free = max([-1, *model.vocab, *known.values(), *given.values()]) + 1
    new = []
    for text in texts:
        token = operator.index(given.get(text, known.get(text, in_vocab.get(text.encode(), free))))
        free += token == free
        if known.get(text) != token:
            new.append(AddedToken(text, token))
    return tuple(new)


def _is_in_order(vocab: dict[int, bytes], token: int) -> bool:
    byte = vocab[token][0]
    return any(vocab.get(token + step) == bytes([(byte + step) % 256]) for step in (-1, 1))


def checked(model: Model) -> Model:
    """The model, if it is consistent, with added tokens that no word can yield out of `vocab`."""
    ids = [*model.vocab, *(token.id for token in model.added)]
    for token in min(ids, default=0), max(ids, default=0):
        if not 0 <= token < MAX_VOCAB_SIZE:
            raise ValueError(f"the id {token} is not between 0 and {MAX_VOCAB_SIZE - 1:,}")
    vocab = model.vocab
    empty = next((token for token, spelling in vocab.items() if not spelling), None)
    if empty is not None and empty in chain.from_iterable(model.merges):
        raise ValueError("a merge uses the empty token")
    check_special_tokens([token.text for token in model.added])
    taken: dict[int, bytes] = {}
    for added in model.added:
        spelling = added.text.encode()
        holder = taken.setdefault(added.id, vocab.get(added.id, spelling))
        if holder != spelling:
            raise ValueError(
                f"the added token {added.text!r} can't have the id {added.id}, which is also that "
                f"of the token {holder!r}: one id with two spellings is not supported"
            )
    if any(token.rstrip for token in model.added):
        for added in model.added:
            if added.text[0].isspace():
                raise ValueError(
                    f"the added token {added.text!r} starts with whitespace that another, with "
                    "rstrip, would swallow: that is not supported"
                )
    if apart := {token for token in taken.keys() & vocab.keys() if len(vocab[token]) > 1}:
        apart.difference_update(chain.from_iterable(model.merges))
        vocab = {token: spelling for token, spelling in vocab.items() if token not in apart}
    if len(set(vocab.values())) < len(vocab):
        raise ValueError("two ids have the same spelling")
    for token, score in (model.scores or {}).items():
        if not abs(score) <= _MAX_SCORE:
            raise ValueError(f"the score of token {token}, {score}, is not within ±{_MAX_SCORE:g}")
    return replace(model, vocab=vocab)
