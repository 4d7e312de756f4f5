"""Turns a pattern's automata into the tables that `lanes.run` takes, which read two bytes a step.

A look-up costs numpy the same whatever it does, so reading two bytes at once halves the time.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tokkit._pretokenize.automata.alphabet import Alphabet
from tokkit._pretokenize.automata.machines import AT_END, AT_START, Machines, number_rows
from tokkit._pretokenize.automata.nfa import Unsupported
from tokkit._runtime.arrays import Indices

MAX_TABLE_SIZE = 1 << 23
MARKS = 4  # A step's two bytes can each start a word or not. The first byte has the low bit.
_MOST_JOINED = 64  # forward states of patterns that are joined into one stage


class Stage(NamedTuple):
    """The tables of one pattern. In both, a row belongs to a result of the backward automaton.

    That result is its state, together with what the forward automaton must do with the two bytes.
    It is stored as the index where its row starts. A forward state is stored times `MARKS`, plus
    the word starts that it has just found.
    """

    # By [the result after the two bytes + their symbol]. It is None if the pattern never has to
    # look ahead. `forward` then has a row of `width` entries for each symbol.
    backward: NDArray[Any] | None
    forward: NDArray[Any]  # by [the two bytes' backward result + the forward state before them]
    at_end: int  # the backward result to start from
    width: int


class Tables(NamedTuple):
    # By two bytes, read as a little-endian number. A later stage adds the word starts of the stage
    # before it to these symbols.
    symbols: NDArray[Any]
    stages: list[Stage]


class _Steps(NamedTuple):
    results: Indices  # by [two symbols, earlier word starts, backward state]
    states: Indices  # the backward state of each result
    forward: Indices  # by [result, forward state], and with values as `Stage` stores them

    def without_looking_ahead(self) -> Indices | None:
        """`forward` by [two symbols, earlier word starts, forward state], if that is enough."""
        effects = number_rows(self.forward)[self.results]
        return self.forward[self.results[..., 0]] if (effects == effects[..., :1]).all() else None


def build_tables(chain: list[Machines], alphabet: Alphabet) -> Tables:
    marks = MARKS if len(chain) > 1 else 1
    _check_size(max(len(each.backward) for each in chain) * alphabet.symbols**2 * marks)
    steps = [_two_byte_steps(each, alphabet, marks) for each in chain]

    # Most pairs of bytes act like some other pair. Joining those keeps the tables small.
    by_pair = np.hstack([each.results.reshape(alphabet.symbols**2, -1) for each in steps])
    kept, symbol_of_pair = _distinct_rows(by_pair)
    stages = _stages([each._replace(results=each.results[kept]) for each in steps])

    # numpy adds fastest when all the arrays have one type, and a small one.
    dtype = np.uint16 if max(len(each.forward) for each in stages) <= 1 << 16 else np.uint32
    of_byte = alphabet.symbol_of_byte.astype(np.int64)
    symbols = symbol_of_pair[of_byte * alphabet.symbols + of_byte[:, None]] * marks
    return Tables(symbols.ravel().astype(dtype), [_as_type(each, dtype) for each in stages])


def _as_type(stage: Stage, dtype: DTypeLike) -> Stage:
    backward = None if stage.backward is None else stage.backward.astype(dtype)
    return stage._replace(backward=backward, forward=stage.forward.astype(dtype))


def _stages(chain: list[_Steps]) -> list[Stage]:
    """Patterns that follow each other and never look ahead are joined, to save passes."""
    stages: list[_Steps | Indices] = []
    for steps in chain:
        forward, last = steps.without_looking_ahead(), stages[-1] if stages else None
        if forward is None:
            stages.append(steps)
        elif isinstance(last, np.ndarray) and last.shape[2] * forward.shape[2] <= _MOST_JOINED:
            stages[-1] = _one_after_the_other(last, forward)
        else:
            stages.append(forward)
    return [_two_passes(each) if isinstance(each, _Steps) else _one_pass(each) for each in stages]


def _one_after_the_other(first: Indices, second: Indices) -> Indices:
    """One forward automaton for two. Its state is a pair of theirs."""
    symbols = np.arange(len(first))[:, None, None]
    of_second = second[symbols, first % MARKS]  # by [symbol, marks, first's state, second's state]
    both = first[..., None] // MARKS * second.shape[2] * MARKS + of_second
    return np.asarray(both.reshape(*first.shape[:2], -1))


def _one_pass(forward: Indices) -> Stage:
    _check_size(forward.size * MARKS)
    return Stage(None, forward.repeat(MARKS, axis=2).ravel(), 0, MARKS * forward.shape[2])


def _two_passes(steps: _Steps) -> Stage:
    by_state = steps.results.reshape(-1, steps.results.shape[2]).T
    width = max(by_state.shape[1], MARKS * steps.forward.shape[1])
    _check_size(width * len(steps.states))

    def padded(table: Indices) -> Indices:
        return np.pad(table, [(0, 0), (0, width - table.shape[1])]).ravel()

    at_end = int(np.flatnonzero(steps.states == AT_END)[0]) * width
    backward, forward = (by_state * width)[steps.states], steps.forward.repeat(MARKS, axis=1)
    return Stage(padded(backward), padded(forward), at_end, width)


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
