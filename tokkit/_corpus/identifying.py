"""Decides a file's format: by the user's options, then by its suffix, then by its first bytes."""

import json
import re

from tokkit._corpus import headers
from tokkit._corpus.files import File, RemoteFile
from tokkit._corpus.formats import ARCHIVES, FORMATS, SOURCE_SUFFIXES
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.records import text_of
from tokkit._corpus.streams import first_bytes, first_text
from tokkit._runtime.errors import DataError

_BY_SUFFIX = dict.fromkeys(SOURCE_SUFFIXES - {".jl"}, "text")
_BY_SUFFIX |= {suffix: name for name, format in FORMATS.items() for suffix in format.suffixes}
_SIGNATURES = {n: re.compile(f.signature, re.DOTALL) for n, f in FORMATS.items() if f.signature}
_UNREADABLE = dict.fromkeys([".7z", ".rar"], "an archive, but not tar or zip: unpack it")
_UNREADABLE |= dict.fromkeys([".xlsx", ".xls", ".ods"], "a spreadsheet: save it as CSV")
_JSON_RECORD = re.compile(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')
_LFS_POINTER, _LFS_SIZES = b"version https://git-lfs.github.com/spec/", range(120, 140)
_NOT_BY_LINE = re.compile(
    r'\s*(\[\s*([{"\[\]]|-?\d[\d.eE+]*\s*[,\]]|$)|\{([^\r\n]*[,{\[])?[ \t]*[\r\n]\s*["}])'
)
_HEAD = 1 << 12
ONE_REQUEST = 1 << 18  # A remote file of this size is fetched at once.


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
    if file.format in ("json", "jsonl") and not is_settled_later(file):
        file.format = json_layout(file, options)


def is_settled_later(file: File) -> bool:
    """A look into a remote file takes a request, so it is left to a worker that reads it whole."""
    return isinstance(file, RemoteFile) and not (
        file.is_seekable and (file.size or 0) > ONE_REQUEST
    )


def json_layout(file: File, options: ReadOptions) -> str:
    """No suffix tells, since many .json files hold JSON Lines, and some .jsonl files an array."""
    return "json" if _NOT_BY_LINE.match(first_text(file, options, _HEAD)) else "jsonl"


def _by_content(file: File, options: ReadOptions) -> str:
    head = first_bytes(file, _HEAD)
    for format, signature in _SIGNATURES.items():
        # A .docx, a .jar and many others are zip archives too, but not of text.
        if signature.match(head) and not (format == "zip" and file.suffix[1:].isalpha()):
            return format
    text = head.decode(options.encoding, "replace").removeprefix("\ufeff")
    if _JSON_RECORD.match(text):
        return "jsonl"
    return headers.format_of_header(text, options.keys) or "text"


def has_text_field(file: File, options: ReadOptions) -> bool:
    """Whether the first record of a JSON, CSV or TSV file has the text."""
    head = first_text(file, options, headers.HEAD)
    if FORMATS[file.format].module == "delimited":
        return headers.find(head, file.format, options.keys).places is not None
    head = head.lstrip(" \t\r\n[")
    try:
        record, _ = json.JSONDecoder().raw_decode(head)
    except (ValueError, RecursionError):  # The record may be longer than the head.
        key = re.escape(options.keys[0])
        return bool(re.match(rf'\{{[^{{\[]*"{key}"\s*:\s*"', head))
    return isinstance(record, dict) and isinstance(text_of(record, options), str)
