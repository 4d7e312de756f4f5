"""Messages go to stderr, so that stdout holds only data."""

import json
import logging
import sys

from tokkit import Tokenizer
from tokkit._model import BPE
from tokkit._runtime.atomic_files import atomic_write
from tokkit._runtime.escaping import for_display


def say(line: str) -> None:
    if bars := sys.modules.get("tqdm"):
        # tqdm writes the line above its progress bar, where `print` would write through the bar.
        bars.tqdm.write(for_display(line), file=sys.stderr)
    else:
        print(for_display(line), file=sys.stderr)


def summary(tokenizer: Tokenizer) -> str:
    is_bpe = isinstance(tokenizer._model.algorithm, BPE)
    merges = f"{len(tokenizer.merges):,} merges, " if is_bpe else ""
    return f"{tokenizer.vocab_size:,} tokens ({merges}{len(tokenizer.special_tokens):,} special)"


def write_json(path: str, value: object, indent: int | None = None) -> None:
    with atomic_write(path) as file:
        # `json.dumps` escapes all but printable ASCII, so no control code reaches a terminal.
        file.write(json.dumps(value, indent=indent).encode() + b"\n")


class StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())
