"""`tokkit count`: counts the words of a corpus, or adds up files of counts."""

from argparse import Namespace
from pathlib import Path

from tokkit import WordCounts, count_words
from tokkit._cli import corpus_options, options
from tokkit._cli.output import say
from tokkit._cli.saving import Default, keep_old
from tokkit._runtime.atomic_files import check_writable

_EXAMPLES = """
# Count once, and then train without reading the text again.
tokkit count corpus.txt --special "<|endoftext|>" -o prose.counts
tokkit train prose.counts --vocab-size 8000

# Add up two files of counts, giving the first three times the weight.
tokkit count prose:prose.counts:3 code.counts -o mixture.counts
"""


def add_to(commands: options.Commands) -> None:
    summary = "Count the words of a corpus, to train from them many times; or add up such counts."
    parser = options.add_command(commands, "count", summary, _EXAMPLES, run)
    parser.add_argument(
        "--output",
        "-o",
        default=Default("words.counts"),
        metavar="FILE",
        help="the file to save the counts in (default: %(default)s)",
    )
    options.add_running(parser)
    options.add_scaling(parser)
    corpus_options.add_corpus(parser, more_help=corpus_options.OR_COUNTS)
    options.add_splitting(parser)


def run(args: Namespace) -> None:
    check_writable(args.output)
    counts = corpus_options.corpus_or_counts(args, may_scale=False)
    if isinstance(counts, WordCounts):
        if args.pattern or args.then_split or args.special or args.normalize:
            raise ValueError(
                "--pattern, --special and --normalize apply to text, not to counts: "
                "leave them out, or count the text again"
            )
    else:
        with options.resources(args) as resources:
            counts = count_words(counts, **options.splitting(args), **resources)
    if isinstance(args.output, Default):
        keep_old(Path(args.output))
    counts.save(args.output)
    if not args.quiet:
        say(f"{len(counts):,} distinct words: saved {args.output}")
