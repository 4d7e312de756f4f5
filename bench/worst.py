"""How tokkit's time grows on the worst texts, when they are ten times as long."""

import random
import time
import warnings
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from string import ascii_lowercase

from bench.table import print_table
from bench.texts import END
from bench.trials import Figures, Trial, medians

JOBS = ("training", "encoding")
MODELS = ("gpt2", "cl100k", "o200k", "deepseek3", "custom", "unigram")
CUSTOM_PATTERN = r" ?\p{L}+|\p{N}{1,2}| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
VOCAB_SIZE = 1000
SAMPLE_BYTES = 1 << 16
MANY_TOKENS = 10_000
TARGET = 15  # Ten times the text should take at most this many times as long.


@dataclass(frozen=True)
class Case:
    text: Callable[[int], bytes]  # makes about so many bytes
    normalize: tuple[str, ...] = ()
    special_tokens: Callable[[], list[str]] = lambda: [END]
    errors: str = "strict"  # With "surrogatepass", tokkit is given a `str` that has surrogates.
    spans: bool = False  # whether to time `spans` in place of `encode`, and no training


def _drawn(alphabet: bytes, size: int) -> bytes:
    return random.Random(0).randbytes(size).translate((alphabet * 256)[:256])


def _repeated(unit: str, size: int, start: str = "") -> bytes:
    data = unit.encode("utf-8", "surrogatepass")
    return start.encode() + data * (size // len(data))


def _chosen(units: list[str], size: int) -> bytes:
    """Units in a random order, which repeats after the length of a sample."""
    average = len("".join(units).encode()) / len(units)
    count = round(min(size, SAMPLE_BYTES) / average)
    text = "".join(random.Random(0).choices(units, k=count)).encode()
    return (text * (size // len(text) + 1))[:size].decode(errors="ignore").encode()


def _words(count: int, seed: int) -> list[str]:
    rng = random.Random(seed)
    words = ("".join(rng.choices(ascii_lowercase, k=rng.randint(5, 12))) for _ in range(count))
    return list(dict.fromkeys(words))


def _many_tokens(tokens: Callable[[], list[str]]) -> Case:
    """One word in ten is a special token."""

    def text(size: int) -> bytes:
        return _chosen([f" {word}" for word in tokens() + _words(1000, seed=1) * 90], size)

    return Case(text, special_tokens=tokens)


_KOREAN = [*map(chr, range(0xAC00, 0xD7A4, 88)), *" " * 40]

CASES = {
    "one letter": Case(partial(_repeated, "a")),
    "no spaces": Case(partial(_drawn, b"acgt")),
    "spaces": Case(partial(_repeated, " ")),
    "whitespace": Case(partial(_drawn, b" \t\r\n")),
    "digits": Case(partial(_drawn, b"0123456789")),
    "apostrophes": Case(partial(_repeated, "'")),
    "contractions": Case(partial(_repeated, "'s")),
    "special tokens": Case(partial(_repeated, END)),
    "10,000 reserved tokens": _many_tokens(
        lambda: [f"<|reserved_{number}|>" for number in range(MANY_TOKENS)]
    ),
    "10,000 added words": _many_tokens(partial(_words, MANY_TOKENS, seed=0)),
    "random bytes": Case(partial(_drawn, bytes(range(256))), errors="replace"),
    "surrogate pairs": Case(partial(_repeated, "\ud83d\udc4d"), errors="surrogatepass"),
    "Korean under nfd": Case(partial(_chosen, _KOREAN), ("nfd",)),
    "accents under nfc": Case(partial(_repeated, "e\u0301"), ("nfc",)),
    "marks under nfc": Case(partial(_repeated, "\u0301\u0323", start="a"), ("nfc",)),
    "spans of flags under nfc": Case(
        partial(_repeated, "\U0001f1eb\U0001f1f7", start="e\u0301"), ("nfc",), spans=True
    ),
}


def measure(job: str, model: str, name: str, size: int, folder: str) -> Figures:
    import tokkit

    case = CASES[name]
    special_tokens = case.special_tokens()

    def made(size: int) -> str | bytes:
        data = case.text(size)
        is_str = case.spans or case.errors == "surrogatepass"
        return data.decode("utf-8", case.errors) if is_str else data

    def train_on(text: str | bytes) -> Callable[[], tokkit.Tokenizer]:
        if isinstance(text, str):
            corpus = tokkit.Corpus.from_texts([text])
        else:
            (path := Path(folder, "text.txt")).write_bytes(
                text + b"."
            )  # A blank file is no corpus.
            corpus = tokkit.Corpus(path, errors=case.errors, format="text")
        bpe = partial(tokkit.bpe.train, pattern=CUSTOM_PATTERN if model == "custom" else model)
        return partial(
            tokkit.unigram.train if model == "unigram" else bpe,
            corpus,
            VOCAB_SIZE + len(special_tokens) - 1,
            special_tokens=special_tokens,
            normalize=case.normalize,
            max_workers=1,
        )

    def encode(text: str | bytes) -> object:
        if case.spans and isinstance(text, str):
            return tokenizer.spans(text)
        return tokenizer.encode(text)

    warnings.simplefilter("ignore")  # some of the texts run out of pairs
    # The sample warms both jobs up, and gives the encoder tokens that fit this very text.
    sample, text = made(SAMPLE_BYTES), made(size)
    tokenizer = train_on(sample)()
    encode(sample)
    call = train_on(text) if job == "training" else partial(encode, text)
    started = time.process_time()
    call()
    return {"seconds": time.process_time() - started}


def run(args: Namespace, folder: Path) -> None:
    sizes = round(args.mb * 1e6), round(args.mb * 1e7)
    rows = [
        (job, name)
        for job in args.only
        for name, case in CASES.items()
        if job == "encoding" or not case.spans
    ]
    trials = {
        (job, name, model, size): Trial(measure, job, model, name, size, folder)
        for job, name in rows
        for model in args.models
        for size in sizes
    }
    got = medians(trials, args.repeats)

    def ratio(key: tuple[str, ...]) -> float:
        small, large = (got[*key, size]["seconds"] for size in sizes)
        return float(large / small)

    def cell(*key: str) -> str:
        return f"{got[*key, sizes[1]]['seconds']:.2f} ({ratio(key):.1f})"

    print_table(
        f"CPU seconds for {args.mb * 10:g} MB (and their ratio to those for {args.mb:g} MB), "
        f"on one worker at {VOCAB_SIZE:,} tokens, median of {args.repeats}:",
        ["", *args.models],
        [[", ".join(row), *(cell(*row, model) for model in args.models)] for row in rows],
    )
    worst = max(((*row, model) for row in rows for model in args.models), key=ratio)
    print(f"The target is a ratio of at most {TARGET}.")
    print(f"The largest ratio is {ratio(worst):.1f}: {', '.join(worst)}.")
