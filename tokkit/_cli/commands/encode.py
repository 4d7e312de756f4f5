"""`tokkit encode`"""

import os
from argparse import Namespace
from collections.abc import Iterable, Iterator
from itertools import cycle

import numpy as np

from tokkit import Corpus, Tokenizer
from tokkit._cli import options, reading
from tokkit._encoding.batches import encode_corpus
from tokkit._encoding.encoding import SPECIAL_MODES
from tokkit._runtime.arrays import Ids, Indices
from tokkit._runtime.atomic_files import atomic_write
from tokkit._runtime.escaping import show_token
from tokkit._runtime.resources import Resources

_COLOURS = [f"\x1b[30;48;5;{colour}m" for colour in (153, 223, 157, 218, 189)]
_RESET = "\x1b[0m"

_Run = tuple[list[int], bool]  # some ids of one document, and whether they are its last


def add_to(commands: options.Commands) -> None:
    parser = options.add_command(commands, "encode", "Print ids, a line for each document.", run)
    add = parser.add_argument
    options.add_tokenizer(parser)
    add("--text", help="encode this, in place of any input")
    add("--show", action="store_true", help="print the tokens for a person, not the ids")
    add("--color", choices=("auto", "always", "never"), default="auto", help="with --show")
    add("--on-special", choices=SPECIAL_MODES, default="match", help="for special tokens in text")
    add("--output", "-o", default="-", help="default: stdout")
    options.add_workers(parser)
    reading.add_corpus(parser)


def run(args: Namespace) -> None:
    if args.text is not None and (args.sources or args.input):
        raise ValueError("give either --text or inputs, not both")
    tokenizer = options.tokenizer(args, args.tokenizer)
    corpus = reading.corpus(args, "-") if args.text is None else Corpus.from_texts([args.text])
    encoding = tokenizer._encoding(args.on_special)
    runs = _runs(encode_corpus(encoding, corpus, Resources(args.workers)))
    with atomic_write(args.output) as output:
        automatic = output.isatty() and not os.environ.get("NO_COLOR")
        colour = automatic if args.color == "auto" else args.color == "always"
        for text in _tokens(tokenizer, runs, colour) if args.show else _ids(runs):
            output.write(text.encode())


def _runs(blocks: Iterable[tuple[Ids, Indices]]) -> Iterator[_Run]:
    for ids, document_ends in blocks:
        for index, run in enumerate(np.split(ids, document_ends)):
            yield run.tolist(), index < len(document_ends)


def _ids(runs: Iterable[_Run]) -> Iterator[str]:
    line_is_open = False
    for ids, is_last in runs:
        yield " " * bool(line_is_open and ids) + " ".join(map(str, ids)) + "\n" * is_last
        line_is_open = not is_last and (line_is_open or bool(ids))


def _tokens(tokenizer: Tokenizer, runs: Iterable[_Run], colour: bool) -> Iterator[str]:
    """Each token on a colour of its own, or else followed by a bar."""
    colours, vocab = cycle(_COLOURS), tokenizer.vocab
    for ids, is_last in runs:
        for token in ids:
            shown = show_token(vocab[token])
            shown = f"{next(colours)}{shown}{_RESET}" if colour else f"{shown}│"
            yield shown + "\n" * (b"\n" in vocab[token])
        yield "\n" * (is_last and not (ids and b"\n" in vocab[ids[-1]]))
