"""Decides each file's format, from its name and, where that leaves doubt, from its first bytes."""

import os
import re
from contextlib import suppress
from dataclasses import replace

from tokkit._corpus import headers
from tokkit._corpus.files import Doubt, File
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.streams import first_bytes
from tokkit._runtime.errors import DataError

ARCHIVES = ("tar", "zip")
_COMPRESSIONS = {".gz": "gz", ".bz2": "bz2", ".xz": "xz", ".zst": "zst", ".zstd": "zst"}
_COMPRESSED_TARS = {".tgz": "gz", ".tbz2": "bz2", ".txz": "xz", ".tzst": "zst"}
_BY_SUFFIX = {
    suffix: format
    for format, suffixes in {
        "jsonl": (".jsonl", ".ndjson", ".jsonlines"),
        "json": (".json",),
        "csv": (".csv",),
        "tsv": (".tsv",),
        "parquet": (".parquet", ".pq"),
        "arrow": (".arrow", ".arrows", ".feather"),
        "wet": (".wet", ".warc"),
        "tar": (".tar", *_COMPRESSED_TARS),
        "zip": (".zip",),
    }.items()
    for suffix in suffixes
}
_BY_SIGNATURE = {
    "tar": re.compile(rb".{257}ustar(\x0000|  \x00)", re.DOTALL),
    "zip": re.compile(rb"PK\x03\x04"),
    "parquet": re.compile(rb"PAR1\x15"),
    "arrow": re.compile(rb"ARROW1\0\0|\xff\xff\xff\xff..\0\0", re.DOTALL),
    "wet": re.compile(rb"WARC/\d\.\d+\r?\n[\w-]+: "),
}
_UNREADABLE_ARCHIVES = (".7z", ".rar")
# A suffix that says nothing of the format, as in `wiki_00`, `c4.00001-of-01024` and `en.train`.
_VAGUE_SUFFIX = re.compile(r"|\..*\d.*|\.(dat|data|out|raw|train|dev|val|valid|test)")
_JSON_LINE = re.compile(r'\s*\{\s*"[^"\n]*"\s*:([^\n]*\}\s*\n|[^\n]*\Z)')
_JSON_ARRAY = re.compile(r'\s*\[\s*\{\s*"[^"\n]*"\s*:')
_LFS_POINTER, _LFS_SIZES = b"version https://git-lfs.github.com/spec/", range(120, 200)

_HEAD = 1 << 12
# Looking into each of a million small text files would take a third as long as counting them. So we
# look into only this many of them, and into all those that are large or have a vague suffix.
_FIRST_FILES, _LARGE_FILE = 64, 1 << 18


def without_compression(name: str) -> tuple[str, str | None]:
    """A file's name without its compression suffix, and the compression that the name states."""
    stem, suffix = os.path.splitext(name)
    if compression := _COMPRESSIONS.get(suffix.lower()):
        return stem, compression
    return name, _COMPRESSED_TARS.get(suffix.lower())


def identified(file: File, options: ReadOptions, index: int = 0) -> File:
    """The file with its `format`, and any `doubt` or `refusal`. It is number `index` of its source.

    An archive is one whatever `options.format` says, which then applies to its members.
    """
    suffix = os.path.splitext(file.name)[1].lower()
    by_name, is_auto = _BY_SUFFIX.get(suffix, "text"), options.format == "auto"
    format = by_name if is_auto or by_name in ARCHIVES else options.format
    is_vague = _VAGUE_SUFFIX.fullmatch(suffix) is not None
    is_table = is_auto and format in ("csv", "tsv")
    is_notable = index < _FIRST_FILES or file.compression or (file.size or 0) >= _LARGE_FILE
    head = b""
    if is_table or is_vague or file.size in _LFS_SIZES or (by_name == "text" and is_notable):
        try:
            head = first_bytes(file, headers.HEAD if is_table else _HEAD)
        except (DataError, OSError):
            if file.size is None:
                raise  # Any other file gives the same error when it is read.
            with suppress(DataError, OSError):  # It may be an LFS pointer, whatever its suffix.
                head = first_bytes(replace(file, compression=None), len(_LFS_POINTER))
    elif suffix not in _UNREADABLE_ARCHIVES and not file.is_web_page:
        return replace(file, format=format)
    signed = next((name for name, start in _BY_SIGNATURE.items() if start.match(head)), None)
    if options.format != "text" and (refusal := _refusal(file, suffix, head)):
        return replace(file, format=format, refusal=refusal)
    if signed in ARCHIVES and (is_vague or signed == "tar"):  # A .docx or a .jar is a zip too.
        return replace(file, format=signed)
    if not is_auto or not (is_table or format == "text"):
        return replace(file, format=format)
    if signed and signed not in ARCHIVES and is_vague:
        return replace(file, format=signed)
    text = head.decode(options.encoding, "replace").removeprefix("\ufeff")
    if text.startswith("\ufffd"):  # Reading will name the encoding as the fault.
        return replace(file, format=format)
    if is_table:
        return _table_or_text(replace(file, format=format), options, text)
    return _records_or_text(file, options, text, is_vague)


def _refusal(file: File, suffix: str, head: bytes) -> str | None:
    if head.startswith(_LFS_POINTER):
        return (
            f"{file.path} is a Git LFS pointer, and not the data: run `git lfs pull` in its "
            "repository to download the data"
        )
    if suffix in _UNREADABLE_ARCHIVES:
        return f"{file.path} is an archive, and tokkit reads only tar and zip: unpack it"
    if file.is_web_page and suffix not in (".html", ".htm"):
        return (
            f"{file.path} is a web page, such as the index of a folder, and HTTP can't list a "
            "folder's files: give the URL of each file itself. To read the page's HTML, use "
            'Corpus(format="text") or --input-format text'
        )
    return None


def _table_or_text(file: File, options: ReadOptions, head: str) -> File:
    """A CSV file that lacks the default column is text, as it may be in a folder of source code."""
    header = headers.find(head, file.format, options.keys)
    if header.places is not None or not head.strip():
        return file
    if options.names_key:
        return replace(file, refusal=header.complaint(file.path, options.keys))
    message = (
        f"{header.complaint(file.path, options.keys)}. Until then the whole file is read as plain "
        'text. If you want that, set Corpus(format="text") or --input-format text'
    )
    return replace(file, format="text", doubt=Doubt("table", message))


def _records_or_text(file: File, options: ReadOptions, head: str, is_vague: bool) -> File:
    """A file with no suffix of a format holds records only if it and `text_key` both say so."""
    looks = "jsonl" if _JSON_LINE.match(head) else "json" if _JSON_ARRAY.match(head) else None
    if options.names_key and not looks:
        header = headers.find(head, "csv", options.keys)
        looks = "csv" if header.places is not None and len(header.names) > 1 else None
    if looks and options.names_key and is_vague:
        return replace(file, format=looks)
    file = replace(file, format="text")
    if looks:
        choice = f"set Corpus(format=...) or --input-format to {looks} or to text"
        if file.size is None and is_vague and '"text":' in head.partition("\n")[0]:
            # A pipe can't be read again, so a warning would come too late.
            refusal = f"{file.path} may be JSON Lines, but has no suffix to tell: {choice}"
            return replace(file, refusal=refusal)
        if is_vague:
            choice = f"name its field with Corpus(text_key=...) or --text-key, or {choice}"
        message = (
            f"{file.path} looks like {looks.upper()}, but its suffix doesn't say so. It and any "
            f"files like it are read as plain text. To settle this, {choice}"
        )
        return replace(file, doubt=Doubt("records", message))
    if 4 * head.count("\0") > len(head):
        message = (
            f"{file.path} is full of NUL bytes, and is read as {options.encoding} text. If it is "
            "UTF-16, say so with Corpus(encoding=...) or --encoding"
        )
        return replace(file, doubt=Doubt("encoding", message))
    return file
