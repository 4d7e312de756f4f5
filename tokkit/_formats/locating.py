"""Finds the main file of a tokenizer, given a file, a folder or a name on the Hub."""

import errno
import os
import re
from pathlib import Path
from typing import NamedTuple

from tokkit._formats.file_names import (
    HUGGINGFACE,
    MAIN_FILES,
    MODEL,
    SENTENCEPIECE,
    TEKKEN,
    MainFile,
)
from tokkit._formats.reading import STDIN
from tokkit._runtime.atomic_files import StrPath

_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_SAY_ALL = (HUGGINGFACE, TEKKEN, *SENTENCEPIECE)
_SUFFIXES = (".json", ".tiktoken", ".txt", ".model", ".bpe")


class Location(NamedTuple):
    path: Path
    kind: MainFile | None  # None for a file whose name is not in the table
    # The user named a file that says all, so it alone decides the ids, whatever lies beside it.
    stands_alone: bool = False


def locate(source: StrPath, revision: str | None, subfolder: str | None) -> Location:
    path = Path(source).expanduser()
    if not path.exists() and path != STDIN:
        is_name = isinstance(source, str) and _HUB_NAME.fullmatch(source)
        if not is_name or path.suffix in _SUFFIXES:
            raise FileNotFoundError(errno.ENOENT, "No such file or folder", os.fspath(source))
        from tokkit._formats.hub import download  # on first use, since its imports are slow

        path = download(os.fspath(source), revision, subfolder)
        return Location(path, kind_of(path.name))
    if revision is not None:
        raise ValueError(f"revision is for a name on the Hub, but {path} is on this machine")
    if path.is_dir():
        return _in_folder(path / (subfolder or ""))
    if subfolder:
        raise ValueError(f"subfolder is for a folder or a name on the Hub, but {path} is a file")
    if path.suffix == ".model" and not any(path.with_name(k.name).exists() for k in MAIN_FILES):
        return Location(path, kind_of(MODEL), True)  # Side files can then only be its own.
    return Location(path, kind_of(path.name), stands_alone=path.name in _SAY_ALL)


def kind_of(name: str) -> MainFile | None:
    return next((kind for kind in MAIN_FILES if name in (kind.name, *kind.needs)), None)


def _in_folder(folder: Path) -> Location:
    present = [kind for kind in MAIN_FILES if (folder / kind.name).exists()]
    whole = [kind for kind in present if all((folder / name).exists() for name in kind.needs)]
    if kind := next(iter(whole or present), None):
        return Location(folder / kind.name, kind)
    names = ", ".join(kind.name for kind in MAIN_FILES)
    reason = f"The folder holds none of {names}" if folder.is_dir() else "No such folder"
    raise FileNotFoundError(errno.ENOENT, reason, os.fspath(folder))
