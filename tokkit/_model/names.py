"""Looks tokens up by their names, which is how tokenizer files write them: `Ġthe` for ` the`."""

from dataclasses import replace
from operator import index
from typing import SupportsIndex

from tokkit._model import Model, Template
from tokkit._model.settings import only_with_tokens
from tokkit._model.template import renumbered_processor
from tokkit._runtime.forks import cached_property


class Names:
    """An added token's name is its own text, and wins over an ordinary token of that name."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._added_ids = {token.text: token.id for token in model.added_tokens}
        self._added_names = {token.id: token.text for token in model.added_tokens}

    def id_of(self, name: str) -> int | None:
        if not isinstance(name, str):
            raise TypeError(f"token must be a string such as 'Ġthe', not {type(name).__name__}")
        if name in self._added_ids:
            return self._added_ids[name]
        try:
            return self._ids.get(self._model.alphabet.token_named(name))
        except ValueError:  # no bytes have that name
            return None

    def name_of(self, id: SupportsIndex) -> str | None:
        if not hasattr(id, "__index__"):
            raise TypeError(f"id must be an integer, not {type(id).__name__}")
        number = index(id)
        if number in self._added_names:
            return self._added_names[number]
        token = self._model.vocab.get(number)
        return None if token is None else self._model.alphabet.name_of(token)

    @cached_property
    def _ids(self) -> dict[bytes, int]:
        return {token: id for id, token in self._model.vocab.items()}


def with_template(model: Model, template: Template) -> Model:
    """The model with another model's template, whose tokens are found again by their names.

    A part that needs a token which `model` lacks is an error.
    """
    id_of = Names(model).id_of
    processor, padding = template.post_processor, template.padding
    added = {token.text for token in model.added_tokens}
    settings, lost = only_with_tokens(template.settings, added)
    try:
        processor = processor and renumbered_processor(processor, id_of)
    except (LookupError, TypeError, AttributeError):
        processor, lost = None, [*lost, "post_processor"]
    if padding is not None:
        pad_id = id_of(str(padding.get("pad_token")))
        padding = None if pad_id is None else padding | {"pad_id": pad_id}
        lost += ["padding"] if pad_id is None else []
    if lost:
        raise ValueError(
            f"the tokenizer's {lost[0]} would be lost, since the new vocabulary lacks a token for "
            "it: make that token a special one first, or take it out of the tokenizer's file"
        )
    new = replace(template, post_processor=processor, settings=settings, padding=padding)
    return replace(model, template=new)
