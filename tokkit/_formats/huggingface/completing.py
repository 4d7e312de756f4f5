"""Completes a model with what its side files say: added tokens, settings and a template."""

from dataclasses import replace
from functools import cache

from tokkit._formats.classes import PLAIN_CLASSES
from tokkit._formats.common import ids_by_name
from tokkit._formats.file_names import HUGGINGFACE
from tokkit._formats.huggingface.built import with_class_template
from tokkit._formats.locating import Location
from tokkit._formats.side_files import SideFiles
from tokkit._model import Model
from tokkit._model.configuring import with_tokens
from tokkit._model.settings import (
    LISTED_TOKENS,
    fallbacks,
    named_tokens,
    only_with_tokens,
    with_true_flags,
)
from tokkit._model.template import Json


def completed(model: Model, side: SideFiles, location: Location) -> Model:
    is_json = location.path.name == HUGGINGFACE
    if not location.stands_alone:
        model = _with_side_tokens(model, side)
    elif is_json and model.template.settings:
        return model  # The file was saved alone, and has all that its tokenizer had.
    added = {token.text for token in model.added_tokens if token.reachable}
    stated = [*(token.text for token in side.numbered), *named_tokens(side.given)]
    if is_json and (missing := [text for text in stated if text not in added]):
        raise ValueError(
            f"it lacks tokens that the files beside it add, such as {missing[0]!r}: load its "
            "folder, or for this file alone, copy it into another one"
        )
    settings, _ = only_with_tokens(side.settings, added)
    if side.family == "T5" and LISTED_TOKENS not in settings:
        sentinels = (f"<extra_id_{number}>" for number in range(len(added)))
        if present := [text for text in sentinels if text in added]:
            settings[LISTED_TOKENS] = present
    settings.pop("add_prefix_space", None)  # By now it is a part of the text pipeline.
    settings = model.template.settings | settings
    if (side.family or side.class_name in PLAIN_CLASSES) and "eos_token" in fallbacks(model):
        settings.setdefault("eos_token", None)  # The class is known, and it has no EOS.
    model = replace(model, template=replace(model.template, tokenizer_class=side.tokenizer_class))

    if is_json or model.template.post_processor is not None:
        # The file's own template decides whether BOS and EOS are added, as in transformers 5.
        return _with_settings(model, with_true_flags(settings, model))
    return with_class_template(_with_settings(model, settings), side.family)


def _with_side_tokens(model: Model, side: SideFiles) -> Model:
    """As in transformers, a new token gets the next id, whichever one a side file gives it.

    A class's default token is only looked up, so it never enlarges the vocabulary.
    """
    ids = cache(lambda: ids_by_name(model))
    stated = {*named_tokens(side.given), *(token.text for token in side.numbered)}
    added = {token.text for token in model.added_tokens if token.reachable}
    new = [t for t in side.tokens if t.text not in added and (t.text in stated or t.text in ids())]
    if side.family == "T5" and "prepend" in model.pipeline.normalizer_names:
        # There the dummy prefix is no normalizer, so a token is looked for without it.
        new = [replace(token, normalized=False) for token in new]
    return with_tokens(model, new, lambda name: ids().get(name))


def _with_settings(model: Model, settings: Json) -> Model:
    """Settings that say nothing new are not kept, so a saved model loads as an equal one."""
    implied = fallbacks(model)
    settings = {
        key: value for key, value in settings.items() if value is not None or key in implied
    }
    whole = {} if implied | settings == implied else implied | settings
    return replace(model, template=replace(model.template, settings=whole))
