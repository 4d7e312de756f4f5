"""Adds the tokens that a user names, at new ids or in the place of spare tokens."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain

from tokkit._model.building import check_special_tokens, with_tokens, with_valid_added_tokens
from tokkit._model.model import Model
from tokkit._model.names import Names, with_template
from tokkit._model.pipeline import AddedToken
from tokkit._model.settings import LISTED_TOKENS
from tokkit._runtime.errors import check_integer

# How models name the tokens that they keep for later, such as `<|reserved_0|>` and `[unused7]`.
_SPARE = re.compile(
    r"[<\[].*(reserved|unused|special|extra|control|place.?holder|dummy|pad)\D*\d+\W*",
    re.IGNORECASE,
)


def with_user_tokens(
    model: Model, tokens: Iterable[str] | Mapping[str, int], special: bool
) -> Model:
    if isinstance(tokens, str | bytes):
        raise TypeError(f"tokens must be a list of strings: write [{tokens!r}]")
    texts = check_special_tokens(tokens)
    for text in texts if model.alphabet.is_byte_level else ():
        _check_decodes(text, model)
    # As in transformers, a word is found in any case if the model lowercases. But behind a
    # normalizer that prepends a space, it would be found only after a space.
    normalized = not special and "prepend" not in model.pipeline.normalizer_names
    wanted = {text: AddedToken(text, -1, special, normalized=normalized) for text in texts}
    if special:
        as_special = {"special": True, "reachable": True}
        known = (replace(t, **as_special) if t.text in wanted else t for t in model.added_tokens)  # type: ignore[arg-type]
        model = model.with_added_tokens(tuple(known))
    if not isinstance(tokens, Mapping):
        return with_tokens(model, wanted.values(), Names(model).id_of)
    ids = {text: check_integer(f"the id of {text!r}", tokens[text], 0) for text in texts}
    return _renamed(model, [replace(wanted[text], id=id) for text, id in ids.items()])


def _check_decodes(text: str, model: Model) -> None:
    """tokenizers takes an added token for the name of some bytes, if it can be read as one."""
    try:
        misread = model.alphabet.token_named(text)
    except ValueError:
        return
    if misread != text.encode() and all(token.text != text for token in model.added_tokens):
        raise ValueError(
            f"transformers would decode the added token {text!r} as "
            f"{misread.decode(errors='replace')!r}: add it with a space before it, or give it to "
            "adapt or extend as a required word"
        )


def _renamed(model: Model, tokens: list[AddedToken]) -> Model:
    names, merged = Names(model), set(chain.from_iterable(model.merges))
    old_names = {}
    for token in tokens:
        if (own := names.id_of(token.text)) not in (None, token.id):
            raise ValueError(f"{token.text!r} has the id {own} already, so it can't get {token.id}")
        if (old := names.name_of(token.id)) not in (None, token.text):
            if not _SPARE.fullmatch(str(old)) or token.id in merged:
                raise ValueError(
                    f"the id {token.id} belongs to {old!r}, which is no spare token such as "
                    "<|reserved_0|> or [unused0]: choose another, or give a list for new ids"
                )
            if role := next((k for k, v in model.template.settings.items() if v == old), None):
                raise ValueError(f"the id {token.id} is that of the {role}: choose another")
            old_names[old] = token
    vocab, alphabet = model.vocab.copy(), model.alphabet
    for token in old_names.values():
        if vocab.pop(token.id, None) is not None and not alphabet.is_byte_level:
            vocab[token.id] = alphabet.token_named(token.text)
    gone = {*old_names, *(token.text for token in tokens)}
    added = [*(token for token in model.added_tokens if token.text not in gone), *tokens]
    added.sort(key=lambda token: token.id)
    new = replace(model, vocab=dict(sorted(vocab.items()))).with_added_tokens(tuple(added))
    template = model.template
    if listed := template.settings.get(LISTED_TOKENS):
        kept = [text for text in listed if text not in old_names]
        template = replace(template, settings=template.settings | {LISTED_TOKENS: kept})
    return with_template(with_valid_added_tokens(new), template)
