"""`tokkit inspect`: looks into a tokenizer, or into a folder of shards."""

import os
from argparse import Namespace
from collections.abc import Iterator
from itertools import islice

import regex

from tokkit import Tokenizer
from tokkit._cli import options
from tokkit._corpus.remote import is_url
from tokkit._report import inspecting
from tokkit._runtime.atomic_files import atomic_write
from tokkit._runtime.escaping import printable
from tokkit._runtime.resources import Resources
from tokkit.data._folder import SHARD_NAME, TOKENS, Folder
from tokkit.data._load.inspecting import describe, verify

_EXAMPLES = r"""
# Show a tokenizer's family, pipeline and settings.
tokkit inspect tokenizer.json

# List the tokens that hold a digit, and then see how two tokenizers differ.
tokkit inspect tokenizer.json --search '\d'
tokkit inspect tokenizer.json --compare unigram.json

# Show what a folder of shards holds, and check every file in it.
tokkit shard data -o my-shards && tokkit inspect my-shards --verify
"""


def add_to(commands: options.Commands) -> None:
    purpose = "Describe, search or compare tokenizers, or describe and verify shards."
    parser = options.add_command(commands, "inspect", purpose, _EXAMPLES, run)
    parser.add_argument(
        "source",
        nargs="?",
        default="tokenizer.json",
        metavar="SOURCE",
        help="a tokenizer, as a file, a folder or a name on the Hugging Face Hub; or a folder or "
        "URL of shards (default: %(default)s)",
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
    add("--verify", action="store_true", help="compare each file of the shards with its checksum")
    options.add_colour(parser, "the tokens of a chat that are trained are shown in colour")
    options.add_running(parser)
    options.add_loading(parser)


def run(args: Namespace) -> None:
    is_shards = args.verify or _holds_shards(args.source)
    with atomic_write("-") as output:
        if is_shards:
            lines = _about_shards(args, options.colour(args, output))
        else:
            lines = map(printable, _about_a_tokenizer(args))
        while batch := list(islice(lines, 1000)):
            output.write("".join(f"{line}\n" for line in batch).encode())


def _holds_shards(source: str) -> bool:
    """A folder with an unfinished job counts too, so that the error is about that."""
    if not (is_url(source) or os.path.isdir(source)):
        return False
    names = Folder.at(source).sizes()
    return any(map(SHARD_NAME.fullmatch, names)) or TOKENS in names


def _about_shards(args: Namespace, colour: bool) -> Iterator[str]:
    if args.tokens or args.search is not None or args.compare is not None:
        raise ValueError(f"{args.source} holds shards, and those flags are for a tokenizer")
    folder = Folder.at(args.source)
    files = verify(folder, Resources(**options.running(args))) if args.verify else None
    yield from describe(folder, colour)
    if files is not None:
        yield from ["", f"verified     all {files:,} files match their checksums"]


def _about_a_tokenizer(args: Namespace) -> Iterator[str]:
    try:
        search = None if args.search is None else regex.compile(args.search)
    except regex.error as error:
        raise ValueError(
            f"--search takes a regex, and {args.search!r} is none ({error}): put a backslash "
            "before a sign such as ( or [ to find the sign itself"
        ) from None
    tokenizer = options.tokenizer(args, args.source)
    if args.compare is not None:
        return inspecting.differences(tokenizer, Tokenizer.load(args.compare))
    if args.tokens or search:
        return inspecting.token_lines(tokenizer, search)
    return inspecting.description(tokenizer)
