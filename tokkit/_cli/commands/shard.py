"""`tokkit shard`"""

from argparse import Namespace

from tokkit._cli import options, reading
from tokkit._cli.output import say
from tokkit.data import write_shards
from tokkit.data._layouts import FORMATS


def add_to(commands: options.Commands) -> None:
    summary = "Encode a corpus into files of token ids. Run it again to resume."
    parser = options.add_command(commands, "shard", summary, run)
    add = parser.add_argument
    options.add_tokenizer(parser)
    add("--output", "-o", default="shards", help="a folder or a URL (default: %(default)s)")
    add("--format", choices=FORMATS, default="raw", help="default: %(default)s")
    add("--shard-tokens", type=int, default=10**8, metavar="N", help="at most (%(default)s)")
    add("--end-token", default="<|endoftext|>", help="or none (default: %(default)s)")
    add("--validation", type=float, default=0.0, metavar="F", help="share of the documents")
    options.add_running(parser)
    options.add_scaling(parser, memory=False)
    reading.add_corpus(parser)


def run(args: Namespace) -> None:
    corpus, tokenizer = reading.corpus(args), options.tokenizer(args, args.tokenizer)
    with options.scaling(args) as scaling:
        manifest = write_shards(
            corpus,
            tokenizer,
            args.output,
            format=args.format,
            shard_tokens=args.shard_tokens,
            end_token=None if args.end_token.lower() == "none" else args.end_token,
            validation=args.validation,
            seed=args.seed,
            **options.running(args),
            **scaling,
        )
    if not args.quiet:
        tokens, count = manifest["tokens"], len(manifest["shards"])
        say(
            f"{tokens['train']:,} train and {tokens['val']:,} val tokens as {manifest['dtype']}, "
            f"in {count:,} shard{'s' * (count != 1)}: saved {args.output}"
        )
