"""Names for the kinds of numpy array that the package passes around."""

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]
Ids = NDArray[np.int32]  # token ids
Indices = NDArray[np.int64]  # positions, lengths and counts


def as_array(data: bytes | bytearray) -> Bytes:
    """A view of the bytes, which copies nothing."""
    return np.frombuffer(data, np.uint8)


def distinct(numbers: Indices) -> Indices:
    """Each number once, in order. `np.unique` would first spend 20 ms on importing `numpy.ma`."""
    numbers = np.sort(numbers)
    is_first = np.ones(len(numbers), np.bool_)
    is_first[1:] = numbers[1:] != numbers[:-1]
    return numbers[is_first]
