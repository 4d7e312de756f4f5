"""Carries a template over to a model whose tokens have other ids."""

from dataclasses import replace

from tokkit._model import Model, Template
from tokkit._model.names import Names
from tokkit._model.settings import only_with_tokens
from tokkit._model.template import renumbered_processor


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
