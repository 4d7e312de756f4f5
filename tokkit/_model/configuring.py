"""Gives a model other settings, with the tokens and the template that those call for."""

from collections.abc import Iterable
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from itertools import chain

from tokkit._model import whisper
from tokkit._model.layout import around, layout_of, processor_for, with_other_tokens
from tokkit._model.model import Model
from tokkit._model.normalizers import Bert
from tokkit._model.pipeline import AddedToken
from tokkit._model.settings import (
    EXTRA_TOKENS,
    FLAGS,
    LISTED_TOKENS,
    NAMED_TOKENS,
    checked_settings,
    is_token_key,
    named_tokens,
    settings_of,
)
from tokkit._model.template import IdOf, Json
from tokkit._model.validation import with_valid_added_tokens
from tokkit._runtime.errors import check_integer

_TEMPLATE_ROLES = ("bos_token", "eos_token", "cls_token", "sep_token")
_KNOWN = (*NAMED_TOKENS, *FLAGS, LISTED_TOKENS, EXTRA_TOKENS, "chat_template")
_KNOWN += ("model_input_names", "model_max_length", "padding_side", "truncation_side")
# transformers would take these for the way to build the tokenizer, and not run the saved one.
_RESERVED = ("add_prefix_space", "added_tokens_decoder", "auto_map", "tokenizer_class")
# BERT's class builds its normalizer from these settings.
_OF_BERT = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}


def with_settings(model: Model, given: Json, id_of: IdOf) -> Model:
    """The model with a user's changes to its settings."""
    changes = checked_settings(given)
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
    if whisper.is_whisper(model) and any(before.get(k) != settings.get(k) for k in whisper.KEYS):
        model = whisper.with_whisper_template(model)
    ends = [end for end in ("bos", "eos") if _end_changes(end, changes, settings)]
    return _with_padding_token(with_ends(model, ends), changes)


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
    processor = with_other_tokens(processor, {id: (s, ids[s]) for id, s in successors.items()})
    return replace(model, template=replace(model.template, post_processor=processor))


def _end_changes(end: str, changes: Json, settings: Json) -> bool:
    flag = f"add_{end}_token"
    return changes.get(flag) is not None or (f"{end}_token" in changes and bool(settings.get(flag)))


def with_tokens(model: Model, tokens: Iterable[AddedToken], id_of: IdOf) -> Model:
    """Add those of the tokens that are not added tokens yet, and number them as tokenizers does.

    A token that the vocabulary has keeps its id there, and any other gets the id after the largest.
    """
    added = {token.text: token for token in model.added_tokens}
    known = {text for text, token in added.items() if token.reachable}
    if not (new := [token for token in tokens if token.text not in known]):
        return model
    next_id = model.vocab_size
    for token in new:
        if token.text not in known:
            known.add(token.text)
            id = id_of(token.text)
            added[token.text] = replace(token, id=next_id if id is None else id)
            next_id += id is None
    return with_valid_added_tokens(model.with_added_tokens(tuple(added.values())))


def with_ends(model: Model, ends: list[str]) -> Model:
    """Make the template follow `add_bos_token` if `ends` has "bos", and likewise for "eos"."""
    if not ends:
        return model
    settings, layout = settings_of(model), layout_of(model.template.post_processor)
    ids = {token.text: token.id for token in model.added_tokens}
    sides = {"bos": layout.before, "eos": layout.after}
    for end in ends:
        token = settings.get(f"{end}_token")
        if settings[f"add_{end}_token"] and token is None:
            raise ValueError(
                f"add_{end}_token needs a token to add: also give {end}_token (--{end}-token)"
            )
        sides[end] = [ids[str(token)]] if settings[f"add_{end}_token"] else []
    if sides == {"bos": layout.before, "eos": layout.after}:
        return model
    names = {id: text for text, id in ids.items()}
    for id in {*sides["bos"], *sides["eos"]} - names.keys():
        names[id] = model.alphabet.name_of(model.vocab[id])
    processor = processor_for(around(*sides.values())._replace(trims=layout.trims), names)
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
