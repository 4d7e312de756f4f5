"""The formats of corpus files, and how a file's format and a CSV file's header are detected.

The user's options decide first, and then the suffix. The first bytes decide only where the suffix
says nothing.
"""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, zip_longest
from typing import NamedTuple

from tokkit._corpus.files import COMPRESSED_TARS, File, RemoteFile
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.records import field_named, no_column, text_of
from tokkit._corpus.streams import first_bytes, first_text
from tokkit._runtime.errors import DataError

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

_BY_SUFFIX = dict.fromkeys(SOURCE_SUFFIXES - {".jl"}, "text")
_UNREADABLE = dict.fromkeys([".7z", ".rar"], "an archive, but not tar or zip: unpack it")
_UNREADABLE |= dict.fromkeys([".xlsx", ".xls", ".ods"], "a spreadsheet: save it as CSV")
_JSON_RECORD = re.compile(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')
_LFS_POINTER, _LFS_SIZES = b"version https://git-lfs.github.com/spec/", range(120, 140)
_LINE_OF_MESSAGES = re.compile(r'\s*\[ ?\{ ?"(role|from)": ?"\w+", ?"(content|value)":')
_NOT_JSON_LINES = re.compile(
    r'\s*(\[\s*([{"\[\]]|-?\d[\d.eE+]*\s*[,\]]|$)|\{([^\r\n]*[,{\[])?[ \t]*[\r\n]\s*["}])'
)
_SNIFF_BYTES = 1 << 12
SINGLE_REQUEST_BYTES = 1 << 18  # A remote file of this size is fetched at once.

_DELIMITERS = ",;\t|"
# With one column, a comma or a semicolon may be part of the text. UTF-8 can't hold this character.
_NO_DELIMITER = "\udfff"
_SEP_LINE = re.compile(r'"?sep=([^\r\n"])"?[ \t]*(\r\n?|\n)', re.IGNORECASE)  # Excel reads it.
_MAX_ROWS_ABOVE = 20
HEADER_BYTES = 1 << 18  # The header must lie within this many bytes.


class Format(NamedTuple):
    title: str  # what messages call it
    suffixes: tuple[str, ...] = ()
    signature: bytes | None = None  # a regex for the start of its files
    # The module whose `records` function reads a file from its start. Plain text, JSON Lines and
    # Parquet have none, because several workers can share one of their files.
    module: str | None = None
    noun: str = "row"  # what its errors call a record
    is_binary: bool = False  # `encoding` applies to each record, and not to the file


FORMATS = {
    "text": Format(
        "plain text", (".txt", ".text", ".md", ".markdown", ".rst", ".tex", ".html", ".htm", ".xml")
    ),
    "jsonl": Format("JSON Lines", (".jsonl", ".ndjson", ".jsonlines")),
    "json": Format("JSON", (".json",), module="json_array", noun="record"),
    "csv": Format("CSV", (".csv",), module="csv"),
    "tsv": Format("TSV", (".tsv", ".tab"), module="csv"),
    "plain-tsv": Format("TSV", module="csv"),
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
    "tar": Format("tar", (".tar", *COMPRESSED_TARS), rb".{257}ustar(\x0000|  \x00)"),
    "zip": Format("zip", (".zip",), rb"PK\x03\x04"),
}
_BY_SUFFIX |= {suffix: name for name, format in FORMATS.items() for suffix in format.suffixes}
_SIGNATURES = {n: re.compile(f.signature, re.DOTALL) for n, f in FORMATS.items() if f.signature}


def identify(file: File, options: ReadOptions) -> None:
    """Set the file's `format`. For an archive, `options.format` is that of its members."""
    by_suffix = _BY_SUFFIX.get(file.suffix)
    if options.format != "text":
        if file.size in _LFS_SIZES and file.content().startswith(_LFS_POINTER):
            raise DataError(
                f"{file.path} is a Git LFS pointer, and not the data: run `git lfs pull` in its "
                "repository to download the data"
            )
        if file.suffix in _UNREADABLE and (file.is_named or options.on_bad == "raise"):
            raise DataError(f"{file.path} is {_UNREADABLE[file.suffix]}")
    if by_suffix is None or (file.suffix == ".txt" and options.names_key):
        by_suffix = _by_content(file, options)
    file.format = by_suffix if options.format == "auto" or by_suffix in ARCHIVES else options.format
    if file.format in ("json", "jsonl") and not defers_json_detection(file):
        file.format = json_format(file, options)


def defers_json_detection(file: File) -> bool:
    """A look into a remote file takes a request, so it is left to a worker that reads it whole."""
    return isinstance(file, RemoteFile) and not (
        file.is_seekable and (file.size or 0) > SINGLE_REQUEST_BYTES
    )


def json_format(file: File, options: ReadOptions) -> str:
    """No suffix tells, since many .json files hold JSON Lines, and some .jsonl files an array."""
    head = first_text(file, options, _SNIFF_BYTES)
    if _LINE_OF_MESSAGES.match(head) and not options.names_key and '"text"' not in head:
        return "jsonl"
    return "json" if _NOT_JSON_LINES.match(head) else "jsonl"


def _by_content(file: File, options: ReadOptions) -> str:
    head = first_bytes(file, _SNIFF_BYTES)
    for format, signature in _SIGNATURES.items():
        # A .docx, a .jar and many others are zip archives too, but not of text.
        if signature.match(head) and not (format == "zip" and file.suffix[1:].isalpha()):
            return format
    text = head.decode(options.encoding, "replace").removeprefix("\ufeff")
    if _JSON_RECORD.match(text):
        return "jsonl"
    return format_of_header(text, options.keys) or "text"


def has_text_field(file: File, options: ReadOptions) -> bool:
    """Whether the first record of a JSON, CSV or TSV file has the text."""
    head = first_text(file, options, HEADER_BYTES)
    if FORMATS[file.format].module == "csv":
        return find_header(head, file.format, options.keys).columns is not None
    head = head.lstrip(" \t\r\n[")
    try:
        record, _ = json.JSONDecoder().raw_decode(head)
    except (ValueError, RecursionError):  # The record may be longer than the head.
        key = re.escape(options.keys[0])
        return bool(re.match(rf'\{{[^{{\[]*"{key}"\s*:\s*"', head))
    return isinstance(record, dict) and isinstance(
        text_of(record, replace(options, chats="refused")), str
    )


class Header(NamedTuple):
    names: list[str]
    columns: list[int] | None  # the column of each key, or None if a key has none
    delimiter: str
    has_spaces: bool  # whether a space follows each delimiter
    lines: int  # how many lines come before the first record
    later_line: int | None = None  # a line that has the keys, below rows that are no title

    def no_column_message(self, path: str, options: ReadOptions) -> str:
        missing = (key for key in options.columns if field_named(self.names, key) is None)
        key = next(missing, options.keys[0])
        message = no_column(path, key, [name.strip() for name in self.names], options)
        if self.later_line:
            message += f", or if line {self.later_line} is the header, delete the lines above it"
        return message


def find_header(head: str, format: str, keys: Sequence[str]) -> Header:
    """The first row that has the keys as columns, under the delimiter that gives it the most."""
    stated = _SEP_LINE.match(head)
    usual = "," if format == "csv" else "\t"
    delimiters = stated[1] if stated else usual + _DELIMITERS.replace(usual, "")
    found = [_header_with(delimiter, head, int(bool(stated)), keys) for delimiter in delimiters]
    best = max(found, key=lambda h: (h.columns is not None, bool(h.later_line), len(h.names)))
    return best._replace(delimiter=_NO_DELIMITER) if len(best.names) == 1 else best


def format_of_header(head: str, keys: Sequence[str]) -> str | None:
    """`"csv"` or `"tsv"`, if the first line names several columns and the keys are among them."""
    line = re.split("[\r\n]", head, maxsplit=1)[0]
    if keys[0].casefold() not in line.casefold():
        return None
    header = find_header(line, "csv", keys)
    if header.columns is None or len(header.names) == 1 or header.has_spaces:
        return None
    return "tsv" if header.delimiter == "\t" else "csv"


def delimiter_in_every_row(head: str, header: Header) -> str | None:
    """One that a header of one column lacks. In a sentence, a space would follow it."""
    lines = islice(io.StringIO(head, newline=""), header.lines, None)
    rows = [line for line in lines if line.strip() and line.endswith(("\n", "\r"))]
    for delimiter in _DELIMITERS if len(rows) > 1 else "\t":
        counts = {row.count(delimiter) for row in rows if not row.startswith('"')}
        if len(counts) == 1 and 0 not in counts and all(f"{delimiter} " not in r for r in rows):
            return delimiter
    return None


def _header_with(delimiter: str, head: str, skipped: int, keys: Sequence[str]) -> Header:
    """Rows above the header are a title if they fill fewer cells, bar one before a blank row."""
    first, widths = Header([], None, delimiter, False, 0), list[int]()
    rows = list(_first_rows(delimiter, head, skipped))
    for row, below in zip_longest(rows, rows[1:]):
        width = sum(bool(name.strip()) for name in row.names)
        found = [field_named(row.names, key) for key in keys]
        if width == 1 and below and below.names[1:] and field_named(below.names, keys[0]):
            found = [None]  # The title is the same word as the column.
        if None not in found:
            as_wide, follows_blank = sum(above >= width for above in widths), widths[-1:] == [0]
            if not as_wide or (as_wide == 1 and follows_blank):
                return row._replace(columns=[row.names.index(name or "") for name in found])
            return first._replace(later_line=row.lines)
        first = row if width and not any(widths) else first
        widths.append(width)
    return first


def _first_rows(delimiter: str, head: str, skipped: int) -> Iterator[Header]:
    lines = list(islice(io.StringIO(head, newline=""), skipped, skipped + _MAX_ROWS_ABOVE))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    with suppress(csv.Error):
        for names in reader:
            text = lines[reader.line_num - 1]
            has_spaces = text.count(delimiter) == text.count(delimiter + " ") > 0
            yield Header(names, None, delimiter, has_spaces, skipped + reader.line_num)
