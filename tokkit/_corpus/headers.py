"""Finds the header of a CSV or TSV file, and from it the delimiter and the text's columns."""

import csv
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from tokkit._corpus.records import no_column

_DELIMITERS = ",;\t|"
# With one column, a comma or a semicolon may be part of the text. UTF-8 can't hold this character.
_NO_DELIMITER = "\udfff"
_SEP_LINE = re.compile(r'"?sep=([^\r\n"])"?[ \t]*(\r\n?|\n)', re.IGNORECASE)  # Excel reads it.
_MOST_ROWS_ABOVE = 20
HEAD = 1 << 18  # The header must lie within this many bytes.


class Header(NamedTuple):
    names: list[str]
    places: list[int] | None  # the column of each key, or None if a key has none
    delimiter: str
    has_spaces: bool  # whether a space follows each delimiter
    lines: int  # how many lines come before the first record
    later_line: int | None = None  # a line further down that would be a header with the keys

    def complaint(self, path: str, keys: Sequence[str]) -> str:
        names = [name.strip() for name in self.names]
        message = no_column(path, next(k for k in keys if _place(self.names, k) is None), names)
        if self.later_line:
            message += f", or if line {self.later_line} is the header, delete the lines above it"
        return message

    def doubt(self, head: str) -> str | None:
        """Another reading that suits the first rows, as the end of a sentence about the file."""
        lines = list(io.StringIO(head, newline=""))[self.lines :]
        # The head may end inside a line.
        lines = [line for line in lines if line.strip() and line.endswith(("\n", "\r"))]
        if len(self.names) == 1 and (delimiter := _in_every_line(lines)):
            return (
                f"has one column in its header, but {delimiter!r} in every row, which is read as "
                "part of the text. If the rows have several columns, correct the header. If not, "
                'set Corpus(format="csv") or --input-format csv'
            )
        if self.delimiter == "\t" and _quote_joins_rows(lines, len(self.names)):
            return (
                "has a quote that joins lines, though each line has all the columns. If quotes are "
                'just text there, set Corpus(format="plain-tsv") or --input-format plain-tsv. If '
                "not, set it to tsv"
            )
        return None


def _in_every_line(lines: list[str]) -> str | None:
    """A delimiter that each line has equally often. In a sentence, a space would follow it."""
    for delimiter in _DELIMITERS if len(lines) > 1 else "\t":
        counts = {line.count(delimiter) for line in lines if not line.startswith('"')}
        if len(counts) == 1 and 0 not in counts and all(f"{delimiter} " not in s for s in lines):
            return delimiter
    return None


def _quote_joins_rows(lines: list[str], width: int) -> bool:
    rows = [line.split("\t") for line in lines]
    left_open = (field[:1] == '"' and field.count('"') % 2 for row in rows for field in row)
    return all(len(row) == width for row in rows) and any(left_open)


def find(head: str, format: str, keys: Sequence[str]) -> Header:
    """The first row that is not blank, under the delimiter that gives it the keys as columns."""
    stated = _SEP_LINE.match(head)
    usual = "," if format == "csv" else "\t"
    delimiters = stated[1] if stated else usual + _DELIMITERS.replace(usual, "")
    found = [_under(delimiter, head, int(bool(stated)), keys) for delimiter in delimiters]
    best = max(found, key=lambda h: (h.places is not None, bool(h.later_line), len(h.names)))
    return best._replace(delimiter=_NO_DELIMITER) if len(best.names) == 1 else best


def _under(delimiter: str, head: str, skipped: int, keys: Sequence[str]) -> Header:
    lines = list(islice(io.StringIO(head, newline=""), skipped, skipped + _MOST_ROWS_ABOVE))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    header = Header([], None, delimiter, False, 0)
    with suppress(csv.Error):
        for names in reader:
            places = [place for key in keys if (place := _place(names, key)) is not None]
            line = skipped + reader.line_num
            if not header.names and any(map(str.strip, names)):
                text = lines[reader.line_num - 1]
                has_spaces = text.count(delimiter) == text.count(delimiter + " ") > 0
                header = Header(names, None, delimiter, has_spaces, line)
                if len(places) == len(keys):
                    return header._replace(places=places)
            elif len(places) == len(keys):
                return header._replace(later_line=line)
    return header


def _place(names: list[str], key: str) -> int | None:
    """The only column of this name. Failing that, case and spaces around a name don't count."""
    places = [at for at, name in enumerate(names) if name == key] or [
        at for at, name in enumerate(names) if name.strip().casefold() == key.casefold()
    ]
    return places[0] if len(places) == 1 else None
