"""Reads CSV and TSV, which have a header and then a record in each row."""

import codecs
import functools
import importlib.util
import re
from collections.abc import Iterator
from typing import Any

from tokkit._corpus.chats import LAYOUTS, with_parsed_sides
from tokkit._corpus.files import File, ForwardReader
from tokkit._corpus.formats import HEADER_BYTES, Header, delimiter_in_every_row, find_header
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.records import (
    BadRecord,
    Record,
    join_fields,
    plain_text_advice,
    text_of,
    too_long,
)
from tokkit._corpus.streams import Stream, not_text, undecodable
from tokkit._runtime import limits
from tokkit._runtime.errors import DataError

_LINE = re.compile(r"[^\r\n]*+\r?\n?")
_REST_OF_FIELD_AND_LINE = re.compile(rf'([^"]*+(?:""[^"]*+)*+)({_LINE.pattern})')
_DOUBLED_QUOTE = re.compile('""')  # It finds them faster than `str.replace` does.
_PLACEHOLDER = "\ud800"  # a surrogate, which no decoded text has


def records(file: File, options: ReadOptions, stream: Stream) -> Iterator[Record]:
    source = ForwardReader(stream.read)
    try:
        yield from _records(file, options, source)
    except UnicodeDecodeError as error:
        raise undecodable(file, options, error, stream.bom + source.tell()) from None


def _records(file: File, options: ReadOptions, source: ForwardReader) -> Iterator[Record]:
    head = source.peek(HEADER_BYTES).decode(errors="replace")
    if not head.strip():
        return
    header, csv = _header(head, file.format, options), _csv()
    feeder = _LineFeeder(file, source)
    lines = iter(feeder)
    for _ in range(header.lines or 1):  # A wrong encoding shows here, before a missing column.
        next(lines, None)
        feeder.end_row()
    if header.columns is None:
        if "\0" in head:
            raise not_text(file, options)
        raise DataError(header.no_column_message(file.path, options) + plain_text_advice(options))
    is_auto_format, has_one_column = options.format == "auto", len(header.names) == 1
    if is_auto_format and has_one_column and (delimiter := delimiter_in_every_row(head, header)):
        raise DataError(
            f"{file.path} has one column in its header, but {delimiter!r} in every row. If the "
            "rows have several columns, correct the header. If not, set "
            f'Corpus(format="{file.format}") or --input-format {file.format}'
        )
    has_tabs = file.format == "tsv" if has_one_column else header.delimiter == "\t"
    rows = csv.reader(
        lines,
        delimiter=header.delimiter,
        skipinitialspace=header.has_spaces,
        quoting=csv.QUOTE_NONE if file.format == "plain-tsv" else csv.QUOTE_MINIMAL,
        strict=True,
    )
    names, columns = header.names, header.columns
    keys = [name.strip().lower() if not options.names_key else name.strip() for name in names]
    holds_chats = options.chat_keys(keys) is not None
    width = max(at for at, name in enumerate(names) if name or at in columns) + 1
    try:
        for row in rows:
            if feeder.has_line_break:
                row = feeder.completed(row)
                if is_auto_format and has_tabs and feeder.each_line_has(width):
                    raise DataError(
                        f"{feeder.where()} has a quote that joins lines, though each line has all "
                        "the columns. If quotes are just text in this file, set "
                        'Corpus(format="plain-tsv") or --input-format plain-tsv. If they enclose '
                        "fields, set it to tsv"
                    )
            if len(row) < width or any(row[width:]):
                if any(map(str.strip, row)):
                    # Finding the line takes time, so it is left out where it won't be shown.
                    where = feeder.where() if options.on_bad == "raise" else None
                    yield BadRecord(_wrong_width(row, width), where)
            # Spreadsheets end with rows of empty cells, and joined files repeat the header.
            elif len(names) == 1 or (any(row) and not _is_header(row, names)):
                if holds_chats:
                    yield text_of(with_parsed_sides(dict(zip(keys, row, strict=False))), options)
                else:
                    yield join_fields([row[at] for at in columns], options)
            elif any(row) and any(row[at].lstrip("\ufeff") != names[at] for at in columns):
                raise DataError(
                    f"{feeder.where()} is a header with the columns in another order, as when "
                    "files are joined: give those files one by one"
                )
            feeder.end_row()
    except csv.Error:
        advice = "write each quote inside a quoted field twice (in Spark, set `escape` to a quote)"
        if header.delimiter == "\t" or file.format == "tsv":
            advice += (
                ', or if quotes are just text in this file, use Corpus(format="plain-tsv") or '
                "--input-format plain-tsv"
            )
        raise DataError(
            f"{feeder.where()} has a quoted field that is cut off or doesn't end at a delimiter: "
            f"{advice}"
        ) from None


def _header(head: str, format: str, options: ReadOptions) -> Header:
    """The header with the text or a chat, or else one for an error's message."""
    header = find_header(head, format, options.columns)
    if options.names_key or (header.columns is not None and options.chats != "whole"):
        return header
    others = (find_header(head, format, keys) for keys in LAYOUTS)
    return next(
        (each for each in others if each.columns is not None), header._replace(columns=None)
    )


class _LineFeeder:
    """Gives the csv module its lines. It keeps the text from the start of the current row on.

    That module asks for a second line of a row only inside a quoted field, and it copies a field
    slowly, character by character. So it gets a placeholder for all the rest of that field, and
    `completed` puts the text back.
    """

    def __init__(self, file: File, source: ForwardReader) -> None:
        self._path, self._source = file.path, source
        self._decode = codecs.getincrementaldecoder("utf-8")().decode
        self._text, self._row_start, self._at, self._lines_dropped = "", 0, 0, 0
        self._rests: list[str] = []  # what the current row's placeholders stand for

    def __iter__(self) -> Iterator[str]:
        while True:
            pattern = _LINE if self._at == self._row_start else _REST_OF_FIELD_AND_LINE
            match = pattern.match(self._text, self._at)
            assert match is not None
            if match.end() == len(self._text) and self._read_more():
                continue
            if match.end() == self._at:
                return
            self._at = match.end()
            if pattern is _LINE:
                yield match[0]
            else:
                self._rests.append(_DOUBLED_QUOTE.sub('"', match[1]))
                yield _PLACEHOLDER + match[2]

    @property
    def has_line_break(self) -> bool:
        return bool(self._rests)

    def each_line_has(self, width: int) -> bool:
        """Whether the current row would be several whole rows of TSV, if quotes meant nothing."""
        lines = _LINE.finditer(self._text, self._row_start, self._at)
        return all(line[0].count("\t") >= width - 1 for line in lines if line[0].strip())

    def completed(self, row: list[str]) -> list[str]:
        rests, self._rests = iter(self._rests), []
        return [cell[:-1] + next(rests) if cell.endswith(_PLACEHOLDER) else cell for cell in row]

    def end_row(self) -> None:
        self._row_start = self._at

    def where(self) -> str:
        return f"{self._path}, line {self._lines_before_row() + 1},"

    def _lines_before_row(self) -> int:
        ends = (self._text.count(end, 0, self._row_start) for end in "\n\r")
        return self._lines_dropped + next(filter(None, ends), 0)

    def _read_more(self) -> bool:
        """The text about doubles each time, so a long row is searched only a few times."""
        held = len(self._text) - self._row_start
        if held > (longest := limits.MAX_BLOCK_SIZE // 4):  # csv takes 4 bytes for a character.
            raise too_long(self.where(), f"{longest:,} characters, or a quote that isn't closed")
        data = self._source.read(max(limits.BLOCK_SIZE // 8 + 1, min(held, longest - held + 1)))
        more = self._decode(data, final=not data)
        if data:
            self._lines_dropped = self._lines_before_row()
            self._text = self._text[self._row_start :] + more
            self._at, self._row_start = self._at - self._row_start, 0
        return bool(data)


def _is_header(row: list[str], names: list[str]) -> bool:
    return row[-1] in names and sorted([row[0].lstrip("\ufeff"), *row[1:]]) == sorted(names)


def _wrong_width(row: list[str], width: int) -> str:
    return (
        f"has {len(row)} field{'s' * (len(row) != 1)}, and the header has {width}. Put quotes "
        "around a field that holds the delimiter or a line break"
    )


@functools.cache
def _csv() -> Any:
    """A second instance of the csv module's core, with no limit on the length of a field.

    `csv` refuses a field of over 131,072 characters, and can raise that limit only for the whole
    process, which would change the behaviour of the program that calls us.
    """
    spec = importlib.util.find_spec("_csv")
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(2**31 - 1)
    return module
