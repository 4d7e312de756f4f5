"""Chat prompts: a fresh one beside plain text of its length, and a conversation that grows."""

import json
import zlib
from argparse import Namespace
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

from bench import peers
from bench.real_files import locate
from bench.table import print_table
from bench.texts import documents
from bench.trials import Figures, Trial, medians, timed

PEERS = ("fastokens", "gigatoken")
WITH_CACHE = ", with its segment cache"  # which is off by default
LENGTH, SPECIAL_TOKENS, PROMPTS = 1_000, 12, 2_000
TURNS, TURN_LENGTH, CONVERSATIONS = 40, 500, 20
PLAIN, FRESH, GROWING = "plain text", "a fresh prompt", "a growing conversation"


class Model(NamedTuple):
    file: str
    turns: tuple[str, ...]  # each has {} for its text
    special_tokens_per_turn: float
    unsupported: tuple[str, ...] = ()  # the peers that can't load it


MODELS = {
    "Llama 3": Model(
        "llama3.tiktoken",
        tuple(
            f"<|start_header_id|>{role}<|end_header_id|>\n\n{{}}<|eot_id|>"
            for role in ("user", "assistant")
        ),
        3,
    ),
    "Qwen": Model(
        "qwen.tiktoken",
        tuple(f"<|im_start|>{role}\n{{}}<|im_end|>\n" for role in ("user", "assistant")),
        2,
    ),
    "Mistral": Model("mistral-v3.model", ("[INST] {}[/INST]", " {}</s>"), 1.5, ("fastokens",)),
}


def prepare(name: str, corpus: str, folder: str) -> Figures:
    """Write the tokenizer.json, and texts from all over the corpus that don't overlap."""
    import tokkit

    model, whole = MODELS[name], "\n".join(documents(corpus, 100))
    tokenizer = tokkit.Tokenizer.load(locate(model.file, folder))
    tokenizer.save(Path(folder, f"{name}.json"), allow_differences=True)
    scale = min(len(whole) / (4 * PROMPTS * LENGTH + 2 * CONVERSATIONS * TURNS * TURN_LENGTH), 1)
    prompts, conversations = (max(int(scale * n), 1) for n in (PROMPTS, CONVERSATIONS))
    stride = max(len(whole) // (4 * prompts + conversations * TURNS), LENGTH)
    texts = (whole[at : at + LENGTH] for at in cycle(range(0, len(whole), stride)))

    def turns(contents: list[str]) -> list[str]:
        return [turn.format(text) for turn, text in zip(cycle(model.turns), contents, strict=False)]

    def prompt(text: str) -> str:
        count = round(SPECIAL_TOKENS / model.special_tokens_per_turn)
        each = (LENGTH - len("".join(turns([""] * count)))) // count
        return "".join(turns([text[n * each : (n + 1) * each] for n in range(count)]))

    def conversation() -> list[str]:
        halves = [(text[:TURN_LENGTH], text[TURN_LENGTH:]) for text in islice(texts, TURNS // 2)]
        said = turns([half for both in halves for half in both])
        return ["".join(said[: n + 1]) for n in range(TURNS)]

    pairs = [(next(texts), prompt(next(texts))) for _ in range(2 * prompts)]
    plain, fresh = zip(*pairs, strict=True)
    jobs: dict[str, Any] = {PLAIN: [plain[::2], plain[1::2]], FRESH: [fresh[::2], fresh[1::2]]}
    jobs[GROWING] = [[text for _ in range(conversations) for text in conversation()] for _ in "ab"]
    Path(folder, f"{name}.texts").write_text(json.dumps(jobs))
    return {}


def open_encoder(peer: str, name: str, folder: str) -> Callable[[str], list[int]]:
    library, file = peers.load(peer.removesuffix(WITH_CACHE)), f"{folder}/{name}.json"
    if peer == "tokkit":
        encode: Callable[[str], list[int]] = library.Tokenizer.load(file).encode
        return encode
    if peer == "gigatoken":
        to_array = library.Tokenizer(file).backend.encode
        return lambda text: to_array(text).tolist()
    tokenizer = library.Tokenizer.from_file(file)
    if peer.endswith(WITH_CACHE):
        tokenizer.enable_segment_cache(1 << 26)
    return lambda text: tokenizer.encode(text).ids


def time_prompts(peer: str, name: str, folder: str) -> Figures:
    """The mean seconds for a call of each job, after a warm-up on other texts."""
    jobs = json.loads(Path(folder, f"{name}.texts").read_text())
    encode = open_encoder(peer, name, folder)
    for warm_up, _ in jobs.values():
        deque(map(encode, warm_up), maxlen=0)
    figures = dict.fromkeys(jobs, 0.0)
    for part in range(CONVERSATIONS):  # The jobs take turns, so that each finds the caches as warm.
        for job, (_, new) in jobs.items():
            some = new[part * len(new) // CONVERSATIONS : (part + 1) * len(new) // CONVERSATIONS]
            figures[job] += timed(partial(deque, map(encode, some), 0))[0] / len(new)
    ids = [encode(text) for _, new in jobs.values() for text in new[::7]]
    return figures | {"seconds": figures[FRESH], "checksum": zlib.crc32(json.dumps(ids).encode())}


def run(args: Namespace, folder: Path) -> None:
    labels = {peer: peers.label(peer) for peer in ["tokkit", *args.peers]}
    if "fastokens" in labels:
        labels["fastokens" + WITH_CACHE] = labels["fastokens"] + WITH_CACHE
    for corpus in args.corpora:
        rows = []
        for name in MODELS:
            Trial(prepare, name, corpus, folder).run()
            able = [peer for peer in labels if not peer.startswith(MODELS[name].unsupported)]
            trials = {peer: Trial(time_prompts, peer, name, folder) for peer in able}
            got = medians(trials, args.repeats)
            for peer, figures in got.items():
                note = "" if figures["checksum"] == got["tokkit"]["checksum"] else ", other ids"
                plain, fresh, growing = (1e6 * figures[job] for job in (PLAIN, FRESH, GROWING))
                cells = [f"{plain:.1f}", f"{fresh:.1f}", f"{fresh / plain:.2f}", f"{growing:.0f}"]
                rows.append([f"{name}: {labels[peer]}{note}", *cells])
        caption = f"One call on {corpus.stem}, in µs, median of {args.repeats}:"
        print_table(caption, ["", PLAIN, FRESH, "prompt ÷ plain", GROWING], rows)
