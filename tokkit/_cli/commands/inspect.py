"""`tokkit inspect`: describes a tokenizer, lists or searches its tokens, or compares two."""

from argparse import Namespace
from itertools import islice

import regex

from tokkit import Tokenizer
from tokkit._cli import options
from tokkit._report import inspecting
from tokkit._runtime.atomic_files import atomic_write
from tokkit._runtime.escaping import printable

_EXAMPLES = r"""
# Show a tokenizer's family, pipeline and settings.
tokkit inspect tokenizer.json

# List the tokens that hold a digit, or that span words.
tokkit inspect tokenizer.json --search '\d|\S \S'

# See how two tokenizers differ.
tokkit inspect tokenizer.json --compare unigram.json
"""


def add_to(commands: options.Commands) -> None:
    purpose = "Describe a tokenizer, list or search its tokens, or compare it with another."
    parser = options.add_command(commands, "inspect", purpose, _EXAMPLES, run)
    parser.add_argument(
        "source",
        nargs="?",
        default="tokenizer.json",
        metavar="SOURCE",
        help="the tokenizer: a file, a folder or a name on the Hugging Face Hub "
        "(default: %(default)s)",
    )
    add = parser.add_mutually_exclusive_group().add_argument
    add("--tokens", action="store_true", help="list every token: its id, name, text and kind")
    add(
        "--search",
        metavar="REGEX",
        help="list the tokens in whose text or name this regex finds a match (default: no search)",
    )
    add(
        "--compare",
        metavar="SOURCE",
        help="show how this second tokenizer differs from the first (default: no comparison)",
    )
    options.add_loading(parser)


def run(args: Namespace) -> None:
    try:
        search = None if args.search is None else regex.compile(args.search)
    except regex.error as error:
        raise ValueError(
            f"--search takes a regex, and {args.search!r} is none ({error}): put a backslash "
            "before a sign such as ( or [ to find the sign itself"
        ) from None
    tokenizer = options.tokenizer(args, args.source)
    if args.compare is not None:
        lines = inspecting.differences(tokenizer, Tokenizer.load(args.compare))
    elif args.tokens or search:
        lines = inspecting.token_lines(tokenizer, search)
    else:
        lines = inspecting.description(tokenizer)
    with atomic_write("-") as output:
        while batch := list(islice(lines, 1000)):
            output.write("".join(f"{printable(line)}\n" for line in batch).encode())
