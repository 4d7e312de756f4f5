"""`tokkit train`: trains a BPE tokenizer, in one size or several."""

import re
import time
from argparse import ArgumentTypeError, Namespace
from pathlib import Path

from tokkit import Corpus, bpe
from tokkit._cli import options, reading, settings
from tokkit._cli.output import say, summary
from tokkit._formats import check_can_save
from tokkit._model.validation import check_vocab_size
from tokkit.bpe._training import SPECIALS_AT

_EXAMPLES = """
# Train 8,000 tokens on a text file, and save them as tokenizer.json.
tokkit train corpus.txt --vocab-size 8000 --special "<|endoftext|>"

# Train on a tenth of some JSON Lines files, and save a folder for transformers.
tokkit train "data/*.jsonl.gz" --fraction 0.1 --pattern o200k -o my-tokenizer

# Get two sizes from one run: tokenizer-1000.json and tokenizer-2000.json.
tokkit train corpus.txt --vocab-size 1000,2000
"""


def add_to(commands: options.Commands) -> None:
    parser = options.add_command(commands, "train", "Train a BPE tokenizer.", _EXAMPLES, run)
    add = parser.add_argument
    add(
        "--vocab-size",
        type=sizes,
        default=[2048],
        metavar="N[,N...]",
        help="the number of tokens, including the 256 bytes and the special tokens; with several "
        "sizes, each is saved with its size in the name (default: 2048)",
    )
    add(
        "--superword-from",
        type=int,
        metavar="N",
        help="the vocabulary size from which a token may span several words (default: tokens "
        "stay within words)",
    )
    options.add_saving(parser)
    options.add_running(parser)
    options.add_scaling(parser)
    reading.add_corpus(parser, "--pct-bpe", more_help=reading.OR_COUNTS)
    options.add_splitting(parser, takes_counts=True)
    options.add_merging(parser)
    settings.add_settings(parser)
    add(
        "--specials-at",
        choices=SPECIALS_AT,
        default="after_bytes",
        help="which ids the special tokens get: those from 256 on, the first, or the last "
        "(default: %(default)s)",
    )


def sizes(text: str) -> list[int]:
    if re.search(r",0", text):
        raise ArgumentTypeError("a comma separates two sizes: write 32000, not 32,000")
    return sorted({int(size) for size in text.split(",")})


def run(args: Namespace) -> None:
    started = time.perf_counter()
    corpus = reading.corpus_or_counts(args)
    given = settings.settings(args)
    splitting = settings.with_named_tokens(options.splitting(args, corpus), given)
    outputs = _outputs(args, len(splitting["special_tokens"]))
    # A tokenizer without merges shows, before any training, whether the result can be saved.
    untrained = bpe.train(Corpus([]), 256 + len(splitting["special_tokens"]), **splitting)
    for output in outputs.values():
        check_can_save(settings.applied(untrained, given)._model, output, args.format)

    with options.scaling(args) as scaling:
        largest = bpe.train(
            corpus,
            max(outputs),
            specials_at=args.specials_at,
            superword_from=args.superword_from,
            **splitting | options.merging(args) | options.running(args) | scaling,
        )
    for size, output in outputs.items():
        tokenizer = bpe.shrink(largest, size) if size < largest.vocab_size else largest
        settings.applied(tokenizer, given).save(output, args.format)
        if not args.quiet:
            say(f"{summary(tokenizer)}, in {time.perf_counter() - started:.1f} s: saved {output}")


def _outputs(args: Namespace, specials: int) -> dict[int, str]:
    """The path to save to, for each vocabulary size."""
    smallest = check_vocab_size(args.vocab_size[0], specials)
    if len(args.vocab_size) == 1:
        return {smallest: args.output}
    if smallest < (args.superword_from or 0):
        raise ValueError("every --vocab-size must be at least --superword-from")
    path = Path(args.output)
    if path.is_dir() or args.output.endswith("/"):
        return {size: f"{path / str(size)}/" for size in args.vocab_size}
    if args.output == "-":
        raise ValueError("several sizes need several files: name one with --output")
    return {size: str(path.with_stem(f"{path.stem}-{size}")) for size in args.vocab_size}
