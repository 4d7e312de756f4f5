"""The `tokkit` command: gathers the subcommands, and turns each failure into one line."""

import argparse
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import tokkit
from tokkit._cli.commands import (
    bench,
    convert,
    count,
    decode,
    encode,
    extend,
    report,
    shard,
    train,
    unigram,
)
from tokkit._cli.output import StderrHandler, say
from tokkit._runtime.escaping import printable


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # Abbreviated flags would stop working as soon as a later flag began alike.
        super().__init__(**settings, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {printable(message)} (see {self.prog} --help)\n")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="tokkit", description="tokkit: from raw text to a tokenizer to training batches."
    )
    parser.add_argument("--version", action="version", version=f"tokkit {tokkit.__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for command in train, count, encode, decode, convert, shard, extend, report, unigram, bench:
        command.add_to(subparsers)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = make_parser().parse_args(argv)
    handler = StderrHandler()
    logging.getLogger("tokkit").addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            args.run(args)
            sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        say("tokkit: interrupted")
        return 130
    except (OSError, ValueError, OverflowError, MemoryError, ImportError) as error:
        say(f"tokkit {args.command}: error: {_describe(error)}")
        return 1
    finally:
        logging.getLogger("tokkit").removeHandler(handler)
    return 0


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError) and not str(error):
        return "out of memory: use fewer --workers, or a sample with --fraction"
    return str(error)
