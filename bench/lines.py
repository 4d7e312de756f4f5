"""The memory that sharding takes for Chinese lines without a space, at two sizes."""

from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.table import print_table
from bench.trials import CORES, Figures, Trial, medians, timed

_LINES_AT_ONCE, _WIDTH, _CHARACTERS = 1000, 40, 4000


def write_lines(path: str, size: int) -> Figures:
    """Random Han characters by Zipf's law. No line comes twice, so the cache of words fills."""
    import numpy as np

    rng, weights = np.random.default_rng(0), 1 / np.arange(1, _CHARACTERS + 1)
    with open(path, "wb") as file:
        while file.tell() < size:
            shape = _LINES_AT_ONCE, _WIDTH
            codes = 0x4E00 + rng.choice(_CHARACTERS, shape, p=weights / weights.sum())
            codes[:, -2:] = ord("。"), ord("\n")
            file.write(codes.astype("<u4").tobytes().decode("utf-32-le").encode())
    return {}


def write_shards(tokenizer: str, path: str) -> Figures:
    import tokkit.data

    loaded = tokkit.Tokenizer.load(tokenizer)
    with TemporaryDirectory(dir=Path(path).parent) as output:
        return {"seconds": timed(lambda: tokkit.data.write_shards(path, loaded, output))[0]}


def run(args: Namespace, folder: Path) -> None:
    trials = {}
    for size in args.mb, 10 * args.mb:
        Trial(write_lines, path := folder / f"{size}.txt", int(size * 1e6)).run()
        trials[f"{size:,g} MB"] = Trial(write_shards, args.tokenizer, path)
    got = medians(trials, args.repeats)
    least = next(iter(got.values()))["peak_mb"]
    rows = [
        [size, f"{run['seconds']:.1f}", f"{run['peak_mb']:,.0f}", f"{run['peak_mb'] / least:.2f}×"]
        for size, run in got.items()
    ]
    caption = f"Sharding Chinese lines, {CORES} cores, median of {args.repeats}:"
    print_table(caption, ["text", "seconds", "peak MB", "memory against the smaller"], rows)
