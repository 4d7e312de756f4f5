"""Turns a pattern's automata into the tables that `lanes.run` takes, which read two bytes a step.

A look-up costs numpy the same whatever it does, so reading two bytes at once halves the time.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokkit._pretokenize.automata.alphabet import Alphabet
from tokkit._pretokenize.automata.machines import AT_END, AT_START, Machines, number_rows
from tokkit._pretokenize.automata.syntax import Unsupported
from tokkit._runtime.arrays import Indices

MAX_TABLE_SIZE = 1 << 23
MARKS = 4  # A step's two bytes can each start a word or not. The first byte has the low bit.


class Stage(NamedTuple):
    """The tables of one pattern. In both, a row belongs to a result of the backward automaton.

    That result is its state, together with what the forward automaton must do with the two bytes.
    It is stored as the index where its row starts. A forward state is stored times `MARKS`, plus
    the word starts that it has just found.
    """

    backward: NDArray[Any]  # [the result after the two bytes + their symbol]
    forward: NDArray[Any]  # [their backward result + the forward state before them]
    at_end: int  # the backward result to start from


class Tables(NamedTuple):
    # By two bytes, read as a little-endian number. A later pattern of a chain adds the word starts
    # of the pattern before it to these symbols.
    symbols: NDArray[Any]
    stages: list[Stage]


def build_tables(chain: list[Machines], alphabet: Alphabet) -> Tables:
    marks = MARKS if len(chain) > 1 else 1
    _check_size(max(len(each.backward) for each in chain) * alphabet.symbols**2 * marks)
    steps = [_two_byte_steps(each, alphabet, marks) for each in chain]

    # Most pairs of bytes act like some other pair. Joining those keeps the tables small.
    by_pair = np.hstack([each.results.reshape(alphabet.symbols**2, -1) for each in steps])
    kept, symbol_of_pair = _distinct_rows(by_pair)
    width = max(len(kept) * marks, *(MARKS * each.forward.shape[1] for each in steps))
    size = _check_size(width * max(len(each.states) for each in steps))
    dtype = np.uint16 if size <= 1 << 16 else np.uint32

    def padded(table: Indices) -> NDArray[Any]:
        return np.pad(table.astype(dtype), [(0, 0), (0, width - table.shape[1])]).ravel()

    stages = []
    for results, states, forward in steps:
        by_state = results[kept].reshape(len(kept) * marks, -1).T * width
        at_end = int(np.flatnonzero(states == AT_END)[0]) * width
        stages.append(Stage(padded(by_state[states]), padded(forward.repeat(MARKS, 1)), at_end))
    of_byte = alphabet.symbol_of_byte.astype(np.int64)
    symbols = symbol_of_pair[of_byte * alphabet.symbols + of_byte[:, None]] * marks
    return Tables(symbols.ravel().astype(dtype), stages)


class _Steps(NamedTuple):
    results: Indices  # [two symbols, earlier word starts, backward state]
    states: Indices  # the backward state of each result
    forward: Indices  # [result, forward state], as `Stage` stores it


def _two_byte_steps(machines: Machines, alphabet: Alphabet, marks: int) -> _Steps:
    back, action = _one_byte_back(machines, alphabet)
    after, starts_word = _one_byte_forward(machines)
    symbols, actions = alphabet.symbols, len(after)
    first, second, mark, state = np.ix_(*map(range, (symbols, symbols, marks, len(back))))
    middle = back[state, second, mark >> 1]
    states = back[middle, first, mark & 1]
    both = action[middle, first, mark & 1] * actions + action[state, second, mark >> 1]

    # Work out what each pair of actions that occurs does to each forward state.
    pairs, pair_numbers = np.unique(both, return_inverse=True)
    _check_size(len(pairs) * after.shape[1])
    one, two = np.divmod(pairs, actions)
    between = two[:, None], after[one]
    effects = MARKS * after[between] + starts_word[one] + 2 * starts_word[between]
    kept, effect_numbers = _distinct_rows(effects)

    keys = effect_numbers[pair_numbers.ravel()] * len(back) + states.ravel()
    distinct, results = np.unique(keys, return_inverse=True)
    effect, state_of_result = np.divmod(distinct, len(back))
    return _Steps(results.reshape(symbols**2, marks, -1), state_of_result, effects[kept[effect]])


def _one_byte_back(machines: Machines, alphabet: Alphabet) -> tuple[Indices, Indices]:
    """The next backward state, and the row of `_one_byte_forward` for this byte.

    Both are by [backward state, symbol, whether an earlier pattern starts a word here].
    """
    states = len(machines.backward)
    # A gap, and a word start of an earlier pattern, both end the text before them.
    back = np.full((states, alphabet.symbols, 2), AT_END)
    back[:, : alphabet.classes, 0] = machines.backward
    back[:, alphabet.skip, 0] = range(states)
    action = np.empty_like(back)
    action[:, : alphabet.classes] = machines.backward[..., None] + [0, states]
    action[:, alphabet.gap], action[:, alphabet.skip] = 2 * states, 2 * states + 1
    return back, action


def _one_byte_forward(machines: Machines) -> tuple[Indices, Indices]:
    """The next forward state, and whether a word starts, by [action, forward state].

    The actions are: a character with each backward state; the same where an earlier pattern starts
    a word; the start of a gap; and a byte to skip.
    """
    count = len(machines.forward)
    afresh = machines.forward[[AT_START] * count].T
    after = np.vstack([machines.forward.T, afresh, np.full(count, AT_START), np.arange(count)])
    starts_word = np.ones_like(after)
    starts_word[: len(afresh)], starts_word[-1] = machines.starts_word.T, 0
    return after, starts_word


def _distinct_rows(rows: Indices) -> tuple[Indices, Indices]:
    """The index of one row of each kind, and each row's kind."""
    kinds = number_rows(rows)
    return np.unique(kinds, return_index=True)[1], kinds


def _check_size(size: int) -> int:
    if size > MAX_TABLE_SIZE:
        raise Unsupported(f"tables of over {MAX_TABLE_SIZE:,} entries")
    return size
