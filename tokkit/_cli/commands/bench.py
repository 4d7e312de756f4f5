"""`tokkit bench`: times each phase of tokkit's work, and prints the figures."""

import json
import os
from argparse import Namespace
from typing import TYPE_CHECKING, Any

from tokkit import Corpus
from tokkit._bench import PHASES, Measurement, Phases, standard_library
from tokkit._cli import corpus_options, options
from tokkit._model.building import check_vocab_size
from tokkit._runtime.resources import Resources

if TYPE_CHECKING:
    from cProfile import Profile

_PROFILE_ROWS = 20

_EXAMPLES = """
# Time every phase on your own text.
tokkit bench corpus.txt --vocab-size 8000

# Time only the counting, on Python's standard library, and print JSON.
tokkit bench --phase counting --json

# Find the functions in which encoding spends its time.
tokkit bench corpus.txt --vocab-size 8000 --phase encoding --profile
"""


def add_to(commands: options.Commands) -> None:
    summary = "Time each phase of tokkit's work, on your text or on Python's standard library."
    parser = options.add_command(commands, "bench", summary, _EXAMPLES, run)
    add = parser.add_argument
    add(
        "--vocab-size",
        type=options.number,
        default=32_000,
        metavar="N",
        help="the number of tokens to train (default: %(default)s)",
    )
    add(
        "--phase",
        action="append",
        choices=PHASES,
        help="time only this phase and reading; may be repeated (default: all phases)",
    )
    add("--json", action="store_true", help="print the figures as JSON, instead of a table")
    either = parser.add_mutually_exclusive_group()
    options.add_workers(either)
    either.add_argument(
        "--profile",
        action="store_true",
        help=f"also list the {_PROFILE_ROWS} functions that take the most time; this uses one "
        "worker, so it can't be combined with --workers",
    )
    corpus_options.add_corpus(
        parser, more_help="; bench can't use stdin (default: Python's standard library)"
    )
    options.add_splitting(parser)


def run(args: Namespace) -> None:
    from cProfile import Profile

    sources = [*args.sources, *args.input] or [str(path) for path in standard_library()]
    splitting = options.splitting(args)
    check_vocab_size(args.vocab_size, len(splitting["special_tokens"]))
    # cProfile sees only the thread that started it. A single worker runs on that thread.
    workers = 1 if args.profile else Resources(args.workers).threads().count
    phases = Phases(
        Corpus(corpus_options.corpora(args, sources)), args.vocab_size, splitting, workers
    )
    profile = Profile()
    call = profile.runcall if args.profile else lambda work: work()
    measurements = phases.measure(args.phase or PHASES, call)
    if args.json:
        report = {"workers": workers, "vocab_size": args.vocab_size, "pattern": args.pattern}
        report["phases"] = [_as_json(measurement) for measurement in measurements]
        if args.profile:
            report["profile"] = _top_functions(profile)
        print(json.dumps(report, indent=2))
        return
    for measurement in measurements:
        if measurement.phase == "reading":
            print(f"{args.vocab_size:,} tokens, {workers} worker{'s' * (workers != 1)}")
            print(
                f"{'phase':<10}{'MB':>9}{'seconds':>10}{'MB/s':>10}{'× reading':>11}{'peak MB':>10}"
            )
        print(_as_row(measurement), flush=True)
    if args.profile:
        print(f"\n{'own s':>8}{'total s':>9}{'calls':>10}  function")
        for row in _top_functions(profile):
            print("{own_seconds:8.3f}{total_seconds:9.3f}{calls:10,}  {function}".format_map(row))


def _as_json(measured: Measurement) -> dict[str, Any]:
    return vars(measured) | {"mb_per_second": measured.mb_per_second}


def _as_row(measured: Measurement) -> str:
    peak = "?" if measured.peak_bytes is None else f"{measured.peak_bytes / 1e6:,.0f}"
    return (
        f"{measured.phase:<10}{measured.bytes / 1e6:9,.1f}{measured.seconds:10.3f}"
        f"{measured.mb_per_second:10,.1f}{measured.times_reading:11,.1f}{peak:>10}"
    )


def _top_functions(profile: "Profile") -> list[dict[str, Any]]:
    """The functions with the most time of their own. A kernel's time counts as its caller's."""
    profile.create_stats()
    rows: list[dict[str, Any]] = [
        {
            "function": f"{os.path.basename(file)}:{line}({name})" if line else name,
            "calls": calls,
            "own_seconds": own,
            "total_seconds": total,
        }
        for (file, line, name), (_, calls, own, total, _) in profile.stats.items()
    ]
    return sorted(rows, key=lambda row: -row["own_seconds"])[:_PROFILE_ROWS]
