"""From JSON Lines to token shards, and what the format costs training."""

import json
import multiprocessing
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import Any

from bench import peers
from bench.encoders import export, open_encoder
from bench.encoding import encode_batch
from bench.table import print_table
from bench.texts import END, megabytes, other_text, title, warm
from bench.trials import CORES, Figures, Trial, medians, timed

_script: dict[str, Any] = {}  # the globals of the nanoGPT-style script, which its pool inherits


def train(path: str, size: int) -> Figures:
    import tokkit

    return {"seconds": timed(lambda: tokkit.train_bpe(path, size, [END]))[0]}


def write_shards(folder: str, path: str) -> Figures:
    import tokkit.data

    tokenizer = tokkit.Tokenizer.load(f"{folder}/tokenizer.json")
    tokenizer.encode_batch(other_text())
    with tempfile.TemporaryDirectory(dir=folder) as output:
        seconds, _ = timed(lambda: tokkit.data.write_shards(path, tokenizer, output))
    return {"seconds": seconds}


def _tokenize_record(line: bytes) -> bytes:
    ids = _script["encode"](json.loads(line)["text"])
    ids.append(_script["end"])
    return bytes(_script["array"](ids, "uint16"))


def nanogpt_script(folder: str, path: str) -> Figures:
    """tiktoken on a pool of processes, which also parse the records."""
    import numpy as np

    end = json.loads(Path(folder, "tiktoken.json").read_text())["special_tokens"][END]
    _script.update(encode=open_encoder("tiktoken", folder).line, end=end, array=np.array)

    def script() -> None:
        with (
            multiprocessing.get_context("fork").Pool(CORES) as pool,
            open(path, "rb") as lines,
            tempfile.TemporaryFile(dir=folder) as output,
        ):
            output.writelines(pool.imap(_tokenize_record, lines, chunksize=16))

    return {"seconds": timed(script)[0]}


def run(args: Namespace, folder: Path) -> None:
    script = f"{peers.label('tiktoken')} on a process pool"
    Trial(export, args.tokenizer, folder).run()
    for text in args.corpora:
        records = text.with_suffix(".jsonl")
        # Each row's trial, and the row that its speed is compared with.
        plan: dict[str, tuple[Trial, str | None]]
        if records.exists():
            warm(records)
            training, sharding = f"training from {text.name}", f"`write_shards` from {records.name}"
            plan = {
                training: (Trial(train, text, args.vocab_size), None),
                f"training from {records.name}": (Trial(train, records, args.vocab_size), training),
                "`encode_batch`": (Trial(encode_batch, "tokkit", folder, text), None),
                sharding: (Trial(write_shards, folder, records), "`encode_batch`"),
                script: (Trial(nanogpt_script, folder, records), sharding),
            }
        else:
            plan = {f"`write_shards` from {text.name}": (Trial(write_shards, folder, text), None)}
        got = medians({name: trial for name, (trial, _) in plan.items()}, args.repeats)
        rows = []
        for name, (_, base) in plan.items():
            seconds, peak = got[name]["seconds"], got[name]["peak_mb"]
            ratio = f"{seconds / got[base]['seconds']:.2f}× {base}" if base else ""
            memory = f"{peak:,.0f}" + " a process" * (name == script)
            rows.append(
                [name, f"{seconds:.2f}", f"{megabytes(text) / seconds:,.0f}", memory, ratio]
            )
        caption = f"{title(text)} of text, {CORES} cores, median of {args.repeats}:"
        print_table(caption, ["", "seconds", "MB/s", "peak MB", "time against"], rows)
