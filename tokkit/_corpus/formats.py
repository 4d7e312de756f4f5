"""The formats of corpus files, with all that the other modules need to know about each."""

import os
from typing import NamedTuple


class Format(NamedTuple):
    title: str  # what messages call it
    suffixes: tuple[str, ...] = ()
    signature: bytes | None = None  # a regex for the start of its files
    # The module whose `records` function reads a file from its start. Plain text, JSON Lines and
    # Parquet have none, because several workers can share one of their files.
    module: str | None = None
    noun: str = "row"  # what its errors call a record
    is_binary: bool = False  # `encoding` applies to each record, and not to the file


_COMPRESSIONS = {".gz": "gz", ".bz2": "bz2", ".xz": "xz", ".zst": "zst", ".zstd": "zst"}
_COMPRESSED_TARS = {".tgz": "gz", ".tbz2": "bz2", ".txz": "xz", ".tzst": "zst"}

FORMATS = {
    "text": Format("plain text"),
    "jsonl": Format("JSON Lines", (".jsonl", ".ndjson", ".jsonlines")),
    "json": Format("JSON", (".json",), module="json_array", noun="record"),
    "csv": Format("CSV", (".csv",), module="delimited"),
    "tsv": Format("TSV", (".tsv",), module="delimited"),
    "plain-tsv": Format("TSV", module="delimited"),
    "parquet": Format("Parquet", (".parquet", ".pq"), rb"PAR1\x15"),
    "arrow": Format(
        "Arrow",
        (".arrow", ".arrows", ".feather"),
        rb"ARROW1\0\0|\xff\xff\xff\xff..\0\0",
        "arrow",
        is_binary=True,
    ),
    "wet": Format(
        "WET", (".wet", ".warc"), rb"WARC/\d\.\d+\r?\n[\w-]+: ", "wet", "page", is_binary=True
    ),
    "tar": Format("tar", (".tar", *_COMPRESSED_TARS), rb".{257}ustar(\x0000|  \x00)"),
    "zip": Format("zip", (".zip",), rb"PK\x03\x04"),
}
ARCHIVES = ("tar", "zip")
# A file that starts with one of these has its index at its end, so it can't be read as a stream.
NEEDS_SEEKING = (b"PAR1", b"ARROW1", b"PK\x03\x04")


def without_compression(name: str) -> tuple[str, str | None]:
    """A file's name without its compression suffix, and the compression that the name states."""
    stem, suffix = os.path.splitext(name)
    if compression := _COMPRESSIONS.get(suffix.lower()):
        return stem, compression
    return name, _COMPRESSED_TARS.get(suffix.lower())
