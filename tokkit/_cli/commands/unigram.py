"""`tokkit unigram` and its stages."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from tokkit import Corpus, DataError, Tokenizer, WordCounts, unigram
from tokkit._cli import options, reading
from tokkit._cli.output import say, summary
from tokkit._formats import check_can_save
from tokkit._runtime.atomic_files import atomic_write, check_writable
from tokkit.unigram._shapes import SHAPES

# The flags that go to a stage as they are.
_SHAPING = ["allow", "max_token_length"]
_PRUNING = ["shrink_factor", "em_iterations", "dropout", "seed"]
_MINING = ["regex", "count", "min_frequency", "max_token_length", "normalize", "max_memory"]


def add_to(commands: options.Commands) -> None:
    text = "Train a Unigram tokenizer, at once or in stages."
    parent = commands.add_parser("unigram", help=text, description=text)
    stages = parent.add_subparsers(dest="stage", required=True, metavar="STAGE")

    parser = options.add_command(stages, "train", "Generate and prune in one go.", _train)
    _add_result(parser, "tokenizer.json", 2048)
    _add_seeding(parser)
    _add_pruning(parser)

    parser = options.add_command(stages, "mine", "List a regex's commonest matches.", _mine)
    add = parser.add_argument
    add("--regex", required=True, help="a regex or a named shape")
    add("--count", type=int, default=1000, metavar="N", help="how many (default: %(default)s)")
    add("--min-frequency", type=int, default=2, metavar="N", help="default: %(default)s")
    _add_length(parser)
    add("--output", "-o", default="-", help="for the JSON list (default: stdout)")
    add("--max-memory", metavar="SIZE", help="such as 4GB; mining stops if it needs more")
    options.add_running(parser)
    reading.add_corpus(parser)
    options.add_splitting(parser, None)

    parser = options.add_command(stages, "generate", "Make a large seed tokenizer.", _generate)
    _add_result(parser)
    _add_seeding(parser)

    parser = options.add_command(stages, "prune", "Shrink a tokenizer by EM and loss.", _prune)
    options.add_tokenizer(parser)
    _add_result(parser)
    _add_reading(parser)
    _add_pruning(parser)

    parser = options.add_command(stages, "merge", "Grow a tokenizer by common pairs.", _merge)
    options.add_tokenizer(parser)
    _add_result(parser)
    _add_reading(parser)
    _add_shapes(parser)

    parser = options.add_command(stages, "filter", "Drop the tokens of lowest score.", _filter)
    options.add_tokenizer(parser)
    _add_result(parser, needs_size=False)
    parser.add_argument("--min-score", type=float, metavar="S", help="drop only those below this")
    parser.add_argument("--quiet", "-q", action="store_true", help="no summary")

    options.add_command(stages, "shapes", "List the named shapes that --allow takes.", _shapes)


def _add_result(
    parser: ArgumentParser,
    output: str | None = None,
    size: int | None = None,
    needs_size: bool = True,
) -> None:
    text = "all tokens" + " (default: %(default)s)" * bool(size)
    required = needs_size and not size
    parser.add_argument(
        "--vocab-size", type=int, default=size, required=required, metavar="N", help=text
    )
    options.add_saving(parser, output, ("huggingface", "tokengeex"))


def _add_reading(parser: ArgumentParser) -> None:
    options.add_running(parser)
    options.add_scaling(parser)
    reading.add_corpus(parser)


def _add_length(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--max-token-length", type=int, default=32, metavar="BYTES", help="default: %(default)s")


def _add_shapes(parser: ArgumentParser) -> None:
    text = "a regex or a name from `tokkit unigram shapes`; may be repeated (default: any token)"
    parser.add_argument("--allow", action="append", metavar="SHAPE", help=text)
    _add_length(parser)


def _add_seeding(parser: ArgumentParser) -> None:
    _add_reading(parser)
    options.add_splitting(parser, "code")
    _add_shapes(parser)
    for flag, fate in [("--required", "always stay"), ("--suggested", "may be pruned")]:
        text = f"a JSON list of tokens that {fate}, as from mine; may be repeated"
        parser.add_argument(flag, action="append", default=[], metavar="FILE", help=text)


def _add_pruning(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("pruning").add_argument
    add("--shrink-factor", type=float, default=0.75, metavar="F", help="default: %(default)s")
    add("--em-iterations", type=int, default=2, metavar="N", help="a round (default: %(default)s)")
    add("--dropout", type=float, default=0.0, metavar="P", help="in EM; it uses --seed")


def _train(args: Namespace) -> None:
    _from_nothing(unigram.train, args, _SHAPING + _PRUNING)


def _generate(args: Namespace) -> None:
    _from_nothing(unigram.generate, args, _SHAPING)


def _prune(args: Namespace) -> None:
    _run(partial(unigram.prune, _load(args)), reading.corpus_or_counts(args), args, _PRUNING)


def _merge(args: Namespace) -> None:
    _run(partial(unigram.merge, _load(args)), reading.corpus_or_counts(args), args, _SHAPING)


def _filter(args: Namespace) -> None:
    _save(unigram.filter(_load(args), args.vocab_size, min_score=args.min_score), args)


def _mine(args: Namespace) -> None:
    check_writable(args.output)
    matches = unigram.mine(
        reading.corpus(args),
        special_tokens=options.special_tokens(args.special),
        **_values(args, _MINING),
        **options.running(args),
    )
    with atomic_write(args.output) as output:  # in ASCII, so that no control code is in it
        output.write(json.dumps(matches, indent=0).encode() + b"\n")


def _shapes(args: Namespace) -> None:
    with atomic_write("-") as output:
        for name, shape in SHAPES.items():
            examples = " ".join(map(repr, shape.examples))
            output.write(f"{name:24}{examples:24} {shape.pattern}\n".encode())


def _from_nothing(stage: Callable[..., Tokenizer], args: Namespace, names: list[str]) -> None:
    corpus = reading.corpus_or_counts(args)
    splitting = options.splitting(args, corpus)
    untrained = unigram.generate(Corpus([]), 256 + len(splitting["special_tokens"]), **splitting)
    check_can_save(untrained._model, args.output, args.format)
    required = [token for path in args.required for token in _read_tokens(path)]
    suggested = [token for path in args.suggested for token in _read_tokens(path)]
    _run(partial(stage, required=required, suggested=suggested, **splitting), corpus, args, names)


def _run(
    stage: Callable[..., Tokenizer], corpus: Corpus | WordCounts, args: Namespace, names: list[str]
) -> None:
    with options.scaling(args) as scaling:
        settings = _values(args, names) | options.running(args) | scaling
        _save(stage(corpus, args.vocab_size, **settings), args)


def _values(args: Namespace, names: list[str]) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names}


def _read_tokens(path: str) -> list[str]:
    try:
        tokens = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise DataError(f'{path} must be a JSON list, such as ["def", "->"]: {error}') from None
    if not isinstance(tokens, list) or not all(isinstance(token, str) for token in tokens):
        raise DataError(f'{path} must be a JSON list of strings, such as ["def", "->"]')
    return tokens


def _load(args: Namespace) -> Tokenizer:
    """The tokenizer to start from, once it is sure that the result can be saved."""
    tokenizer = options.tokenizer(args, args.tokenizer)
    check_can_save(unigram.filter(tokenizer, min_score=0)._model, args.output, args.format)
    return tokenizer


def _save(tokenizer: Tokenizer, args: Namespace) -> None:
    tokenizer.save(args.output, args.format)
    if not args.quiet:
        say(f"{summary(tokenizer)}: saved {args.output}")
