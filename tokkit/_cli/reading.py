"""The inputs of a command, and the flags that say how to read them."""

import os
import re
from argparse import ArgumentParser, Namespace

from tokkit import Corpus, WordCounts
from tokkit._corpus.corpus import files_of
from tokkit._corpus.options import ERRORS, FORMATS
from tokkit._counts.counts_file import is_counts_file
from tokkit.data import clean_tex

_NAMED_SOURCE = re.compile(r"(?P<name>[\w.-]+):(?P<path>.+):(?P<share>\d*\.?\d+)")
_CLEANERS = {"tex": clean_tex}
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\"}


def add_inputs(parser: ArgumentParser, what: str) -> None:
    parser.add_argument("sources", nargs="*", metavar="INPUT", help=what)
    parser.add_argument(
        "--input", "-i", nargs="+", action="extend", default=[], help="the same as INPUT"
    )


def inputs(args: Namespace, default: str | None = None) -> list[str]:
    given: list[str] = [*args.sources, *args.input]
    if not given and default is None:
        raise ValueError(
            "no input: name a file, a folder or a glob, or - for standard input. "
            "Put it before flags that take several values, such as --special"
        )
    return given or [str(default)]


def add_corpus(parser: ArgumentParser, *fraction_aliases: str) -> None:
    add_inputs(parser, "a file, folder, glob or URL; - for stdin; or NAME:PATH:PROPORTION")
    add = parser.add_argument_group("reading").add_argument
    add("--input-format", choices=FORMATS, default="auto", help="default: by each file's suffix")
    add("--text-key", default="text", metavar="KEY", help="the field with the text (default: text)")
    add("--separator", type=_unescape, metavar="TEXT", help=r"between documents; \n is a newline")
    add("--skip-first", type=int, default=0, metavar="N", help="records to skip in each file")
    add("--clean", choices=_CLEANERS, help="tex: remove citations, headings and figures")
    add("--encoding", default="utf-8", help="default: utf-8")
    add("--errors", choices=ERRORS, default="strict", help="for bytes that can't be decoded")
    add("--on-bad", choices=("raise", "skip"), default="raise", help="for records without text")
    add("--fraction", *fraction_aliases, type=float, default=1.0, metavar="F", help="sample 0 to 1")
    add("--seed", type=int, default=0, help="chooses the sample (default: 0)")


def corpora(args: Namespace, sources: list[str]) -> list[Corpus]:
    """A corpus for each source."""
    made = [_corpus(args, source) for source in sources]
    check_outputs(args, [file.location for each in made for file in files_of(each)])
    return made


def check_outputs(args: Namespace, read: list[str]) -> None:
    """Corpora, tokenizers and reports share their suffixes, so the slip is easy to make."""
    given = getattr(args, "output", None)
    taken = set(map(os.path.realpath, read))
    for path in [*(given if isinstance(given, list) else [given]), getattr(args, "old_ids", None)]:
        if path and path != "-":
            if os.path.realpath(path) in taken:
                raise ValueError(f"{path} would replace an input or another output: rename it")
            if path.endswith((".gz", ".bz2", ".xz", ".zst")):
                raise ValueError(f"{path} would not be compressed: leave that suffix off")
            taken.add(os.path.realpath(path))


def corpus(args: Namespace, default: str | None = None) -> Corpus:
    return Corpus(corpora(args, inputs(args, default)))


def corpus_or_counts(args: Namespace) -> Corpus | WordCounts:
    """For files of counts, the proportion is a weight."""
    sources = [named_source(text) for text in inputs(args)]
    are_counts = [is_counts_file(path) for _, path, _ in sources]
    if not any(are_counts):
        return corpus(args)
    if not all(are_counts):
        raise ValueError("text and counts can't be mixed: count the text with `tokkit count` first")
    if args.fraction != 1 or args.clean or args.skip_first:
        raise ValueError("--fraction, --clean and --skip-first apply to text, not to counts")
    first, *others = (
        WordCounts.load(path) * (int(weight) if weight.is_integer() else weight)
        for _, path, weight in sources
    )
    return sum(others, first)


def named_source(text: str) -> tuple[str | None, str, float]:
    """The name, the path and the proportion."""
    named = None if os.path.exists(text) else _NAMED_SOURCE.fullmatch(text)
    return (named["name"], named["path"], float(named["share"])) if named else (None, text, 1.0)


def _corpus(args: Namespace, text: str) -> Corpus:
    name, source, share = named_source(text)
    if is_counts_file(source):
        raise ValueError(f"{source} holds word counts, and this command needs the text")
    if not 0 < share <= 1:
        raise ValueError(f"the proportion of {name} must be above 0 and at most 1")
    return Corpus(
        source,
        text_key=args.text_key,
        separator=args.separator,
        skip_first=args.skip_first,
        clean=_CLEANERS.get(args.clean),
        encoding=args.encoding,
        errors=args.errors,
        on_bad=args.on_bad,
        fraction=args.fraction * share,
        seed=args.seed,
        format=args.input_format,
    )


def _unescape(text: str) -> str:
    return re.sub(r"\\([nrt\\])", lambda match: _ESCAPES[match[1]], text)
