"""The formats of corpus files, with all that the other modules need to know about each."""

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
_COMPRESSIONS |= {".gzip": "gz", ".bzip2": "bz2"}
_COMPRESSED_TARS = {".tgz": "gz", ".tbz2": "bz2", ".txz": "xz", ".tzst": "zst"}

FORMATS = {
    "text": Format(
        "plain text", (".txt", ".text", ".md", ".markdown", ".rst", ".tex", ".html", ".htm", ".xml")
    ),
    "jsonl": Format("JSON Lines", (".jsonl", ".ndjson", ".jsonlines")),
    "json": Format("JSON", (".json",), module="json_array", noun="record"),
    "csv": Format("CSV", (".csv",), module="delimited"),
    "tsv": Format("TSV", (".tsv", ".tab"), module="delimited"),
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
# The suffixes of source code. Julia's `.jl` is also in use for JSON Lines.
_SOURCE = """
    asm bash bat c cc cfg cjs clj cmake cpp cs css cu cxx dart erl ex exs f90 go gradle groovy h hpp
    hs ini ipynb java jl js jsx kt less lua m mjs ml mm php pl pm proto ps1 pxd py pyi pyx r rb rs
    scala scss sh sql svelte swift toml ts tsx vue yaml yml zig
"""
SOURCE_SUFFIXES = frozenset(f".{suffix}" for suffix in _SOURCE.split())
# A file that starts with one of these has its index at its end, so it can't be read as a stream.
NEEDS_SEEKING = (b"PAR1", b"ARROW1", b"PK\x03\x04")


def name_parts(name: str) -> tuple[str, str | None, str]:
    """A file's name without its compression suffix, that compression, and the suffix before it."""
    suffix = _suffix(name)
    if compression := _COMPRESSIONS.get(suffix):
        name = name[: -len(suffix)]
        return name, compression, _suffix(name)
    return name, _COMPRESSED_TARS.get(suffix), suffix


def _suffix(name: str) -> str:
    stem, _, last = name.rpartition(".")
    return f".{last.lower()}" if stem and "/" not in last else ""
