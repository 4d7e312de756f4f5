"""`tokkit extend`: adds tokens to a BPE tokenizer."""

import json
from argparse import Namespace

from tokkit import bpe
from tokkit._cli import options, reading
from tokkit._cli.output import say, summary
from tokkit._runtime.atomic_files import atomic_write, check_writable

_EXAMPLES = """
# Learn 500 more tokens from source code, and save the result as extended.json.
tokkit extend src --tokenizer tokenizer.json --new-tokens 500

# Also save what each new token was merged from, to initialize its embedding.
tokkit extend src --new-tokens 500 --old-ids old-ids.json -o code-tokenizer
"""


def add_to(commands: options.Commands) -> None:
    summary = "Add tokens to a BPE tokenizer, by learning more merges on a corpus."
    parser = options.add_command(commands, "extend", summary, _EXAMPLES, run)
    add = parser.add_argument
    options.add_tokenizer(parser)
    add(
        "--new-tokens",
        type=options.number,
        default=2000,
        metavar="N",
        help="how many tokens to add (default: %(default)s)",
    )
    options.add_saving(parser, "extended.json")
    add(
        "--old-ids",
        metavar="FILE",
        help="a JSON file in which to list, for each new token, the ids of the old tokens that "
        "it was merged from (default: none)",
    )
    options.add_running(parser)
    options.add_scaling(parser)
    reading.add_corpus(parser, more_help=reading.OR_COUNTS)
    options.add_merging(parser)


def run(args: Namespace) -> None:
    corpus, original = reading.corpus_or_counts(args), options.tokenizer(args, args.tokenizer)
    args.outputs.check_can_save(original, args.output, args.format)
    if args.old_ids:
        check_writable(args.old_ids)
    with options.scaling(args) as scaling:
        settings = options.merging(args) | options.running(args) | scaling
        extended = bpe.extend(original, corpus, args.new_tokens, **settings)
    args.outputs.save(extended, args.output, args.format)
    if args.old_ids:
        with atomic_write(args.old_ids) as file:
            file.write(json.dumps(bpe.old_ids(extended, original)).encode() + b"\n")
    if not args.quiet:
        added = extended.vocab_size - original.vocab_size
        say(f"{summary(extended)}, {added:,} of them new: saved {args.output}")
