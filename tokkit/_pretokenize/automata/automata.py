"""`Automata`: splits a block by one pattern, or by a chain of patterns."""

from collections.abc import Sequence
from math import isqrt

import numpy as np

from tokkit._pretokenize.automata import lanes, machines, syntax, tables
from tokkit._pretokenize.automata.alphabet import Alphabet
from tokkit._pretokenize.automata.machines import AT_START
from tokkit._pretokenize.automata.nfa import Nfa
from tokkit._pretokenize.automata.tables import MARKS
from tokkit._pretokenize.bits import Bits
from tokkit._pretokenize.blocks import DOCUMENT_END, FILLER
from tokkit._runtime.arrays import Bytes, as_array

MAX_STEPS = 64  # in a lane; a multiple of 4


class Automata:
    """In a chain, each pattern splits the words of the one before. Threads may share this."""

    def __init__(self, patterns: Sequence[str]) -> None:
        """Raises `Unsupported` if a pattern needs more than the automata can do."""
        nfas = [Nfa(syntax.parse(pattern)) for pattern in patterns]
        self.alphabet = Alphabet(read.characters for nfa in nfas for read in nfa.reads.values())
        self.machines = [machines.build(nfa, self.alphabet) for nfa in nfas]
        self._tables = tables.build(self.machines, self.alphabet)

    def word_starts(self, block: bytes | bytearray) -> Bits:
        symbols = self._symbols_in_lanes(block)
        marks: Bytes | None = None
        for backward, forward, at_end in self._tables.stages:
            inputs = symbols if marks is None else symbols + marks
            results = lanes.run(backward, inputs[::-1, ::-1], at_end)[::-1, ::-1]
            marks = lanes.run(forward, results, MARKS * AT_START).astype(np.uint8) & MARKS - 1
        assert marks is not None
        # Four steps have the bits for eight bytes. Then the lanes go back to following each other.
        packed = marks[0::4] | marks[1::4] * 4 | marks[2::4] * 16 | marks[3::4] * 64
        return np.ascontiguousarray(packed.T).ravel().view(np.uint64)

    def _symbols_in_lanes(self, block: bytes | bytearray) -> lanes.Grid:
        # Each step costs a call to numpy, so a short block gets short lanes.
        steps = min(MAX_STEPS, 4 * (isqrt(len(block)) // 64 + 1))
        count = ((len(block) + 2) // (2 * steps) // 8 + 1) * 8  # so that the bits fill whole uint64s
        text = np.empty(2 * steps * count, np.uint8)
        text[: len(block)], text[len(block) :] = as_array(block), FILLER
        text[len(block)] = DOCUMENT_END
        self.alphabet.write_classes(text[: len(block) + 2])

        # Turning the lanes on their side is much faster eight bytes at a time.
        eights = np.ascontiguousarray(text.view(np.uint64).reshape(count, -1).T)
        symbols = np.empty((steps // 4, 4, count), self._tables.symbols.dtype)
        for row, four_steps in zip(eights, symbols, strict=True):
            pairs = row.view(np.uint16).reshape(count, 4).T
            self._tables.symbols.take(pairs, out=four_steps, mode="clip")
        return symbols.reshape(steps, count)
