"""Dividing documents into chunks for a search index."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from bench import peers
from bench.table import print_table
from bench.texts import documents
from bench.trials import Figures, Trial, medians, timed

PEERS = ("langchain-text-splitters", "semchunk")
MODEL, SIZE, OVERLAP = "sentence-transformers/all-MiniLM-L6-v2", 256, 32


def chunk(peer: str, path: str, megabytes: float) -> Figures:
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    library = peers.load(peer.replace("-", "_"))
    split: Callable[[str], list[str]]
    if peer == "tokkit":
        split = library.data.TextSplitter(SIZE, OVERLAP, MODEL).split_strings
    elif peer == "semchunk":
        chunker = library.chunkerify(tokenizer, SIZE)
        split = lambda text: chunker(text, overlap=OVERLAP)  # noqa: E731
    else:
        make = library.RecursiveCharacterTextSplitter.from_huggingface_tokenizer
        split = make(tokenizer, chunk_size=SIZE, chunk_overlap=OVERLAP).split_text
    every = list(documents(path, 100))
    texts = every[:: max(int(sum(map(len, every)) / megabytes / 1e6), 1)]
    split("A first text. " * 500)
    seconds, results = timed(lambda: list(map(split, texts)))
    chunks = [each for result in results for each in result]
    too_long = sum(len(ids) > SIZE for ids in tokenizer(chunks)["input_ids"])
    return {"seconds": seconds, "chunks": len(chunks), "too_long": too_long}


def run(args: Namespace, folder: Path) -> None:
    labels = {peer: peers.label(peer) for peer in ["tokkit", *args.peers]}
    for path in args.corpora:
        got = medians({peer: Trial(chunk, peer, path, args.mb) for peer in labels}, args.repeats)
        rows = [
            [
                labels[peer],
                f"{figures['seconds']:.2f}",
                f"{figures['seconds'] / got['tokkit']['seconds']:.1f}",
                *(f"{figures[key]:,.0f}" for key in ("chunks", "too_long")),
            ]
            for peer, figures in got.items()
        ]
        caption = f"About {args.mb:g} MB of {path.stem} with {MODEL}, median of {args.repeats}:"
        print_table(caption, ["", "seconds", "÷ tokkit's", "chunks", f"over {SIZE} tokens"], rows)
