"""Reads JSON that is one array of records, or records over several lines, a record at a time.

Python's json module parses each record. ijson could stream them too, but it refuses NaN, joins a
lone surrogate with the escape after it into a wrong character, and gives no line for an error.
"""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import count

from tokkit._corpus.files import File
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.records import Record, parse_int, text_of, too_long
from tokkit._corpus.streams import Stream, undecodable
from tokkit._runtime import limits
from tokkit._runtime.errors import DataError

_SPACE = re.compile(r"[ \t\r\n]*")
# A parse error this close to the end of the text in memory may only mean that more must be read.
_LONGEST_SCALAR = 1024


def records(file: File, options: ReadOptions, stream: Stream) -> Iterator[Record]:
    return (text_of(record, options) for record in _Parser(file, options, stream).records())


class _Parser:
    """Yields the records, while holding only a little of the file in memory."""

    def __init__(self, file: File, options: ReadOptions, stream: Stream) -> None:
        self._file, self._options, self._stream = file, options, stream
        self._utf8 = codecs.getincrementaldecoder("utf-8")()
        self._decode = json.JSONDecoder(parse_int=parse_int(options)).raw_decode
        self._text, self._at = "", 0  # the text in memory, and how much of it has been parsed
        self._bytes_read, self._lines_dropped = stream.bom, 0

    def records(self) -> Iterator[object]:
        if self._peek() != "[":
            while self._peek():
                yield self._value()
            return
        self._at += 1
        for index in count():
            if self._peek() == "]":
                break
            if index:
                self._expect(",")
            yield self._value()
        self._at += 1
        if self._peek():
            raise self._broken("more text follows the array", self._at)

    def _peek(self) -> str:
        """Move to the next character that is not whitespace, and return it, or "" at the end."""
        while True:
            if space := _SPACE.match(self._text, self._at):
                self._at = space.end()
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _expect(self, character: str) -> None:
        if self._peek() != character:
            raise self._broken(f"expected {character!r}", self._at)
        self._at += 1

    def _value(self) -> object:
        self._peek()
        while True:
            try:
                value, end = self._decode(self._text, self._at)
                # A number near the end of the text may be incomplete, as "1e+5" is after "1e+".
                if end + 2 < len(self._text) or not self._read_more():
                    self._at = end
                    return value
            except json.JSONDecodeError as error:
                near_end = error.pos > len(self._text) - _LONGEST_SCALAR
                if not ((near_end or error.msg.startswith("Unterminated")) and self._read_more()):
                    raise self._broken(error.msg, error.pos) from None
            except RecursionError:
                raise self._broken("nested too deeply", self._at) from None

    def _read_more(self) -> bool:
        """Read more text, and return whether there was any.

        The unparsed text about doubles each time, so a long record is parsed only a few times.
        """
        held, limit = len(self._text) - self._at, limits.MAX_BLOCK_SIZE
        if held > limit:
            raise too_long(self._where(self._at))
        data = self._stream.read(max(limits.BLOCK_SIZE, min(held, limit - held)))
        self._bytes_read += len(data)
        try:
            more = self._utf8.decode(data, final=not data)
        except UnicodeDecodeError as error:
            raise undecodable(self._file, self._options, error, self._bytes_read) from None
        if data:
            self._lines_dropped += self._text.count("\n", 0, self._at)
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(data)

    def _where(self, at: int) -> str:
        line = self._lines_dropped + self._text.count("\n", 0, at) + 1
        return f"{self._file.path}, line {line},"

    def _broken(self, fault: str, at: int) -> DataError:
        return DataError(
            f"{self._where(at)} is cut off or is not JSON with one array or a series of records "
            f"({fault}): fix the file, or fetch it again"
        )
