"""Training from each format of corpus, beside training from plain text."""

import csv
import io
import json
import tarfile
import zipfile
import zlib
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench.table import print_table
from bench.texts import END, documents, title
from bench.trials import CORES, Figures, Trial, medians, timed


def _table(texts: list[str]) -> Any:
    import pyarrow

    return pyarrow.table({"id": range(len(texts)), "text": texts})


def _json_lines(path: Path, texts: list[str]) -> None:
    lines = (json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts)
    path.write_text("".join(lines), "utf-8")


def _delimited(path: Path, texts: list[str]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, "excel" if path.suffix == ".csv" else "excel-tab")
        writer.writerows([("id", "text"), *enumerate(texts)])


def _parquet(path: Path, texts: list[str]) -> None:
    import pyarrow.parquet

    pyarrow.parquet.write_table(_table(texts), path, 1000, compression="none")


def _arrow(path: Path, texts: list[str]) -> None:
    import pyarrow

    with pyarrow.ipc.new_stream(path, (table := _table(texts)).schema) as writer:
        writer.write_table(table, 1000)  # as datasets saves it


def _wet(path: Path, texts: list[str]) -> None:
    from warcio.warcwriter import WARCWriter

    with path.open("wb") as file:
        writer = WARCWriter(file, gzip=False)
        for number, text in enumerate(texts):
            page = io.BytesIO(text.encode())
            writer.write_record(writer.create_warc_record(f"urn:{number}", "conversion", page))


def _tar(path: Path, texts: list[str]) -> None:
    with tarfile.open(path, "w") as archive:
        for number, text in enumerate(texts):
            entry = tarfile.TarInfo(f"{number:07}.txt")
            entry.size = len(data := text.encode())
            archive.addfile(entry, io.BytesIO(data))


def _zip(path: Path, texts: list[str]) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for number, text in enumerate(texts):
            archive.writestr(f"{number:07}.txt", text)


WRITERS: dict[str, Callable[[Path, list[str]], None]] = {
    "jsonl": _json_lines,
    "csv": _delimited,
    "tsv": _delimited,
    "parquet": _parquet,
    "arrow": _arrow,
    "wet": _wet,
    "tar": _tar,
    "zip": _zip,
}


def write(text: str, folder: str) -> Figures:
    texts = list(documents(text))
    for suffix, writer in WRITERS.items():
        writer(Path(folder, f"corpus.{suffix}"), texts)
    return {}


def train(path: str, size: int) -> Figures:
    import tokkit

    seconds, (_, merges) = timed(lambda: tokkit.train_bpe(path, size, [END]))
    return {"seconds": seconds, "merges": zlib.crc32(repr(merges).encode())}


def run(args: Namespace, folder: Path) -> None:
    columns = []
    for text in args.corpora:
        Trial(write, text, folder).run()
        paths = {"plain text": text} | {name: folder / f"corpus.{name}" for name in WRITERS}
        trials = {name: Trial(train, path, args.vocab_size) for name, path in paths.items()}
        got = medians(trials, args.repeats)
        if len({figures["merges"] for figures in got.values()}) > 1:
            raise ValueError(f"the formats of {text.name} don't all give the same merges")
        plain = got["plain text"]["seconds"]
        columns.append(
            [
                f"{each['seconds']:.2f} s, {each['seconds'] / plain:.2f}×, {each['peak_mb']:.0f} MB"
                for each in got.values()
            ]
        )
    caption = f"Training from files without compression, {CORES} cores, median of {args.repeats}:"
    rows = [list(row) for row in zip(paths, *columns, strict=True)]
    print_table(caption, ["", *map(title, args.corpora)], rows)
