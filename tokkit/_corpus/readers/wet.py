"""Reads Common Crawl's WET files, which are WARC files with the text of a page in each record."""

import io
from collections.abc import Iterator
from typing import Any

from tokkit._corpus.files import File, ForwardReader
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.records import BadRecord, Record, damaged, too_long
from tokkit._corpus.streams import Stream
from tokkit._runtime import limits
from tokkit._runtime.errors import DataError, import_extra

_ABOUT_THE_CRAWL = ("warcinfo", "metadata", "request")
_LONGEST_HEADER = 1 << 20


def records(file: File, options: ReadOptions, stream: Stream) -> Iterator[Record]:
    """warcio's own iterator passes over a record that is cut off, so we use only its parser."""
    loader = import_extra("warcio.recordloader", "wet", "WET files")
    parser = loader.ArcWarcRecordLoader(arc2warc=False)
    source = _LimitedReader(io.BufferedReader(ForwardReader(stream.read), 1 << 16))
    number = 0
    while line := source.start_record():
        number += 1
        where = f"{file.path}, WARC record {number},"
        try:
            header = parser.parse_record_stream(source, line, "warc", no_record_parse=True)
        except (loader.ArchiveLoadFailed, EOFError):
            raise damaged(where, "WET", "it doesn't start with a WARC header") from None
        content = _content(where, header, source)
        if header.rec_type == "conversion":
            try:
                yield content.decode(options.encoding, options.errors)
            except UnicodeDecodeError as error:
                fault = (
                    f"is not valid {options.encoding} at byte {error.start}. To keep such pages, "
                    'use Corpus(errors="replace") or --errors replace'
                )
                yield BadRecord(fault, where)
        elif header.rec_type not in _ABOUT_THE_CRAWL:
            raise DataError(
                f"{where} is of the type {header.rec_type!r}, so it is not a page's text: use the "
                "crawl's .warc.wet.gz files"
            )


class _LimitedReader:
    """Limits how much the parser may read as one record's header."""

    def __init__(self, stream: io.BufferedIOBase) -> None:
        self.read, self._stream, self._left = stream.read, stream, 0

    def start_record(self) -> bytes:
        """The next line that is not blank, or b"" at the end."""
        while (line := self._stream.readline(_LONGEST_HEADER)).isspace():
            pass
        self._left = _LONGEST_HEADER
        return line

    def readline(self) -> bytes:
        line = self._stream.readline(self._left)
        self._left -= len(line)
        return line


def _content(where: str, header: Any, source: _LimitedReader) -> bytes:
    length = header.rec_headers.get_header("Content-Length") or ""
    if not length.isdecimal() or len(length) > 18:
        raise damaged(where, "WET", "it has no Content-Length")
    if int(length) > limits.MAX_BLOCK_SIZE:
        raise too_long(where)
    content = source.read(int(length))
    if len(content) < int(length) or not source.readline().isspace():
        raise damaged(where, "WET", "its text doesn't have the stated length")
    return content
