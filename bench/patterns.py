"""tokkit's speed with other patterns, against its own with GPT-2's."""

from argparse import Namespace
from pathlib import Path

from bench.encoding import encode_batch
from bench.table import print_table
from bench.texts import END, megabytes, title
from bench.trials import CORES, Figures, Trial, medians, timed

NAMES = ("gpt2", "cl100k", "o200k", "nanochat", "qwen35", "tekken", "kimi", "deepseek3")
# Each of these is a named pattern with one count changed, so that tokkit doesn't know it.
VARIANTS = {"nanochat, changed": ("nanochat", "{1,2}"), "o200k, changed": ("o200k", "{1,3}")}
PATTERNS = (*NAMES, *VARIANTS)


def unnamed(variant: str) -> str:
    import tokkit

    name, count = VARIANTS[variant]
    return str(tokkit.Tokenizer({}, [], pattern=name).pattern).replace(count, "{1,4}")


def train(path: str, size: int, pattern: str, folder: str) -> Figures:
    import tokkit

    if pattern in VARIANTS:
        pattern = unnamed(pattern)
    seconds, tokenizer = timed(
        lambda: tokkit.bpe.train(path, size, special_tokens=[END], pattern=pattern)
    )
    Path(folder).mkdir(exist_ok=True)
    tokenizer.save(Path(folder, "tokenizer.json"), "pairs")
    return {"seconds": seconds, "rate": megabytes(Path(path)) / seconds}


def run(args: Namespace, folder: Path) -> None:
    titles = {title(path): path for path in args.corpora}
    trials = {}
    for index, (corpus, path) in enumerate(titles.items()):
        for pattern in PATTERNS:  # each encodes with the tokenizer that it has just trained
            saved = folder / f"{index}-{pattern}"
            trials[corpus, "training", pattern] = Trial(
                train, path, args.vocab_size, pattern, saved
            )
            trials[corpus, "encoding", pattern] = Trial(encode_batch, "tokkit", saved, path)
    got = medians(trials, args.repeats)

    def cell(corpus: str, job: str, pattern: str) -> str:
        rate = got[corpus, job, pattern]["rate"]
        return f"{rate:,.0f} ({rate / got[corpus, job, 'gpt2']['rate']:.2f})"

    rows = [
        [f"{job}, {pattern}", *(cell(corpus, job, pattern) for corpus in titles)]
        for job in ("training", "encoding")
        for pattern in PATTERNS
    ]
    caption = f"tokkit at {args.vocab_size:,} tokens, {CORES} cores. MB/s (share of gpt2's speed)"
    print_table(f"{caption}, median of {args.repeats}:", ["", *titles], rows)
