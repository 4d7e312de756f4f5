"""The bytes of a shard, in each format. All are little-endian."""

import struct
from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from tokkit._runtime.arrays import Indices
from tokkit._runtime.errors import check_choice

FORMATS = ("raw", "llmc", "megatron", "nanogpt")
ENDS = np.dtype("<i8")  # An .ends file lists where each document ends, counted in ids.

_LLMC_HEADER_BYTES = 1024
_LLMC_UINT16, _LLMC_UINT32 = (20240520, 1), (20240801, 7)  # the magic number and the version

_MEGATRON_UINT16, _MEGATRON_INT32 = 8, 4  # its codes for the dtypes
# The magic string, the version, the dtype's code, the sequences, and the document boundaries.
_MEGATRON_HEADER = struct.Struct("<9sQBQQ")


@dataclass(frozen=True)
class Layout:
    format: str
    dtype: str

    @classmethod
    def of(cls, format: str, vocab_size: int) -> "Layout":
        check_choice("format", format, FORMATS)
        if format == "nanogpt" and vocab_size > 65_536:
            raise ValueError(
                f"nanoGPT reads ids as uint16, so it can't take {vocab_size:,} tokens: use a "
                'vocabulary of at most 65,536, or format="raw"'
            )
        # Megatron's own writer changes to int32 at 65,500. But one of its readers takes the dtype
        # from the vocabulary's size, with this limit, and the other takes it from the index.
        wide = "int32" if format == "megatron" else "uint32"
        return cls(format, "uint16" if vocab_size <= 65_536 else wide)

    def header(self, tokens: int) -> bytes:
        if self.format != "llmc":
            return b""
        magic, version = _LLMC_UINT16 if self.dtype == "uint16" else _LLMC_UINT32
        return struct.pack("<3i", magic, version, tokens).ljust(_LLMC_HEADER_BYTES, b"\0")

    def size(self, tokens: int) -> int:
        """The bytes in a shard of this many tokens, which is also where the next id would start."""
        return len(self.header(0)) + tokens * np.dtype(self.dtype).itemsize

    def index_name(self, shard: str) -> str:
        """The file that says where a shard's documents end."""
        return shard.removesuffix("bin") + ("idx" if self.format == "megatron" else "ends")

    def index_sizes(self, documents: int) -> tuple[int, ...]:
        """Megatron's may have one more entry, for a document that goes on in the next shard."""
        if self.format != "megatron":
            return (documents * ENDS.itemsize,)
        return self._megatron_size(documents), self._megatron_size(documents + 1)

    def index(self, ends: Indices, tokens: int) -> bytes:
        if self.format != "megatron":
            return ends.astype(ENDS).tobytes()
        is_open = not len(ends) or ends[-1] < tokens
        return self._megatron_index(np.append(ends, tokens) if is_open else ends)

    def ends_in(self, index: bytes) -> Indices:
        if self.format != "megatron":
            return np.frombuffer(index, ENDS)
        count = _MEGATRON_HEADER.unpack_from(index)[3]
        return np.frombuffer(index, "<i4", count, _MEGATRON_HEADER.size).cumsum(dtype=np.int64)

    def megatron_ends_between(
        self, index: memoryview, documents: int, start: int, stop: int
    ) -> Indices:
        """The ends after `start` and up to `stop`, from a look at only a few entries."""
        count, size = _MEGATRON_HEADER.unpack_from(index)[3], np.dtype(self.dtype).itemsize
        lengths = np.frombuffer(index, "<i4", documents, _MEGATRON_HEADER.size)
        offsets = np.frombuffer(index, "<i8", documents, _MEGATRON_HEADER.size + 4 * count)

        def end(number: int) -> int:
            return int(offsets.item(number) // size + lengths.item(number))

        low, high = (bisect_right(range(documents), place, key=end) for place in (start, stop))
        return np.array(list(map(end, range(low, high))), np.int64)

    def _megatron_size(self, sequences: int) -> int:
        return _MEGATRON_HEADER.size + 4 * sequences + 8 * sequences + 8 * (sequences + 1)

    def _megatron_index(self, ends: Indices) -> bytes:
        """Megatron's .idx file for documents that end at `ends`. Each document is one sequence.

        After the header come the sequences' lengths, their byte offsets, and the number of the
        sequence at each boundary between documents.
        """
        lengths, count = np.diff(ends, prepend=0), len(ends)
        code = _MEGATRON_UINT16 if self.dtype == "uint16" else _MEGATRON_INT32
        return b"".join(
            [
                _MEGATRON_HEADER.pack(b"MMIDIDX\0\0", 1, code, count, count + 1),
                lengths.astype("<i4").tobytes(),
                ((ends - lengths) * np.dtype(self.dtype).itemsize).astype("<i8").tobytes(),
                np.arange(count + 1, dtype="<i8").tobytes(),
            ]
        )
