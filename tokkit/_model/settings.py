"""The settings, which have the keys of transformers's tokenizer_config.json.

`settings_of` reads them, and `checked_settings` checks those from a file or a user. `with_settings`
changes them, together with the special tokens and the template that they call for.
"""

from collections.abc import Collection, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from tokkit._model.building import with_tokens
from tokkit._model.model import Model
from tokkit._model.normalizers import Bert
from tokkit._model.pipeline import AddedToken
from tokkit._model.template import (
    IdOf,
    Json,
    PostProcessor,
    Slot,
    around,
    processor_as_json,
    with_other_tokens,
    with_spared_prefix,
)
from tokkit._runtime.errors import check_integer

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

_TEMPLATE_ROLES = ("bos_token", "eos_token", "cls_token", "sep_token")
_KNOWN = (*NAMED_TOKENS, *FLAGS, LISTED_TOKENS, EXTRA_TOKENS, "chat_template")
_KNOWN += ("add_prefix_space",)
_KNOWN += ("model_input_names", "model_max_length", "padding_side", "truncation_side")
# transformers would take these for the way to build the tokenizer, and not run the saved one.
_RESERVED = ("added_tokens_decoder", "auto_map", "tokenizer_class")
# BERT's class builds its normalizer from these settings.
_OF_BERT = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}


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
        processor = model.template.processor
    except ValueError:  # The template can't be applied, so nothing can contradict it.
        return settings
    ids, tokens = {t.text: t.id for t in model.added_tokens}, fallbacks(model) | settings
    return settings | {
        f"add_{end}_token": ids.get(tokens.get(f"{end}_token") or "") in added
        for end, added in (("bos", processor.before), ("eos", processor.after))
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


def with_settings(model: Model, given: Json, id_of: IdOf) -> Model:
    """The model with a user's changes to its settings."""
    changes = checked_settings(given)
    if "add_prefix_space" in changes:
        model = _with_prefix_space(model, bool(changes.pop("add_prefix_space")))
    _check_keys(changes, model)
    if changes.get("model_max_length") is not None:
        check_integer("model_max_length", changes["model_max_length"], 1)
    named = {text: AddedToken(text, -1) for text in named_tokens(changes)}
    special = partial(replace, special=True, reachable=True)
    added = (special(t) if t.text in named else t for t in model.added_tokens)
    model = with_tokens(model.with_added_tokens(tuple(added)), named.values(), id_of)
    before, settings = settings_of(model), model.template.settings | changes
    model = replace(model, template=replace(model.template, settings=settings))
    model = _with_successors(model, before)
    if is_whisper(model) and any(before.get(k) != settings.get(k) for k in _WHISPER_KEYS):
        model = with_whisper_template(model)
    ends = [end for end in ("bos", "eos") if _end_changes(end, changes, settings)]
    return _with_padding_token(with_ends(model, ends), changes)


def _with_prefix_space(model: Model, adds: bool) -> Model:
    """This setting is kept as a part of the text pipeline."""
    pipeline, spacing = model.pipeline, model.pipeline.spacing
    has_prefix = spacing.prefix != "never" or "prepend" in pipeline.normalizer_names
    if adds == has_prefix or spacing.whitespace == "drop":
        return model
    if not model.alphabet.is_byte_level or pipeline.splits or spacing.whitespace != "keep":
        raise ValueError(
            "add_prefix_space can be changed only for a byte-level tokenizer such as GPT-2's or "
            "RoBERTa's: leave it out"
        )
    pipeline = replace(pipeline, spacing=replace(spacing, prefix="always" if adds else "never"))
    processor = with_spared_prefix(model.template.post_processor, adds)
    return replace(
        model, pipeline=pipeline, template=replace(model.template, post_processor=processor)
    )


def _check_keys(changes: Json, model: Model) -> None:
    for key in changes:
        if key in _RESERVED:
            raise ValueError(
                f"{key} is not a setting that can be changed: it says how the tokenizer is built, "
                "so `save` decides it. To change the rules, edit the saved tokenizer.json"
            )
        bert = next((each for each in model.pipeline.normalizers if isinstance(each, Bert)), None)
        if bert and key in _OF_BERT and changes[key] not in (None, getattr(bert, _OF_BERT[key])):
            raise ValueError(
                f"{key} would contradict the tokenizer's normalizer, which no setting changes: "
                'edit the saved tokenizer.json, or train like "wordpiece-cased"'
            )
        is_known = key in _KNOWN or key in model.template.settings
        if not is_known and (meant := _meant(key)):
            raise ValueError(f"there is no setting {key}: did you mean {meant}?")


def _meant(key: str) -> str | None:
    """The setting that a key is short for or a slip for. Any token may have a role of its own."""
    from difflib import get_close_matches  # on first use, to keep start-up quick

    close = get_close_matches(key, _KNOWN, 1, 0.9 if is_token_key(key) else 0.8)
    return next(chain(close, (known for known in _KNOWN if f"_{key}_" in f"_{known}_")), None)


def _with_successors(model: Model, before: Json) -> Model:
    """In the template, replace each token that has lost all its roles by the one that took over."""
    after, ids = settings_of(model), {token.text: token.id for token in model.added_tokens}
    in_use = {after.get(role) for role in _TEMPLATE_ROLES}
    successors = {
        ids[before[role]]: after[role]
        for role in _TEMPLATE_ROLES
        if before.get(role) in ids.keys() - in_use and after.get(role) in ids
    }
    if not successors or (processor := model.template.post_processor) is None:
        return model
    others = {id: (text, ids[text]) for id, text in successors.items()}
    try:
        processor = with_other_tokens(processor, lambda name, id: others.get(id, (name, id)))
    except KeyError as error:
        raise ValueError(
            f"the tokenizer's post_processor can't be given the new token, because of {error}: "
            "correct it in tokenizer.json"
        ) from None
    return replace(model, template=replace(model.template, post_processor=processor))


def _end_changes(end: str, changes: Json, settings: Json) -> bool:
    flag = f"add_{end}_token"
    return changes.get(flag) is not None or (f"{end}_token" in changes and bool(settings.get(flag)))


def with_ends(model: Model, ends: list[str]) -> Model:
    """Make the template follow `add_bos_token` if `ends` has "bos", and likewise for "eos"."""
    if not ends:
        return model
    settings, old = settings_of(model), model.template.processor
    ids = {token.text: token.id for token in model.added_tokens}
    sides = {"bos": old.before, "eos": old.after}
    for end in ends:
        token = settings.get(f"{end}_token")
        if settings[f"add_{end}_token"] and token is None:
            raise ValueError(
                f"add_{end}_token needs a token to add: also give {end}_token (--{end}-token)"
            )
        sides[end] = [ids[str(token)]] if settings[f"add_{end}_token"] else []
    if sides == {"bos": old.before, "eos": old.after}:
        return model
    names = {id: text for text, id in ids.items()}
    for id in {*sides["bos"], *sides["eos"]} - names.keys():
        names[id] = model.alphabet.name_of(model.vocab[id])
    processor = processor_as_json(around(*sides.values())._replace(trims=old.trims), names)
    return replace(model, template=replace(model.template, post_processor=processor))


def _with_padding_token(model: Model, changes: Json) -> Model:
    """tokenizers pads as a tokenizer.json says, so that must agree with the new settings."""
    if (padding := model.template.padding) is None:
        return model
    if pad := next((t for t in model.added_tokens if t.text == changes.get("pad_token")), None):
        padding = padding | {"pad_token": pad.text, "pad_id": pad.id}
    if side := changes.get("padding_side"):
        padding = padding | {"direction": side.title()}
    return replace(model, template=replace(model.template, padding=padding))


# In Whisper's template, these settings put the language and the task before each text.
_WHISPER_KEYS = ("language", "task", "predict_timestamps")
_START_OF_TRANSCRIPT, NO_TIMESTAMPS = "<|startoftranscript|>", "<|notimestamps|>"

_WHISPER_LANGUAGES = """
afrikaans:af albanian:sq amharic:am arabic:ar armenian:hy assamese:as azerbaijani:az bashkir:ba
basque:eu belarusian:be bengali:bn bosnian:bs breton:br bulgarian:bg burmese:my cantonese:yue
castilian:es catalan:ca chinese:zh croatian:hr czech:cs danish:da dutch:nl english:en estonian:et
faroese:fo finnish:fi flemish:nl french:fr galician:gl georgian:ka german:de greek:el gujarati:gu
haitian:ht haitian_creole:ht hausa:ha hawaiian:haw hebrew:he hindi:hi hungarian:hu icelandic:is
indonesian:id italian:it japanese:ja javanese:jw kannada:kn kazakh:kk khmer:km korean:ko lao:lo
latin:la latvian:lv letzeburgesch:lb lingala:ln lithuanian:lt luxembourgish:lb macedonian:mk
malagasy:mg malay:ms malayalam:ml maltese:mt mandarin:zh maori:mi marathi:mr moldavian:ro
moldovan:ro mongolian:mn myanmar:my nepali:ne norwegian:no nynorsk:nn occitan:oc panjabi:pa
pashto:ps persian:fa polish:pl portuguese:pt punjabi:pa pushto:ps romanian:ro russian:ru sanskrit:sa
serbian:sr shona:sn sindhi:sd sinhala:si sinhalese:si slovak:sk slovenian:sl somali:so spanish:es
sundanese:su swahili:sw swedish:sv tagalog:tl tajik:tg tamil:ta tatar:tt telugu:te thai:th
tibetan:bo turkish:tr turkmen:tk ukrainian:uk urdu:ur uzbek:uz valencian:ca vietnamese:vi welsh:cy
yiddish:yi yoruba:yo
"""
WHISPER_LANGUAGE_CODES = dict(
    pair.replace("_", " ").split(":", 1) for pair in _WHISPER_LANGUAGES.split()
)


def is_whisper(model: Model) -> bool:
    return {_START_OF_TRANSCRIPT, NO_TIMESTAMPS} <= {token.text for token in model.added_tokens}


def with_whisper_template(model: Model) -> Model:
    settings, ids = settings_of(model), {token.text: token.id for token in model.added_tokens}
    language = str(settings.get("language", "")).lower()
    chosen = {
        "language": WHISPER_LANGUAGE_CODES.get(language, language),
        "task": settings.get("task"),
    }
    texts = [_START_OF_TRANSCRIPT]
    for key, name in chosen.items():
        if name and f"<|{name}|>" not in ids:
            raise ValueError(
                f"Whisper has no token for the {key} {settings[key]!r}: choose another"
            )
        texts += [f"<|{name}|>"] * bool(name)
    texts += [NO_TIMESTAMPS] * (not settings.get("predict_timestamps"))
    start = [Slot(None, ids[text]) for text in texts]
    end = [ids[settings["eos_token"]]] if "eos_token" in settings else []
    single = (*start, Slot(0), *(Slot(None, id) for id in end))
    pair = (*start, Slot(0), Slot(1, type_id=1), *(Slot(None, id, 1) for id in end))
    processor = processor_as_json(
        PostProcessor(single, pair), {id: text for text, id in ids.items()}
    )
    return replace(model, template=replace(model.template, post_processor=processor))
