"""Single calls of every size, and loading a rank file, as shares of tiktoken's time."""

import compileall
import gc
import json
import zlib
from argparse import Namespace
from collections import deque
from collections.abc import Callable
from itertools import chain, islice, product
from pathlib import Path
from typing import Any

from bench import peers
from bench.encoders import export, rank_file_loader
from bench.table import print_table
from bench.texts import END, documents
from bench.trials import ROOT, Figures, Trial, TrialError, medians, timed

PEERS = ("gigatoken",)  # beside tiktoken, which is the measure
SIZES = (80, 1_000, 10_000)
CHARACTERS = 1_600_000  # of each size, for the warm-up and again for the timed calls
SINGLE_IDS = 200_000
LOADING = "loading, and the first call"


def prepare_models(gpt2: str, llama3: str, folder: str) -> Figures:
    """Write GPT-2's ranks and Llama 3's JSON, and return tiktoken's regex for each pattern."""
    import tokkit

    export(gpt2, folder)
    tokenizer = tokkit.Tokenizer.load(llama3, pattern="llama3", special_tokens=[END])
    tokenizer.save(Path(folder, "llama3.json"))
    settings = json.loads(Path(folder, "tiktoken.json").read_text())
    return {"gpt2": settings["pat_str"], "llama3": tokenizer.pattern}


def prepare_texts(corpus: str, destination: str) -> Figures:
    """Take texts of each size from all over the corpus, so that none overlaps another."""
    whole, stretch = "\n".join(documents(corpus, 100)), max(SIZES)
    starts = range(0, len(whole) - stretch + 1, stretch)
    wanted = min(2 * CHARACTERS // stretch * len(SIZES), len(starts))
    if wanted < 2 * len(SIZES):
        raise ValueError(f"{corpus} has fewer than {2 * len(SIZES) * stretch:,} characters")
    chosen = [starts[index * len(starts) // wanted] for index in range(wanted)]
    texts = []
    for turn, size in enumerate(SIZES):
        places = (range(start, start + stretch, size) for start in chosen[turn :: len(SIZES)])
        rows = [[whole[at : at + size] for at in row] for row in places]
        warm_up = dict.fromkeys(chain.from_iterable(rows[::2]))
        new = [text for text in dict.fromkeys(chain(*rows[1::2])) if text not in warm_up]
        if not new:
            raise ValueError(f"{corpus} repeats itself, so it has too few distinct texts")
        texts.append([list(warm_up), new])
    Path(destination).write_text(json.dumps(texts))
    return {}


def time_calls(peer: str, ranks: str, pattern: str, pat_str: str, texts_file: str) -> Figures:
    """The seconds for one call of each kind, and a checksum of all that the calls return."""
    load = rank_file_loader(peer, ranks, pattern, pat_str)

    def load_and_call() -> Any:
        calls = load()
        calls.encode("Hello there, this is the first call.")
        return calls

    seconds, (encode, decode) = timed(load_and_call)
    figures = {"seconds": seconds, LOADING: seconds, "checksum": 0}

    def measure(name: str, call: Callable[[Any], Any], warm_up: list[Any], new: list[Any]) -> Any:
        first_results = list(map(call, warm_up))
        gc.collect()
        figures[name] = timed(lambda: deque(map(call, new), maxlen=0))[0] / len(new)
        results = first_results, list(map(call, new))
        figures["checksum"] = zlib.crc32(json.dumps(results).encode(), int(figures["checksum"]))
        return results

    ids = {
        size: measure(f"`encode`, {size:,}", encode, *texts)
        for size, texts in zip(SIZES, json.loads(Path(texts_file).read_text()), strict=True)
    }
    measure("`decode`", decode, *ids[1_000])
    singles = ([[id] for id in islice(chain(*lists), SINGLE_IDS)] for lists in ids[80])
    measure("`decode([id])`", decode, *singles)
    return figures


def run(args: Namespace, folder: Path) -> None:
    labels = {peer: peers.label(peer) for peer in ["tokkit", *args.peers, "tiktoken"]}
    if not args.llama3.is_file():
        raise ValueError(f"{args.llama3} is no file: give --llama3, or set $TOKKIT_MODELS")
    # As pip does on installing; a checkout may have no bytecode, and the peers have.
    compileall.compile_dir(ROOT / "tokkit", quiet=1)
    pat_strs = Trial(prepare_models, args.gpt2, args.llama3.absolute(), folder).run()
    models = {
        "GPT-2": (folder / "ranks.tiktoken", "gpt2", pat_strs["gpt2"]),
        "Llama 3": (args.llama3.absolute(), "llama3", pat_strs["llama3"]),
    }
    texts = {path.stem: folder / f"texts-{index}.json" for index, path in enumerate(args.corpora)}
    for path in args.corpora:
        Trial(prepare_texts, path, texts[path.stem]).run()
    cases = {f"{name}, {stem}": (*models[name], texts[stem]) for name in models for stem in texts}
    trials, from_json = {}, set()
    for (case, (file, pattern, *others)), peer in product(cases.items(), labels):
        if (peer, pattern) == ("gigatoken", "llama3"):  # it fails on this model's rank file
            file = folder / "llama3.json"
            from_json.add((case, peer))
        trials[case, peer] = Trial(time_calls, peer, file, pattern, *others)
    got = medians(trials, args.repeats)
    for case, peer in trials:
        if got[case, peer]["checksum"] != got[case, "tiktoken"]["checksum"]:
            raise TrialError(f"{peer} and tiktoken give different results for {case}")

    def cell(case: str, peer: str, column: str) -> str:
        if column == LOADING and (case, peer) in from_json:
            return "-"
        theirs = got[case, "tiktoken"][column]
        if peer != "tiktoken":
            return f"{got[case, peer][column] / theirs:.2f}"
        return f"{1e3 * theirs:,.0f} ms" if column == LOADING else f"{1e6 * theirs:,.2f} µs"

    columns = [*(f"`encode`, {size:,}" for size in SIZES), "`decode`", "`decode([id])`", LOADING]
    rows = [
        [f"{case}: {labels[peer]}", *(cell(case, peer, column) for column in columns)]
        for case, peer in trials
    ]
    caption = f"One call, as a share of tiktoken's time, median of {args.repeats}:"
    print_table(caption, ["", *columns], rows)
