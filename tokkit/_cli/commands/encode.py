"""`tokkit encode`: prints the ids of a text, its tokens, or how many there are."""

import re
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from itertools import cycle

import numpy as np

from tokkit import Corpus, Tokenizer
from tokkit._cli import corpus_options, options
from tokkit._cli.output import say
from tokkit._corpus.corpus import as_corpus, with_blank_documents
from tokkit._encoding.batches import encode_corpus, wrap_blocks
from tokkit._encoding.encoding import SPECIAL_MODES
from tokkit._runtime.arrays import Ids, Indices
from tokkit._runtime.atomic_files import atomic_write
from tokkit._runtime.escaping import show_token
from tokkit._runtime.resources import Resources

_COLOURS = [f"\x1b[30;48;5;{colour}m" for colour in (153, 223, 157, 218, 189)]
_RESET = "\x1b[0m"

# A run is the ids that one document has in one block, and whether the document ends with them.
_Run = tuple[list[int], bool]

_EXAMPLES = r"""
# See how tokenizer.json divides a text into tokens.
tokkit encode --show --text "Hello, world!"

# Write one line of ids for each line of a file, and then count the tokens of the whole file.
tokkit encode corpus.txt --separator "\n" -t tokenizer.json -o ids.txt
tokkit encode corpus.txt --count

# Let the special tokens in a text that you trust become their ids.
echo "<|endoftext|>" | tokkit encode --on-special match
"""


def add_to(commands: options.Commands) -> None:
    summary = "Turn text into ids, and print one line for each document."
    parser = options.add_command(commands, "encode", summary, _EXAMPLES, run)
    add = parser.add_argument
    options.add_tokenizer(parser)
    add("--text", help="a text to encode, in place of any INPUT (default: read the inputs)")
    add_instead = parser.add_mutually_exclusive_group().add_argument
    add_instead(
        "--show", action="store_true", help="print the tokens as text, instead of their ids"
    )
    add_instead(
        "--count",
        action="store_true",
        help="print the number of tokens in each document, instead of their ids; the total of "
        "several goes to stderr",
    )
    options.add_colour(parser, "--show marks the tokens with colours, instead of a bar after each")
    add(
        "--on-special",
        choices=SPECIAL_MODES,
        default="text",
        help="what a special token in the text becomes: match gives its id, text encodes it as "
        "ordinary text, and raise stops with an error (default: %(default)s)",
    )
    add(
        "--add-special-tokens",
        action="store_true",
        help="apply the tokenizer's template to each document, which may add BOS and EOS",
    )
    options.add_output_file(parser)
    options.add_workers(parser)
    corpus_options.add_corpus(parser, more_help=" (default: stdin)")


def run(args: Namespace) -> None:
    if args.text is not None and (args.sources or args.input):
        raise ValueError("give either --text or inputs, not both")
    tokenizer = options.tokenizer(args, args.tokenizer)
    corpus = with_blank_documents(as_corpus(_corpus(args)))
    encoding = tokenizer._encoding(args.on_special)
    blocks = encode_corpus(encoding, corpus, Resources(args.workers))
    if args.add_special_tokens:
        blocks = wrap_blocks(tokenizer._model.template.processor, blocks)
    with atomic_write(args.output) as output:
        if args.count:
            texts = _format_counts(blocks)
        elif args.show:
            texts = _format_tokens(tokenizer, _runs(blocks), options.colour(args, output))
        else:
            texts = _format_ids(_runs(blocks))
        for text in texts:
            output.write(text.encode())


def _corpus(args: Namespace) -> Corpus:
    if args.text is not None:
        corpus_options.refuse_reading_flags(args, "--text", "clean")
        return Corpus.from_texts([args.text], clean=corpus_options.read_options(args).clean)
    try:
        return corpus_options.corpus(args, "-")
    except FileNotFoundError as error:
        if re.search(r"/|\.\w+$", str(error.filename)) and " " not in str(error.filename):
            raise
        raise ValueError(
            f"there is no file {error.filename!r}: to encode that text itself, put --text before it"
        ) from None


def _runs(blocks: Iterable[tuple[Ids, Indices]]) -> Iterator[_Run]:
    for ids, document_ends in blocks:
        for index, run in enumerate(np.split(ids, document_ends)):
            yield run.tolist(), index < len(document_ends)


def _format_counts(blocks: Iterable[tuple[Ids, Indices]]) -> Iterator[str]:
    start = 0  # where the open document starts, which is negative if that was in an earlier block
    tokens = documents = 0
    for ids, document_ends in blocks:
        for end in document_ends.tolist():
            yield f"{end - start}\n"
            start = end
        start -= len(ids)
        tokens, documents = tokens + len(ids), documents + len(document_ends)
    if documents > 1:
        sys.stdout.flush()
        say(f"total: {tokens:,} tokens in {documents:,} documents")


def _format_ids(runs: Iterable[_Run]) -> Iterator[str]:
    line_is_open = False
    for ids, is_last in runs:
        yield " " * bool(line_is_open and ids) + " ".join(map(str, ids)) + "\n" * is_last
        line_is_open = not is_last and (line_is_open or bool(ids))


def _format_tokens(tokenizer: Tokenizer, runs: Iterable[_Run], colour: bool) -> Iterator[str]:
    """Show each token on a coloured background or, without colour, with a bar after it."""
    colours, vocab = cycle(_COLOURS), tokenizer.vocab
    for ids, is_last in runs:
        for token in ids:
            shown = show_token(vocab[token])
            shown = f"{next(colours)}{shown}{_RESET}" if colour else f"{shown}│"
            yield shown + "\n" * (b"\n" in vocab[token])
        yield "\n" * (is_last and not (ids and b"\n" in vocab[ids[-1]]))
