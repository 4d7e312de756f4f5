"""Writes a model to a file or a folder."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tokkit._formats import (
    file_names,
    gpt2,
    huggingface,
    pairs,
    sentencepiece,
    settings_file,
    tiktoken,
    tokengeex,
    wordpiece,
)
from tokkit._formats.accepted import check_accepted
from tokkit._formats.classes import CLASSES
from tokkit._formats.common import Rendered
from tokkit._formats.folders import Plan, has_json, plan_folder, without_settings
from tokkit._formats.huggingface.built import builds_template
from tokkit._formats.reading import UNFINISHED
from tokkit._formats.side_files import SideFiles, read_folder
from tokkit._model import Model, PieceAlphabet
from tokkit._model.guards import Accepted
from tokkit._model.layout import Layout, layout_of
from tokkit._model.settings import fallbacks, settings_of
from tokkit._runtime.atomic_files import (
    StrPath,
    check_writable,
    is_stream,
    old_name,
    write_together,
)
from tokkit._runtime.errors import DataError, check_choice, log_from_main_process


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
# The formats that a file with each suffix may have. The first is the one that it gets by default.
_BY_SUFFIX = {
    ".model": ("sentencepiece", "tiktoken"),  # Llama's rank files have this suffix too.
    ".tiktoken": ("tiktoken",),
    ".txt": ("wordpiece", "tiktoken"),
    ".bpe": ("tiktoken",),
    ".spm": ("sentencepiece",),
    **dict.fromkeys((".gguf", ".pickle", ".pkl", ".safetensors", ".vocab"), ()),
    **dict.fromkeys((".bz2", ".gz", ".xz", ".zip", ".zst"), ()),
}
_ROLES = ("bos_token", "eos_token", "pad_token", "unk_token")


def save(model: Model, path: StrPath, format: str | None, allow_differences: bool = False) -> None:
    plan = _plan(model, path, format, allow_differences)
    renames = {stale: old_name(stale) for stale in plan.stale}
    # No reader takes the tokenizer while the file with its settings is marked.
    meanwhile = {
        file: UNFINISHED + content
        for file, content in plan.files.items()
        if file.name == file_names.CONFIG or file in map(settings_file.path_for, plan.files)
    }
    write_together(plan.files, renames, meanwhile)
    for stale, new in renames.items():
        log_from_main_process(
            f"{stale} would contradict the saved tokenizer, so it is now {new.name}"
        )
    for note in plan.notes:
        log_from_main_process(f"{os.fspath(path)}: {note}")


def check_can_save(
    model: Model, path: StrPath, format: str | None, allow_differences: bool = False
) -> dict[Path, bytes]:
    """Raise what `save` would raise, without writing anything. Return what it would write."""
    files = _plan(model, path, format, allow_differences).files
    for target in files:
        check_writable(target)
    return files


def format_for(path: StrPath, format: str | None) -> str:
    """The format that was asked for, or else the one that the path's suffix stands for."""
    if format is not None:
        check_choice("format", format, FORMATS)
    suffix = Path(path).suffix.lower()
    if _is_folder(path) or suffix not in _BY_SUFFIX:
        return format or "huggingface"
    suited = _BY_SUFFIX[suffix]
    if suited and format in (None, *suited):
        return format or suited[0]
    meaning = f"the {suited[0]} format" if suited else "a format that tokkit doesn't write"
    raise ValueError(
        f"can't save {os.fspath(path)}: {suffix} stands for {meaning}, so choose another name"
    )


def _plan(model: Model, path: StrPath, format: str | None, allow_differences: bool) -> Plan:
    format, target = format_for(path, format), Path(path).expanduser()
    try:
        planner = _for_folder if _is_folder(path) else _for_file
        plan, difference = planner(model, target, format)
        if difference and not allow_differences:
            raise ValueError(
                f"{difference}. Choose another format, or to save it anyway, give "
                "allow_differences=True (--allow-differences)"
            )
    except DataError:
        raise
    except ValueError as error:
        reason = str(error)
        if target.suffix in _BY_SUFFIX and not _is_folder(path):
            reason = reason.replace('use format="huggingface"', "name a .json file or a folder")
        raise ValueError(f"can't save {os.fspath(path)} as {format}: {reason}") from None
    return plan


def _for_folder(model: Model, folder: Path, format: str) -> tuple[Plan, str | None]:
    """A folder gets all the format's files, and those that transformers needs beside them."""
    files, advice, difference = _render(
        without_settings(model) if format == "huggingface" else model, format
    )
    family = {"gpt2": "GPT2", "wordpiece": "Bert"}.get(format)
    # transformers 4 can't open a lone .model file, and transformers 5 decodes its bytes as names.
    if format == "sentencepiece" or (family and not _has_class_template(model, family)):
        complete = _render(without_settings(model), "huggingface")
        files |= complete.files
        if complete.difference and not has_json(folder, model):
            difference = difference or (
                f"transformers needs a tokenizer.json too, but {complete.difference}. A .model "
                "file alone has no such fault"
            )
    plan = plan_folder(folder, files, model)
    if format in ("tiktoken", "pairs", "tokengeex"):
        _add_settings_file(plan, model, format)
    plan.notes.extend(filter(None, [advice]))
    return plan, difference


def _for_file(model: Model, path: Path, format: str) -> tuple[Plan, str | None]:
    if format == "sentencepiece" and not isinstance(model.alphabet, PieceAlphabet):
        raise ValueError(
            'the tokenizer is byte-level: name a .json file, or give format="tiktoken"'
        )
    files, advice, difference = _render(model, format)
    if format == "gpt2":
        raise ValueError("the gpt2 format is two files: name a folder")
    if format == "wordpiece":
        wordpiece.check_stands_alone(model)
    # transformers reads a file of this name together with the files beside it.
    is_in_a_folder = format == "huggingface" and path.name == file_names.HUGGINGFACE
    if is_in_a_folder and (model.template.settings or read_folder(path.parent) != SideFiles()):
        return plan_folder(path.parent, files, model, is_ours=False), difference
    plan = Plan({path: next(iter(files.values()))}, [], [advice] if advice else [])
    if not is_stream(path):
        _add_settings_file(plan, model, format)
    elif not _holds_template(model, format):
        difference = difference or "the template and settings need a second file, beside a first"
    return plan, difference


def _add_settings_file(plan: Plan, model: Model, format: str) -> None:
    path = settings_file.path_for(next(iter(plan.files)))
    if not _holds_template(model, format) or (path.exists() and format != "huggingface"):
        plan.files[path] = settings_file.render(model)
    elif path.exists():
        plan.stale.append(path)


def _holds_template(model: Model, format: str) -> bool:
    """Whether the format's one file would load with the model's template and settings."""
    if format == "huggingface":
        return True
    settings, implied = settings_of(model), fallbacks(model)
    if format == "sentencepiece":
        implied |= {role: settings[role] for role in _ROLES if role in settings}
    if format == "wordpiece":
        implied |= CLASSES["Bert"].defaults
        settings.pop("do_lower_case", None)  # The vocabulary shows it.
    return settings == implied and _has_class_template(
        model, "Bert" if format == "wordpiece" else None
    )


def _has_class_template(model: Model, family: str | None) -> bool:
    """Whether the template is BERT's for that family, and otherwise whether it adds no token."""
    if model.template.truncation or model.template.padding:
        return False
    if family == "Bert":
        return builds_template(family, model)
    with suppress(ValueError):  # It can't be applied.
        return layout_of(model.template.post_processor)._replace(trims=()) == Layout()
    return False


def _render(model: Model, format: str) -> Rendered:
    advice = "" if format == "huggingface" else ': use format="huggingface"'
    check_accepted(model, FORMATS[format].accepted, advice)
    return FORMATS[format].render(model)


def _is_folder(path: StrPath) -> bool:
    """A path that doesn't exist yet is a folder if it has no suffix, or ends in a slash."""
    target = Path(path).expanduser()
    if target.exists():
        return target.is_dir()
    has_suffix = target.suffix[1:2].isalpha() or path == "-"  # "model-v1.5" has none
    return not has_suffix or os.fspath(path).endswith(("/", os.sep))
