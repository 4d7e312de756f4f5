"""`tokkit count`"""

from argparse import Namespace

from tokkit import WordCounts, count_words
from tokkit._cli import options, reading
from tokkit._cli.output import say
from tokkit._runtime.atomic_files import check_writable


def add_to(commands: options.Commands) -> None:
    summary = "Count a corpus's words once, to train from them many times. Or add counts up."
    parser = options.add_command(commands, "count", summary, run)
    parser.add_argument("--output", "-o", default="words.counts", help="default: %(default)s")
    options.add_running(parser)
    options.add_scaling(parser)
    reading.add_corpus(parser)
    options.add_splitting(parser)


def run(args: Namespace) -> None:
    check_writable(args.output)
    counts = reading.corpus_or_counts(args)
    if isinstance(counts, WordCounts):
        if args.pattern or args.special or args.normalize:
            raise ValueError("--pattern, --special and --normalize apply to text, not to counts")
    else:
        with options.scaling(args) as scaling:
            settings = options.splitting(args) | options.running(args) | scaling
            counts = count_words(counts, **settings)
    counts.save(args.output)
    if not args.quiet:
        say(f"{len(counts):,} distinct words: saved {args.output}")
