"""`tokkit report`: compares tokenizers on one corpus or several."""

import os
import re
import sys
from argparse import Namespace
from collections import Counter

from tokkit import evaluate
from tokkit._cli import corpus_options, options
from tokkit._cli.output import say
from tokkit._report.evaluating import SPECIAL_MODES
from tokkit._report.report import FORMATS, format_of
from tokkit._runtime.atomic_files import check_writable
from tokkit._runtime.escaping import without_secrets

_NAMED_TOKENIZER = re.compile(r"(?P<name>[^=]+)=(?P<source>.+)")

_EXAMPLES = """
# Compare two tokenizers on prose and on source code.
tokkit report corpus.txt src -t tokenizer.json -t unigram.json

# Choose the names, measure on half of src, and save an HTML page too.
tokkit report code:src:0.5 -t old=tokenizer.json -t new=unigram.json -o page.html
"""


def add_to(commands: options.Commands) -> None:
    summary = "Compare tokenizers on your text. Each input is measured as a separate corpus."
    parser = options.add_command(commands, "report", summary, _EXAMPLES, run)
    add = parser.add_argument
    add(
        "--tokenizer",
        "-t",
        action="append",
        metavar="[NAME=]SOURCE",
        help="a tokenizer to compare: a file, a folder or a name on the Hugging Face Hub; repeat "
        "the flag for each tokenizer (default: tokenizer.json)",
    )
    add(
        "--output",
        "-o",
        action="append",
        default=[],
        metavar="FILE",
        help="also save the report as a page (.html), as figures (.json) or as a table (.txt); "
        "may be repeated (default: only print it)",
    )
    add(
        "--format",
        choices=FORMATS,
        default="table",
        help="the form in which to print the report on stdout (default: %(default)s)",
    )
    add(
        "--sample",
        metavar="TEXT",
        help="the text that the HTML page shows divided into tokens (default: a built-in text)",
    )
    add(
        "--on-special",
        choices=SPECIAL_MODES,
        default="match",
        help="what a special token in the text becomes: match gives its id, and text encodes it "
        "as ordinary text (default: %(default)s)",
    )
    add(
        "--group-by",
        metavar="KEY",
        help="divide each input's records by this field or column, such as language, and measure "
        "each group as a corpus (default: each input is one corpus)",
    )
    add(
        "--parallel",
        action="store_true",
        help="the corpora are translations of one text, so compare their numbers of tokens, and "
        "not their tokens per byte",
    )
    options.add_running(parser)
    corpus_options.add_corpus(parser, more_help="; the report then calls it NAME")
    options.add_loading(parser)


def run(args: Namespace) -> None:
    sources = corpus_options.inputs(args)
    corpora = corpus_options.corpora(args, sources)
    given = [
        (corpus_options.named_source(source)[0], without_secrets(source)) for source in sources
    ]
    corpus_names = _names(given, "corpora", "NAME:PATH:1")
    given = [_name_and_source(text) for text in args.tokenizer or ["tokenizer.json"]]
    tokenizer_names = _names(given, "tokenizers", "-t NAME=SOURCE")
    for path in args.output:
        format_of(path)
        check_writable(path)
    tokenizers = [options.tokenizer(args, source) for _, source in given]

    report = evaluate(
        dict(zip(tokenizer_names, tokenizers, strict=True)),
        dict(zip(corpus_names, corpora, strict=True)),
        sample=args.sample,
        special=args.on_special,
        group_by=args.group_by,
        parallel=args.parallel,
        **options.running(args),
    )
    for path in args.output:
        report.save(path)
        if not args.quiet:
            say(f"saved {path}")
    sys.stdout.buffer.write(report._render(args.format))


def _name_and_source(text: str) -> tuple[str | None, str]:
    named = None if os.path.exists(text) else _NAMED_TOKENIZER.fullmatch(text)
    return (named["name"], named["source"]) if named else (None, text)


def _names(given: list[tuple[str | None, str]], kind: str, how_to_name: str) -> list[str]:
    """Choose a distinct name for each `(name, source)`, where the user may have given no name.

    Such a source is named after its file or folder. If that name is not unique, its whole path is
    used. `kind` and `how_to_name` are for the error message.
    """
    short = [name or os.path.basename(os.path.normpath(source)) for name, source in given]
    names = [
        own if own and short.count(own) == 1 else name or source
        for own, (name, source) in zip(short, given, strict=True)
    ]
    [(commonest, count)] = Counter(names).most_common(1)
    if count > 1:
        raise ValueError(f"{count} {kind} are called {commonest}: name each with {how_to_name}")
    return names
