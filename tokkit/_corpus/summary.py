"""The line in which a job says what inputs it found."""

from collections import Counter

from tokkit._corpus.files import File

_NAMES = {"text": "plain text", "jsonl": "JSON Lines", "parquet": "Parquet", "arrow": "Arrow"}
_NAMES |= {"plain-tsv": "TSV", "tar": "tar", "zip": "zip"}


def summary(files: list[File]) -> str:
    """As in "found 2 JSON Lines files (31.0 MB, compressed), 1 CSV file (2.5 kB)"."""
    counts, sizes, compressed = Counter[str](), Counter[str](), set()
    for file in files:
        kind = f"{_NAMES.get(file.format, file.format.upper())} file"
        kind = "stream" if file.size is None else kind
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
