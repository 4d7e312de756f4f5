"""`tokkit shard`: encodes a corpus into files of ids."""

from argparse import Namespace

from tokkit._cli import corpus_options, options
from tokkit._cli.output import say
from tokkit._encoding.encoding import SPECIAL_MODES
from tokkit.data import write_shards
from tokkit.data._shard_formats import FORMATS

_EXAMPLES = """
# Encode a folder of documents with tokenizer.json, into the folder shards.
tokkit shard data

# Write shards for llm.c, and hold out 1% of the documents for validation.
tokkit shard "data/*.jsonl.gz" --format llmc --validation 0.01 -o llmc-shards
"""


def add_to(commands: options.Commands) -> None:
    summary = "Encode a corpus into shards, which are files of ids. Run it again to resume."
    parser = options.add_command(commands, "shard", summary, _EXAMPLES, run)
    add = parser.add_argument
    options.add_tokenizer(parser)
    add(
        "--output",
        "-o",
        default="shards",
        metavar="FOLDER",
        help="the folder or URL to write the shards to (default: %(default)s)",
    )
    add(
        "--format",
        choices=FORMATS,
        default="raw",
        help="the layout of a shard: raw holds only the ids, llmc is for llm.c, megatron is "
        "for Megatron-LM, and nanogpt writes one train.bin and one val.bin (default: %(default)s)",
    )
    add(
        "--shard-tokens",
        type=options.number,
        default=10**8,
        metavar="N",
        help="the most tokens that a shard may hold (default: %(default)s)",
    )
    add(
        "--end-token",
        default="auto",
        metavar="TOKEN",
        help="the special token to write after each document, or none (default: auto, which is "
        "<|endoftext|> or else the tokenizer's EOS token)",
    )
    add(
        "--begin-token",
        default="auto",
        metavar="TOKEN",
        help="the special token to write before each document, or none (default: auto, which is "
        "the one that the model's template puts before a text)",
    )
    add(
        "--validation",
        type=float,
        default=0.0,
        metavar="F",
        help="the fraction of the documents to hold out for validation; --seed chooses them "
        "(default: %(default)s)",
    )
    add(
        "--on-special",
        choices=("auto", *SPECIAL_MODES),
        default="auto",
        help="what a special token inside a document becomes: text keeps it as ordinary text, "
        "match gives its id, and raise stops with an error (default: auto, which is like text, but "
        "stops if the documents look like rendered chats)",
    )
    options.add_running(parser)
    options.add_scaling(parser, memory=False)
    corpus_options.add_corpus(parser)


def run(args: Namespace) -> None:
    corpus, tokenizer = corpus_options.corpus(args), options.tokenizer(args, args.tokenizer)
    with options.resources(args) as resources:
        manifest = write_shards(
            corpus,
            tokenizer,
            args.output,
            format=args.format,
            shard_tokens=args.shard_tokens,
            end_token=None if args.end_token.lower() == "none" else args.end_token,
            begin_token=None if args.begin_token.lower() == "none" else args.begin_token,
            validation=args.validation,
            seed=args.seed,
            special=args.on_special,
            **resources,
        )
    if not args.quiet:
        tokens, count = manifest["tokens"], len(manifest["shards"])
        say(
            f"{tokens['train']:,} train and {tokens['val']:,} val tokens as {manifest['dtype']}, "
            f"in {count:,} shard{'s' * (count != 1)}: saved {args.output}"
        )
