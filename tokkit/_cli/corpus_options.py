"""The inputs of a command, and the flags that say how to read them."""

import math
import os
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from dataclasses import fields, replace
from fractions import Fraction

from tokkit import Corpus, WordCounts
from tokkit._cli import options
from tokkit._corpus.corpus import check_options_apply, data_files_of, files_of, sources_at
from tokkit._corpus.options import DEFAULT_KEY, ERRORS, FORMAT_NAMES, SPLITS, ReadOptions
from tokkit._counts.counts_file import is_counts_file
from tokkit.data import clean_tex

OR_COUNTS = "; or files from `tokkit count`, for which the proportion is a weight"

_NAMED_SOURCE = re.compile(r"(?P<name>[\w.-]+):(?P<path>.+):(?P<proportion>\d*\.?\d+)")
_CLEANERS = {"tex": clean_tex}
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\"}


def add_inputs(parser: ArgumentParser, what: str) -> None:
    parser.add_argument("sources", nargs="*", metavar="INPUT", help=what)
    parser.add_argument(
        "--input",
        "-i",
        nargs="+",
        action="extend",
        default=[],
        help="another way to give INPUT (default: none)",
    )


def inputs(args: Namespace, default: str | None = None) -> list[str]:
    given: list[str] = [*args.sources, *args.input]
    if not given and default is None:
        raise ValueError(
            "no input: name a file, a folder or a glob, or - for standard input. "
            "Put it before flags that take several values, such as --special"
        )
    return given or [str(default)]


def add_corpus(parser: ArgumentParser, *fraction_aliases: str, more_help: str = "") -> None:
    """`more_help` ends the help text of INPUT, with what is particular to the command."""
    text = (
        "the text to read: a file, a folder, a glob, a URL, or - for stdin; "
        "NAME:PATH:PROPORTION reads a sample of PATH, as in code:src:0.5"
    )
    add_inputs(parser, text + more_help)
    add = parser.add_argument_group("reading").add_argument
    add(
        "--input-format",
        choices=FORMAT_NAMES,
        default="auto",
        metavar="FORMAT",
        help="the format of the input files, or of those in an archive: "
        f"{', '.join(FORMAT_NAMES[1:])} (default: auto, which goes by each file's suffix)",
    )
    add(
        "--split",
        choices=SPLITS,
        default="auto",
        help="which files of a folder, a glob or an archive to read, by their names (default: "
        "auto, which reads only the training split if there are several)",
    )
    add(
        "--text-key",
        action="append",
        metavar="KEY",
        help="the field or column that holds the text, such as body or meta.body; repeat the flag "
        "to join several (default: text)",
    )
    add(
        "--separator",
        type=_unescape,
        metavar="TEXT",
        help=r"the string between the documents of a plain-text file; you can write \n, \r, \t "
        r"and \\ in it (default: each file is one document, but `tokkit shard` also ends a "
        "document at <|endoftext|> in a .txt file)",
    )
    add(
        "--skip-first",
        type=options.number,
        default=0,
        metavar="N",
        help="how many records to skip at the start of each file; in plain text this skips "
        "documents, and needs --separator (default: %(default)s)",
    )
    add(
        "--clean",
        choices=_CLEANERS,
        help="clean each document: tex removes LaTeX's citations, headings and figures "
        "(default: no cleaning)",
    )
    add(
        "--encoding",
        default="utf-8",
        help="the text encoding of the input files (default: %(default)s)",
    )
    add(
        "--errors",
        choices=ERRORS,
        default="strict",
        help="what to do with bytes that can't be decoded: strict stops with an error, ignore "
        "drops them, and replace puts U+FFFD in their place (default: %(default)s)",
    )
    add(
        "--on-bad",
        choices=("raise", "skip"),
        default="raise",
        help="what to do with a record that is broken or has no text: raise stops with an error, "
        "and skip leaves it out, and also a folder's files that are not text "
        "(default: %(default)s)",
    )
    add(
        "--fraction",
        *fraction_aliases,
        type=float,
        default=1.0,
        metavar="F",
        help="read only a random sample of this fraction of the input, such as 0.1 (default: 1, "
        "which is all of it)",
    )
    add(
        "--seed",
        type=options.number,
        default=0,
        metavar="N",
        help="the seed for the sample, and for the command's other random choices "
        "(default: %(default)s)",
    )


def read_options(args: Namespace) -> ReadOptions:
    return ReadOptions(
        text_key=args.text_key or DEFAULT_KEY,
        separator=args.separator,
        skip_first=args.skip_first,
        clean=_CLEANERS.get(args.clean),
        encoding=args.encoding,
        errors=args.errors,
        on_bad=args.on_bad,
        fraction=args.fraction,
        seed=args.seed,
        format=args.input_format,
        split=args.split,
    )


def refuse_reading_flags(args: Namespace, other_input: str, *allowed: str) -> None:
    """For an input that is not read from files of text. `allowed` are names of options."""
    given, defaults = read_options(args), ReadOptions()
    for name in (field.name for field in fields(given) if field.name not in ("seed", *allowed)):
        if getattr(given, name) != getattr(defaults, name) or (
            name == "text_key" and args.text_key
        ):
            flag = "input-format" if name == "format" else name.replace("_", "-")
            raise ValueError(f"--{flag} is for files of text, and has no effect on {other_input}")


def corpora(args: Namespace, sources: list[str]) -> list[Corpus]:
    """Make a corpus of each source. Each reading flag must apply to at least one of them."""
    shared = read_options(args)
    made = [_corpus(shared, source) for source in sources]
    files = [file for each in made for file in files_of(each)]
    check_options_apply(files, shared)
    args.outputs.reads_files(file for each in made for file in data_files_of(each))
    return made


def corpus(args: Namespace, default: str | None = None) -> Corpus:
    return Corpus(corpora(args, inputs(args, default)))


def corpus_or_counts(args: Namespace, *, may_scale: bool = True) -> Corpus | WordCounts:
    """The inputs as one corpus or, if they are files of counts, as their weighted sum.

    With `may_scale`, weights such as 0.3 and 0.7 become 3 and 7, which gives the same tokenizer.
    """
    sources = [named_source(text) for text in inputs(args)]
    are_counts = [is_counts_file(path) for _, path, _ in sources]
    if not any(are_counts):
        return corpus(args)
    if not all(are_counts):
        raise ValueError("text and counts can't be mixed: count the text with `tokkit count` first")
    refuse_reading_flags(args, "counts: give it to `tokkit count` when you count the text")
    args.outputs.reads(path for _, path, _ in sources)
    weights = [Fraction(str(weight)) for _, _, weight in sources]
    scale = math.lcm(*(weight.denominator for weight in weights)) if may_scale else 1
    if getattr(args, "min_frequency", 1) > 1:
        args.min_frequency *= scale
    first, *others = (
        WordCounts.load(path) * float(weight * scale)
        for (_, path, _), weight in zip(sources, weights, strict=True)
    )
    return sum(others, first)


def languages(args: Namespace) -> tuple[dict[str, Corpus], dict[str, Corpus]]:
    """For --parity: each language's corpus, and its parity texts, which are never sampled."""
    sources = inputs(args)
    named = [
        (named_source(text)[0], each)
        for text, each in zip(sources, corpora(args, sources), strict=True)
    ]
    given = [text.partition("=") for text in args.parity]
    if not all(name for name, _ in named) or not all(path for _, _, path in given):
        raise ValueError("write each input as LANGUAGE:PATH:1, and each --parity as LANGUAGE=PATH")
    whole = Namespace(**vars(args) | {"fraction": 1.0})
    texts = zip(
        (name for name, _, _ in given), corpora(whole, [p for _, _, p in given]), strict=True
    )
    return _by_name(named), _by_name(texts)


def _by_name(named: Iterable[tuple[str | None, Corpus]]) -> dict[str, Corpus]:
    groups: dict[str, list[Corpus]] = {}
    for name, each in named:
        groups.setdefault(name or "", []).append(each)
    return {name: Corpus(group) for name, group in groups.items()}


def named_source(text: str) -> tuple[str | None, str, float]:
    """Split `NAME:PATH:PROPORTION` into its three fields. A plain path gives `(None, path, 1)`."""
    named = None if os.path.exists(text) else _NAMED_SOURCE.fullmatch(text)
    return (
        (named["name"], named["path"], float(named["proportion"])) if named else (None, text, 1.0)
    )


def _corpus(shared: ReadOptions, text: str) -> Corpus:
    name, source, proportion = named_source(text)
    if is_counts_file(source):
        raise ValueError(f"{source} holds word counts, and this command needs the text")
    if not 0 < proportion <= 1:
        raise ValueError(f"the proportion of {name} must be above 0 and at most 1")
    return Corpus._of(sources_at(source, replace(shared, fraction=shared.fraction * proportion)))


def _unescape(text: str) -> str:
    return re.sub(r"\\([nrt\\])", lambda match: _ESCAPES[match[1]], text)
