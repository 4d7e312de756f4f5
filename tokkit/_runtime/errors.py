"""`DataError`, warnings, and the checks of arguments that many functions need."""

import importlib
import numbers
import operator
import sys
import warnings
from collections.abc import Collection
from typing import Any, SupportsIndex

from tokkit._runtime.escaping import for_display


class DataError(ValueError):
    r"""The error for a file or a document that tokkit can't use.

    It is a kind of `ValueError`. Its message names the file and the place in it, and says how to
    fix the problem.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("data.jsonl").write_text('{"body": "some text"}\n')
        >>> try:
        ...     list(tokkit.Corpus("data.jsonl"))
        ... except tokkit.DataError as error:
        ...     print(str(error).split(". ")[0])
        data.jsonl, line 1, has no key 'text' (its keys: 'body')
    """

    def __init__(self, *args: object) -> None:
        super().__init__(*(for_display(arg) if isinstance(arg, str) else arg for arg in args))


class MissingByteError(ValueError):
    """The vocabulary has no token for a byte of the text. A kernel can't say `where` that is."""

    def __init__(self, byte: int, where: str = "") -> None:
        super().__init__(byte, where)
        self.byte, self.where = byte, where

    def __str__(self) -> str:
        return (
            f"the vocabulary has no token for byte 0x{self.byte:02x}{self.where}: remove that "
            "character, or give the byte a token with tokkit.bpe.extend (for Unigram, "
            "tokkit.unigram.merge)"
        )


def warn(message: str) -> None:
    """Give a warning that points at the user's own line of code, not at a line inside tokkit."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "tokkit":
        frame, level = frame.f_back, level + 1
    warnings.warn(for_display(message), stacklevel=level)


def log_from_main_process(message: str) -> None:
    """Log a warning, unless this is a worker process, whose parent has logged it already."""
    import logging  # Both are slow to import, and most programs never get here.
    import multiprocessing

    if multiprocessing.current_process().name == "MainProcess":
        logging.getLogger("tokkit").warning(for_display(message))


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_integer(name: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, SupportsIndex):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    number = operator.index(value)
    if number < least:
        raise ValueError(f"{name} must be at least {least}, not {number}")
    return number


def check_fraction(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not 0 <= float(value) <= 1:
        raise ValueError(f"{name} must be from 0 to 1, not {value}")
    return float(value)


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """Import an optional dependency, or say how to install it.

    `extra` is its group in pyproject.toml. `purpose` is a plural noun that starts the error
    message, such as "Parquet files".
    """
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        package = module.partition(".")[0]
        raise ImportError(
            f"{purpose} need {package}: run `pip install {package}`, "
            f"or `pip install '.[{extra}]'` in your clone of tokkit"
        ) from None
