"""Runs an automaton over a long input with numpy, although each step depends on the one before.

The input is divided into *lanes* of equal length, which lie side by side as the columns of an
array. One look-up in the table then takes a step in every lane.

    input   a b c d e f g h i          row 0    a d g
                                       row 1    b e h
                                       row 2    c f i

A lane should start in the state that the lane before it ends in, which is not known yet. So it
guesses, by reading the last few symbols of that lane. An automaton for words soon forgets where it
began, so the guess is nearly always right. Each guess is checked afterwards, and the lanes that
guessed wrongly are run again.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokkit._runtime.arrays import Indices

Grid = NDArray[Any]  # [step, lane]

WARM_UP = 6  # steps


def run(table: NDArray[Any], symbols: Grid, first_state: int) -> Grid:
    """The state after each symbol, where the state after `symbol` is `table[state + symbol]`."""
    entries = np.full(symbols.shape[1], first_state, table.dtype)
    entries[1:] = _sweep(table, symbols[-WARM_UP:, :-1], entries[1:])[-1]
    states = _sweep(table, symbols, entries)

    # Putting a lane right may change its last state, and so show the next lane to be wrong. In a
    # long run of digits under `\d{1,3}`, that goes on through the whole run. So later rounds work
    # out more and more lanes ahead.
    ahead = 0
    while len(lanes := np.flatnonzero(entries[1:] != states[-1, :-1]) + 1):
        if ahead:
            lanes = _with_those_after(lanes, ahead, len(entries))
            entries[lanes] = _entries_in_turn(table, symbols, lanes, states[-1])
        else:
            entries[lanes] = states[-1, lanes - 1]
        columns = _columns(lanes)
        states[:, columns] = _sweep(table, symbols[:, columns], entries[lanes])
        ahead = max(16 * ahead, 8)
    return states


def _sweep(table: NDArray[Any], symbols: Grid, entries: NDArray[Any]) -> Grid:
    if symbols.strides[1] < 0:  # numpy is much slower on rows that run backwards in memory
        return _sweep(table, symbols[:, ::-1], entries[::-1])[:, ::-1]
    states = np.empty(symbols.shape, table.dtype)
    indices = np.empty_like(entries)
    for row, after in zip(symbols, states, strict=True):
        np.add(entries, row, out=indices)
        # No index is out of range. With the default mode, numpy would copy the result once more.
        entries = table.take(indices, out=after, mode="clip")
    return states


def _columns(lanes: Indices) -> Indices | slice:
    """A slice if the lanes follow each other, since numpy need not copy that."""
    return slice(lanes[0], lanes[-1] + 1) if lanes[-1] - lanes[0] < len(lanes) else lanes


def _with_those_after(lanes: Indices, count: int, total: int) -> Indices:
    """The lanes, and the `count` lanes after each of them."""
    numbers = np.arange(lanes[0], min(lanes[-1] + count + 1, total))
    nearest_before = lanes[lanes.searchsorted(numbers, "right") - 1]
    return np.asarray(numbers[numbers - nearest_before <= count])


def _entries_in_turn(
    table: NDArray[Any], symbols: Grid, lanes: Indices, exits: NDArray[Any]
) -> list[int]:
    """The first state of each of `lanes`, given that the other lanes end in `exits`.

    Only a few different first states occur. All the lanes are run once from each of those, and
    going from one lane to the next is then a single look-up.
    """
    symbols, known = symbols[:, _columns(lanes)], exits.tolist()
    exits_from: dict[int, list[int]] = {}
    entries = []
    for index, lane in enumerate(lanes.tolist()):
        entry = known[lane - 1]
        if entry not in exits_from:
            everywhere = np.full(len(lanes), entry, table.dtype)
            exits_from[entry] = _sweep(table, symbols, everywhere)[-1].tolist()
        known[lane] = exits_from[entry][index]
        entries.append(entry)
    return entries
