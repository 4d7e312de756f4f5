"""The flags that several commands have in common.

Most groups of flags have two functions: `add_merging` declares the flags, for example, and
`merging` turns their values into keyword arguments for the library.
"""

import argparse
import logging
import os
import re
import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count, filterfalse, islice
from typing import IO, Any, TypeAlias

from tokkit import Tokenizer, WordCounts
from tokkit._cli.saving import Default
from tokkit._formats import FORMATS
from tokkit._model import BYTES, Model
from tokkit._model.algorithms import Algorithm
from tokkit._model.pipeline import RESERVED, PatternText
from tokkit._pretokenize.normalizers import NORMALIZERS
from tokkit._pretokenize.patterns.named import NAMED
from tokkit._pretokenize.splitter import pipeline_from_options
from tokkit._runtime.errors import import_extra
from tokkit.bpe._merging import TIES

Commands: TypeAlias = "argparse._SubParsersAction[Any]"

_MOST_RESERVED = 100_000
TOKEN_WITH_ID = re.compile(r"(.+)=(\d+)")
_THEN_SPLIT: dict[str, Any] = {
    "action": "append",
    "default": [],
    "metavar": "PATTERN",
    "help": "split the words of --pattern again with this one; repeat it for a longer chain "
    "(default: no chain)",
}


def number(text: str) -> int:
    """The type of a flag that counts tokens."""
    if short := re.fullmatch(r"(\d+)([kKmM])", text):
        decimal, binary = (int(short[1]) * n ** (1 + (short[2] in "mM")) for n in (1000, 1024))
        raise argparse.ArgumentTypeError(f"write {text} in full, as {decimal} or {binary}")
    try:
        return int(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number") from None


def add_command(
    commands: Commands, name: str, summary: str, examples: str, run: Callable[[Namespace], None]
) -> ArgumentParser:
    parser = add_parser(commands, name, summary, examples)
    parser.set_defaults(run=run)
    return parser


def add_parser(commands: Commands, name: str, summary: str, examples: str) -> ArgumentParser:
    parser: ArgumentParser = commands.add_parser(
        name, help=summary, description=textwrap.fill(summary, 78), epilog=epilog(examples)
    )
    return parser


def epilog(examples: str) -> str:
    """The end of a command's --help. tests/cli/test_help.py runs every example in it."""
    return "examples:\n" + textwrap.indent(examples.strip(), "  ")


def add_splitting(
    parser: ArgumentParser, default_pattern: str | None = "gpt2", *, takes_counts: bool = False
) -> None:
    """Without a `default_pattern`, the command has no --pattern."""
    or_counts = ", or as in the files of counts" if takes_counts else ""
    add = parser.add_argument_group("splitting").add_argument
    add(
        "--special",
        nargs="+",
        action="extend",
        default=[],
        metavar="TOKEN",
        help="special tokens, which are taken out of the text before it is split; name the "
        f"inputs before this flag (default: none{or_counts})",
    )
    if default_pattern:
        add(
            "--pattern",
            help=f"what splits the text into words: {', '.join(NAMED)}, "
            "a regex, or none; with gpt2 a combining mark ends a word, so choose o200k for Hindi "
            f"or Thai (default: {default_pattern}{or_counts})",
        )
        add("--then-split", **_THEN_SPLIT)
    parser.set_defaults(default_pattern=default_pattern, pattern=None, then_split=[])
    add(
        "--normalize",
        action="append",
        default=[],
        choices=NORMALIZERS,
        help="a normalizer to apply to the text: crlf turns CRLF into LF, and the others are "
        f"Unicode's normal forms; may be repeated (default: none{or_counts})",
    )


def add_reserve(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--reserve",
        type=number,
        default=0,
        metavar="N",
        help="add this many spare special tokens, from <|reserved_0|> on, to give a use later "
        "(default: %(default)s)",
    )


def with_reserved(tokens: Sequence[str], args: Namespace) -> list[str]:
    """The special tokens, and after them the spare ones. A command without --reserve has none."""
    if not 0 <= (number := getattr(args, "reserve", 0)) <= _MOST_RESERVED:
        raise ValueError(f"--reserve must be from 0 to {_MOST_RESERVED:,}, not {number:,}")
    names = (f"{RESERVED}{index}|>" for index in count())
    return [*tokens, *islice(filterfalse(set(tokens).__contains__, names), number)]


def splitting(args: Namespace, corpus: object = None) -> dict[str, Any]:
    """If the input is word counts, a flag that is not given takes its value from the counts."""
    if isinstance(corpus, WordCounts):
        pattern, specials, normalize = corpus.pattern, corpus.special_tokens, corpus.normalize
    else:
        pattern, specials, normalize = args.default_pattern, (), ()
    return {
        "special_tokens": with_reserved(special_tokens(args.special) or specials, args),
        "pattern": _chain(pattern if args.pattern is None else as_pattern(args.pattern), args),
        "normalize": args.normalize or normalize,
    }


def untrained(algorithm: Algorithm, splitting: dict[str, Any]) -> Tokenizer:
    """A tokenizer of only the bytes and the special tokens.

    A format can hold a trainer's result if it can hold this, so it can be asked before training.
    """
    pipeline = pipeline_from_options(**splitting)
    specials = tuple(replace(token, id=id) for id, token in enumerate(pipeline.added_tokens, 256))
    model = Model(dict(enumerate(BYTES.symbols)), algorithm, pipeline)
    return Tokenizer._of(model.with_added_tokens(specials))


def add_saving(
    parser: ArgumentParser,
    default: str | None = "tokenizer.json",
    formats: Collection[str] = FORMATS,
) -> None:
    """Without a `default`, --output is required."""
    add = parser.add_argument
    where = "where to save the tokenizer; a path without a suffix becomes a folder"
    where += " (default: %(default)s)" if default else " (required)"
    parser.set_defaults(saves_a_tokenizer=True)
    add(
        "--output",
        "-o",
        default=default and Default(default),
        required=not default,
        metavar="PATH",
        help=where,
    )
    add_format(parser, formats)


def add_output_file(parser: ArgumentParser, text: str = "the file to write to") -> None:
    text += " (default: stdout)"
    parser.add_argument("--output", "-o", default="-", metavar="FILE", help=text)


def add_colour(parser: ArgumentParser, effect: str) -> None:
    parser.add_argument(
        "--color",
        choices=("auto", "always", "never"),
        default="auto",
        help=f"whether {effect} (default: auto, which uses colours on a terminal unless NO_COLOR "
        "is set)",
    )


def colour(args: Namespace, output: IO[bytes]) -> bool:
    automatic = output.isatty() and not os.environ.get("NO_COLOR")
    return automatic if args.color == "auto" else bool(args.color == "always")


def add_old_ids(parser: ArgumentParser, content: str) -> None:
    text = f"a JSON file in which to list, {content} (default: none)"
    parser.add_argument("--old-ids", metavar="FILE", help=text)


def add_format(parser: ArgumentParser, formats: Collection[str] = FORMATS) -> None:
    parser.add_argument(
        "--format",
        choices=formats,
        help="the format to save the tokenizer in (default: that of the suffix .model, .txt, "
        ".tiktoken or .gguf, and otherwise huggingface)",
    )
    parser.add_argument(
        "--allow-differences",
        action="store_true",
        help="save even if the format's own tool would give other ids for some texts",
    )


def add_merging(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("merging").add_argument
    add(
        "--ties",
        choices=TIES,
        default="greatest",
        help="how to choose among equally common pairs: greatest takes the pair whose bytes sort "
        "last, and huggingface does as the tokenizers library does (default: %(default)s)",
    )
    add(
        "--min-frequency",
        type=number,
        default=1,
        metavar="N",
        help="stop when no pair occurs at least this often (default: %(default)s)",
    )
    add(
        "--max-token-length",
        type=number,
        metavar="BYTES",
        help="the most bytes that a learned token may have (default: no limit)",
    )
    add("--verbose", "-v", action="store_true", help="show each merge as it is learned")


def merging(args: Namespace) -> dict[str, Any]:
    logging.getLogger("tokkit.merges").setLevel(logging.DEBUG if args.verbose else logging.NOTSET)
    return {
        "ties": args.ties,
        "min_frequency": args.min_frequency,
        "max_token_length": args.max_token_length,
    }


def add_workers(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--workers",
        type=number,
        metavar="N",
        help="how many threads or processes to use (default: one for each core)",
    )


def add_running(parser: ArgumentParser) -> None:
    add_workers(parser)
    parser.add_argument(
        "--quiet", "-q", action="store_true", help="show neither progress nor a summary"
    )


def running(args: Namespace) -> dict[str, Any]:
    return {"max_workers": args.workers, "progress": not args.quiet}


def add_scaling(parser: ArgumentParser, memory: bool = True) -> None:
    add = parser.add_argument_group("large corpora").add_argument
    add(
        "--scheduler",
        metavar="ADDRESS",
        help="the address of a Dask scheduler, whose workers then read the input (default: work "
        "on this machine)",
    )
    if memory:
        add(
            "--max-memory",
            metavar="SIZE",
            help="a memory budget, such as 4GB; to stay within it, training may leave out the "
            "rarest words, and counting stops with an error (default: the machine's memory, "
            "with no word left out)",
        )


@contextmanager
def resources(args: Namespace) -> Iterator[dict[str, Any]]:
    """Yield the values of `add_running`'s and `add_scaling`'s flags.

    A cluster stays connected until the `with` ends.
    """
    local = running(args) | ({"max_memory": args.max_memory} if "max_memory" in args else {})
    if args.scheduler is None:
        yield local
        return
    distributed = import_extra("distributed", "dask", "Clusters")
    with distributed.Client(args.scheduler, timeout=10) as client:
        try:
            yield local | {"client": client}
        except distributed.KilledWorker:
            raise OSError(
                "several Dask workers died while running the same task: see their logs, and check "
                "that they have enough memory and this version of tokkit"
            ) from None


def add_tokenizer(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--tokenizer",
        "-t",
        default=Default("tokenizer.json"),
        metavar="SOURCE",
        help="the tokenizer: a file, a folder or a name on the Hugging Face Hub "
        "(default: %(default)s)",
    )
    add_loading(parser)


def add_loading(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("loading a tokenizer").add_argument
    add(
        "--pattern",
        default="auto",
        help="a pattern to use in place of the tokenizer's own: a name such as gpt2, a regex, or "
        "none; a tiktoken file needs this flag unless it is a well-known one (default: auto, "
        "which keeps the tokenizer's own)",
    )
    add("--then-split", **_THEN_SPLIT)
    add(
        "--special",
        nargs="*",
        action="extend",
        metavar="TOKEN[=ID]",
        help="special tokens to add to the tokenizer's own. For a tiktoken file they are all that "
        "it gets, and the flag without a value gives it none (default: the file's own)",
    )
    add(
        "--revision",
        metavar="NAME",
        help="for a name on the Hugging Face Hub, a branch, a tag or a commit (default: main)",
    )
    add(
        "--subfolder",
        metavar="PATH",
        help="the folder, inside the given one or the model on the Hub, that holds the tokenizer "
        "(default: none)",
    )


def tokenizer(args: Namespace, source: str) -> Tokenizer:
    """Load `source` with the flags that `add_loading` declares."""
    specials: list[str] | dict[str, int] | None = args.special
    if args.special:
        numbered = [TOKEN_WITH_ID.fullmatch(token) for token in _not_inputs(args.special)]
        if all(numbered):
            specials = {match[1]: int(match[2]) for match in numbered if match}
        elif any(numbered):
            raise ValueError("only some --special tokens have an id: give an id to all, or to none")
    if args.then_split and args.pattern == "auto":
        raise ValueError("--then-split needs --pattern, to say what the chain starts with")
    pattern = _chain(as_pattern(args.pattern), args)
    args.outputs.reads_tokenizer(source, args.subfolder)
    return Tokenizer.load(
        source, args.revision, args.subfolder, pattern=pattern, special_tokens=specials
    )


def special_tokens(tokens: list[str]) -> list[str]:
    """The values of --special for a command that chooses the ids itself."""
    if numbered := next(filter(TOKEN_WITH_ID.fullmatch, tokens), None):
        raise ValueError(
            f"--special {numbered} gives an id, which only a tokenizer that is loaded can take: "
            "name just the token. In `tokkit train`, --specials-at chooses the ids"
        )
    return _not_inputs(tokens)


def _not_inputs(tokens: list[str]) -> list[str]:
    """Check that --special, which takes several values, has not swallowed the name of an input."""
    for token in tokens[1:]:
        if os.path.exists(token):
            raise ValueError(f"--special would take {token} as a token: put the inputs before it")
    return tokens


def _chain(first: PatternText, args: Namespace) -> PatternText:
    if not args.then_split:
        return first
    if first is None:
        raise ValueError("--then-split needs a --pattern other than none")
    return (*([first] if isinstance(first, str) else first), *args.then_split)


def as_pattern(text: str) -> str | None:
    return None if text.lower() == "none" else text
