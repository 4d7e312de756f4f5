"""Writes a model to a file or a folder."""

import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from tokkit._formats import gpt2, huggingface, pairs, sentencepiece, tiktoken, tokengeex, wordpiece
from tokkit._formats.accepted import check_accepted
from tokkit._formats.common import Rendered
from tokkit._formats.file_names import CONFIG
from tokkit._formats.folders import Plan, plan_folder, set_aside, without_settings
from tokkit._model import Model, PieceAlphabet
from tokkit._model.guards import Accepted
from tokkit._model.layout import layout_of
from tokkit._model.settings import settings_of
from tokkit._runtime.atomic_files import StrPath, atomic_write, check_writable
from tokkit._runtime.errors import check_choice, log_from_main_process


class Format(NamedTuple):
    accepted: Accepted
    render: Callable[[Model], Rendered]


FORMATS = {
    "huggingface": Format(huggingface.ACCEPTED, huggingface.render),
    "tiktoken": Format(tiktoken.ACCEPTED, tiktoken.render),
    "gpt2": Format(gpt2.ACCEPTED, gpt2.render),
    "pairs": Format(pairs.ACCEPTED, pairs.render),
    "tokengeex": Format(tokengeex.ACCEPTED, tokengeex.render),
    "sentencepiece": Format(sentencepiece.ACCEPTED, sentencepiece.render),
    "wordpiece": Format(wordpiece.ACCEPTED, wordpiece.render),
}


def save(model: Model, path: StrPath, format: str, shown_as: str | None = None) -> None:
    plan = _plan(model, path, format)
    with ExitStack() as stack:  # no file is replaced until all are written
        for target, content in plan.files.items():
            file = stack.enter_context(atomic_write(target))
            file.write(content)
            file.flush()
    for stale in plan.stale:
        name = set_aside(stale).name
        log_from_main_process(f"{stale} would contradict the saved tokenizer, so it is now {name}")
    for note in plan.notes:
        log_from_main_process(f"{shown_as or os.fspath(path)}: {note}")


def check_can_save(model: Model, path: StrPath, format: str) -> dict[Path, bytes]:
    """Raise what `save` would raise, without writing anything. Return what it would write."""
    files = _plan(model, path, format).files
    for target in files:
        check_writable(target)
    return files


def _plan(model: Model, path: StrPath, format: str) -> Plan:
    """What to write where. A folder gets all the format's files, and a file only the first."""
    target = Path(path).expanduser()
    if _is_folder(path):
        rendered = without_settings(model) if format == "huggingface" else model
        files, advice = _render(rendered, path, format)
        plan = plan_folder(target, files, model)
        if format == "sentencepiece" and not plan.has_all and _has_byte_fallback(model):
            plan.notes.append(
                "from a .model file, transformers 5 decodes byte tokens as names such as <0x0A>. "
                'For transformers, also save into this folder with format="huggingface"'
            )
    else:
        files, advice = _render(model, path, format)
        if format == "gpt2":
            raise ValueError(f"the gpt2 format is two files: name a folder, not {os.fspath(path)}")
        suited = "tiktoken" if target.suffix == ".tiktoken" else format
        if isinstance(model.alphabet, PieceAlphabet):
            suited = {".model": "sentencepiece", ".txt": "wordpiece"}.get(target.suffix, suited)
        if format != suited:
            raise ValueError(
                f'for {os.fspath(path)}, also say format="{suited}" (--format {suited})'
            )
        if format == "wordpiece":
            wordpiece.check_stands_alone(model)
        plan = Plan({target: next(iter(files.values()))}, [], [], format == "huggingface")
    has_config = any(file.name == CONFIG for file in plan.files)
    if format == "gpt2":
        advice = gpt2.advice(model, has_config)
    if advice:
        plan.notes.append(advice)
    if not plan.has_all and (lost := _template_parts(model, format, has_config)):
        plan.notes.append(f'the files lack the tokenizer\'s {lost}, which "huggingface" would keep')
    return plan


def _has_byte_fallback(model: Model) -> bool:
    return isinstance(model.alphabet, PieceAlphabet) and bool(model.alphabet.byte_ids)


def _template_parts(model: Model, format: str, has_config: bool) -> str:
    """Names the parts of the template that only a tokenizer.json would hold."""
    template = model.template
    stored = (
        ("bos_token", "eos_token", "pad_token", "unk_token") if format == "sentencepiece" else ()
    )
    settings = template.settings.keys() - stored
    parts = {
        "post_processor": not _keeps_post_processor(model, format, has_config),
        "settings": settings and not has_config,
        "truncation": template.truncation,
        "padding": template.padding,
    }
    return " and ".join(name for name, is_lost in parts.items() if is_lost)


def _keeps_post_processor(model: Model, format: str, has_config: bool) -> bool:
    """Whether it adds no token, or is the one that loading builds from the settings."""
    processor = model.template.post_processor
    if (processor or {}).get("type") in (None, "ByteLevel"):
        return True
    ids = {token.text: token.id for token in model.added_tokens}
    settings = settings_of(model)

    def named(role: str, default: str = "") -> list[int]:
        name = settings.get(f"{role}_token", default)
        return [ids[name]] if name in ids else []

    with suppress(ValueError):  # It can't be applied, or the tokens for BERT's are lacking.
        layout = layout_of(processor)
        if format == "wordpiece":
            ends = {"cls": ["", *named("cls", "[CLS]")], "sep": ["", *named("sep", "[SEP]")]}
            return layout == layout_of({"type": "BertProcessing", **ends})
        if format == "sentencepiece" and has_config:
            return layout.before in ([], named("bos")) and layout.after in ([], named("eos"))
    return False


def _render(model: Model, path: StrPath, format: str) -> Rendered:
    check_choice("format", format, FORMATS)
    advice = "" if format == "huggingface" else ': use format="huggingface"'
    try:
        check_accepted(model, FORMATS[format].accepted, advice)
        return FORMATS[format].render(model)
    except ValueError as error:
        raise ValueError(f"can't save {os.fspath(path)} as {format}: {error}") from None


def _is_folder(path: StrPath) -> bool:
    """A path that doesn't exist yet is a folder if it has no suffix, or ends in a slash."""
    target = Path(path).expanduser()
    if target.exists():
        return target.is_dir()
    has_suffix = target.suffix[1:2].isalpha() or path == "-"  # "model-v1.5" has none
    return not has_suffix or os.fspath(path).endswith(("/", os.sep))
