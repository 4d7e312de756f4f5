"""Reads JSON Lines, which has a record on each line."""

import functools
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from tokkit._corpus.chats import Conversation
from tokkit._corpus.chunks import Chunk, Cuts, count_lines
from tokkit._corpus.files import File
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.records import bad_record, block_of, parse_int, plain_text_advice, text_of
from tokkit._corpus.streams import check_utf8, not_text, open_stream
from tokkit._pretokenize.blocks import Block
from tokkit._pretokenize.masks.bits import pack, positions
from tokkit._runtime.arrays import as_array


@dataclass(frozen=True)
class JsonLines:
    """The `StreamLayout` of a JSON Lines file."""

    options: ReadOptions

    @property
    def cuts(self) -> Cuts:
        return _LineEnds()

    @property
    def document_ends(self) -> None:
        return None

    def count(self, chunk: Chunk) -> int:
        return len(_lines(chunk.data))

    def blocks(self, file: File, chunk: Chunk, skip: int, bom: int) -> list[Block]:
        check_utf8(file, self.options, chunk, bom)
        if not chunk.offset and 0 in chunk.data[:2]:  # as in UTF-16
            raise not_text(file, self.options)
        decode, view = _decoder(self.options), memoryview(chunk.data)
        lines = _lines(chunk.data)[skip:]
        records: list[str | None] = []
        for start, end in lines:
            try:
                records.append(decode(view[start:end]).text)
            except (msgspec.DecodeError, ValueError, RecursionError):
                records.append(self._decode_leniently(file, chunk, start, end))
        if self.options.chats == "whole":
            for record, (start, _) in zip(records, lines, strict=True):
                if isinstance(record, Conversation):
                    record.where = functools.partial(self._where, file, chunk, start)
        offsets = [chunk.offset + start for start, _ in lines]
        return [block_of(records, self.options, file.name, offsets)]

    def _decode_leniently(self, file: File, chunk: Chunk, start: int, end: int) -> str | None:
        """Parse a line that msgspec refused, and return its text, or None if it is to be skipped.

        msgspec is fast, but refuses NaN and lone surrogates, which Python's json module writes.
        """
        # Files that were joined with `cat` can have a byte order mark at the start of any line.
        line = chunk.data[start:end].decode().removeprefix("\ufeff")
        fault: object
        try:
            record = text_of(json.loads(line, parse_int=parse_int(self.options)), self.options)
            if isinstance(record, str):
                return record
            fault = record.fault
        except json.JSONDecodeError as error:
            fault = f"is not a whole JSON value ({error.msg}: column {error.pos + 1})"
        except RecursionError:
            fault = "is nested too deeply"
        if self.options.on_bad == "skip":
            return None
        number = self._line_number(file, chunk, start)
        advice = plain_text_advice(self.options) if number == 1 else ""
        raise bad_record(_line(file, number), fault, advice)

    def _where(self, file: File, chunk: Chunk, start: int) -> str:
        return _line(file, self._line_number(file, chunk, start))

    def _line_number(self, file: File, chunk: Chunk, start: int) -> int:
        return self._lines_before(file, chunk) + count_lines(chunk.data, start) + 1

    def _lines_before(self, file: File, chunk: Chunk) -> int:
        """Only an error needs this, so the file is read again rather than always counted."""
        if chunk.lines_before is not None:
            return chunk.lines_before
        lines, left = 0, chunk.offset
        with open_stream(file, self.options) as stream:
            while left > 0 and (data := stream.read(1 << 20)):
                lines += count_lines(data, left)
                left -= len(data)
        return lines


class _LineEnds:
    """The `Cuts` that are just after each line, which may end with LF, CRLF or CR."""

    longest = None

    @property
    def margin(self) -> int:
        return 1

    def find(self, data: bytes | bytearray, start: int, stop: int, offset: int) -> int | None:
        if (newline := data.find(b"\n", start - 1, stop)) >= 0:
            end = data.find(b"\r", start - 1, max(newline - 1, 0)) + 1 or newline + 1
        else:
            end = data.find(b"\r", start - 1, stop - 1) + 1
        return end if 0 < end < stop else None


def _lines(data: bytearray) -> list[tuple[int, int]]:
    """The start and end of each line that is not blank."""
    is_end = as_array(data) == ord("\n")
    if ord("\r") in data:
        is_end |= as_array(data) == ord("\r")
    ends = [*positions(pack(is_end)).tolist(), len(data)]
    spans = zip([0, *(end + 1 for end in ends)], ends, strict=False)
    # A first byte above the space (32) shows that a line isn't blank, without copying the line.
    return [(a, b) for a, b in spans if a < b and (data[a] > 32 or data[a:b].strip())]


def _line(file: File, number: int) -> str:
    return f"{file.path}, line {number},"


def _decoder(options: ReadOptions) -> Callable[[memoryview], Any]:
    """A function that gives a line's document as `.text`, or raises `ValueError`."""
    key, *others = options.columns
    # msgspec doesn't allow quotes, backslashes or control characters in a field's name.
    is_simple = key.isprintable() and not {'"', "\\", "."} & set(key)
    if not others and is_simple and options.chats != "whole":
        return _decoder_of_one_field(key)

    def decode(line: memoryview) -> _Text:
        if not isinstance(text := text_of(msgspec.json.decode(line), options), str):
            raise ValueError(text.fault)
        return _Text(text)

    return decode


@functools.cache
def _decoder_of_one_field(key: str) -> Callable[[memoryview], Any]:
    """It skips the other fields, which is faster than parsing them."""
    record = msgspec.defstruct("Record", [("text", str)], rename={"text": key}, gc=False)
    return msgspec.json.Decoder(record).decode


@dataclass
class _Text:
    text: str
