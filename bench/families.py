"""Batch encoding with WordPiece and SentencePiece models, beside the peers that open them."""

import json
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from bench import peers
from bench.real_files import locate, open_judge
from bench.table import print_table
from bench.texts import documents, other_text, title
from bench.trials import CORES, Figures, Trial, TrialError, medians, timed

TOKENIZERS = (
    "google-bert/bert-base-uncased",
    "google-t5/t5-small",
    "FacebookAI/xlm-roberta-base",
    "mistral-v1.model.json",
)
PEERS = (peers.TOKENIZERS_1, "gigatoken", "nanotoken", "kitoken")
_CHECKED_MB = 1  # from all over each corpus


def _open(peer: str, file: str) -> tuple[Callable[[list[str]], Any], Callable[[Any], Any]]:
    """The library's fastest call for a batch, and how to get each text's ids from its result."""
    library = peers.load(peer)
    if peer == "tokkit":
        import numpy as np

        return library.Tokenizer.load(file).encode_batch, lambda r: np.split(r[0], r[1][1:-1])
    if peer == "gigatoken":
        return library.Tokenizer(file).encode_batch, list
    if peer == "nanotoken":
        return partial(library.Tokenizer(file).encode_batch, add_special_tokens=False), list
    if peer == "kitoken":
        return partial(library.Kitoken.from_file(file).encode_all, encode_specials=True), list
    encode = library.Tokenizer.from_file(file).compile().encode_batch
    return partial(encode, add_special_tokens=False), lambda rows: [row.ids for row in rows]


def prepare(name: str, corpora: list[str], folder: str) -> Figures:
    """Find the file, and write down a sample of the corpora with the judge's ids."""
    file, texts = locate(name, folder), []
    for path in corpora:
        step = max(int(Path(path).stat().st_size / 1e6 / _CHECKED_MB), 1)
        texts += list(documents(path))[::step]
    Path(folder, "judged.json").write_text(json.dumps([texts, open_judge(file).encode(texts)]))
    return {"file": file}


def check(peer: str, file: str, folder: str) -> Figures:
    texts, expected = json.loads(Path(folder, "judged.json").read_text())
    encode, rows_of = _open(peer, file)
    rows = [list(map(int, row)) for row in rows_of(encode(texts))]
    return {"wrong": sum(a != b for a, b in zip(rows, expected, strict=True)), "of": len(texts)}


def encode_batch(peer: str, file: str, path: str) -> Figures:
    encode, texts = _open(peer, file)[0], list(documents(path))
    encode(other_text())
    seconds, _ = timed(lambda: encode(texts))
    return {"seconds": seconds, "rate": sum(len(text.encode()) for text in texts) / 1e6 / seconds}


def _fault(peer: str, file: str, folder: Path) -> str | None:
    """Why a library's time doesn't count, if it doesn't."""
    try:
        checked = Trial(check, peer, file, folder).run()
    except TrialError:
        return "refuses it"
    return "{wrong:,} of {of:,} wrong".format_map(checked) if checked["wrong"] else None


def run(args: Namespace, folder: Path) -> None:
    labels = {peer: peers.label(peer) for peer in ["tokkit", *args.peers]}
    rows = []
    for name in args.tokenizers:
        file = Trial(prepare, name, args.corpora, folder).run()["file"]
        faults = {peer: _fault(peer, file, folder) for peer in labels}
        if faults["tokkit"]:
            raise ValueError(f"tokkit fails with {name}: {faults['tokkit']}")
        right = [peer for peer in labels if not faults[peer]]
        trials = {
            (path, p): Trial(encode_batch, p, file, path) for path in args.corpora for p in right
        }
        got = medians(trials, args.repeats)
        for path in args.corpora:
            rates = {peer: got[path, peer]["rate"] for peer in right}
            cells = [faults[peer] or f"{rates[peer]:,.0f}" for peer in labels]
            best = max((rates[peer] for peer in right[1:]), default=None)
            rows.append(
                [f"{name}, {title(path)}", *cells, f"{rates['tokkit'] / best:.2f}×" if best else ""]
            )
    caption = f"Encoding a batch on {CORES} cores. MB/s, median of {args.repeats}:"
    print_table(caption, ["", *labels.values(), "tokkit ÷ the fastest right peer"], rows)
