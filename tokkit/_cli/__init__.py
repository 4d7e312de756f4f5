"""The `tokkit` command: gathers the subcommands, and turns each failure into one line."""

import argparse
import logging
import os
import re
import sys
import warnings
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any, NoReturn

import tokkit
from tokkit._cli import options
from tokkit._cli.commands import (
    adapt,
    bench,
    convert,
    count,
    decode,
    encode,
    extend,
    gguf,
    inspect,
    report,
    shard,
    train,
    unigram,
)
from tokkit._cli.output import StderrHandler, say
from tokkit._cli.saving import Outputs
from tokkit._runtime.escaping import for_display

_DESCRIPTION = """\
Train a tokenizer on raw text, and turn that text into ids for a language model.
Each command has a --help of its own."""

_EXAMPLES = """
# Train a BPE tokenizer, and save it as tokenizer.json.
tokkit train corpus.txt --vocab-size 8000 --special "<|endoftext|>"

# See how that tokenizer divides a text into tokens.
tokkit encode --show --text "Hello, world!"

# Encode a folder of documents into shards, for training a language model.
tokkit shard data --output shards
"""


_COMMANDS = [train, count, encode, decode, convert, shard]
_COMMANDS += [extend, adapt, gguf, inspect, report, unigram, bench]


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(
            **settings,
            # A user's abbreviation would break as soon as we added a flag that starts the same way.
            allow_abbrev=False,
            # This formatter keeps the line breaks of the examples.
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """An unknown flag is an error of its own command, which knows what may have been meant."""
        parsed, unknown = super().parse_known_args(args, namespace)
        if flags := [word.partition("=")[0] for word in unknown if word.startswith("-")]:
            self.error(f"there is no flag {flags[0]}{_hint(flags[0], self._option_string_actions)}")
        if unknown:
            self.error(f"unrecognized arguments: {' '.join(unknown)}")
        return parsed, unknown

    def error(self, message: str) -> NoReturn:
        if wrong := re.search(r"invalid choice: '(.*)' \(choose from (.*)\)", message):
            message += _hint(wrong[1], wrong[2].replace("'", "").split(", "))
        self.exit(2, f"{self.prog}: error: {for_display(message)} (see {self.prog} --help)\n")


def _hint(wrong: str, choices: Iterable[str]) -> str:
    starts = [choice for choice in choices if len(wrong) > 3 and choice.startswith(wrong)]
    close = starts or get_close_matches(wrong, list(choices), 1)
    return f": did you mean {close[0]}?" if close else ""


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="tokkit", description=_DESCRIPTION, epilog=options.epilog(_EXAMPLES))
    parser.add_argument(
        "--version",
        action="version",
        version=f"tokkit {tokkit.__version__}",
        help="show the version of tokkit and exit",
    )
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for command in _COMMANDS:
        command.add_to(subparsers)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = make_parser().parse_args(argv)
    handler, found = StderrHandler(), logging.getLogger("tokkit.inputs")
    logging.getLogger("tokkit").addHandler(handler)
    found.setLevel(logging.NOTSET if getattr(args, "quiet", True) else logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            args.outputs = Outputs(args)
            args.run(args)
            sys.stdout.flush()
    except BrokenPipeError:
        # The program that reads our output, such as `head`, has closed the pipe. Python flushes
        # stdout again when it exits, and that must not fail too.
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
        found.setLevel(logging.NOTSET)
    return 0


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror.replace('Corpus.from_texts, or ', '')}"
    if isinstance(error, MemoryError) and not str(error):
        return "out of memory: use fewer --workers, or a sample with --fraction"
    return str(error)
