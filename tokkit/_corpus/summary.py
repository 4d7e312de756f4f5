"""Tells the user which inputs a job has found, and which it leaves out."""

import sys
from collections import Counter
from collections.abc import Iterable

from tokkit._corpus.files import File
from tokkit._corpus.formats import FORMATS
from tokkit._runtime.errors import log_from_main_process

_MOST_NAMED = 5


class LeftOut:
    """Any number of paths, of which the log names the first few."""

    def __init__(self, paths: Iterable[str] = ()) -> None:
        self._count, self._first = 0, list[str]()
        for path in paths:
            self.add(path)

    def add(self, path: str) -> None:
        self._count += 1
        if len(self._first) < _MOST_NAMED:
            self._first.append(path)

    def log(self) -> None:
        rest = self._count - len(self._first)
        if names := ", ".join(self._first) + (f" and {rest:,} more" if rest else ""):
            log_from_main_process(f"left out, as not part of the data: {names}")


def announce(found: list[File]) -> None:
    files = [file for file in found if not file.is_left_out]
    if files and (logging := sys.modules.get("logging")):  # If it isn't imported, nobody listens.
        logging.getLogger("tokkit.inputs").info(_summary(files))
    LeftOut(file.path for file in found if file.is_left_out).log()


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
