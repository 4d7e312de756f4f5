"""Writes a model to a file or a folder."""

import codecs
import logging
import os
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import msgspec

from tokkit._formats import gpt2, huggingface, pairs, tiktoken, tokengeex
from tokkit._formats.common import Rendered
from tokkit._model import Model
from tokkit._runtime.atomic_files import StrPath, atomic_write, check_writable
from tokkit._runtime.errors import DataError, check_choice

logger = logging.getLogger("tokkit")

FORMATS: dict[str, Callable[[Model], Rendered]] = {
    "huggingface": huggingface.render,
    "tiktoken": tiktoken.render,
    "gpt2": gpt2.render,
    "pairs": pairs.render,
    "tokengeex": tokengeex.render,
}


def save(model: Model, path: StrPath, format: str) -> None:
    files, advice = _plan(model, path, format)
    with ExitStack() as stack:  # no file is replaced until all are written
        for target, content in files.items():
            file = stack.enter_context(atomic_write(target))
            file.write(content)
            file.flush()
    if advice:
        logger.warning("%s: %s", os.fspath(path), advice)


def check_can_save(model: Model, path: StrPath, format: str) -> None:
    """Raise what `save` would, so that a long job need not run first."""
    for target in _plan(model, path, format)[0]:
        check_writable(target)


def _plan(model: Model, path: StrPath, format: str) -> tuple[dict[Path, bytes], str | None]:
    check_choice("format", format, FORMATS)
    try:
        files, advice = FORMATS[format](model)
    except ValueError as error:
        raise ValueError(f"can't save {os.fspath(path)} as {format}: {error}") from None
    target = Path(path).expanduser()
    has_suffix = target.suffix[1:2].isalpha() or path == "-"  # "model-v1.5" has none
    named_as_folder = not has_suffix or os.fspath(path).endswith(("/", os.sep))
    is_folder = target.is_dir() if target.exists() else named_as_folder
    if not is_folder:
        if format == "gpt2":
            raise ValueError(f"the gpt2 format is two files: name a folder, not {os.fspath(path)}")
        if target.suffix == ".tiktoken" and format != "tiktoken":
            raise ValueError(
                f'for {os.fspath(path)}, also say format="tiktoken" (--format tiktoken)'
            )
        return {target: next(iter(files.values()))}, advice
    if format != "huggingface" and (target / huggingface.FILE_NAME).exists():
        logger.warning("%s also holds a %s, which `load` prefers", target, huggingface.FILE_NAME)
    if format == "huggingface" and (existing := target / huggingface.CONFIG_NAME).is_file():
        try:
            old = existing.read_bytes().removeprefix(codecs.BOM_UTF8)
            files[existing.name] = huggingface.config(model, old)
        except msgspec.DecodeError as error:
            raise DataError(f"{existing} is damaged ({error}): mend it or remove it") from None
    return {target / name: content for name, content in files.items()}, advice
