"""Reads and checks the settings, which have the keys of transformers's tokenizer_config.json."""

from collections.abc import Collection, Mapping
from copy import deepcopy
from typing import Any

from tokkit._model.layout import layout_of
from tokkit._model.model import Model
from tokkit._model.template import Json

SIDES = ("right", "left")
# transformers adds missing tokens in this order, which therefore decides their ids.
NAMED_TOKENS = tuple(f"{role}_token" for role in ("bos", "eos", "unk", "sep", "pad", "cls", "mask"))
FLAGS = ("add_bos_token", "add_eos_token", "clean_up_tokenization_spaces", "split_special_tokens")
# These say how transformers builds a tokenizer.
_BUILDING_FLAGS = (
    "add_prefix_space",
    "do_basic_tokenize",
    "do_lower_case",
    "legacy",
    "strip_accents",
    "tokenize_chinese_chars",
    "trim_offsets",
)
LISTED_TOKENS = "additional_special_tokens"
EXTRA_TOKENS = "extra_special_tokens"  # a dict of tokens that have a role, such as `image_token`
NO_LIMIT = 10**20  # transformers writes a larger model_max_length for a model that has no limit
_END_OF_TEXT = "<|endoftext|>"


def fallbacks(model: Model) -> Json:
    """The values for the keys that the model's own settings lack."""
    settings: Json = {
        "clean_up_tokenization_spaces": False,
        "model_input_names": ["input_ids", "attention_mask"],
        "padding_side": "right",
        "truncation_side": "right",
    }
    added = {token.text for token in model.added_tokens}
    if _END_OF_TEXT in added:
        settings["eos_token"] = _END_OF_TEXT
    padding, truncation = model.template.padding or {}, model.template.truncation or {}
    if isinstance(pad := padding.get("pad_token"), str) and pad in added:
        settings["pad_token"] = pad
    for key, section in ("padding_side", padding), ("truncation_side", truncation):
        if section.get("direction") == "Left":
            settings[key] = "left"
    return settings


def settings_of(model: Model) -> Json:
    """A copy of all the settings that have a value."""
    own = model.template.settings
    given = {key: value for key, value in own.items() if value is not None}
    defaults = {k: v for k, v in fallbacks(model).items() if not (k in own and is_token_key(k))}
    return deepcopy(dict(sorted((defaults | given).items())))


def with_true_flags(settings: Json, model: Model) -> Json:
    """Make `add_bos_token` and `add_eos_token`, where they are set, say what the template does."""
    try:
        layout = layout_of(model.template.post_processor)
    except ValueError:  # The template can't be applied, so nothing can contradict it.
        return settings
    ids, tokens = {t.text: t.id for t in model.added_tokens}, fallbacks(model) | settings
    return settings | {
        f"add_{end}_token": ids.get(tokens.get(f"{end}_token") or "") in added
        for end, added in (("bos", layout.before), ("eos", layout.after))
        if f"add_{end}_token" in settings
    }


def is_token_key(key: str) -> bool:
    return key.endswith("_token") and not key.startswith("add_")


def tokens_named_by(key: str, value: Any) -> list[str]:
    if is_token_key(key) and isinstance(value, str):
        return [value]
    if key == LISTED_TOKENS and value:
        return list(value)
    return list(value.values()) if key == EXTRA_TOKENS and value else []


def named_tokens(settings: Json) -> list[str]:
    """Every token that the settings name, in the order in which transformers adds them."""
    first = [key for key in NAMED_TOKENS if key in settings]
    keys = sorted(dict.fromkeys([*first, *settings]), key=lambda key: key == LISTED_TOKENS)
    return list(dict.fromkeys(text for key in keys for text in tokens_named_by(key, settings[key])))


def only_with_tokens(settings: Json, present: Collection[str]) -> tuple[Json, list[str]]:
    """The settings without the tokens that are not `present`, and the keys that named those."""
    kept, changed = dict(settings), []
    for key, value in settings.items():
        if any(text not in present for text in tokens_named_by(key, value)):
            changed.append(key)
            if isinstance(value, list):
                kept[key] = [text for text in value if text in present]
            elif isinstance(value, dict):
                kept[key] = {role: text for role, text in value.items() if text in present}
            if isinstance(value, str) or not kept[key]:
                del kept[key]
    return kept, changed


def checked_settings(settings: Mapping[str, Any]) -> Json:
    """A copy of the settings in their one spelling, or an error that names a wrong one."""
    checked = {key: _checked(key, _as_json(key, value)) for key, value in settings.items()}
    if isinstance(extra := checked.get(EXTRA_TOKENS), list):  # transformers 5's name for the list
        del checked[EXTRA_TOKENS]
        checked[LISTED_TOKENS] = list(dict.fromkeys([*(checked.get(LISTED_TOKENS) or ()), *extra]))
    return checked


def _as_json(key: str, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_as_json(key, item) for item in value]
    if isinstance(value, Mapping) and all(isinstance(name, str) for name in value):
        return {name: _as_json(key, item) for name, item in value.items()}
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"{key} must be something that JSON can hold, not {value!r:.60}")


def _checked(key: str, value: Any) -> Any:
    if value is None:
        return None
    if key in NAMED_TOKENS or (is_token_key(key) and isinstance(value, str | dict)):
        return _text_of(key, value)
    if key == EXTRA_TOKENS and isinstance(value, dict):
        return {role: _text_of(role, token) for role, token in value.items()}
    if key in (LISTED_TOKENS, EXTRA_TOKENS):
        _require(isinstance(value, list), key, "a list of tokens", value)
        return [_text_of(key, token) for token in value]
    if key == "chat_template":
        return _chat_template(value)
    if key == "model_max_length":
        is_whole = type(value) is int or (type(value) is float and value.is_integer())
        _require(is_whole, key, "an integer", value)
        return int(value)
    if key in ("padding_side", "truncation_side") and value not in SIDES:
        raise ValueError(f"{key} must be 'right' or 'left', not {value!r}")
    if key == "model_input_names":
        is_list = isinstance(value, list) and all(isinstance(name, str) for name in value)
        _require(is_list, key, "a list of strings", value)
    if key in FLAGS or key in _BUILDING_FLAGS:
        _require(isinstance(value, int), key, "True or False", value)
        return bool(value)
    return value


def _text_of(key: str, token: Any) -> str:
    """A file writes a token as its text, or as an object that holds the text and some flags."""
    text = token.get("content") if isinstance(token, dict) else token
    _require(isinstance(text, str), key, "the text of a token", token)
    return str(text)


def _chat_template(value: Any) -> Any:
    """A file writes several templates as a list of objects, and tokkit keeps them as a dict."""
    if isinstance(value, list) and all(isinstance(entry, dict) for entry in value):
        value = {entry.get("name"): entry.get("template") for entry in value}
    texts = [*value, *value.values()] if isinstance(value, dict) else [value]
    is_text = all(isinstance(text, str) for text in texts)
    _require(is_text, "chat_template", "a string, or a dict from names to strings", value)
    return value


def _require(holds: bool, key: str, kind: str, value: Any) -> None:
    if not holds:
        raise TypeError(f"{key} must be {kind}, not {value!r:.60}")
