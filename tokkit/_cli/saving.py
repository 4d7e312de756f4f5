"""Sees that a command replaces none of its inputs, and keeps any tokenizer that it replaces."""

import os
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from tokkit import Tokenizer
from tokkit._cli.output import say
from tokkit._corpus.files import STDIN, File, RemoteFile
from tokkit._formats import check_can_save, file_names
from tokkit._runtime.atomic_files import StrPath, atomic_write, old_name

_TOKENIZER_FILES = [name for kind in file_names.MAIN_FILES for name in (kind.name, *kind.needs)]
_TOKENIZER_FILES += file_names.SIDE_FILES


class Default(str):
    """A flag's default, which can be told from the same path that the user has typed."""


class Outputs:
    """One run's inputs and outputs. Each input is checked against the outputs as it is found.

    That mistake is easy to make, because a corpus, a tokenizer and a report may all end in `.json`.
    """

    def __init__(self, args: Namespace) -> None:
        given = getattr(args, "output", None)
        self._saves_a_tokenizer = getattr(args, "saves_a_tokenizer", False)
        self._allow_differences = getattr(args, "allow_differences", False)
        self._format: str | None = getattr(args, "format", None)
        self._is_named = not isinstance(given, Default)
        self._written: dict[str, str] = {}  # from the real path to the path as it was given
        self._inputs: set[str] = set()
        self._tokenizers: set[str] = set()
        for path in [*(given if isinstance(given, list) else [given]), vars(args).get("old_ids")]:
            if path and path != "-":
                if _real(path) in self._written:
                    raise _would_replace(path)
                if path.endswith((".gz", ".bz2", ".xz", ".zst")):
                    raise ValueError(
                        f"{path} would not be compressed, despite its name: leave that suffix off"
                    )
                self._will_write(path)
        self._old_ids = _real(vars(args).get("old_ids") or "-")

    def reads(self, paths: Iterable[str]) -> None:
        if any(map(os.path.exists, self._written)):  # Otherwise it would only take time.
            self._inputs.update(_real(path) for path in paths)
        self._check()

    def reads_files(self, files: Iterable[File]) -> None:
        local = (file.location for file in files if not isinstance(file, RemoteFile))
        self.reads("/dev/stdin" if path == STDIN else path for path in local)

    def reads_tokenizer(self, source: str, subfolder: str | None = None) -> None:
        path = os.path.expanduser(source)
        folder = (
            os.path.join(path, subfolder or "") if os.path.isdir(path) else os.path.dirname(path)
        )
        is_whole = os.path.isdir(path)
        names = _TOKENIZER_FILES if is_whole else file_names.SIDE_FILES
        paths = [path, *(os.path.join(folder, name) for name in names)]
        self._tokenizers.update(os.path.realpath(each) for each in paths if os.path.isfile(each))
        self._check()

    def check_can_save(self, tokenizer: Tokenizer, output: str) -> dict[Path, bytes]:
        """Raise what saving would raise, so that a long job need not run first."""
        files = check_can_save(tokenizer._model, output, self._format, self._allow_differences)
        for path in files:
            self._will_write(path)
        self._check()
        return files

    def save(self, tokenizer: Tokenizer, output: str) -> None:
        if os.path.exists(os.path.expanduser(output)):
            for path, content in self.check_can_save(tokenizer, output).items():
                keep_old(path, content)
        tokenizer.save(output, self._format, allow_differences=self._allow_differences)

    def _will_write(self, path: StrPath) -> None:
        self._written[_real(path)] = os.fspath(path)

    def _check(self) -> None:
        may_update = self._saves_a_tokenizer and self._is_named
        for real, path in self._written.items():
            if real in self._inputs or (
                real in self._tokenizers and (not may_update or real == self._old_ids)
            ):
                can_update = self._saves_a_tokenizer and real not in self._inputs
                raise _would_replace(path, f", or -o {path} to update it" * can_update)


def keep_old(path: Path, new_content: bytes | None = None) -> None:
    """Copy a file that is about to be replaced, unless it would stay the same."""
    if os.fspath(path) != "-" and path.is_file() and (content := path.read_bytes()) != new_content:
        with atomic_write(name := old_name(path)) as file:
            file.write(content)
        say(f"kept the earlier {path} as {name.name}")


def _would_replace(path: str, other_advice: str = "") -> ValueError:
    return ValueError(
        f"{path} would replace an input or another output: give -o another name{other_advice}"
    )


def _real(path: StrPath) -> str:
    return os.path.realpath(os.path.expanduser(path))
