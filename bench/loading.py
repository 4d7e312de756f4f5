"""How fast the loader serves tokens, how little best fit pads, and what a trillion tokens cost."""

import json
import os
from argparse import Namespace
from pathlib import Path

from bench.table import print_table
from bench.texts import title
from bench.trials import Figures, Trial, medians, timed

_LENGTH, _ROWS = 2048, 32
_WAYS = {
    "stream": {},
    "stream, with boundaries": {"boundaries": True},
    "best fit, with boundaries": {"packing": "best_fit", "boundaries": True},
}
_SHARD_TOKENS, _SHARD_DOCUMENTS = 100_000_000, 100_000


def write(path: str, tokenizer: str, folder: str) -> Figures:
    """Also count, in one whole epoch of best fit, the padding and the targets that are lost."""
    import numpy as np

    from tokkit.data import ShardLoader, Shards, write_shards

    tokens = write_shards(path, tokenizer, folder)["tokens"]["train"]
    loader = ShardLoader(folder, 1, _LENGTH, packing="best_fit", drop_last=False)
    difference = np.zeros(len(Shards(folder).token_bytes), np.int64)
    needed = 0  # No two pieces of over half a row can share one.
    for ids in Shards(folder):
        np.add.at(difference, ids[1:], 1)
        needed += len(ids) // _LENGTH + (len(ids) % _LENGTH > _LENGTH // 2)
    for _, y in loader:
        np.add.at(difference, y[y >= 0], -1)
    padding, least = (max(1 - tokens / (max(n, 1) * _LENGTH), 0) for n in (len(loader), needed))
    return {"padding": padding, "least": least, "lost": int(abs(difference).sum())}


def serve(folder: str, options: dict[str, object], least: int) -> Figures:
    from tokkit.data import ShardLoader

    loader = ShardLoader(folder, _ROWS, _LENGTH, **options)

    def epochs() -> int:
        served = 0
        while served < least:
            served += sum(batch[0].size for batch in loader)
        return served

    seconds, served = timed(epochs)
    return {"seconds": seconds, "rate": served / seconds / 1e6}


def simulate(source: str, folder: str, count: int) -> Figures:
    """Sparse shards of 100 million tokens. All are linked to one index of web-like lengths."""
    import numpy as np

    from tokkit.data import _manifest

    lengths = np.random.default_rng(0).lognormal(0, 1.1, _SHARD_DOCUMENTS).cumsum()
    ends = (lengths / lengths[-1] * _SHARD_TOKENS).round().astype("<i8")
    real = json.loads(Path(source, "manifest.json").read_bytes())
    (index := Path(folder, "index")).parent.mkdir()
    index.write_bytes(ends.tobytes())
    shards, hashes = [], ["0" * 64, _manifest.checksum(ends.tobytes())]
    for unit in range(count):
        path = Path(folder, f"train-{unit:08}-000000.bin")
        with path.open("wb") as file:
            file.truncate(_SHARD_TOKENS * np.dtype(real["dtype"]).itemsize)
        os.symlink(index, path.with_suffix(".ends"))
        shards.append(_manifest.Shard(path.name, "train", _SHARD_TOKENS, len(ends), *hashes))
    del real["checksum"]
    real["tokens"], real["documents"] = _manifest.totals(shards)
    manifest = _manifest.Manifest(**real | {"shards": shards})
    Path(folder, "manifest.json").write_bytes(_manifest.encode(manifest))
    return {}


def resume(folder: str, options: dict[str, object]) -> Figures:
    """Open one of 1,024 ranks, and then go on from the middle of an epoch of 512 ranks."""
    from tokkit.data import ShardLoader

    opening, loader = timed(
        lambda: ShardLoader(folder, 4, _LENGTH, rank=0, world_size=1024, **options)
    )
    state = loader.state_dict() | {"world_size": 512, "batch": len(loader) + 1}
    resuming, _ = timed(lambda: (loader.load_state_dict(state), next(iter(loader))))
    seconds, served = timed(
        lambda: sum(b[0].size for _, b in zip(range(200), loader, strict=False))
    )
    return {"opening": opening, "resuming": resuming, "rate": served / seconds / 1e6}


def run(args: Namespace, folder: Path) -> None:
    columns = []
    for number, path in enumerate(args.corpora):
        packed = Trial(write, path, args.tokenizer, shards := folder / str(number)).run()
        trials = {name: Trial(serve, shards, way, args.tokens) for name, way in _WAYS.items()}
        rates = [f"{got['rate']:,.0f}" for got in medians(trials, args.repeats).values()]
        paddings = f"{packed['padding']:.3%}", f"{packed['least']:.3%}"
        columns.append([*rates, *paddings, f"{packed['lost']:,}"])
    names = [*_WAYS, "best fit: padding", "any packing: at least", "best fit: targets lost"]
    caption = f"Millions of tokens a second on one core, in batches of {_ROWS} rows of {_LENGTH:,}:"
    rows = [list(row) for row in zip(names, *columns, strict=True)]
    print_table(caption, ["", *map(title, args.corpora)], rows)

    Trial(simulate, folder / "0", sparse := folder / "sparse", args.shards).run()
    rows = []
    for name, options in _WAYS.items():
        got = Trial(resume, sparse, options).run()
        times = f"{got['opening']:.2f} s", f"{got['resuming']:.2f} s"
        rows.append([name, *times, f"{got['rate']:,.0f}", f"{got['peak_mb']:,.0f} MB"])
    caption = (
        f"One rank on {args.shards * _SHARD_TOKENS:,} tokens in {args.shards * _SHARD_DOCUMENTS:,} "
        "documents, in sparse files:"
    )
    print_table(caption, ["", "opening", "resuming", "millions a second", "peak"], rows)
