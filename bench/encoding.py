"""Encoding a list of documents, and one short line."""

from argparse import Namespace
from collections import deque
from itertools import islice
from pathlib import Path

from bench import peers
from bench.encoders import PEERS, export, open_encoder
from bench.table import print_table
from bench.texts import documents, other_text, title
from bench.trials import CORES, Figures, Trial, medians, timed

SLOW = ("tiktoken", "tokenizers")  # these get only the start of each corpus
LINES = 20_000


def encode_batch(peer: str, folder: str, path: str, limit_mb: float | None = None) -> Figures:
    encoder = open_encoder(peer, folder)
    texts = list(documents(path, limit_mb))
    encoder.batch(other_text())
    seconds, result = timed(lambda: encoder.batch(texts))
    size = sum(len(text.encode()) for text in texts)
    return {"seconds": seconds, "rate": size / 1e6 / seconds, "ids": encoder.count(result)}


def encode_lines(peer: str, folder: str, path: str) -> Figures:
    """Distinct lines from all over the corpus, each encoded once, after as many others."""
    encode = open_encoder(peer, folder).line
    every_line = (line for text in documents(path, 100) for line in text.splitlines())
    distinct = list(dict.fromkeys(line for line in every_line if 40 <= len(line) <= 120))
    if len(distinct) < 2:
        raise ValueError(f"{path} has too few lines of 40 to 120 characters")
    chosen = list(islice(distinct, 0, None, max(len(distinct) // (2 * LINES), 1)))
    warm_up, lines = chosen[::2], chosen[1::2]
    deque(map(encode, warm_up), maxlen=0)
    seconds, _ = timed(lambda: deque(map(encode, lines), maxlen=0))
    return {"seconds": seconds, "microseconds": 1e6 * seconds / len(lines)}


def run(args: Namespace, folder: Path) -> None:
    rivals = args.peers or PEERS
    labels = {peer: peers.label(peer) for peer in ["tokkit", *rivals]}
    Trial(export, args.tokenizer, folder).run()
    titles = {title(path): path for path in args.corpora}
    limits = {peer: args.slow_mb if peer in SLOW else None for peer in labels}
    line = f"a line of {args.corpora[0].stem}"
    trials = {
        (corpus, peer): Trial(encode_batch, peer, folder, path, limits[peer])
        for corpus, path in titles.items()
        for peer in labels
    }
    trials |= {(line, peer): Trial(encode_lines, peer, folder, args.corpora[0]) for peer in labels}
    got = medians(trials, args.repeats)

    def cell(corpus: str, peer: str) -> str:
        extra = 0 if limits[peer] else got[corpus, peer]["ids"] - got[corpus, "tokkit"]["ids"]
        note = f", {extra:+,.0f} ids" if extra else ""
        return "{rate:,.0f} ({peak_mb:,.0f})".format_map(got[corpus, peer]) + note

    def speed_up(corpus: str) -> str:
        best = max(got[corpus, peer]["rate"] for peer in rivals)
        return f"{got[corpus, 'tokkit']['rate'] / best:.2f}×"

    micro = {peer: got[line, peer]["microseconds"] for peer in labels}
    rows = [
        [
            labels[peer] + (f", first {limits[peer]:g} MB" if limits[peer] else ""),
            *(cell(corpus, peer) for corpus in titles),
            f"{micro[peer]:.1f} µs",
        ]
        for peer in labels
    ]
    on_a_line = f"{min(micro[peer] for peer in rivals) / micro['tokkit']:.2f}×"
    rows.append(["tokkit's speed ÷ the fastest peer's", *map(speed_up, titles), on_a_line])
    if "tiktoken" in rivals:
        share = f"{micro['tokkit'] / micro['tiktoken']:.2f}"
        rows.append(["tokkit's time ÷ tiktoken's", *[""] * len(titles), share])
    caption = f"Encoding with {args.tokenizer}, {CORES} cores. MB/s (peak MB)"
    print_table(f"{caption}, median of {args.repeats}:", ["", *titles, line], rows)
