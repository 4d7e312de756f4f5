"""The cuts that a pattern allows between words, as its automata work them out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tokkit._pretokenize.blocks import FILLER
from tokkit._pretokenize.normalizers import Normalize
from tokkit._pretokenize.pattern import Pattern

_FILLER = chr(0xDC00 + FILLER)  # as the error handler "surrogateescape" decodes it
# How many characters on each side of a place are normalized to judge it. With one more to look at,
# they must fit in the least `Cutter.margin`.
_REACH = 3


@dataclass(frozen=True)
class PatternWordEnds:
    pattern: Pattern
    normalize: Normalize | None
    # What becomes of whitespace depends on its neighbours, as when an added token takes it in.
    joins_whitespace: bool

    @property
    def exist(self) -> bool:
        return self.pattern.automata is not None

    @property
    def exist_from_start(self) -> bool:
        return self.pattern.first.automata is not None and not self.joins_whitespace

    def places(self, text: str, start: int, stop: int) -> Iterator[int]:
        if (automata := self.pattern.automata) is None:
            return
        start = max(start, 1)
        places = np.flatnonzero(automata.are_cuts(text[start - 1 : stop])) + start
        if not len(places):
            return
        # Normalizing can take away every cut, as it does when it composes `e` and an accent. The
        # window's edges may have divided such a character, and no cut is that close to them.
        if self.normalize and not automata.are_cuts(self.normalize.on_text(text)[1:-1]).any():
            return
        refused = set()
        for place in map(int, places):
            context = text[max(place - _REACH - 1, 0) : place], text[place : place + _REACH + 1]
            if context in refused:
                continue
            pair = self._normalized_pair(text, place)
            if (
                pair is not None
                and pair[1] != _FILLER
                and not (self.joins_whitespace and pair[0].isspace())
                and (pair == text[place - 1 : place + 1] or automata.are_cuts(pair)[0])
            ):
                yield place
            else:
                refused.add(context)

    def last_from_start(self, text: str) -> int | None:
        automata = self.pattern.first.automata
        if automata is None:
            return None
        if self.normalize is None:
            return automata.last_cut_from_start(text)
        # What follows the text must not change how it is normalized, so it ends where none can.
        ends = range(len(text) - 1, max(len(text) - 1 - _REACH, 0), -1)
        text = text[: next((end for end in ends if self._divides(text, end)), 0)]
        cut = automata.last_cut_from_start(text) if self.normalize.on_text(text) == text else None
        return cut if cut and self._divides(text, cut) else None

    def _normalized_pair(self, text: str, place: int) -> str | None:
        """The characters on either side of a place after normalizing, if they can be known."""
        if self.normalize is None:
            return text[place - 1 : place + 1]
        if not self._divides(text, place):
            return None
        before = range(place - 1, max(place - 1 - _REACH, 0), -1)
        after = range(place + 1, min(place + 1 + _REACH, len(text)))
        first = next((at for at in before if self._divides(text, at)), None)
        last = next((at for at in after if self._divides(text, at)), None)
        if first is None or last is None:
            return None
        normalize = self.normalize.on_text
        pair = normalize(text[first:place])[-1:] + normalize(text[place:last])[:1]
        return pair if len(pair) == 2 else None

    def _divides(self, text: str, place: int) -> bool:
        return self.normalize is None or self.normalize.can_divide(text[place - 1], text[place])
