"""How tokkit's time grows on the worst texts, when they are ten times as long."""

import random
import time
import warnings
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench.table import print_table
from bench.texts import END
from bench.trials import Figures, Trial, medians

JOBS = ("training", "encoding")
MODELS = ("gpt2", "cl100k", "o200k", "unigram")
VOCAB_SIZE = 1000
SAMPLE_BYTES = 1 << 16


def _drawn(alphabet: bytes, size: int) -> bytes:
    return random.Random(0).randbytes(size).translate((alphabet * 256)[:256])


TEXTS: dict[str, Callable[[int], bytes]] = {
    "one letter": lambda size: b"a" * size,
    "no spaces": partial(_drawn, b"acgt"),
    "spaces": lambda size: b" " * size,
    "whitespace": partial(_drawn, b" \t\r\n"),
    "apostrophes": lambda size: b"'" * size,
    "special tokens": lambda size: END.encode() * (size // len(END)),
    "random bytes": partial(_drawn, bytes(range(256))),
}


def measure(job: str, model: str, name: str, size: int, folder: str) -> Figures:
    import tokkit

    def train_on(text: bytes) -> Callable[[], tokkit.Tokenizer]:
        (path := Path(folder, "text.txt")).write_bytes(text)
        corpus = tokkit.Corpus(path, errors="replace" if name == "random bytes" else "strict")
        bpe = partial(tokkit.bpe.train, pattern=model)
        train = tokkit.unigram.train if model == "unigram" else bpe
        return partial(train, corpus, VOCAB_SIZE, special_tokens=[END], max_workers=1)

    warnings.simplefilter("ignore")  # some of the texts run out of pairs
    # The sample warms both jobs up, and gives the encoder tokens that fit this very text.
    sample, text = TEXTS[name](SAMPLE_BYTES), TEXTS[name](size)
    tokenizer = train_on(sample)()
    tokenizer.encode(sample)
    call = train_on(text) if job == "training" else partial(tokenizer.encode, text)
    started = time.process_time()
    call()
    return {"seconds": time.process_time() - started}


def run(args: Namespace, folder: Path) -> None:
    sizes = round(args.mb * 1e6), round(args.mb * 1e7)
    rows = [(job, name) for job in args.only for name in TEXTS]
    trials = {
        (job, name, model, size): Trial(measure, job, model, name, size, folder)
        for job, name in rows
        for model in args.models
        for size in sizes
    }
    got = medians(trials, args.repeats)

    def cell(*key: str) -> str:
        small, large = (got[*key, size]["seconds"] for size in sizes)
        return f"{large:.2f} ({large / small:.1f})"

    print_table(
        f"CPU seconds for {args.mb * 10:g} MB (and times those for {args.mb:g} MB), "
        f"on one worker at {VOCAB_SIZE:,} tokens, median of {args.repeats}:",
        ["", *args.models],
        [[", ".join(row), *(cell(*row, model) for model in args.models)] for row in rows],
    )
