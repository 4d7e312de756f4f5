"""`Automata`: splits a block by one pattern, or by a chain of patterns."""

import functools
from collections.abc import Sequence
from math import isqrt

import numpy as np
from numpy.typing import NDArray

from tokkit._pretokenize.automata import lanes, machines
from tokkit._pretokenize.automata.alphabet import Alphabet
from tokkit._pretokenize.automata.machines import AT_START
from tokkit._pretokenize.automata.nfa import Nfa, Unsupported
from tokkit._pretokenize.automata.tables import MARKS, Tables, build_tables
from tokkit._pretokenize.blocks import DOCUMENT_END, FILLER
from tokkit._pretokenize.masks.bits import Bits, positions
from tokkit._pretokenize.regex_syntax import can_match_nothing, parse
from tokkit._runtime.arrays import as_array, distinct
from tokkit._runtime.forks import cached_property

MAX_STEPS = 64  # in a lane; a multiple of 4
_LONGEST_LOOK_AHEAD = 256  # characters that `last_cut_from_start` allows for
_TRIES = 4


@functools.lru_cache(maxsize=16)
def compile_automata(patterns: tuple[str, ...], with_tables: bool) -> "Automata | str":
    """The automata, or else what the patterns have that they can't do.

    Without `with_tables` the tables are built on first use, so they must be known to fit.
    """
    try:
        automata = Automata(patterns)
        _ = with_tables and automata.tables
    except Unsupported as reason:
        return str(reason)
    return automata


class Automata:
    """In a chain, each pattern splits the words of the one before. Threads may share this."""

    def __init__(self, patterns: Sequence[str]) -> None:
        """This and `tables` raise `Unsupported` for a pattern that the automata can't run."""
        trees = [parse(pattern) for pattern in patterns]
        nfas = list(map(Nfa, trees))
        self._can_match_nothing = any(map(can_match_nothing, trees))
        self.alphabet = Alphabet(read.characters for nfa in nfas for read in nfa.reads.values())
        self.machines = [machines.build(nfa, self.alphabet) for nfa in nfas]

    @cached_property
    def tables(self) -> Tables:
        """They are needed only to split, and not to find cuts."""
        return build_tables(self.machines, self.alphabet)

    def word_starts(self, block: bytes | bytearray) -> Bits:
        symbols = self._symbols_in_lanes(block)
        marks: lanes.Grid | None = None
        for backward, forward, at_end, width in self.tables.stages:
            inputs = symbols if marks is None else symbols + marks
            if backward is None:
                results = inputs * width
            else:
                results = lanes.run(backward, inputs[::-1, ::-1], at_end)[::-1, ::-1]
            marks = lanes.run(forward, results, MARKS * AT_START).astype(np.uint8) & MARKS - 1
        assert marks is not None
        # Four steps have the bits for eight bytes. Then the lanes go back to following each other.
        packed = marks[0::4] | marks[1::4] * 4 | marks[2::4] * 16 | marks[3::4] * 64
        return np.ascontiguousarray(packed.T).ravel().view(np.uint64)

    def are_cuts(self, text: str) -> NDArray[np.bool_]:
        """For each two neighbouring characters, whether any text can be cut between them."""
        classes = self.alphabet.classes_of(text)
        return self._cuts.take(classes[:-1].astype(np.uint16) * self.alphabet.classes + classes[1:])

    @cached_property
    def reads(self) -> NDArray[np.bool_]:
        """For each class, whether a match can hold its characters, look at or lie beside them."""
        reads = np.full(self.alphabet.classes, self._can_match_nothing)
        for classes in self.alphabet.classes_in.values():
            reads[classes] = True
        return reads

    def unread(self, text: str) -> int:
        """How many characters at the start of a text are in none of those classes."""
        return int(np.append(self.reads[self.alphabet.classes_of(text)], True).argmax())

    def last_cut_from_start(self, text: str) -> int | None:
        r"""A cut near the end of `text`, which starts a word and is followed by unknown text.

        Some text has no cut that its neighbours alone show. Under `\d{1,3}`, where a run of digits
        can be cut depends on where the run started. This needs a single pattern, and not a chain.
        """
        if (settled := self._settled_bytes(text)) is None:
            return None
        data = text.encode()
        starts = positions(self.word_starts(data))
        starts = starts[starts <= settled]
        for count in range(len(starts) - 1, max(len(starts) - 1 - _TRIES, 0), -1):
            # The words before the cut must stay the same when the text ends there.
            before = data[: starts[count]].decode()
            first = starts.searchsorted(self._settled_bytes(before) or 0, "right") - 1
            alone = positions(self.word_starts(data[starts[first] : starts[count]]))
            if np.array_equal(alone + starts[first], starts[first : count + 1]):
                return len(before)
        return None

    def _settled_bytes(self, text: str) -> int | None:
        """The offset up to which the word starts don't depend on what follows the text."""
        [(backward, _, _)] = self.machines
        states = np.arange(len(backward))
        for back, class_ in enumerate(self.alphabet.classes_of(text[-_LONGEST_LOOK_AHEAD:])[::-1]):
            states = distinct(backward[states, class_])
            if len(states) == 1:
                return len(text[: -1 - back].encode())
        return None

    @cached_property
    def _cuts(self) -> NDArray[np.bool_]:
        """In a chain, one pattern must start a word at a cut, and those before it must not mind."""
        cuts = np.zeros((self.alphabet.classes,) * 2, np.bool_)
        for each in reversed(self.machines):
            harmless, at_word_start = each.cuts()
            cuts = at_word_start | (harmless & cuts)
        return cuts

    def _symbols_in_lanes(self, block: bytes | bytearray) -> lanes.Grid:
        # Each step costs a call to numpy, so a short block gets short lanes.
        steps = min(MAX_STEPS, 4 * (isqrt(len(block)) // 64 + 1))
        # The number of lanes is a multiple of 8, so that their bits fill whole uint64s.
        count = ((len(block) + 2) // (2 * steps) // 8 + 1) * 8
        text = np.empty(2 * steps * count, np.uint8)
        text[: len(block)], text[len(block) :] = as_array(block), FILLER
        text[len(block)] = DOCUMENT_END
        self.alphabet.write_classes(text[: len(block) + 2])

        # Turning the lanes on their side is much faster eight bytes at a time.
        eights = np.ascontiguousarray(text.view(np.uint64).reshape(count, -1).T)
        pairs = eights.view(np.uint16)
        symbols = np.empty((steps, count), self.tables.symbols.dtype)
        for step, row in enumerate(symbols):
            self.tables.symbols.take(pairs[step // 4, step % 4 :: 4], out=row, mode="clip")
        return symbols
