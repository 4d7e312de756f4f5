"""Finds cuts: places where text can be divided without changing any of its words.

A place is judged by the characters near it alone. So workers that start to read anywhere in a file
agree on the cuts without talking to each other.

Those characters are the place's *sides*, and they go through the splitter's steps in order. Each
step says whether it treats the two halves of the text as it would the whole, and what it is sure to
make of the sides. It leaves out whatever unknown text further away could change, so the sides only
shrink. If both outlast the steps, and the pattern ends a word between them, the place is a cut. A
place is also a cut if a document, an added token or removed text is sure to start there.

A few texts, such as a million digits, have no such cut. A reader that comes to one from its start
can still divide it, with `last_from_start`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from tokkit._pretokenize.fragments import Fragment, Start
from tokkit._pretokenize.literals import Literals
from tokkit._pretokenize.patterns.base import Pattern
from tokkit._pretokenize.steps import Sides, Step, between_literals, run_steps
from tokkit._runtime import limits
from tokkit._runtime.forks import cached_property

if TYPE_CHECKING:
    from tokkit._pretokenize.automata.automata import Automata

NO_LITERALS = Literals(())

# A cut is nearly always close by, so the search starts with a few bytes and then doubles them.
_FIRST_WINDOW, _LARGEST_WINDOW = 64, 1 << 16
_SLACK = 24  # characters on each side, for the normalizers to use up
# A normalizer may make a space of any whitespace, so these are tried whatever the pattern says.
_BESIDE_WHITESPACE = re.compile(r"(?<=\S)(?=\s)|(?<=[\n\t])(?=[^\n\t])|(?<= )(?=[\n\t])")
# A block's gaps, as the error handler "surrogateescape" decodes them. No side reaches past one.
_GAP = re.compile("[\udcf8-\udcff]")
# Most built-in patterns have a cut before whitespace that follows a letter, a digit or a comma.
_PLAIN_SPACE = re.compile(rb"(?<=[A-Za-z0-9])[ \t\r\n]|(?<=,) ")
_REACHES_PER_BLOCK = 128  # Each block's margins are read twice, so they must be a small part of it.
_SURROGATE = re.compile("[\udc80-\udcff]")


class Splitting(Protocol):
    """A `Splitter`, which can be sent to another process without its steps' tables."""

    @property
    def steps(self) -> tuple[Step, ...]: ...

    @property
    def pattern(self) -> Pattern: ...


class _NoSplitting(NamedTuple):
    steps: tuple[Step, ...] = ()
    pattern: Pattern = Pattern(None)


_NO_SPLITTING = _NoSplitting()


@dataclass(frozen=True)
class Cutter:
    """The fields are in the order that a reader and a `Splitter` apply them to the text."""

    separator: Literals = NO_LITERALS  # between documents
    splitter: Splitting = _NO_SPLITTING
    only_after_text: bool = False  # Within a document, a cut must follow more than whitespace.
    longest: int | None = None  # the most bytes without a cut, if memory allows fewer than usual
    least_margin: int = 0  # for a reader that needs to see more of the text before each chunk
    prefers_spaces: bool = False  # see `quickest`

    @cached_property
    def margin(self) -> int:
        """How many bytes on each side of a place decide whether it is a cut."""
        return max(4 * self._reach, self.least_margin) + self._space_reach

    def quickest(self) -> "Cutter":
        """A cutter for a job whose result doesn't depend on the cuts.

        Judging a place needs the pattern's automata, and compiling those takes as long as counting
        10 MB. So this one passes over any cut that lies shortly before a `_PLAIN_SPACE`.
        """
        return replace(self, prefers_spaces=True)

    @cached_property
    def _space_reach(self) -> int:
        """How far `quickest` looks for a `_PLAIN_SPACE`, or 0 if that may not be a cut."""
        texts = [*self.separator.texts, *(text for each in self.tokens for text in each.texts)]
        if (
            self.prefers_spaces
            and self.splitter.pattern.cuts_before_spaces
            and all(step.tokens for step in self.splitter.steps)
            and not any(re.search(r"\s|[\w,]\Z", text) for text in texts)  # None touches a match.
        ):
            return limits.BLOCK_SIZE // _REACHES_PER_BLOCK + 1
        return 0

    @property
    def tokens(self) -> list[Literals]:
        """The added tokens that each step looks for."""
        return [step.tokens for step in self.splitter.steps if step.tokens]

    def find(self, data: bytes | bytearray, start: int, stop: int, offset: int = 0) -> int | None:
        """The first cut in `range(start, stop)` that this cutter doesn't pass over.

        `data` must reach `margin` bytes past both ends of the range, unless the text ends sooner.
        These cuts don't depend on where `data` lies in its file, so `offset` is not used.
        """
        if not (reach := self._space_reach):
            return self._find(data, start, stop)
        cut = None
        if not (space := _PLAIN_SPACE.search(data, start, start + reach)):
            cut = self._find(data, start, stop)
            space = _PLAIN_SPACE.search(data, start, (stop if cut is None else cut) + reach)
        if space:
            return space.start() if space.start() < stop else None
        return cut

    def _find(self, data: bytes | bytearray, start: int, stop: int) -> int | None:
        if start >= stop or not (self.separator.texts or self.tokens or self._cuts_between_words):
            return None
        window = _FIRST_WINDOW
        start = _character_start(data, start)
        while start < stop:
            end = _character_start(data, min(start + window, stop))
            left = _decode(data[max(start - self.margin, 0) : start])
            middle = _decode(data[start:end])
            text = left + middle + _decode(data[end : end + self.margin])
            place = self._find_in_text(text, len(left), len(left) + len(middle))
            if place is not None:
                cut = start + len(text[len(left) : place].encode("utf-8", "surrogateescape"))
                return cut if cut < stop else None
            start, window = end, min(window * 2, _LARGEST_WINDOW)
        return None

    @property
    def can_cut_from_start(self) -> bool:
        return self.splitter.pattern.first.automata is not None

    def last_from_start(self, data: bytes | bytearray) -> int | None:
        """A cut near the end of `data`, which starts at a cut and has no other that `find` sees.

        The steps must leave the end of the text as it is, so that a place there can be found again.
        """
        automata = self.splitter.pattern.first.automata
        text = _decode(data[: max(len(data) - 3, 0)])
        ends = range(len(text) - self._reach, max(len(text) - self._reach - _SLACK, 0), -1)
        end = next((end for end in ends if self._divides(text, end)), None)
        if automata is None or end is None or next(self.separator.occurrences(text), None):
            return None
        # The data may start a document or continue one, and its last fragment must not mind.
        last = self._last_fragment(text[:end], Start.DOCUMENT)
        if last != self._last_fragment(text[:end], Start.AT_CUT) or _SURROGATE.search(last):
            return None
        rest = last[automata.last_cut_from_start(last) or 0 :]
        cut = end - len(rest)
        if rest == last or cut <= 0 or not self._divides(text, cut):
            return None
        after = Fragment(rest, start=Start.AT_CUT)
        is_same = text[cut:end] == rest and run_steps(self.splitter.steps, after) == [after]
        return len(text[:cut].encode("utf-8", "surrogateescape")) if is_same else None

    def _last_fragment(self, text: str, start: Start) -> str:
        return "".join(
            each.text for each in run_steps(self.splitter.steps, Fragment(text, start=start))[-1:]
        )

    @cached_property
    def _reach(self) -> int:
        """The length of a side. A search for literals uses up as much as the longest one has."""
        return _SLACK + 2 * self.separator.longest + sum(each.longest for each in self.tokens)

    def _find_in_text(self, text: str, start: int, stop: int) -> int | None:
        separators = list(self.separator.occurrences(text))
        # Separators may overlap, and then it depends on earlier text which of them match. But from
        # a place that is inside no occurrence, a search finds what one from the beginning would.
        reached, first = 0, stop
        for begin, end in separators:
            if begin >= reached and start <= end < first:
                first = end
            reached = max(reached, end)
        refused = set()
        for place in sorted(set(self._candidates(text, start, stop))):
            if place >= first:
                break
            if place >= start and (sides := self._sides(text, place)) not in refused:
                if self._is_cut(sides):
                    return place
                refused.add(sides)
        return first if first < stop else None

    @property
    def _has_splits(self) -> bool:
        return any(step.divides for step in self.splitter.steps)

    @property
    def _cuts_between_words(self) -> bool:
        has_words = self.splitter.pattern.automata is not None or self._has_splits
        return has_words and all(step.allows_cuts for step in self.splitter.steps)

    def _candidates(self, text: str, start: int, stop: int) -> Iterator[int]:
        """The places that are worth judging. Each is chosen by the characters near it alone."""
        for literals in self.tokens:
            yield from (begin for begin, _ in literals.occurrences(text))
        if not self._cuts_between_words:
            return
        automata, is_long = self.splitter.pattern.automata, stop - start > _FIRST_WINDOW
        if is_long and automata and not (self._has_splits or self._may_have_a_cut(text, automata)):
            return
        if automata:
            first = max(start, 1)
            yield from (np.flatnonzero(automata.are_cuts(text[first - 1 : stop])) + first).tolist()
        if any(step.tokens is None for step in self.splitter.steps):
            yield from (match.start() for match in _BESIDE_WHITESPACE.finditer(text, start, stop))

    def _may_have_a_cut(self, text: str, automata: "Automata") -> bool:
        """Normalizing can take away every cut, as it does when it composes `e` and an accent.

        This only saves time. It sees a whole window, so it must never hide a place that `_is_cut`
        would accept, or two readers would disagree. The window's edges may have divided a
        character, which is why `_is_cut` wants two on each side.
        """
        for step in self.splitter.steps:
            text = step.on_text(text)
        has_tokens = any(any(literals.occurrences(text)) for literals in self.tokens)
        return has_tokens or bool(automata.are_cuts(text[1:-1]).any())

    def _sides(self, text: str, place: int) -> Sides:
        before, after = text[max(place - self._reach, 0) : place], text[place : place + self._reach]
        return _GAP.split(before)[-1], _GAP.split(after, 1)[0]

    def _through_steps(self, sides: Sides) -> Sides | bool:
        """What the pattern gets of the sides, or else whether the place is a cut."""
        sides = between_literals(self.separator, sides)
        if self.only_after_text and sides[0].isspace():
            return False
        for step in self.splitter.steps:
            result = all(sides) and step.on_sides(sides)
            if isinstance(result, bool):
                return result
            sides = result
        return all(sides) and sides

    def _divides(self, text: str, place: int) -> bool:
        return bool(self._through_steps(self._sides(text, place)))

    def _is_cut(self, sides: Sides) -> bool:
        result, automata = self._through_steps(sides), self.splitter.pattern.automata
        if isinstance(result, bool):
            return result
        before, after = result
        if automata is None or min(len(before), len(after)) < 2:
            return False
        return bool(automata.are_cuts(before[-1] + after[0])[0])


def _character_start(data: bytes | bytearray, at: int) -> int:
    """The first place from `at` on that is not in the middle of a character."""
    for _ in range(3):
        if at < len(data) and 0x80 <= data[at] < 0xC0:
            at += 1
    return at


def _decode(data: bytes | bytearray) -> str:
    return data.decode("utf-8", "surrogateescape")
