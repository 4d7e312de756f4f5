"""A model's settings, from the side files and to them.

At loading, `completed` gives a model the added tokens, settings and template that only the side
files have. At saving, `render_config` writes tokenizer_config.json.
"""

import json
from dataclasses import replace
from functools import cache

import msgspec

from tokkit._formats.file_names import CONFIG, GPT2_VOCAB, HUGGINGFACE, WORDPIECE, Location
from tokkit._formats.shared.vocabularies import ids_by_name
from tokkit._formats.transformers.classes import CLASSES, PLAIN_CLASSES, family_of
from tokkit._formats.transformers.rebuilding import (
    builds_pipeline,
    builds_template,
    settings_for,
    with_class_template,
)
from tokkit._formats.transformers.side_files import SideFiles
from tokkit._model import Model
from tokkit._model.building import with_tokens
from tokkit._model.settings import (
    LISTED_TOKENS,
    fallbacks,
    is_token_key,
    named_tokens,
    only_with_tokens,
    with_true_flags,
)
from tokkit._model.template import Json

# For each main file, a class that runs it as it is.
_CLASSES = {HUGGINGFACE: PLAIN_CLASSES[0], GPT2_VOCAB: "GPT2Tokenizer", WORDPIECE: "BertTokenizer"}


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


class _Document(msgspec.Struct):
    pre_tokenizer: Json | None = None


def _class_for(model: Model, main_name: str, forced: str | None) -> str:
    """The model's own class, with its methods and arguments, if that builds the same tokenizer.

    `forced` is the family whose class transformers will use in any case.
    """
    name = f"{forced}Tokenizer" if forced else model.template.tokenizer_class
    family = family_of(name) if name and main_name == HUGGINGFACE else None
    if name is None or family is None or family == "Qwen3_5":  # transformers 4 lacks that one.
        return _CLASSES[main_name]
    if not (builds_pipeline(family, model) and builds_template(family, model)):
        return _CLASSES[main_name]
    return name.removesuffix("Fast") + "Fast"  # A slow class would need the other formats' files.


def merged_settings(model: Model, existing: Json) -> tuple[Json, list[str]]:
    """The model's settings over those that a folder has, and a note on each that is left out."""
    own = model.template.settings
    others = {key: value for key, value in existing.items() if key not in own}
    # transformers would add a token that a setting names, if the tokenizer lacked it.
    kept, lost = only_with_tokens(others, {token.text for token in model.added_tokens})
    kept.pop("add_prefix_space", None)
    settings = fallbacks(model) | kept
    settings |= {key: value for key, value in own.items() if value is not None or is_token_key(key)}
    notes = [f"in {CONFIG}, {key} is left out, since the tokenizer lacks it" for key in lost]
    return with_true_flags(settings, model), notes


def render_config(
    model: Model, settings: Json, main_name: str, main_content: bytes, forced: str | None
) -> bytes:
    name = _class_for(model, main_name, forced)
    # A class would add its own default for a token that the file doesn't name.
    defaults = CLASSES[family].defaults if (family := forced or family_of(name)) else {}
    config = dict.fromkeys(filter(is_token_key, defaults)) | settings | {"tokenizer_class": name}
    if isinstance(templates := config.get("chat_template"), dict):
        config["chat_template"] = [{"name": k, "template": v} for k, v in templates.items()]
    if main_name == HUGGINGFACE:
        # transformers 4 overwrites the pre-tokenizer's option with this setting, or with False.
        step = msgspec.json.decode(main_content, type=_Document).pre_tokenizer or {}
        config |= {"add_prefix_space": True} if step.get("add_prefix_space") else {}
    else:
        config |= settings_for(model) if main_name == WORDPIECE else {}
        config["added_tokens_decoder"] = {
            str(token.id): {
                "content": token.text,
                "lstrip": token.lstrip,
                "normalized": token.normalized,
                "rstrip": token.rstrip,
                "single_word": token.single_word,
                "special": token.special,
            }
            for token in model.added_tokens
        }
    return json.dumps(config, ensure_ascii=False, indent=2, sort_keys=True).encode() + b"\n"
