"""A block: a megabyte or two of text, the unit that readers hand to the splitter.

A block is UTF-8 with *gaps*: bytes that UTF-8 never uses, which stand for the end of a document
or for a special token. A gap is written over the text that it stands for, so nothing has to move,
and many short documents cost no more than one long one.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tokkit._runtime.arrays import Indices, as_array

FIRST_GAP_BYTE = 0xF8
TOKEN = 0xFD  # starts the gap of a special or added token
FILLER = 0xFE  # the rest of a gap
DOCUMENT_END = 0xFF

_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass
class Block:
    data: bytearray
    documents: int  # that end in this block
    source_bytes: int = 0  # of the input as it is stored, for progress
    bad_records: int = 0  # that were skipped
    plain_text: bool = False  # as opposed to records

    @classmethod
    def of(cls, documents: Iterable[str]) -> "Block":
        encoded = [*map(to_utf8, documents), b""]
        return cls(bytearray([DOCUMENT_END]).join(encoded), len(encoded) - 1)

    @classmethod
    def joined(cls, blocks: list["Block"]) -> "Block":
        """Blocks of one kind that follow one another."""
        if len(blocks) == 1:
            return blocks[0]
        return cls(
            bytearray().join(block.data for block in blocks),
            sum(block.documents for block in blocks),
            sum(block.source_bytes for block in blocks),
            sum(block.bad_records for block in blocks),
            blocks[0].plain_text,
        )

    def texts(self) -> list[str]:
        """The documents of a block that holds whole ones."""
        pieces = self.data.replace(bytes([FILLER]), b"").split(bytes([DOCUMENT_END]))
        return [piece.decode() for piece in pieces[:-1]]


def without_surrogates(text: str) -> str:
    return _SURROGATE.sub("\ufffd", text)


def to_utf8(text: str) -> bytes:
    """UTF-8, with U+FFFD for each lone surrogate."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        return without_surrogates(text).encode()


def write_gaps(data: bytearray, starts: Indices, ends: Indices, kind: int) -> None:
    """Overwrite each `data[start:end]` with a gap."""
    lengths = ends - starts
    array = as_array(data)
    array[np.repeat(ends - lengths.cumsum(), lengths) + np.arange(lengths.sum())] = FILLER
    array[starts] = kind
