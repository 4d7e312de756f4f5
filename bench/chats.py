"""`encode_chats`, with masks, beside transformers's `apply_chat_template` without them."""

import gc
import json
import os
import random
import tempfile
import zlib
from argparse import Namespace
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from bench.real_files import locate
from bench.table import print_table
from bench.texts import documents
from bench.trials import Figures, Trial, TrialError, medians, timed

# Each model's tokenizer, and its template in $TOKKIT_MODELS/templates.
MODELS = {
    "SmolLM2": ("HuggingFaceTB/SmolLM2-135M-Instruct", "smollm2"),
    "Llama 3.1": ("llama3.tiktoken", "llama3_1"),
    "Qwen 3": ("qwen.tiktoken", "qwen3"),
}
# The mean characters in a message, and the messages in a conversation.
SHAPES = {"short": (150, 8), "long": (800, 8), "20 turns": (400, 20), "200 turns": (400, 200)}
Conversation = list[dict[str, str]]


def conversations(corpus: str, mean: int, length: int) -> Iterator[Conversation]:
    """The messages are consecutive stretches of the corpus, so none comes twice."""
    rng, messages = random.Random(0), list[dict[str, str]]()
    for text in documents(corpus):
        at = 0
        while (end := at + rng.randint(mean // 4, 7 * mean // 4)) <= len(text):
            role, content, at = ("user", "assistant")[len(messages) % 2], text[at:end].strip(), end
            messages += [{"role": role, "content": content}] * bool(content)
            if len(messages) == length:
                yield messages
                messages = []


def as_folder(label: str, folder: str) -> Figures:
    import transformers

    import tokkit

    name, template = MODELS[label]
    if name.endswith(".tiktoken"):
        tokenizer = tokkit.Tokenizer.load(locate(name, folder)).to_transformers()
    else:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    if template == "qwen3":
        tokenizer.add_tokens(["<think>", "</think>"])
    file = Path(os.environ.get("TOKKIT_MODELS", "."), "templates", f"{template}.jinja")
    tokenizer.chat_template = file.read_text("utf-8")
    tokenizer.save_pretrained(f"{folder}/{template}")
    return {"name": f"{folder}/{template}"}


def time_shapes(name: str, corpus: str, messages: int, is_ours: bool) -> Figures:
    import transformers

    import tokkit

    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name)
    encode = tokkit.Tokenizer.load(tokenizer).encode_chats if is_ours else None
    encode = encode or (lambda chats: tokenizer.apply_chat_template(chats, return_dict=True))
    figures, source, skipped = {"checksum": 0.0}, corpus, 0
    for shape, (mean, length) in SHAPES.items():
        count = max(messages // length, 1)
        first = -(-skipped // (mean * length))  # Each shape takes text that no other has had.
        chats = list(islice(conversations(source, mean, length), first, first + 2 * count))
        if len(chats) < 2 * count:
            raise ValueError(f"{corpus} is too small: lower --messages")
        skipped = (first + 2 * count) * mean * length
        for some in chats[:count], chats[count:]:  # The first is to warm up.
            gc.collect()
            figures[shape], result = timed(lambda some=some: encode(some))
        ids = result[0].tolist() if is_ours else [id for row in result["input_ids"] for id in row]
        figures["checksum"] = zlib.crc32(json.dumps(ids).encode(), int(figures["checksum"]))
    return figures | {"seconds": sum(figures[shape] for shape in SHAPES)}


def write_records(corpus: str, path: str, count: int) -> Figures:
    with open(path, "w", encoding="utf-8") as file:
        while count:
            for chat in islice(conversations(corpus, *SHAPES["long"]), count):
                print(json.dumps({"messages": chat}), file=file)
                count -= 1
    return {}


def shard(name: str, path: str, workers: int | None) -> Figures:
    import tokkit.data

    tokenizer = tokkit.Tokenizer.load(name)
    with tempfile.TemporaryDirectory(dir=Path(path).parent) as output:
        seconds, _ = timed(
            lambda: tokkit.data.write_chats(path, tokenizer, output, max_workers=workers)
        )
    return {"seconds": seconds}


def run(args: Namespace, folder: Path) -> None:
    names = {label: Trial(as_folder, label, folder).run()["name"] for label in args.models}
    for corpus in args.corpora:
        rows = []
        for label, name in names.items():
            trials = {
                (label, ours): Trial(time_shapes, name, corpus, args.messages, ours)
                for ours in (False, True)
            }
            theirs, ours = medians(trials, args.repeats).values()
            if ours["checksum"] != theirs["checksum"]:
                raise TrialError(f"the ids for {label} differ")
            cells = [
                f"{theirs[shape] / ours[shape]:.1f} ({1e6 * ours[shape] / args.messages:.0f})"
                for shape in SHAPES
            ]
            rows.append([label, *cells, f"{10 * ours['200 turns'] / ours['20 turns']:.1f}"])
        caption = f"Speed-up on {corpus.stem} (tokkit's µs a message), median of {args.repeats}:"
        print_table(caption, ["", *SHAPES, "time for 200 turns ÷ 20"], rows)

        rows, (label, name) = [], next(iter(names.items()))
        for count in args.chats, 10 * args.chats:
            Trial(write_records, corpus, path := folder / "chats.jsonl", count).run()
            trials = {(count, n): Trial(shard, name, path, n) for n in (1, None)}
            alone, together = medians(trials, args.repeats).values()
            times = (f"{each['seconds']:.1f}" for each in (alone, together))
            size = f"{path.stat().st_size / 1e6:,.0f}"
            rows.append([f"{count:,}", size, *times, f"{alone['peak_mb']:,.0f}"])
        header = ["Chats", "MB", "s, one worker", "s, all cores", "Peak MB, one worker"]
        print_table(f"`write_chats` with {label}:", header, rows)
