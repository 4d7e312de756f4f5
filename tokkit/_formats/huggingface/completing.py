"""Completes a model with what its side files say: added tokens, settings and a template."""

from dataclasses import replace
from functools import cache

from tokkit._formats.classes import CLASSES
from tokkit._formats.common import ids_by_name, unsupported
from tokkit._formats.file_names import HUGGINGFACE
from tokkit._formats.locating import Location
from tokkit._formats.side_files import SideFiles
from tokkit._model import Model
from tokkit._model.configuring import with_ends, with_tokens
from tokkit._model.layout import Layout, Slot, processor_for
from tokkit._model.settings import (
    LISTED_TOKENS,
    fallbacks,
    named_tokens,
    only_with_tokens,
    settings_of,
    with_true_flags,
)
from tokkit._model.template import Json
from tokkit._runtime.errors import log_from_main_process


def completed(model: Model, side: SideFiles, location: Location) -> Model:
    if not location.stands_alone:
        model = _with_side_tokens(model, side, location)
    elif model.template.settings:  # The file was saved alone, so what lies beside it isn't its own.
        return model
    added = {token.text for token in model.added_tokens}
    settings, lost = only_with_tokens(side.settings, added)
    missing = [token.text for token in side.numbered if token.text not in added]
    missing += named_tokens({key: side.given[key] for key in lost if key in side.given})
    if missing := [text for text in missing if text not in added]:
        log_from_main_process(
            f"{location.path} lacks tokens that the files beside it name, such as {missing[0]!r}: "
            "load the folder for those"
        )
    if side.family == "T5" and LISTED_TOKENS not in settings:
        sentinels = (f"<extra_id_{number}>" for number in range(len(added)))
        if present := [text for text in sentinels if text in added]:
            settings[LISTED_TOKENS] = present
    settings.pop("add_prefix_space", None)  # By now it is a part of the text pipeline.
    settings = model.template.settings | settings

    if location.path.name == HUGGINGFACE or model.template.post_processor is not None:
        # The file's own template decides whether BOS and EOS are added, as in transformers 5.
        return _with_settings(model, with_true_flags(settings, model))
    return _with_class_template(_with_settings(model, settings), side.family)


def _with_side_tokens(model: Model, side: SideFiles, location: Location) -> Model:
    """A class's default token is only looked up, so it never enlarges the vocabulary."""
    ids = cache(lambda: ids_by_name(model))
    stated = {*named_tokens(side.given), *(token.text for token in side.numbered)}
    added = {token.text for token in model.added_tokens}
    overruled = added if location.path.name == HUGGINGFACE else set()
    if words := side.single_words - overruled:
        raise unsupported(f"single_word, which a side file sets for {min(words)!r},")
    new = [t for t in side.tokens if t.text not in added and (t.text in stated or t.text in ids())]
    larger = with_tokens(model, new, lambda name: ids().get(name))
    actual = {token.text: token.id for token in larger.added_tokens}
    if moved := next((t for t in side.numbered if actual[t.text] != t.id), None):
        log_from_main_process(
            f"{location.path.parent}: a side file gives {moved.text!r} the id {moved.id}, but it "
            f"gets {actual[moved.text]}, as it does in transformers"
        )
    return larger


def _with_settings(model: Model, settings: Json) -> Model:
    """Settings that say nothing new are not kept, so a saved model loads as an equal one."""
    implied = fallbacks(model)
    whole = {} if implied | settings == implied else implied | settings
    return replace(model, template=replace(model.template, settings=whole))


def _with_class_template(model: Model, family: str | None) -> Model:
    """Only a tokenizer.json has a template. For other files, transformers's class builds one."""
    settings = settings_of(model)
    ids = {token.text: token.id for token in model.added_tokens}
    kind = CLASSES[family].template if family else None
    cls = settings.get("cls_token", settings.get("bos_token"))
    sep = settings.get("sep_token", settings.get("eos_token"))
    processor: Json | None
    if kind == "whisper" and ids.keys() >= {"<|startoftranscript|>", "<|notimestamps|>", sep}:
        start = [Slot(None, ids[text]) for text in ("<|startoftranscript|>", "<|notimestamps|>")]
        single = (*start, Slot(0), Slot(None, ids[str(sep)]))
        pair = (*start, Slot(0), Slot(1, type_id=1), Slot(None, ids[str(sep)], 1))
        processor = processor_for(Layout(single, pair), {id: text for text, id in ids.items()})
    elif kind in ("bert", "roberta") and cls and sep:
        processor = {"type": f"{kind.title()}Processing"}
        processor |= {"sep": [sep, ids[sep]], "cls": [cls, ids[cls]]}
        if kind == "roberta":
            trims = family in ("MPNet", "Roberta") and bool(settings.get("trim_offsets", True))
            has_prefix = model.pipeline.spacing.prefix != "never"
            processor |= {"trim_offsets": trims, "add_prefix_space": has_prefix}
    else:
        ends = [end for end in ("bos", "eos") if settings.get(f"add_{end}_token")]
        return with_ends(model, [end for end in ends if f"{end}_token" in settings])
    return replace(model, template=replace(model.template, post_processor=processor))
