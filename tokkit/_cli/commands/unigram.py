"""`tokkit unigram`: trains a Unigram tokenizer, in one go or stage by stage."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

from tokkit import Corpus, Tokenizer, WordCounts, unigram
from tokkit._cli import corpus_options, options, settings, vocab_options
from tokkit._cli.output import say, summary, write_json
from tokkit._model import Unigram
from tokkit._model.token_rules import SHAPES
from tokkit._runtime.atomic_files import atomic_write, check_writable
from tokkit.unigram._shortest import _lines

_FORMATS = ("huggingface", "tokengeex")  # Only these formats can store a Unigram tokenizer.

# The values of these flags are passed on unchanged, as keyword arguments of the same names.
_SHAPING = ["allow", "max_token_length"]
_PRUNING = ["shrink_factor", "em_iterations", "dropout", "seed"]
_MINING = ["regex", "count", "min_frequency", "max_token_length", "normalize", "max_memory"]

_EXAMPLES = """
# Train a tokenizer for source code in one go, and save it as tokenizer.json.
tokkit unigram train src --vocab-size 2000

# Or run the stages yourself: make many tokens, and then keep the best.
tokkit unigram generate src --vocab-size 10000 -o seed.json
tokkit unigram prune src -t seed.json --vocab-size 2000 -o pruned.json
"""

_TRAIN_EXAMPLES = r"""
# Train 2,000 tokens on source code, and save them as tokenizer.json.
tokkit unigram train src --vocab-size 2000 --special "<|endoftext|>"

# Learn only words and indentation, and keep the tokens in idioms.json.
tokkit unigram train src --allow word --allow space-word --allow indent \
    --required idioms.json -o words.json
"""

_SHORTEST_EXAMPLES = """
# Train 2,000 tokens that may span words, and save them as tokenizer.json.
tokkit unigram shortest corpus.txt --vocab-size 2000 --special "<|endoftext|>"

# Give each digit a token of its own, which helps a model with arithmetic.
tokkit unigram shortest src --vocab-size 1000 --max-digits 1 -o digits.json
"""

_MINE_EXAMPLES = r"""
# Print the ten most common Python keywords in a folder.
tokkit unigram mine src --regex python-keyword --count 10

# Save common line endings, to pass to --suggested or --required later.
tokkit unigram mine src --regex '[):,]+\n +' --count 20 -o idioms.json
"""

_GENERATE_EXAMPLES = r"""
# Make five times as many tokens as you want in the end, to prune later.
tokkit unigram generate src --vocab-size 10000 -o seed.json

# Also start with the tokens that `tokkit unigram mine` found.
tokkit unigram generate src --vocab-size 10000 --suggested idioms.json \
    -o seed.json
"""

_PRUNE_EXAMPLES = r"""
# Keep the 2,000 most useful tokens of seed.json.
tokkit unigram prune src -t seed.json --vocab-size 2000 -o pruned.json

# Remove fewer tokens in each round, which is slower but more careful.
tokkit unigram prune src -t seed.json --vocab-size 2000 --shrink-factor 0.9 \
    -o pruned.json
"""

_MERGE_EXAMPLES = r"""
# Grow a tokenizer to 2,500 tokens.
tokkit unigram merge src -t unigram.json --vocab-size 2500 -o grown.json

# Add only tokens that are identifiers, with or without a space before them.
tokkit unigram merge src -t unigram.json --vocab-size 2200 -o grown.json \
    --allow identifier --allow space-identifier
"""

_FILTER_EXAMPLES = """
# Drop the tokens with the lowest scores, until 1,500 are left.
tokkit unigram filter -t unigram.json --vocab-size 1500 -o filtered.json

# Drop the tokens whose log probability is below -10.
tokkit unigram filter -t unigram.json --min-score -10 -o filtered.json
"""

_SHAPES_EXAMPLES = """
# List each shape's name, some tokens that it matches, and its regex.
tokkit unigram shapes

# Find the shapes for the keywords of programming languages.
tokkit unigram shapes | grep keyword
"""


def add_to(commands: options.Commands) -> None:
    text = "Train a Unigram tokenizer, in one go or stage by stage."
    parent = options.add_parser(commands, "unigram", text, _EXAMPLES)
    stages = parent.add_subparsers(dest="stage", required=True, metavar="STAGE")

    text = "Train a Unigram tokenizer: run generate and then prune."
    parser = options.add_command(stages, "train", text, _TRAIN_EXAMPLES, _train)
    _add_result(parser, "tokenizer.json", 2048)
    _add_seeding(parser)
    _add_pruning(parser)
    settings.add_settings(parser)

    text = "Train the vocabulary that needs the fewest tokens, with tokens that span words."
    _add_shortest(options.add_command(stages, "shortest", text, _SHORTEST_EXAMPLES, _shortest))

    text = "List the most common matches of a regex in a corpus, as candidates for tokens."
    _add_mining(options.add_command(stages, "mine", text, _MINE_EXAMPLES, _mine))

    text = "Make a large tokenizer from the substrings that cover the most text, to prune later."
    parser = options.add_command(stages, "generate", text, _GENERATE_EXAMPLES, _generate)
    _add_result(parser)
    _add_seeding(parser)

    text = "Make a tokenizer smaller, by removing the tokens that a corpus would miss least."
    parser = options.add_command(stages, "prune", text, _PRUNE_EXAMPLES, _prune)
    options.add_tokenizer(parser)
    _add_result(parser)
    _add_reading(parser)
    _add_pruning(parser)

    text = "Make a tokenizer larger, by joining its most common pairs of tokens."
    parser = options.add_command(stages, "merge", text, _MERGE_EXAMPLES, _merge)
    options.add_tokenizer(parser)
    _add_result(parser)
    _add_reading(parser)
    _add_shapes(parser)

    text = "Drop the tokens with the lowest scores, without reading a corpus."
    parser = options.add_command(stages, "filter", text, _FILTER_EXAMPLES, _filter)
    options.add_tokenizer(parser)
    _add_filtering(parser)

    text = "List the shapes, which are named regexes that --allow and --regex take."
    options.add_command(stages, "shapes", text, _SHAPES_EXAMPLES, _shapes)


def _add_result(parser: ArgumentParser, output: str | None = None, size: int | None = None) -> None:
    """Add the flags for the new tokenizer's size and path. A flag with no default is required."""
    text = "the number of tokens in the result, including the 256 bytes and the special tokens"
    text += " (default: %(default)s)" if size else " (required)"
    parser.add_argument(
        "--vocab-size", type=options.number, default=size, required=not size, metavar="N", help=text
    )
    options.add_saving(parser, output, _FORMATS)


def _add_mining(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--regex",
        required=True,
        help="what to look for: a regex, or a name from `tokkit unigram shapes` (required)",
    )
    add(
        "--count",
        type=options.number,
        default=1000,
        metavar="N",
        help="the most matches to list (default: %(default)s)",
    )
    add(
        "--min-frequency",
        type=options.number,
        default=2,
        metavar="N",
        help="list only matches that occur at least this often (default: %(default)s)",
    )
    _add_length(parser)
    options.add_output_file(parser, "the file to write the matches to, as a JSON list")
    add(
        "--max-memory",
        metavar="SIZE",
        help="a memory budget, such as 4GB; mining stops with an error if it needs more "
        "(default: the machine's memory)",
    )
    options.add_running(parser)
    corpus_options.add_corpus(parser)
    options.add_splitting(parser, None)


def _add_filtering(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--vocab-size",
        type=options.number,
        metavar="N",
        help="stop dropping tokens when this many are left; give this flag, --min-score or both "
        "(default: no limit)",
    )
    options.add_saving(parser, None, _FORMATS)
    add(
        "--min-score",
        type=float,
        metavar="S",
        help="drop only tokens whose log probability is below this, such as -14 (default: no "
        "limit)",
    )
    add("--quiet", "-q", action="store_true", help="show no summary")


def _add_reading(parser: ArgumentParser) -> None:
    options.add_running(parser)
    options.add_scaling(parser)
    corpus_options.add_corpus(parser, more_help=corpus_options.OR_COUNTS)


def _add_length(parser: ArgumentParser, default: int = 32) -> None:
    add = parser.add_argument
    add(
        "--max-token-length",
        type=options.number,
        default=default,
        metavar="BYTES",
        help="the most bytes that a token may have, up to 255 (default: %(default)s)",
    )


def _add_shapes(parser: ArgumentParser) -> None:
    vocab_options.add_allow(parser)
    _add_length(parser)


def _add_seeding(parser: ArgumentParser) -> None:
    _add_reading(parser)
    options.add_splitting(parser, "code", takes_counts=True)
    options.add_reserve(parser)
    _add_shapes(parser)
    vocab_options.add_token_list(parser, "--required", "tokens that no stage may remove")
    vocab_options.add_token_list(
        parser, "--suggested", "tokens to start with, which pruning may remove"
    )


def _add_shortest(parser: ArgumentParser) -> None:
    _add_result(parser, "tokenizer.json", 2048)
    parser.add_argument(
        "--max-digits",
        type=options.number,
        metavar="N",
        help="keep digits apart from other text, in groups of at most this many (default: digits "
        "are like any text)",
    )
    _add_length(parser, 64)
    options.add_running(parser)
    options.add_scaling(parser)
    corpus_options.add_corpus(parser)
    options.add_splitting(parser, None)
    options.add_reserve(parser)
    settings.add_settings(parser)


def _add_pruning(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("pruning").add_argument
    add(
        "--shrink-factor",
        type=float,
        default=0.75,
        metavar="F",
        help="the fraction of the tokens that each round of pruning keeps (default: %(default)s)",
    )
    add(
        "--em-iterations",
        type=options.number,
        default=2,
        metavar="N",
        help="how many steps of expectation-maximization (EM) fit the scores in each round "
        "(default: %(default)s)",
    )
    add(
        "--dropout",
        type=float,
        default=0.0,
        metavar="P",
        help="the probability that EM ignores an occurrence of a token of several bytes; --seed "
        "chooses which (default: %(default)s)",
    )


def _train(args: Namespace) -> None:
    _run_from_corpus(unigram.train, args, _SHAPING + _PRUNING)


def _shortest(args: Namespace) -> None:
    corpus, given = corpus_options.corpus(args), settings.settings(args)
    splitting = settings.with_named_tokens(options.splitting(args), given)
    _check_can_save(splitting | {"pattern": _lines(args.max_digits)}, given, args)
    stage = partial(unigram.train_shortest, special_tokens=splitting["special_tokens"])
    _run(stage, corpus, args, ["max_digits", "max_token_length", "normalize"], given)


def _generate(args: Namespace) -> None:
    _run_from_corpus(unigram.generate, args, _SHAPING)


def _prune(args: Namespace) -> None:
    _run(partial(unigram.prune, _load(args)), corpus_options.corpus_or_counts(args), args, _PRUNING)


def _merge(args: Namespace) -> None:
    _run(partial(unigram.merge, _load(args)), corpus_options.corpus_or_counts(args), args, _SHAPING)


def _filter(args: Namespace) -> None:
    _save(unigram.filter(_load(args), args.vocab_size, min_score=args.min_score), args)


def _mine(args: Namespace) -> None:
    check_writable(args.output)
    matches = unigram.mine(
        corpus_options.corpus(args),
        special_tokens=options.special_tokens(args.special),
        **_values(args, _MINING),
        **options.running(args),
    )
    write_json(args.output, matches, indent=0)


def _shapes(args: Namespace) -> None:
    with atomic_write("-") as output:
        for name, shape in SHAPES.items():
            examples = " ".join(map(repr, shape.examples))
            output.write(f"{name:24}{examples:24} {shape.pattern}\n".encode())


def _run_from_corpus(stage: Callable[..., Tokenizer], args: Namespace, names: list[str]) -> None:
    """Run a stage that starts without a tokenizer. `names` are the flags to pass on to it."""
    corpus = corpus_options.corpus_or_counts(args)
    given = settings.settings(args)
    splitting = settings.with_named_tokens(options.splitting(args, corpus), given)
    _check_can_save(splitting, given, args)
    required, suggested = (
        vocab_options.token_list(args, each) for each in (args.required, args.suggested)
    )
    stage = partial(stage, required=required, suggested=suggested, **splitting)
    _run(stage, corpus, args, names, given)


def _check_can_save(splitting: dict[str, Any], given: dict[str, Any], args: Namespace) -> None:
    untrained = options.untrained(Unigram(dict.fromkeys(range(256), -1.0)), splitting)
    args.outputs.check_can_save(settings.applied(untrained, given), args.output)


def _run(
    stage: Callable[..., Tokenizer],
    corpus: Corpus | WordCounts,
    args: Namespace,
    names: list[str],
    given: dict[str, Any] | None = None,
) -> None:
    """Run a stage with the flags that `names` lists, and save the result with `given` settings."""
    with options.resources(args) as resources:
        tokenizer = stage(corpus, args.vocab_size, **_values(args, names), **resources)
        _save(settings.applied(tokenizer, given or {}), args)


def _values(args: Namespace, names: list[str]) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names}


def _load(args: Namespace) -> Tokenizer:
    """Load the tokenizer to start from, and check early that the result can be saved."""
    tokenizer = options.tokenizer(args, args.tokenizer)
    args.outputs.check_can_save(unigram.filter(tokenizer, min_score=0), args.output)
    return tokenizer


def _save(tokenizer: Tokenizer, args: Namespace) -> None:
    args.outputs.save(tokenizer, args.output)
    if not args.quiet:
        say(f"{summary(tokenizer)}: saved {args.output}")
