"""Pairs JSON: the ids of each pair map to the new id, and tokens are Latin-1 strings."""

from itertools import chain
from typing import Any

import msgspec

from tokkit._formats.common import Rendered, refuse_extras, to_json
from tokkit._model import AddedToken, Model
from tokkit._pretokenize.normalizers import check_normalizers
from tokkit._pretokenize.patterns import resolve_pattern

FILE_NAME = "pairs.json"
VERSION = 1  # a file without a `version` key has this one


class _Document(msgspec.Struct, omit_defaults=True):
    merges: dict[str, int]
    vocab: dict[int, str]
    pattern: str | None = None
    special_tokens: dict[str, int] = {}
    normalize: tuple[str, ...] = ()
    version: int = VERSION


def render(model: Model) -> Rendered:
    refuse_extras(model, normalize=True)
    merges = {f"{left},{right}": joined for left, right, joined in model.merges}
    if list(merges.values()) != sorted({joined for _, _, joined in model.merges}):
        raise ValueError(
            "this format merges in the order of the ids, which is not the order of these merges: "
            'use format="huggingface"'
        )
    vocab = {token: spelling.decode("latin-1") for token, spelling in model.all_tokens().items()}
    specials = {token.text: token.id for token in model.added}
    document = _Document(merges, vocab, model.pattern, specials, model.normalize)
    return Rendered({FILE_NAME: to_json(document)})


def parse(content: dict[str, Any]) -> Model:
    document = msgspec.convert(content, _Document, str_keys=True)
    if document.version > VERSION:
        raise ValueError("it was written by a later tokkit: upgrade")
    merges = []
    for pair, joined in sorted(document.merges.items(), key=lambda item: item[1]):
        left, _, right = pair.partition(",")
        if not (left.strip().isdecimal() and right.strip().isdecimal()):
            raise ValueError(f"the merge {pair!r} is not two ids with a comma between")
        merges.append((int(left), int(right), joined))
    if len({merge[:2] for merge in merges}) < len(merges):
        raise ValueError("a pair of ids is listed twice among the merges")
    try:
        vocab = {token: text.encode("latin-1") for token, text in document.vocab.items()}
    except UnicodeEncodeError as error:
        raise ValueError(f"the token {error.object!r} is not a Latin-1 string") from None
    for first, second, joined in merges:
        if not vocab.keys() >= {first, second} or vocab[first] + vocab[second] != vocab.get(joined):
            raise ValueError(f"the tokens {first} and {second} don't spell {joined}, their merge")
    added = tuple(AddedToken(text, token) for text, token in document.special_tokens.items())
    special_ids = {token.id for token in added}
    ordinary = {text for token, text in vocab.items() if token not in special_ids}
    added_only = special_ids.difference(chain.from_iterable(merges))
    for token in (token for token in added if token.id in added_only):
        # a special token may be spelt like a byte and still have its own id
        if token.text.encode() in ordinary and vocab.get(token.id) == token.text.encode():
            del vocab[token.id]
    pattern, normalize = resolve_pattern(document.pattern), check_normalizers(document.normalize)
    return Model(vocab, merges, pattern, added, normalize)
