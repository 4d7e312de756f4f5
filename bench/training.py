"""Training BPE, from a file to a vocabulary."""

import io
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from bench import peers
from bench.chart import draw
from bench.patterns import unnamed
from bench.table import print_table
from bench.texts import END, documents, title, warm
from bench.trials import CORES, Figures, Trial, medians, timed

PEERS = ("gigabpe", "gigatoken", "ffbpe", "rustbpe", "sentencepiece", "tokenizers")
TAKE_A_PATTERN = ("rustbpe", "tokenizers")
UNNAMED = "tokkit, with a pattern that has no name"


def describe_pattern(pattern: str, folder: str) -> Figures:
    """The pattern as the peers take it: its text, and an untrained tokenizer.json."""
    import tokkit

    untrained = tokkit.bpe.train(iter(["a text"]), 256, pattern=pattern)
    untrained.save(f"{folder}/untrained.json")
    return {"name": pattern, "text": untrained.pattern, "file": f"{folder}/untrained.json"}


def train_unnamed(path: str, size: int) -> Figures:
    return train("tokkit", path, size, {"name": unnamed("nanochat, changed")})


def train(peer: str, path: str, size: int, pattern: dict[str, str]) -> Figures:
    library = peers.load(peer)
    warm(path)
    call: Callable[[], Any]
    if peer == "tokkit":
        call = partial(library.train_bpe, path, size, [END], pattern["name"])
    elif peer == "gigabpe":
        options = {"special_tokens": [END], "pretokenizer": "bytelevel"}
        call = partial(library.train_bpe, [path], size, **options)
    elif peer == "gigatoken":
        call = partial(library.train_bpe, path, size, [END])
    elif peer == "ffbpe":
        call = partial(library.train_bpe, documents(path), vocab_size=size, special_tokens=[END])
    elif peer == "sentencepiece":  # It reads lines, and splits them by rules of its own.
        call = partial(
            library.SentencePieceTrainer.train,
            input=path,
            model_writer=io.BytesIO(),
            model_type="bpe",
            vocab_size=size,
            byte_fallback=True,
            normalization_rule_name="identity",
            num_threads=CORES,
            minloglevel=2,
        )
    elif peer == "rustbpe":  # it has no special tokens, so the same merges need one token less
        from_iterator = library.Tokenizer().train_from_iterator
        call = partial(from_iterator, documents(path), size - 1, pattern=pattern["text"])
    else:
        trainer = library.trainers.BpeTrainer(
            vocab_size=size,
            special_tokens=[END],
            initial_alphabet=library.pre_tokenizers.ByteLevel.alphabet(),
            show_progress=False,
        )
        tokenizer = library.Tokenizer(library.models.BPE())
        tokenizer.pre_tokenizer = library.Tokenizer.from_file(pattern["file"]).pre_tokenizer
        call = partial(tokenizer.train_from_iterator, documents(path), trainer)
    return {"seconds": timed(call)[0]}


def run(args: Namespace, folder: Path) -> None:
    able = PEERS if args.pattern == "gpt2" else TAKE_A_PATTERN
    rivals = args.peers or able
    if unable := set(rivals) - set(able):
        raise ValueError(f"{min(unable)} trains only with GPT-2's pattern")
    labels = {peer: peers.label(peer) for peer in ["tokkit", *rivals]}
    pattern = Trial(describe_pattern, args.pattern, folder).run()
    titles = {title(path): path for path in args.corpora}
    trials = {
        (corpus, peer): Trial(train, peer, path, args.vocab_size, pattern)
        for corpus, path in titles.items()
        for peer in labels
    }
    others = [UNNAMED] if args.pattern == "gpt2" else []
    for row, (corpus, path) in product(others, titles.items()):
        trials[corpus, row] = Trial(train_unnamed, path, args.vocab_size)
    got = medians(trials, args.repeats)

    def against_the_best(corpus: str, figure: str) -> float:
        best = min(got[corpus, peer][figure] for peer in rivals)
        return float(best / got[corpus, "tokkit"][figure])

    cell = "{seconds:.2f} ({peak_mb:,.0f})".format_map
    rows = [[labels[peer], *(cell(got[corpus, peer]) for corpus in titles)] for peer in labels]
    rows += [[row, *(cell(got[corpus, row]) for corpus in titles)] for row in others]
    for name, figure in ("fastest peer's time", "seconds"), ("leanest peer's memory", "peak_mb"):
        ratios = (f"{against_the_best(corpus, figure):.2f}×" for corpus in titles)
        rows.append([f"{name} ÷ tokkit's", *ratios])
    caption = f"Training {args.vocab_size:,} tokens with the pattern {args.pattern}, {CORES} cores"
    print_table(f"{caption}. Seconds (peak MB), median of {args.repeats}:", ["", *titles], rows)
    if args.chart:
        bars = {c: {labels[peer]: got[c, peer]["seconds"] for peer in labels} for c in titles}
        args.chart.write_text(draw(f"{caption}: seconds", bars, "tokkit"), "utf-8")
