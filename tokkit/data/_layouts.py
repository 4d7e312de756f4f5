"""The bytes of a shard, in each format. All are little-endian."""

import struct
from dataclasses import dataclass

import numpy as np

from tokkit._runtime.arrays import Indices
from tokkit._runtime.errors import check_choice

FORMATS = ("raw", "llmc", "megatron")


@dataclass(frozen=True)
class Layout:
    format: str
    dtype: str

    @classmethod
    def of(cls, format: str, vocab_size: int) -> "Layout":
        check_choice("format", format, FORMATS)
        if format == "megatron":
            return cls(format, "uint16" if vocab_size < 65_500 else "int32")
        return cls(format, "uint16" if vocab_size <= 65_536 else "uint32")

    def header(self, tokens: int) -> bytes:
        if self.format != "llmc":
            return b""
        magic, version = (20240520, 1) if self.dtype == "uint16" else (20240801, 7)
        return struct.pack("<3i", magic, version, tokens).ljust(1024, b"\0")

    def size(self, tokens: int) -> int:
        return len(self.header(0)) + tokens * np.dtype(self.dtype).itemsize

    def index_size(self, sequences: int) -> int:
        return 42 + 20 * sequences

    def index(self, ends: Indices) -> bytes:
        """Megatron's .idx file, with one sequence a document."""
        lengths, count = np.diff(ends, prepend=0), len(ends)
        code = 8 if self.dtype == "uint16" else 4
        return b"".join(
            [
                struct.pack("<9sQBQQ", b"MMIDIDX\0\0", 1, code, count, count + 1),
                lengths.astype("<i4").tobytes(),
                ((ends - lengths) * np.dtype(self.dtype).itemsize).astype("<i8").tobytes(),
                np.arange(count + 1, dtype="<i8").tobytes(),
            ]
        )
