"""Replaces many parts of a block at once."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tokkit._runtime.arrays import Bytes, Indices, as_array

# With fewer parts than one in this many bytes, copying what lies between them one by one is best.
_SPARSE = 400


def spliced(
    data: bytearray, starts: Indices, ends: Indices, lengths: Indices, new: Bytes
) -> bytearray:
    """Replace each `data[start:end]` with the next `length` bytes of `new`.

    The parts are in order and don't overlap. This may overwrite `data`.
    """
    growth = lengths - (ends - starts)
    if not growth.any():
        as_array(data)[places_in(starts, lengths)] = new
        return data
    if len(starts) * _SPARSE < len(data):
        return _joined(data, starts.tolist(), ends.tolist(), lengths.cumsum().tolist(), new)
    # Each part keeps as many of its bytes as it has room for. They are overwritten at the end.
    block, shifts = as_array(data), growth.cumsum()
    new_starts = starts + shifts - growth
    if len(shrinking := np.flatnonzero(growth < 0)):
        block = block[_all_but(len(block), starts[shrinking], -growth[shrinking])]
    result = bytearray(len(data) + shifts.item(-1))
    if len(growing := np.flatnonzero(growth > 0)):
        as_array(result)[_all_but(len(result), new_starts[growing], growth[growing])] = block
    else:
        as_array(result)[:] = block
    as_array(result)[places_in(new_starts, lengths)] = new
    return result


def replaced(data: bytearray, starts: Indices, ends: Indices, new: str) -> bytearray:
    """`spliced`, where each part becomes the same text."""
    encoded = new.encode()
    lengths = np.full(len(starts), len(encoded))
    return spliced(data, starts, ends, lengths, as_array(encoded * len(starts)))


def places_in(starts: Indices, lengths: Indices) -> Indices:
    """All the places from each start on, for its length. `np.repeat` would hold the GIL."""
    if not lengths.all():
        starts, lengths = starts[lengths > 0], lengths[lengths > 0]
    ends = lengths.cumsum()
    if not len(ends) or ends[-1] == len(ends):
        return starts
    steps = np.ones(ends[-1], np.int64)
    steps[0], steps[ends[:-1]] = starts[0], np.diff(starts) - lengths[:-1] + 1
    return np.cumsum(steps, out=steps)


def _all_but(size: int, starts: Indices, lengths: Indices) -> NDArray[np.bool_]:
    flags = np.ones(size, np.bool_)
    flags[places_in(starts, lengths)] = False
    return flags


def _joined(
    data: bytearray, starts: list[int], ends: list[int], new_ends: list[int], new: Bytes
) -> bytearray:
    old, others = memoryview(data), new.tobytes()
    parts: list[bytes | memoryview] = [b""] * (2 * len(starts) + 1)
    parts[::2] = [
        old[end:start] for end, start in zip([0, *ends], [*starts, len(old)], strict=True)
    ]
    parts[1::2] = [others[start:end] for start, end in pairwise([0, *new_ends])]
    return bytearray().join(parts)
