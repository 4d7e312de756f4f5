"""Tells the user which inputs a job has found, which it leaves out, and which are in doubt."""

import sys
from collections import Counter
from collections.abc import Iterable

from tokkit._corpus.files import Doubt, File
from tokkit._corpus.formats import FORMATS
from tokkit._corpus.metadata import Names, Survey
from tokkit._corpus.options import ReadOptions
from tokkit._runtime.errors import log_from_main_process, warn


def announce(found: list[tuple[File, ReadOptions]]) -> None:
    files = [file for file, _ in found if not file.is_left_out]
    if files and (logging := sys.modules.get("logging")):  # If it isn't imported, nobody listens.
        logging.getLogger("tokkit.inputs").info(_summary(files))
    log_left_out(Names(file.path for file, _ in found if file.is_left_out))
    survey = Survey(file for file, options in found if options.format != "text")
    warn_of_doubts([*(file.doubt for file in files), *survey.doubts()], set())


def log_left_out(names: Names) -> None:
    if names.count:
        log_from_main_process(f"left out, as not part of the data: {names}")


def warn_of_doubts(doubts: Iterable[Doubt | None], warned: set[str]) -> None:
    for doubt in doubts:
        if doubt and doubt.kind not in warned:
            warned.add(doubt.kind)
            warn(doubt.message)


def _summary(files: list[File]) -> str:
    """As in "found 2 JSON Lines files (31.0 MB, compressed), 1 CSV file (2.5 kB)"."""
    counts, sizes, compressed = Counter[str](), Counter[str](), set()
    for file in files:
        kind = "stream" if file.size is None else f"{FORMATS[file.format].title} file"
        counts[kind] += 1
        sizes[kind] += file.size or 0
        compressed |= {kind} if file.compression else set()
    kinds = [
        f"{count:,} {kind}{'s' * (count != 1)}"
        + f" ({_size(sizes[kind])}{', compressed' * (kind in compressed)})" * (kind != "stream")
        for kind, count in counts.most_common()
    ]
    return "found " + ", ".join(kinds)


def _size(size: int) -> str:
    units = [(10**12, "TB"), (10**9, "GB"), (10**6, "MB"), (10**3, "kB")]
    return next((f"{size / n:,.1f} {unit}" for n, unit in units if size >= n), f"{size} bytes")
