"""`tokkit extend`: adds tokens to a BPE tokenizer."""

from argparse import Namespace

from tokkit import bpe
from tokkit._cli import corpus_options, options, vocab_options
from tokkit._cli.output import say, summary, write_json
from tokkit._runtime.atomic_files import check_writable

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
    vocab_options.add_token_list(parser, "--required", "words that must each be one token")
    options.add_saving(parser, "extended.json")
    options.add_old_ids(
        parser, "for each new token, the ids of the old tokens that it was merged from"
    )
    options.add_running(parser)
    options.add_scaling(parser)
    corpus_options.add_corpus(parser, more_help=corpus_options.OR_COUNTS)
    options.add_merging(parser)


def run(args: Namespace) -> None:
    corpus, original = (
        corpus_options.corpus_or_counts(args),
        options.tokenizer(args, args.tokenizer),
    )
    args.outputs.check_can_save(original, args.output)
    if args.old_ids:
        check_writable(args.old_ids)
    with options.resources(args) as resources:
        rules, required = options.merging(args), vocab_options.token_list(args, args.required)
        extended = bpe.extend(
            original, corpus, args.new_tokens, required=required, **rules, **resources
        )
    args.outputs.save(extended, args.output)
    if args.old_ids:
        write_json(args.old_ids, bpe.old_ids(extended, original))
    if not args.quiet:
        added = extended.vocab_size - original.vocab_size
        say(f"{summary(extended)}, {added:,} of them new: saved {args.output}")
