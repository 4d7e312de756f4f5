"""Runs tokkit beside its peers, and prints Markdown tables. See docs/benchmarks.md."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from bench import (
    agreement,
    calls,
    chats,
    chunking,
    corpora,
    encoders,
    encoding,
    families,
    formats,
    like,
    lines,
    loading,
    patterns,
    prompts,
    scale,
    sharding,
    startup,
    training,
    transformers,
    unigram,
    vocabularies,
    workers,
    worst,
)
from bench.texts import CORPORA, corpus_path
from bench.trials import TrialError


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a positive integer")
    return int(text)


def _source(name: str) -> str:
    """Trials run in another folder, so a file needs its whole path."""
    return str(Path(name).absolute()) if Path(name).is_file() else name


_SHARED: dict[str, dict[str, Any]] = {
    "corpora": {
        "nargs": "+",
        "type": corpus_path,
        "metavar": "CORPUS",
        "help": "a text file with <|endoftext|> between documents, or NAME for "
        "$TOKKIT_CORPORA/NAME.txt",
    },
    "--repeats": {"type": _positive, "default": 3, "help": "runs of each (default: 3)"},
    "--vocab-size": {"type": _positive, "default": 32_000, "help": "default: 32000"},
    "--tokenizer": {
        "type": _source,
        "default": "openai-community/gpt2",
        "help": "a tokenizer.json or a name on the Hub (default: %(default)s)",
    },
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> Any:
        self.exit(2, f"{self.prog}: error: {message}\n")


def main() -> None:
    parser = _Parser(prog="python -m bench", description=__doc__)
    jobs = parser.add_subparsers(required=True, metavar="JOB")

    def add_job(module: ModuleType, *shared: str) -> Callable[..., object]:
        job = jobs.add_parser(module.__name__.removeprefix("bench."), help=module.__doc__)
        job.set_defaults(run=module.run)
        for flag in shared:
            job.add_argument(flag, **_SHARED[flag])
        return job.add_argument

    add = add_job(corpora)
    add("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(corpora.RECIPES)}")
    add = add_job(training, "corpora", "--repeats", "--vocab-size")
    add("--peers", nargs="+", choices=training.PEERS, help="default: all that take the pattern")
    add("--pattern", default="gpt2", help="a name or a regex (default: gpt2)")
    add("--chart", type=Path, metavar="FILE.svg", help="also draw the seconds")
    add = add_job(encoding, "corpora", "--repeats", "--tokenizer")
    add("--peers", nargs="+", choices=encoders.PEERS, help="default: all")
    slow = " and ".join(encoding.SLOW)
    add("--slow-mb", type=float, default=20, help=f"for {slow}; 0 is all (default: 20)")
    add = add_job(calls, "corpora", "--repeats")
    add("--peers", nargs="*", choices=calls.PEERS, default=calls.PEERS, help="beside tiktoken")
    add("--gpt2", **_SHARED["--tokenizer"])
    llama3 = Path(os.environ.get("TOKKIT_MODELS", "."), "llama3.tiktoken")
    add("--llama3", type=Path, default=llama3, help="default: $TOKKIT_MODELS/llama3.tiktoken")
    add = add_job(prompts, "corpora", "--repeats")
    add("--peers", nargs="*", choices=prompts.PEERS, default=prompts.PEERS, help="default: all")
    add = add_job(transformers, "corpora", "--repeats")
    add("--models", nargs="+", choices=transformers.MODELS, default=transformers.MODELS)
    add = add_job(chats, "corpora", "--repeats")
    add("--models", nargs="+", choices=chats.MODELS, default=chats.MODELS)
    add("--messages", type=_positive, default=8_000, help="in each batch (default: 8000)")
    add("--chats", type=_positive, default=20_000, help="to shard, and ten times as many")
    add = add_job(chunking, "corpora", "--repeats")
    add("--peers", nargs="*", choices=chunking.PEERS, default=chunking.PEERS, help="default: all")
    add("--mb", type=float, default=2, help="sample so much of a corpus (default: 2)")
    add = add_job(families, "corpora", "--repeats")
    add("--tokenizers", nargs="+", type=_source, default=families.TOKENIZERS, metavar="NAME")
    add("--peers", nargs="*", choices=families.PEERS, default=families.PEERS, help="default: all")
    add_job(patterns, "corpora", "--repeats", "--vocab-size")
    add_job(formats, "corpora", "--repeats", "--vocab-size")
    add_job(workers, "corpora", "--repeats", "--tokenizer")
    add_job(startup, "--repeats", "--tokenizer")
    add = add_job(agreement, "corpora")
    add("--tokenizers", nargs="+", type=_source, default=agreement.TOKENIZERS, metavar="NAME")
    add("--mb", type=float, help="compare only so much of each corpus")
    add("--quick", action="store_true", help="let tokenizers 1.0 judge the files that it opens")
    add_job(sharding, "corpora", "--repeats", "--vocab-size", "--tokenizer")
    add = add_job(lines, "--repeats")
    add("--tokenizer", **_SHARED["--tokenizer"] | {"default": "FacebookAI/xlm-roberta-base"})
    add(
        "--mb",
        type=float,
        default=100,
        help="the smaller size, a tenth of the other (default: 100)",
    )
    add = add_job(loading, "corpora", "--repeats", "--tokenizer")
    add("--tokens", type=_positive, default=200_000_000, help="to serve (default: 200000000)")
    add("--shards", type=_positive, default=10_000, help="to simulate (default: 10000)")
    add = add_job(unigram, "corpora", "--repeats")
    add("--vocab-size", dest="size", type=_positive, default=16_000, help="default: 16000")
    add("--peers", nargs="+", choices=unigram.PEERS, help="default: all")
    add = add_job(like, "corpora", "--vocab-size")
    add("--repeats", type=_positive, default=1, help="runs of each (default: 1)")
    add("--models", nargs="+", choices=like.MODELS, default=like.MODELS, help="default: all")
    add("--mb", type=float, default=12, help="sample so much of a corpus; 0 is all (default: 12)")
    add("--mistral-mb", type=float, default=2, help="the same for mistral (default: 2)")
    mistral = llama3.with_name("mistral-v1.model")
    add("--mistral", type=Path, default=mistral, help="default: $TOKKIT_MODELS/mistral-v1.model")
    add = add_job(vocabularies, "corpora", "--vocab-size", "--tokenizer")
    parts = list(vocabularies.PARTS)
    add("--only", nargs="+", choices=parts, default=parts, help="default: all")
    models = ["llama3.tiktoken", "mistral-v1.model"]
    add("--models", nargs=2, type=_source, default=models, help="Llama 3 and Mistral 7B")
    handbook = CORPORA / "debs/debian-handbook/usr/share/doc/debian-handbook/html"
    add("--handbook", type=Path, default=handbook, help="the Debian Handbook's folder of languages")
    add = add_job(scale, "corpora", "--repeats", "--vocab-size", "--tokenizer")
    add("--only", nargs="+", choices=("cluster", "growth", "budget"), help="default: all")
    add = add_job(worst, "--repeats")
    add("--mb", type=float, default=5, help="the smaller size (default: 5, over two blocks)")
    add("--only", nargs="+", choices=worst.JOBS, default=worst.JOBS, help="default: both")
    add("--models", nargs="+", choices=worst.MODELS, default=worst.MODELS, help="default: all")

    args = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory() as folder:
            args.run(args, Path(folder))
    except (TrialError, ValueError, OSError) as error:
        sys.exit(f"{parser.prog}: error: {error}")


if __name__ == "__main__":
    main()
