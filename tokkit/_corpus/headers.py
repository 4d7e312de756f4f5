"""Finds the header of a CSV or TSV file, and from it the delimiter and the text's columns."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, zip_longest
from typing import NamedTuple

from tokkit._corpus.options import ReadOptions
from tokkit._corpus.records import field_named, no_column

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
    later_line: int | None = None  # a line that has the keys, below rows that are no title

    def complaint(self, path: str, options: ReadOptions) -> str:
        key = next(key for key in options.columns if field_named(self.names, key) is None)
        message = no_column(path, key, [name.strip() for name in self.names], options)
        if self.later_line:
            message += f", or if line {self.later_line} is the header, delete the lines above it"
        return message


def find(head: str, format: str, keys: Sequence[str]) -> Header:
    """The first row that has the keys as columns, under the delimiter that gives it the most."""
    stated = _SEP_LINE.match(head)
    usual = "," if format == "csv" else "\t"
    delimiters = stated[1] if stated else usual + _DELIMITERS.replace(usual, "")
    found = [_under(delimiter, head, int(bool(stated)), keys) for delimiter in delimiters]
    best = max(found, key=lambda h: (h.places is not None, bool(h.later_line), len(h.names)))
    return best._replace(delimiter=_NO_DELIMITER) if len(best.names) == 1 else best


def format_of_header(head: str, keys: Sequence[str]) -> str | None:
    """`"csv"` or `"tsv"`, if the first line names several columns and the keys are among them."""
    line = re.split("[\r\n]", head, maxsplit=1)[0]
    if keys[0].casefold() not in line.casefold():
        return None
    header = find(line, "csv", keys)
    if header.places is None or len(header.names) == 1 or header.has_spaces:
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


def _under(delimiter: str, head: str, skipped: int, keys: Sequence[str]) -> Header:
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
                return row._replace(places=[row.names.index(name or "") for name in found])
            return first._replace(later_line=row.lines)
        first = row if width and not any(widths) else first
        widths.append(width)
    return first


def _first_rows(delimiter: str, head: str, skipped: int) -> Iterator[Header]:
    lines = list(islice(io.StringIO(head, newline=""), skipped, skipped + _MOST_ROWS_ABOVE))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    with suppress(csv.Error):
        for names in reader:
            text = lines[reader.line_num - 1]
            has_spaces = text.count(delimiter) == text.count(delimiter + " ") > 0
            yield Header(names, None, delimiter, has_spaces, skipped + reader.line_num)
