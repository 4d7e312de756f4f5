"""The formats of shards: the bytes of a shard and of its index. All are little-endian."""

import struct
from bisect import bisect_right
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tokkit._runtime.arrays import Indices
from tokkit._runtime.errors import check_choice

ENDS = np.dtype("<i8")  # An .ends file lists where each document ends, counted in ids.
# A .mask file has a bit for each id of a shard of chats, starting from a byte's lowest. Until it is
# written, that bit travels in the id itself.
TRAINED = np.uint32(1 << 31)

_LLMC_HEADER_BYTES = 1024
_LLMC_UINT16, _LLMC_UINT32 = (20240520, 1), (20240801, 7)  # the magic number and the version

_MEGATRON_UINT16, _MEGATRON_INT32 = 8, 4  # its codes for the dtypes
# The magic string, the version, the dtype's code, the sequences, and the document boundaries.
_MEGATRON_HEADER = struct.Struct("<9sQBQQ")


@dataclass(frozen=True)
class ShardFormat:
    """The raw format, which the others build on: a .bin file of ids, and an .ends file."""

    dtype: str
    index_suffix: ClassVar[str] = "ends"

    def header(self, tokens: int) -> bytes:
        return b""

    def size(self, tokens: int) -> int:
        """The bytes in a shard of this many tokens, which is also where the next id would start."""
        return len(self.header(0)) + tokens * np.dtype(self.dtype).itemsize

    def index_name(self, shard: str) -> str:
        """The file that says where a shard's documents end."""
        return shard.removesuffix("bin") + self.index_suffix

    def index_sizes(self, documents: int) -> tuple[int, ...]:
        """The sizes that the index may have, if this many documents end in the shard."""
        return (documents * ENDS.itemsize,)

    def index(self, ends: Indices, tokens: int) -> bytes:
        return ends.astype(ENDS).tobytes()

    def ends_in(self, index: bytes | memoryview, documents: int) -> Indices:
        return np.frombuffer(index, ENDS, documents)

    def ends_between(self, index: memoryview, documents: int, start: int, stop: int) -> Indices:
        """The ends after `start` and up to `stop`. Only a few entries of the index are read."""
        return between(self.ends_in(index, documents), start, stop)


class Llmc(ShardFormat):
    def header(self, tokens: int) -> bytes:
        magic, version = _LLMC_UINT16 if self.dtype == "uint16" else _LLMC_UINT32
        return struct.pack("<3i", magic, version, tokens).ljust(_LLMC_HEADER_BYTES, b"\0")


class Megatron(ShardFormat):
    """Its .idx file lists sequences, and each document is one sequence.

    After the header come the sequences' lengths, their byte offsets, and the number of the sequence
    at each boundary between documents. A document that goes on in the next shard is a sequence too.
    """

    index_suffix = "idx"

    def index_sizes(self, documents: int) -> tuple[int, ...]:
        counts = documents, documents + 1
        return tuple(_MEGATRON_HEADER.size + 4 * n + 8 * n + 8 * (n + 1) for n in counts)

    def index(self, ends: Indices, tokens: int) -> bytes:
        if not len(ends) or ends[-1] < tokens:
            ends = np.append(ends, tokens)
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

    def ends_in(self, index: bytes | memoryview, documents: int) -> Indices:
        return np.frombuffer(index, "<i4", documents, _MEGATRON_HEADER.size).cumsum(dtype=np.int64)

    def ends_between(self, index: memoryview, documents: int, start: int, stop: int) -> Indices:
        count, size = _MEGATRON_HEADER.unpack_from(index)[3], np.dtype(self.dtype).itemsize
        lengths = np.frombuffer(index, "<i4", documents, _MEGATRON_HEADER.size)
        offsets = np.frombuffer(index, "<i8", documents, _MEGATRON_HEADER.size + 4 * count)

        def end(number: int) -> int:
            return int(offsets.item(number) // size + lengths.item(number))

        low, high = (bisect_right(range(documents), offset, key=end) for offset in (start, stop))
        return np.array(list(map(end, range(low, high))), np.int64)


FORMATS = {"raw": ShardFormat, "llmc": Llmc, "megatron": Megatron, "nanogpt": ShardFormat}


def mask_name(shard: str) -> str:
    return shard.removesuffix("bin") + "mask"


def mask_size(tokens: int) -> int:
    return -(-tokens // 8)


def dtype_for(format: str, vocab_size: int) -> str:
    check_choice("format", format, FORMATS)
    if format == "nanogpt" and vocab_size > 65_536:
        raise ValueError(
            f"nanoGPT reads ids as uint16, so it can't take {vocab_size:,} tokens: use a "
            'vocabulary of at most 65,536, or format="raw"'
        )
    # Megatron's own writer changes to int32 at 65,500. But one of its readers takes the dtype from
    # the vocabulary's size, with this limit, and the other takes it from the index.
    wide = "int32" if format == "megatron" else "uint32"
    return "uint16" if vocab_size <= 65_536 else wide


def between(ends: Indices, start: int, stop: int) -> Indices:
    """Those of the sorted `ends` that are after `start` and up to `stop`."""
    return ends[slice(*ends.searchsorted((start, stop), "right").tolist())]
