"""Writes a model to a file or a folder."""

import codecs
import logging
import os
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import msgspec

from tokkit._formats import gpt2, huggingface, pairs, tiktoken, tokengeex
from tokkit._formats.accepted import check_accepted
from tokkit._formats.common import Rendered
from tokkit._formats.file_names import HUGGINGFACE
from tokkit._model import Model
from tokkit._model.guards import Accepted
from tokkit._runtime.atomic_files import StrPath, atomic_write, check_writable
from tokkit._runtime.errors import DataError, check_choice

logger = logging.getLogger("tokkit")


class Format(NamedTuple):
    accepted: Accepted
    render: Callable[[Model], Rendered]


FORMATS = {
    "huggingface": Format(huggingface.ACCEPTED, huggingface.render),
    "tiktoken": Format(tiktoken.ACCEPTED, tiktoken.render),
    "gpt2": Format(gpt2.ACCEPTED, gpt2.render),
    "pairs": Format(pairs.ACCEPTED, pairs.render),
    "tokengeex": Format(tokengeex.ACCEPTED, tokengeex.render),
}


def save(model: Model, path: StrPath, format: str) -> None:
    files, advice = _render(model, path, format)
    with ExitStack() as stack:  # no file is replaced until all are written
        for target, content in _place(files, model, path, format).items():
            file = stack.enter_context(atomic_write(target))
            file.write(content)
            file.flush()
    if advice:
        logger.warning("%s: %s", os.fspath(path), advice)


def check_can_save(model: Model, path: StrPath, format: str) -> None:
    """Raise now what `save` would raise, so that a long job need not run first."""
    for target in _place(_render(model, path, format).files, model, path, format):
        check_writable(target)


def _render(model: Model, path: StrPath, format: str) -> Rendered:
    check_choice("format", format, FORMATS)
    advice = "" if format == "huggingface" else ': use format="huggingface"'
    try:
        check_accepted(model, FORMATS[format].accepted, advice)
        return FORMATS[format].render(model)
    except ValueError as error:
        raise ValueError(f"can't save {os.fspath(path)} as {format}: {error}") from None


def _place(files: dict[str, bytes], model: Model, path: StrPath, format: str) -> dict[Path, bytes]:
    """What to write where. A folder gets all the format's files, and a file only the first."""
    target = Path(path).expanduser()
    if not _is_folder(path):
        if format == "gpt2":
            raise ValueError(f"the gpt2 format is two files: name a folder, not {os.fspath(path)}")
        if target.suffix == ".tiktoken" and format != "tiktoken":
            raise ValueError(
                f'for {os.fspath(path)}, also say format="tiktoken" (--format tiktoken)'
            )
        return {target: next(iter(files.values()))}
    if format != "huggingface" and (target / HUGGINGFACE).exists():
        logger.warning("%s also holds a %s, which `load` prefers", target, HUGGINGFACE)
    if format == "huggingface" and (config := target / huggingface.CONFIG_NAME).is_file():
        try:
            existing = config.read_bytes().removeprefix(codecs.BOM_UTF8)
            files = files | {config.name: huggingface.render_config(model, existing)}
        except msgspec.DecodeError as error:
            raise DataError(f"{config} is damaged ({error}): fix it or remove it") from None
    return {target / name: content for name, content in files.items()}


def _is_folder(path: StrPath) -> bool:
    """A path that doesn't exist yet is a folder if it has no suffix, or ends in a slash."""
    target = Path(path).expanduser()
    if target.exists():
        return target.is_dir()
    has_suffix = target.suffix[1:2].isalpha() or path == "-"  # "model-v1.5" has none
    return not has_suffix or os.fspath(path).endswith(("/", os.sep))
