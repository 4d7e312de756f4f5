"""The flags that several commands share. Each group is declared here, and read back here."""

import argparse
import logging
import os
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from tokkit import Corpus, Tokenizer, WordCounts
from tokkit._formats import FORMATS
from tokkit._pretokenize.normalizers import NORMALIZERS
from tokkit._pretokenize.patterns import NAMED
from tokkit._runtime.errors import import_extra
from tokkit.bpe._merging import TIES

Commands: TypeAlias = "argparse._SubParsersAction[Any]"


def add_command(
    commands: Commands, name: str, summary: str, run: Callable[[Namespace], None]
) -> ArgumentParser:
    parser: ArgumentParser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(run=run)
    return parser


def add_splitting(parser: ArgumentParser, default_pattern: str | None = "gpt2") -> None:
    """Without a `default_pattern`, the command has no --pattern."""
    add = parser.add_argument_group("splitting").add_argument
    add("--special", nargs="+", action="extend", default=[], metavar="TOKEN", help="special tokens")
    if default_pattern:
        add(
            "--pattern",
            help=f"{', '.join(NAMED)}, a regex, or none (default: {default_pattern}); "
            "o200k keeps combining marks with their letters, which Hindi and Thai need",
        )
    parser.set_defaults(default_pattern=default_pattern)
    add("--normalize", action="append", default=[], choices=NORMALIZERS, help="may be repeated")


def splitting(args: Namespace, corpus: Corpus | WordCounts | None = None) -> dict[str, Any]:
    """For what is not given, counts supply what they were made with."""
    if isinstance(corpus, WordCounts):
        pattern, specials, normalize = corpus.pattern, corpus.special_tokens, corpus.normalize
    else:
        pattern, specials, normalize = args.default_pattern, (), ()
    return {
        "special_tokens": special_tokens(args.special) or specials,
        "pattern": pattern if args.pattern is None else _pattern(args.pattern),
        "normalize": args.normalize or normalize,
    }


def add_saving(
    parser: ArgumentParser,
    default: str | None = "tokenizer.json",
    formats: Collection[str] = FORMATS,
) -> None:
    add, where = parser.add_argument, "file or folder" + " (default: %(default)s)" * bool(default)
    add("--output", "-o", default=default, required=not default, help=where)
    add("--format", choices=formats, default="huggingface", help="default: %(default)s")


def add_merging(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("merging").add_argument
    add("--ties", choices=TIES, default="greatest", help="which of equal pairs merges first")
    add("--min-frequency", type=int, default=1, metavar="N", help="merge no rarer pair")
    add("--max-token-length", type=int, metavar="BYTES", help="make no longer token")
    add("--verbose", "-v", action="store_true", help="show merges as they are learned")


def merging(args: Namespace) -> dict[str, Any]:
    logging.getLogger("tokkit.merges").setLevel(logging.DEBUG if args.verbose else logging.NOTSET)
    return {
        "ties": args.ties,
        "min_frequency": args.min_frequency,
        "max_token_length": args.max_token_length,
    }


def add_workers(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--workers", type=int, metavar="N", help="cores to use (default: all)")


def add_running(parser: ArgumentParser) -> None:
    add_workers(parser)
    parser.add_argument("--quiet", "-q", action="store_true", help="no progress and no summary")


def running(args: Namespace) -> dict[str, Any]:
    return {"max_workers": args.workers, "progress": not args.quiet}


def add_scaling(parser: ArgumentParser, memory: bool = True) -> None:
    add = parser.add_argument_group("large corpora").add_argument
    add("--scheduler", metavar="ADDRESS", help="of a Dask cluster, whose workers read the input")
    if memory:
        add("--max-memory", metavar="SIZE", help="such as 4GB; the rarest words may be left out")


@contextmanager
def scaling(args: Namespace) -> Iterator[dict[str, Any]]:
    memory = {"max_memory": args.max_memory} if "max_memory" in args else {}
    if args.scheduler is None:
        yield memory
        return
    distributed = import_extra("distributed", "dask", "Clusters")
    with distributed.Client(args.scheduler, timeout=10) as client:
        try:
            yield memory | {"client": client}
        except distributed.KilledWorker:
            raise OSError(
                "one task killed several workers: see their logs, and check their memory and that "
                "they have this version of tokkit"
            ) from None


def add_tokenizer(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--tokenizer",
        "-t",
        default="tokenizer.json",
        help="a file, a folder or a name on the Hugging Face Hub (default: %(default)s)",
    )
    add_loading(parser)


def add_loading(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("for tokenizer files that don't hold these").add_argument
    add("--pattern", default="auto", help="a name, a regex, or none")
    add("--special", nargs="*", action="extend", metavar="TOKEN[=ID]", help="special tokens")


def tokenizer(args: Namespace, source: str) -> Tokenizer:
    specials: list[str] | dict[str, int] | None = args.special
    if args.special:
        numbered = [re.fullmatch(r"(.+)=(\d+)", token) for token in special_tokens(args.special)]
        if all(numbered):
            specials = {match[1]: int(match[2]) for match in numbered if match}
        elif any(numbered):
            raise ValueError("give an id to every --special token, or to none")
    return Tokenizer.load(source, pattern=_pattern(args.pattern), special_tokens=specials)


def special_tokens(tokens: list[str]) -> list[str]:
    for token in tokens[1:]:
        if os.path.exists(token):
            raise ValueError(f"--special would take {token} as a token: put the inputs before it")
    return tokens


def _pattern(text: str) -> str | None:
    return None if text.lower() == "none" else text
