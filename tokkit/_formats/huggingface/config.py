"""Writes tokenizer_config.json, which transformers needs beside a vocabulary."""

import json

import msgspec

from tokkit._formats.classes import CLASSES, PLAIN_CLASSES, family_of
from tokkit._formats.file_names import CONFIG, GPT2_VOCAB, HUGGINGFACE, WORDPIECE
from tokkit._formats.huggingface.built import builds_pipeline, builds_template
from tokkit._formats.wordpiece import settings_for
from tokkit._model import Model
from tokkit._model.settings import fallbacks, is_token_key, only_with_tokens, with_true_flags
from tokkit._model.template import Json

# For each main file, a class that runs it as it is.
_CLASSES = {HUGGINGFACE: PLAIN_CLASSES[0], GPT2_VOCAB: "GPT2Tokenizer", WORDPIECE: "BertTokenizer"}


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
