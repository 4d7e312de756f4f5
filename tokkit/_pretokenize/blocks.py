"""A block: a megabyte or two of text, which a reader hands to the splitter at once.

A block is UTF-8 with *gaps*. A gap is made of bytes that UTF-8 never uses, and stands for the end
of a document or for an added token. It is written over the text that it replaces, so nothing has to
move, and many short documents cost no more than one long one. With the special token `<s>`, the
documents "a<s>b" and "c" become:

    a  TOKEN FILLER FILLER  b  DOCUMENT_END  c  DOCUMENT_END
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from tokkit._kernels.common.utf8 import join_utf8
from tokkit._pretokenize.fragments import Start
from tokkit._pretokenize.unicode import to_utf8
from tokkit._runtime import limits
from tokkit._runtime.arrays import Indices, as_array

FIRST_GAP_BYTE = 0xF8
BREAK = 0xFC  # a gap that only divides the text, and gets no id
TOKEN = 0xFD  # the first byte of an added token's gap
FILLER = 0xFE  # the other bytes of any gap
DOCUMENT_END = 0xFF

_MOST_BLOCKS_FOR_KERNEL = 2
_GAPS = re.compile("([\udcf8-\udcff]+)")  # as the error handler "surrogateescape" decodes them


@dataclass
class Block:
    data: bytearray
    documents: int  # how many end in this block
    source_bytes: int = 0  # how much of the stored input it came from, for progress
    bad_records: int = 0  # how many were skipped
    plain_text: bool = False  # whether it came from a plain-text file, and not from records
    start: Start = Start.DOCUMENT  # or AT_CUT, if it continues the document of the block before

    @classmethod
    def of(cls, documents: Iterable[str]) -> "Block":
        texts = tuple(documents)
        # The kernel lets other threads run, but would need too much memory for a huge document.
        is_usual = sum(map(len, texts)) <= _MOST_BLOCKS_FOR_KERNEL * limits.BLOCK_SIZE
        data = join_utf8(texts, DOCUMENT_END) if is_usual else None
        if data is None:
            data = bytearray([DOCUMENT_END]).join([*map(to_utf8, texts), b""])
        return cls(data, len(texts))

    @classmethod
    def joined(cls, blocks: list["Block"]) -> "Block":
        """One block for several that follow one another, and of which each `can_join` the next."""
        if len(blocks) == 1:
            return blocks[0]
        return replace(
            blocks[0],
            data=bytearray().join(block.data for block in blocks),
            documents=sum(block.documents for block in blocks),
            source_bytes=sum(block.source_bytes for block in blocks),
            bad_records=sum(block.bad_records for block in blocks),
        )

    def can_join(self, other: "Block") -> bool:
        """An empty block can't come first, because its `start` would hide that of the next."""
        same_kind = type(self) is type(other) and self.plain_text == other.plain_text
        return same_kind and bool(self.data)

    def texts(self) -> list[str]:
        """The documents as strings. The block must hold whole documents."""
        documents = self.data.replace(bytes([FILLER]), b"").split(bytes([DOCUMENT_END]))
        return [document.decode() for document in documents[:-1]]


def text_and_gaps(data: bytes | bytearray) -> list[str]:
    """The block as text, gaps, text, ..., text. A string of gaps has a character for each byte."""
    return _GAPS.split(data.decode("utf-8", "surrogateescape"))


def write_gaps(data: bytearray, starts: Indices, ends: Indices, kind: int) -> None:
    """Overwrite each `data[start:end]` with a gap whose first byte is `kind`."""
    lengths = ends - starts
    array = as_array(data)
    array[np.repeat(ends - lengths.cumsum(), lengths) + np.arange(lengths.sum())] = FILLER
    array[starts] = kind
