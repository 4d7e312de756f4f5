"""Replaces many parts of a block at once."""

import numpy as np
from numpy.typing import NDArray

from tokkit._runtime.arrays import Bytes, Indices, as_array


def spliced(
    data: bytearray, starts: Indices, ends: Indices, lengths: Indices, new: Bytes
) -> bytearray:
    """Replace each `data[start:end]` with the next `length` bytes of `new`.

    The parts are in order and don't overlap. This may overwrite `data`.
    """
    old_lengths = ends - starts
    if np.array_equal(old_lengths, lengths):
        as_array(data)[places_in(starts, lengths)] = new
        return data
    kept = np.append(starts, len(data)) - np.append(0, ends)
    stays = as_array(data)[_flags(kept, old_lengths)] if old_lengths.any() else as_array(data)
    if not len(new):
        return bytearray(stays.data)
    result, is_kept = bytearray(len(stays) + len(new)), _flags(kept, lengths)
    as_array(result)[is_kept] = stays
    as_array(result)[~is_kept] = new
    return result


def replaced(data: bytearray, starts: Indices, ends: Indices, new: str) -> bytearray:
    """`spliced`, where each part becomes the same text."""
    encoded = new.encode()
    lengths = np.full(len(starts), len(encoded))
    return spliced(data, starts, ends, lengths, as_array(encoded * len(starts)))


def places_in(starts: Indices, lengths: Indices) -> Indices:
    """All the places from each start on, for its length."""
    ends = lengths.cumsum()
    places: Indices = np.repeat(starts + lengths - ends, lengths)
    places += np.arange(len(places))
    return places


def _flags(true_runs: Indices, false_runs: Indices) -> NDArray[np.bool_]:
    """Runs of True and False in turn, with these lengths."""
    runs = np.empty(len(true_runs) + len(false_runs), np.int64)
    flags = np.zeros(len(runs), np.bool_)
    runs[::2], runs[1::2], flags[::2] = true_runs, false_runs, True
    return flags.repeat(runs)
