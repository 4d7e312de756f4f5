"""`tokkit train`: trains a BPE tokenizer or one like a given model, in one size or several."""

import re
import time
import warnings
from argparse import ArgumentTypeError, Namespace
from collections.abc import Iterator
from pathlib import Path

from tokkit import Corpus, Tokenizer, bpe, train_like
from tokkit._cli import corpus_options, options, settings, vocab_options
from tokkit._cli.output import say, summary
from tokkit._corpus.corpus import rereadable
from tokkit._edit.presets import PRESET_SIZE, PRESETS, model_and_size
from tokkit._model import BPE, AddedToken
from tokkit._model.building import check_vocab_size, with_tokens
from tokkit.bpe._training import SPECIALS_AT

_EXAMPLES = """
# Train 8,000 tokens on a text file, and save them as tokenizer.json.
tokkit train corpus.txt --vocab-size 8000 --special "<|endoftext|>"

# Train two sizes on a tenth of some JSON Lines files, and save a folder for each.
tokkit train "data/*.jsonl.gz" --fraction 0.1 --vocab-size 500,1000 -o my-tokenizer

# Train a SentencePiece model that works as Llama 2's does.
tokkit train corpus.txt --like sentencepiece-bpe --vocab-size 1000 -o my-llama
"""
_DEFAULT_SIZE = 2048
# These flags apply only to training without --like.
_NOT_WITH_LIKE = [
    *("pattern", "then_split", "normalize", "superword_from", "specials_at", "ties"),
    *("min_frequency", "max_token_length", "required", "allow", "whole_characters"),
    *("superword_pattern", "parity"),
]


def add_to(commands: options.Commands) -> None:
    purpose = "Train a BPE tokenizer, or a new vocabulary for any model."
    parser = options.add_command(commands, "train", purpose, _EXAMPLES, run)
    add = parser.add_argument
    add(
        "--like",
        metavar="MODEL",
        help="take all but the vocabulary from this tokenizer: a file, a folder, a name on the "
        f"Hugging Face Hub, or one of {', '.join(PRESETS)} (default: train byte-level BPE)",
    )
    add(
        "--vocab-size",
        type=sizes,
        metavar="N[,N...]",
        help="the number of tokens, including the 256 bytes and the special tokens; with several "
        f"sizes, each is saved with its size in the name (default: {_DEFAULT_SIZE}; with --like, "
        f"the model's size, or {PRESET_SIZE} for the names that it lists)",
    )
    options.add_saving(parser)
    options.add_running(parser)
    options.add_scaling(parser)
    corpus_options.add_corpus(parser, "--pct-bpe", more_help=corpus_options.OR_COUNTS)
    options.add_splitting(parser, takes_counts=True)
    options.add_reserve(parser)
    options.add_merging(parser)
    vocab_options.add_vocab_options(parser)
    settings.add_settings(parser)
    add(
        "--specials-at",
        choices=SPECIALS_AT,
        help="which ids the special tokens get: those from 256 on, the first, or the last "
        "(default: after_bytes)",
    )
    parser.set_defaults(default_of=parser.get_default)


def sizes(text: str) -> list[int]:
    if re.search(r",0", text):
        raise ArgumentTypeError("a comma separates two sizes: write 32000, not 32,000")
    return sorted({options.number(size) for size in text.split(",")})


def run(args: Namespace) -> None:
    started = time.perf_counter()
    train = _train_bpe if args.like is None else _train_like
    for tokenizer, output in train(args):
        args.outputs.save(tokenizer, output)
        if not args.quiet:
            say(f"{summary(tokenizer)}, in {time.perf_counter() - started:.1f} s: saved {output}")


def _train_bpe(args: Namespace) -> Iterator[tuple[Tokenizer, str]]:
    corpus, parity = (
        corpus_options.languages(args)
        if args.parity
        else (corpus_options.corpus_or_counts(args), None)
    )
    given = settings.settings(args)
    splitting = settings.with_named_tokens(options.splitting(args, corpus), given)
    design = vocab_options.parsed(args)
    wanted = args.vocab_size or [_DEFAULT_SIZE]
    check_vocab_size(wanted[0], len(splitting["special_tokens"]))
    outputs = _outputs(args, wanted)
    if design["required"] and len(outputs) > 1:
        raise ValueError("--required takes one --vocab-size: train each size on its own")
    untrained = settings.applied(options.untrained(BPE([]), splitting), given)
    for output in outputs.values():
        args.outputs.check_can_save(untrained, output)

    with options.resources(args) as resources:
        largest = bpe.train(
            corpus,
            max(outputs),
            specials_at=args.specials_at or "after_bytes",
            parity=parity,
            **design | splitting | options.merging(args) | resources,
        )
    for size, output in outputs.items():
        tokenizer = bpe.shrink(largest, size) if size < largest.vocab_size else largest
        yield settings.applied(tokenizer, given), output


def _train_like(args: Namespace) -> Iterator[tuple[Tokenizer, str]]:
    for name in _NOT_WITH_LIKE:
        if getattr(args, name) != args.default_of(name):
            flag = f"--{name.replace('_', '-')}"
            raise ValueError(f"{flag} is for training without --like: leave out one of the two")
    options.merging(args)  # This applies --verbose.
    corpus = corpus_options.corpus_or_counts(args)
    args.outputs.reads_tokenizer(args.like)
    model, usual_size = model_and_size(args.like)
    own = [*model.special_tokens, *options.special_tokens(args.special)]
    specials = [AddedToken(text, -1) for text in options.with_reserved(own, args)]
    del specials[: len(model.special_tokens)]
    model = Tokenizer._of(with_tokens(model._model, specials, model.token_to_id))
    model = settings.applied(model, settings.settings(args))
    outputs = _outputs(args, args.vocab_size or [usual_size])
    # Whether a format can hold this result depends on the kind of tokens that are learned: a
    # vocab.txt, for example, is cased only if it has a capital. So the check needs a few of them.
    with warnings.catch_warnings(action="ignore"):
        trial = train_like(model, iter(["Aa"]), min(outputs), max_workers=1)
    for output in outputs.values():
        args.outputs.check_can_save(trial, output)

    if len(outputs) > 1 and isinstance(corpus, Corpus):
        corpus = rereadable(corpus)
    with options.resources(args) as resources:
        for size, output in outputs.items():
            yield train_like(model, corpus, size, **resources), output


def _outputs(args: Namespace, wanted: list[int]) -> dict[int, str]:
    """The path to save to, for each vocabulary size."""
    smallest = wanted[0]
    if len(wanted) == 1:
        return {smallest: args.output}
    if smallest < (args.superword_from or 0):
        raise ValueError("every --vocab-size must be at least --superword-from")
    path = Path(args.output)
    if path.is_dir() or args.output.endswith("/"):
        return {size: f"{path / str(size)}/" for size in wanted}
    if args.output == "-":
        raise ValueError("several sizes need several files: name one with --output")
    return {size: str(path.with_stem(f"{path.stem}-{size}")) for size in wanted}
