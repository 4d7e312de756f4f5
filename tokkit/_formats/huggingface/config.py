"""Writes tokenizer_config.json, which transformers needs beside a vocabulary."""

import json

import msgspec

from tokkit._formats.classes import PLAIN_SENTENCEPIECE
from tokkit._formats.file_names import CONFIG, GPT2_VOCAB, HUGGINGFACE, MODEL, WORDPIECE
from tokkit._formats.wordpiece import settings_for
from tokkit._model import Model
from tokkit._model.settings import fallbacks, is_token_key, only_with_tokens, with_true_flags
from tokkit._model.template import Json

# For each main file, a class that runs it as it is. A model's own class may build its pipeline
# afresh, and so give other ids.
_CLASSES = {
    HUGGINGFACE: "PreTrainedTokenizerFast",
    GPT2_VOCAB: "GPT2Tokenizer",
    WORDPIECE: "BertTokenizer",
    MODEL: PLAIN_SENTENCEPIECE,
}


class _Document(msgspec.Struct):
    pre_tokenizer: Json | None = None


def can_describe(main_name: str) -> bool:
    return main_name in _CLASSES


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


def render_config(model: Model, settings: Json, main_name: str, main_content: bytes) -> bytes:
    config = settings | {"tokenizer_class": _CLASSES[main_name]}
    if isinstance(templates := config.get("chat_template"), dict):
        config["chat_template"] = [{"name": k, "template": v} for k, v in templates.items()]
    if main_name == HUGGINGFACE:
        # transformers 4 overwrites the pre-tokenizer's option with this setting, or with False.
        step = msgspec.json.decode(main_content, type=_Document).pre_tokenizer or {}
        config |= {"add_prefix_space": True} if step.get("add_prefix_space") else {}
    else:
        # The class would add its own default for a token that the file doesn't name.
        roles = ("sep", "pad", "cls", "mask") if main_name == WORDPIECE else ("bos", "eos", "unk")
        config = dict.fromkeys(f"{role}_token" for role in roles) | config
        config |= settings_for(model) if main_name == WORDPIECE else {}
        config |= _ends(config, model) if main_name == MODEL else {}
        config["added_tokens_decoder"] = {
            str(token.id): {
                "content": token.text,
                "lstrip": token.lstrip,
                "normalized": token.normalized,
                "rstrip": token.rstrip,
                "single_word": False,
                "special": token.special,
            }
            for token in model.added_tokens
        }
    return json.dumps(config, ensure_ascii=False, indent=2, sort_keys=True).encode() + b"\n"


def _ends(config: Json, model: Model) -> Json:
    """Whether BOS and EOS are added, as the model classes and as the plain class each read it."""
    flags = with_true_flags(config | {"add_bos_token": False, "add_eos_token": False}, model)
    ends = [end for end in ("bos", "eos") if flags[f"add_{end}_token"]]
    added = {f"add_{end}_token": True for end in ends}
    return added | {"special_tokens_pattern": "_".join(ends) or "none"}
