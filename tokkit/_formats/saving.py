"""Saves a model to a file or a folder, or refuses if the saved tokenizer would give other ids.

A save is first planned in memory, and then all its files are written together.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from tokkit._formats import (
    file_names,
    gguf,
    gpt2,
    huggingface,
    pairs,
    sentencepiece,
    tiktoken,
    tokengeex,
    wordpiece,
)
from tokkit._formats.file_names import kind_of
from tokkit._formats.folders import Plan, has_json_for, plan_folder, without_settings
from tokkit._formats.shared.files import UNFINISHED
from tokkit._formats.shared.support import Rendered, check_accepted
from tokkit._formats.shared.templates import render_settings_file, settings_path
from tokkit._formats.transformers.classes import CLASSES, PLAIN_CLASSES
from tokkit._formats.transformers.rebuilding import builds_template
from tokkit._formats.transformers.side_files import SideFiles, read_folder
from tokkit._model import Model
from tokkit._model.model import Accepted
from tokkit._model.settings import fallbacks, settings_of
from tokkit._model.template import PostProcessor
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
    "gguf": Format(gguf.ACCEPTED, gguf.render),
}
# The formats that a file with each suffix may have. The first is the one that it gets by default.
_BY_SUFFIX = {
    ".model": ("sentencepiece", "tiktoken"),  # Llama's rank files have this suffix too.
    ".tiktoken": ("tiktoken",),
    ".txt": ("wordpiece", "tiktoken"),
    ".bpe": ("tiktoken",),
    ".spm": ("sentencepiece",),
    ".gguf": ("gguf",),
    **dict.fromkeys((".pickle", ".pkl", ".safetensors", ".vocab"), ()),
    **dict.fromkeys((".bz2", ".gz", ".xz", ".zip", ".zst"), ()),
}
_OTHER_FILES = (
    *file_names.SIDE_FILES,
    *file_names.PROCESSOR_FILES,
    file_names.GENERATION_CONFIG,
    file_names.GPT2_MERGES,
    file_names.TEKKEN,
)
_ROLES = ("bos_token", "eos_token", "pad_token", "unk_token")


def save(model: Model, path: StrPath, format: str | None, allow_differences: bool = False) -> None:
    _write(_plan(model, path, format, allow_differences), path)


def _write(plan: Plan, path: StrPath) -> None:
    renames = {stale: old_name(stale) for stale in plan.stale}
    # No reader takes the tokenizer while the file with its settings is marked.
    meanwhile = {
        file: UNFINISHED + content
        for file, content in plan.files.items()
        if file.name == file_names.CONFIG or file in map(settings_path, plan.files)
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
        return _checked(*planner(model, target, format), allow_differences)
    except DataError:
        raise
    except ValueError as error:
        reason = str(error)
        if target.suffix in _BY_SUFFIX and not _is_folder(path):
            reason = reason.replace('use format="huggingface"', "name a .json file or a folder")
        raise ValueError(f"can't save {os.fspath(path)} as {format}: {reason}") from None


def _checked(plan: Plan, difference: str | None, allow_differences: bool) -> Plan:
    if difference and not allow_differences:
        raise ValueError(
            f"{difference}. Choose another format, or to save it anyway, give "
            "allow_differences=True (--allow-differences)"
        )
    return plan


def _for_folder(model: Model, folder: Path, format: str) -> tuple[Plan, str | None]:
    rendered = _render(without_settings(model) if format == "huggingface" else model, format)
    return _with_folder(model, folder, format, rendered, is_ours=True)


def _for_file(model: Model, path: Path, format: str) -> tuple[Plan, str | None]:
    _check_name(model, path, format)
    files, advice, difference = _render(model, format)
    content = next(iter(files.values()))
    # transformers reads a file of its own formats together with the files beside it.
    kind, is_json = kind_of(path.name), format == "huggingface"
    is_known = kind and kind.of_transformers and is_json == (kind.name == file_names.HUGGINGFACE)
    side = read_folder(path.parent) if is_known or path.suffix == ".model" else SideFiles()
    if is_known and (side != SideFiles() or (is_json and model.template.settings)):
        rendered = Rendered({path.name: content}, advice, difference)
        is_ours = side.class_name not in (None, *PLAIN_CLASSES) or not is_json
        return _with_folder(model, path.parent, format, rendered, is_ours)
    if format == "wordpiece":
        wordpiece.check_stands_alone(model)
    plan = Plan({path: content}, [], [advice] if advice else [])
    if not is_stream(path):
        _plan_settings_file(plan, model, side != SideFiles() or not _holds_template(model, format))
    elif not _holds_template(model, format):
        difference = difference or "the template and settings need a second file, beside a first"
    return plan, difference


def _check_name(model: Model, path: Path, format: str) -> None:
    if format == "gpt2":
        raise ValueError("the gpt2 format is two files: name a folder")
    if format == "gguf" and gguf.has_tensors(path):
        raise ValueError(
            "that file holds a model's weights, and only a vocabulary would be left: choose "
            "another name, or convert the whole model with `tokkit gguf`"
        )
    if format == "sentencepiece" and model.alphabet.is_byte_level:
        raise ValueError(
            "the tokenizer is byte-level: name a .json file, or for a rank file give "
            'format="tiktoken" (--format tiktoken)'
        )
    is_of_a_pair = (
        path.name == file_names.GPT2_VOCAB and path.with_name(file_names.GPT2_MERGES).exists()
    )
    if path.name in _OTHER_FILES or is_of_a_pair:
        raise ValueError("that name is for another of a model's files: name its folder instead")


def _with_folder(
    model: Model, folder: Path, format: str, rendered: Rendered, is_ours: bool
) -> tuple[Plan, str | None]:
    """The format's files, and those that transformers needs beside them."""
    files, advice, difference = rendered
    family = {"gpt2": "GPT2", "wordpiece": "Bert"}.get(format)
    # transformers 4 can't open a lone .model file, and transformers 5 decodes its bytes as names.
    if format == "sentencepiece" or (family and not _has_class_template(model, family)):
        complete = _render(without_settings(model), "huggingface")
        files = files | complete.files
        if complete.difference and not has_json_for(folder, model):
            difference = difference or (
                f"transformers needs a tokenizer.json too, but {complete.difference}. A .model "
                "file alone has no such fault"
            )
    plan = plan_folder(folder, files, model, is_ours)
    has_no_config = format in ("tiktoken", "pairs", "tokengeex", "gguf")
    if plan.files:
        _plan_settings_file(plan, model, has_no_config and not _holds_template(model, format))
    plan.notes.extend(filter(None, [advice]))
    return plan, difference


def _plan_settings_file(plan: Plan, model: Model, is_needed: bool) -> None:
    """One that is there would overrule all else, so it is always brought up to date."""
    if (path := settings_path(next(iter(plan.files)))).exists() or is_needed:
        plan.files[path] = render_settings_file(model)


def _holds_template(model: Model, format: str) -> bool:
    """Whether the format's one file would load with the model's template and settings."""
    if format == "huggingface":
        return True
    if format == "gguf":
        return gguf.holds_template(model)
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
        return model.template.processor._replace(trims=()) == PostProcessor()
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


def to_transformers(model: Model, allow_differences: bool) -> Any:
    """It goes through a saved folder, which transformers 4 and 5 both read in the same way."""
    from tempfile import TemporaryDirectory  # on first use, since a plain save doesn't need it

    try:
        transformers = import_module("transformers")
    except ModuleNotFoundError as error:
        raise ImportError(
            f"to_transformers needs {error.name}: run `pip install transformers`"
        ) from None
    with TemporaryDirectory() as folder:
        try:
            plan = _checked(*_for_folder(model, Path(folder), "huggingface"), allow_differences)
        except ValueError as error:
            raise ValueError(f"transformers can't run this tokenizer: {error}") from None
        _write(plan, folder)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.name_or_path = ""
    for key in "name_or_path", "tokenizer_file", "vocab_file":  # They point into the folder.
        tokenizer.init_kwargs.pop(key, None)
    return tokenizer
