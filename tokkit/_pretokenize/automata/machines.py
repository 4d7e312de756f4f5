"""Builds one pattern's backward and forward automata, as tables that take a character a step."""

from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from tokkit._pretokenize.automata.alphabet import Alphabet
from tokkit._pretokenize.automata.nfa import FAIL, MATCH, Nfa, Unsupported
from tokkit._runtime.arrays import Indices

State = TypeVar("State", bound=Hashable)

MAX_STATES = 500
AT_END = 0  # the backward state at the end of a text
AT_START = 0  # the forward state at the start of a text, and after each match
_BETWEEN_MATCHES = -1  # in place of a node, in text that the pattern doesn't match


class Machines(NamedTuple):
    """A character's backward state sums up that character and all the text after it."""

    backward: Indices  # [the next character's backward state, this one's class]
    forward: Indices  # [forward state before the character, its backward state]
    starts_word: NDArray[np.bool_]  # with the same indices as `forward`

    def cuts(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Two tables, by the classes of the characters before and after a place.

        The first says where cutting the text changes nothing, except that a word may be cut in two.
        The second says where a word starts as well. Both hold whatever the rest of the text is.
        """
        at_end = self.backward[AT_END]
        # Each matrix is a relation, and `a @ b` relates two things if anything links them.
        before = _occurs(self.forward[:, at_end], len(self.forward)).T  # [class, forward state]
        after = _occurs(self.backward, len(self.backward))  # [backward state, class]
        # The left half must not notice that the text ends here, nor the right half that it starts.
        left_notices = (self.backward != at_end).T @ after
        right_notices = before @ (self.forward != self.forward[AT_START]) @ after
        harmless = ~(left_notices | right_notices)
        return harmless, harmless & ~(before @ ~self.starts_word @ after)


def _occurs(table: Indices, states: int) -> NDArray[np.bool_]:
    """By [state, column], whether that column of the table holds the state."""
    found = np.zeros((states, table.shape[1]), np.bool_)
    found[table, np.arange(table.shape[1])] = True
    return found


def build(nfa: Nfa, alphabet: Alphabet) -> Machines:
    # A backward state is the set of Read nodes from which a match succeeds, as the bits of an int.
    readers = [0] * alphabet.classes
    for n, read in nfa.reads.items():
        for class_ in alphabet.classes_in[read.characters].tolist():
            readers[class_] |= 1 << n
    ways: list[tuple[list[int], int]] = []  # `next_reads` for each backward state

    def step_back(live: int) -> list[int]:
        ways.append(nfa.next_reads(live))
        leads_to, _ = ways[-1]
        can_go_on = sum(1 << n for n, read in nfa.reads.items() if leads_to[read.then] != FAIL)
        return [nodes & can_go_on for nodes in readers]

    backward = _explore(0, step_back)

    # A forward state is the node that follows the last character read.
    starts_word: list[list[bool]] = []

    def step_forward(node: int) -> Iterable[int]:
        nodes, starts = zip(*(_advance(nfa, node, *way) for way in ways), strict=True)
        starts_word.append(list(starts))
        return nodes

    forward = _explore(MATCH, step_forward)
    return _minimized(Machines(backward, forward, np.array(starts_word)))


def _advance(nfa: Nfa, node: int, leads_to: list[int], first_read: int) -> tuple[int, bool]:
    """The node after one more character, and whether that character starts a word."""
    if node != _BETWEEN_MATCHES and leads_to[node] in nfa.reads:
        return nfa.reads[leads_to[node]].then, False
    # The match has ended. (It can't fail, unless a lane has guessed its first state wrongly.)
    starts = node != _BETWEEN_MATCHES or leads_to[nfa.start] != FAIL
    return _BETWEEN_MATCHES if first_read == FAIL else nfa.reads[first_read].then, starts


def _explore(first: State, successors: Callable[[State], Iterable[State]]) -> Indices:
    """Number the states that `first` leads to, from 0, and make a row of successors for each."""
    numbers, states, rows = {first: 0}, [first], []
    for state in states:  # the list grows on the way
        row = []
        for successor in successors(state):
            if successor not in numbers:
                numbers[successor] = len(states)
                states.append(successor)
            row.append(numbers[successor])
        rows.append(row)
        if len(states) > MAX_STATES:
            raise Unsupported(f"over {MAX_STATES} states")
    return np.array(rows, np.int64)


def _minimized(machines: Machines) -> Machines:
    """Join the states that behave alike."""
    backward, forward, starts_word = machines
    groups, kept = _equivalent_states(starts_word, forward)
    forward, starts_word = groups[forward[kept]], starts_word[kept]
    groups, kept = _equivalent_states((2 * forward + starts_word).T, backward)
    return Machines(groups[backward[kept]], forward[:, kept], starts_word[:, kept])


def _equivalent_states(
    outputs: NDArray[np.generic], successors: Indices
) -> tuple[Indices, Indices]:
    """Each state's group, and one state from each group. State 0 is in group 0.

    States start out together if they have the same outputs. A group is then split until all its
    states have their successors in the same groups (Moore's algorithm).
    """
    groups = number_rows(outputs)
    while True:
        finer = number_rows(np.column_stack([groups, groups[successors]]))
        if finer.max() == groups.max():
            return groups, np.unique(groups, return_index=True)[1]
        groups = finer


def number_rows(rows: NDArray[np.generic]) -> Indices:
    """Give equal rows the same number, counting from 0 in the order that they first appear."""
    numbers: dict[bytes, int] = {}
    return np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in rows], np.int64)
