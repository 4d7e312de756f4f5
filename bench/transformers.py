"""An accelerated tokenizer beside transformers's own, on paragraphs."""

import gc
import json
import zlib
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from bench.real_files import locate
from bench.table import print_table
from bench.texts import documents
from bench.trials import Figures, Trial, TrialError, medians, timed

MODELS = {
    "BERT": "google-bert/bert-base-uncased",
    "T5": "google-t5/t5-small",
    "XLM-R": "FacebookAI/xlm-roberta-base",
    "GPT-2": "openai-community/gpt2",
    "Llama 3": "llama3.tiktoken",
}
BATCH = 1_000
SHORTEST, LONGEST = 200, 1_500  # characters in a paragraph


def _with_word_ids(tokenizer: Any, words: list[list[str]]) -> object:
    result = tokenizer(words, is_split_into_words=True)
    return result["input_ids"], [result.word_ids(row) for row in range(len(words))]


JOBS: dict[str, Callable[[Any, Any], object]] = {
    "one text at a time": lambda tok, texts: [tok(text)["input_ids"] for text in texts],
    f"a batch of {BATCH:,}": lambda tok, texts: tok(texts).data,
    "with offsets": lambda tok, texts: tok(texts, return_offsets_mapping=True).data,
    "split words with `word_ids`": _with_word_ids,
    "`batch_decode`": lambda tok, rows: tok.batch_decode(rows),
}
START = "`accelerate`"


def prepare(corpus: str, folder: str) -> Figures:
    """Two batches for each job, to warm up and to time, of paragraphs from all over the corpus."""
    every = (each for text in documents(corpus, 100) for each in text.split("\n\n"))
    paragraphs = list(dict.fromkeys(each for each in every if SHORTEST <= len(each) <= LONGEST))
    if len(paragraphs) < (batches := 2 * len(JOBS)):
        raise ValueError(f"{corpus} has too few paragraphs")
    chosen = paragraphs[:: max(len(paragraphs) // (batches * BATCH), 1)][: batches * BATCH]
    Path(folder, "texts.json").write_text(json.dumps([chosen[n::batches] for n in range(batches)]))
    return {}


def as_folder(name: str, folder: str) -> Figures:
    import tokkit

    if not name.endswith(".tiktoken"):
        return {"name": name}
    tokkit.Tokenizer.load(locate(name, folder)).save(f"{folder}/model")
    return {"name": f"{folder}/model"}


def time_jobs(name: str, folder: str, accelerates: bool) -> Figures:
    import transformers

    import tokkit

    tokenizer = original = transformers.AutoTokenizer.from_pretrained(name)
    figures = {START: 0.0, "checksum": 0}
    if accelerates:
        figures[START], tokenizer = timed(partial(tokkit.accelerate, original))
    batches = iter(json.loads(Path(folder, "texts.json").read_text()))
    for job, run_job in JOBS.items():
        for texts in next(batches), next(batches):
            if "split" in job:
                texts = [text.split() for text in texts]
            elif "decode" in job:
                texts = original(texts)["input_ids"]
            gc.collect()  # Otherwise one job would pay for a full collection that others caused.
            figures[job], result = timed(partial(run_job, tokenizer, texts))
        figures["checksum"] = zlib.crc32(json.dumps(result).encode(), int(figures["checksum"]))
    return figures | {"seconds": sum(figures[job] for job in JOBS)}


def run(args: Namespace, folder: Path) -> None:
    for corpus in args.corpora:
        Trial(prepare, corpus, folder).run()
        rows = []
        for label in args.models:
            name = Trial(as_folder, MODELS[label], folder).run()["name"]
            trials = {(label, fast): Trial(time_jobs, name, folder, fast) for fast in (False, True)}
            theirs, ours = medians(trials, args.repeats).values()
            if ours["checksum"] != theirs["checksum"]:
                raise TrialError(f"the results for {label} differ")
            cells = [f"{theirs[job] / ours[job]:.1f} ({1e3 * theirs[job]:.0f})" for job in JOBS]
            rows.append([label, *cells, f"{ours[START]:.2f} s"])
        caption = f"Speed-up on {corpus.stem} (transformers's ms), median of {args.repeats}:"
        print_table(caption, ["", *JOBS, START], rows)
