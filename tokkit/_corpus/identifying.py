"""Decides each file's format, from its name and, where that leaves doubt, from its first bytes."""

import os
import re
from contextlib import suppress
from dataclasses import replace

from tokkit._corpus import headers
from tokkit._corpus.files import Doubt, File
from tokkit._corpus.formats import ARCHIVES, FORMATS
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.streams import first_bytes
from tokkit._runtime.errors import DataError

_BY_SUFFIX = {suffix: name for name, format in FORMATS.items() for suffix in format.suffixes}
_SIGNATURES = {
    name: re.compile(f.signature, re.DOTALL) for name, f in FORMATS.items() if f.signature
}
_UNREADABLE = dict.fromkeys(
    [".7z", ".rar"], "an archive, and tokkit reads only tar and zip: unpack it"
)
_UNREADABLE |= dict.fromkeys([".xlsx", ".xls", ".ods"], "a spreadsheet: save it as CSV")
# A suffix that says nothing of the format, as in `wiki_00`, `c4.00001-of-01024` and `en.train`.
_VAGUE_SUFFIX = re.compile(r"|\..*\d.*|\.(dat|data|out|raw|train|dev|val|valid|test)")
_JSON_LINE = re.compile(r'\s*\{\s*"[^"\n]*"\s*:([^\n]*\}\s*\n|[^\n]*\Z)')
_JSON_ARRAY = re.compile(r'\s*\[\s*\{\s*"[^"\n]*"\s*:')
_LFS_POINTER, _LFS_SIZES = b"version https://git-lfs.github.com/spec/", range(120, 200)

_HEAD = 1 << 12
# Looking into each of a million small text files would take a third as long as counting them. So we
# look into only this many of them, and into all those that are large or have a vague suffix.
_FIRST_FILES, _LARGE_FILE = 64, 1 << 18


def identified(file: File, options: ReadOptions, index: int = 0) -> File:
    """The file with its `format`, and any `doubt` or `refusal`. It is number `index` of its source.

    An archive is one whatever `options.format` says, which then applies to its members.
    """
    suffix = os.path.splitext(file.name)[1].lower()
    by_name, is_auto = _BY_SUFFIX.get(suffix, "text"), options.format == "auto"
    file = replace(file, format=by_name if is_auto or by_name in ARCHIVES else options.format)
    is_vague = _VAGUE_SUFFIX.fullmatch(suffix) is not None
    is_worth_a_look = index < _FIRST_FILES or file.compression or (file.size or 0) >= _LARGE_FILE
    head = b""
    if is_auto and by_name in ("csv", "tsv"):
        head = _head(file, headers.HEAD)
    elif is_vague or file.size in _LFS_SIZES or (by_name == "text" and is_worth_a_look):
        head = _head(file, _HEAD)
    if options.format != "text" and (refusal := _refusal(file, suffix, head)):
        return replace(file, refusal=refusal)
    return _by_content(file, options, head, is_vague) if head else file


def _head(file: File, size: int) -> bytes:
    try:
        return first_bytes(file, size)
    except (DataError, OSError):
        if file.size is None:
            raise  # Any other file gives the same error when it is read.
    with suppress(DataError, OSError):  # It may be an LFS pointer, whatever its suffix.
        return first_bytes(replace(file, compression=None), len(_LFS_POINTER))
    return b""


def _refusal(file: File, suffix: str, head: bytes) -> str | None:
    if head.startswith(_LFS_POINTER):
        return (
            f"{file.path} is a Git LFS pointer, and not the data: run `git lfs pull` in its "
            "repository to download the data"
        )
    if suffix in _UNREADABLE:
        return f"{file.path} is {_UNREADABLE[suffix]}"
    if file.is_web_page and suffix not in (".html", ".htm"):
        return (
            f"{file.path} is a web page, such as the index of a folder, and HTTP can't list a "
            "folder's files: give the URL of each file itself. To read the page's HTML, use "
            'Corpus(format="text") or --input-format text'
        )
    return None


def _by_content(file: File, options: ReadOptions, head: bytes, is_vague: bool) -> File:
    by_signature = next((name for name, start in _SIGNATURES.items() if start.match(head)), None)
    # A zip needs a vague suffix, because a .docx or a .jar is a zip too.
    if by_signature == "tar" or (by_signature == "zip" and is_vague):
        return replace(file, format=by_signature)
    if options.format != "auto" or file.format not in ("text", "csv", "tsv"):
        return file
    if by_signature and by_signature != "zip":
        return replace(file, format=by_signature) if is_vague else _as_text(file, by_signature)
    text = head.decode(options.encoding, "replace").removeprefix("\ufeff")
    if text.startswith("\ufffd"):  # Reading will name the encoding as the fault.
        return file
    if file.format == "text":
        return _records_or_text(file, options, text, is_vague)
    return _rows_or_text(file, options, text)


def _rows_or_text(file: File, options: ReadOptions, head: str) -> File:
    """Unless the user names a column, a CSV file is text if it has none for documents."""
    header = headers.find(head, file.format, options.keys)
    if not head.strip():
        return file
    if header.places is None:
        complaint = header.complaint(file.path, options.keys)
        if options.names_key:
            return replace(file, refusal=complaint)
        message = (
            f"{complaint}. Until then the whole file is read as plain text. If you want that, set "
            'Corpus(format="text") or --input-format text'
        )
        return replace(file, format="text", doubt=Doubt("columns", message))
    doubt = header.doubt(head)
    return replace(file, doubt=Doubt("rows", f"{file.path} {doubt}")) if doubt else file


def _records_or_text(file: File, options: ReadOptions, head: str, is_vague: bool) -> File:
    """A file with no suffix of a format holds records only if it and `text_key` both say so."""
    looks = "jsonl" if _JSON_LINE.match(head) else "json" if _JSON_ARRAY.match(head) else None
    if not looks and options.keys[0].casefold() in head.partition("\n")[0].casefold():
        header = headers.find(head, "csv", options.keys)
        is_header = header.places is not None and len(header.names) > 1 and not header.has_spaces
        looks = "csv" if is_header else None
    if looks and options.names_key and is_vague:
        return replace(file, format=looks)
    if looks and file.size is None and is_vague and '"text":' in head.partition("\n")[0]:
        # A pipe can't be read again, so a warning would come too late.
        refusal = f"{file.path} may be JSON Lines, but has no suffix to tell: {_choice(looks)}"
        return replace(file, refusal=refusal)
    if looks:
        by_key = "name its field with Corpus(text_key=...) or --text-key, or "
        return _as_text(file, looks, by_key if is_vague else "")
    if 4 * head.count("\0") > len(head):
        message = (
            f"{file.path} is full of NUL bytes, and is read as {options.encoding} text. If it is "
            "UTF-16, say so with Corpus(encoding=...) or --encoding"
        )
        return replace(file, doubt=Doubt("encoding", message))
    return file


def _as_text(file: File, looks: str, other_choice: str = "") -> File:
    message = (
        f"{file.path} looks like {FORMATS[looks].title}, but its suffix doesn't say so. It and any "
        f"files like it are read as plain text. To settle this, {other_choice}{_choice(looks)}"
    )
    return replace(file, format="text", doubt=Doubt("records", message))


def _choice(format: str) -> str:
    return f"set Corpus(format=...) or --input-format to {format} or to text"
