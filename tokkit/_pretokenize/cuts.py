"""Finds cuts: places where text can be divided without changing any of its words.

A cut is after a separator, after an added token, or where the pattern says that a word ends
whatever follows. Whether a place is a cut depends only on the bytes near it. So workers that start
to read anywhere in a file agree on the cuts without talking to each other.
"""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import regex

from tokkit._pretokenize.literals import Literals
from tokkit._pretokenize.normalizers import Normalize

NO_LITERALS = Literals(())

# A cut is nearly always close by, so the search starts with a few bytes and then doubles them.
_FIRST_WINDOW, _LARGEST_WINDOW = 64, 1 << 16


@dataclass(frozen=True)
class Cutter:
    """The fields are in the order that a reader and a `Splitter` apply them to the text."""

    separator: Literals = NO_LITERALS  # between documents
    tokens: Literals = NO_LITERALS
    normalize: Normalize | None = None
    normalized_tokens: Literals = NO_LITERALS
    word_end: regex.Pattern[str] | None = None  # see `Pattern.word_end`
    tokens_take_whitespace: bool = False  # some token takes in the whitespace after it
    longest: int | None = None  # the most bytes without a cut, if memory allows fewer than usual

    @cached_property
    def margin(self) -> int:
        """How many bytes on each side of a place decide whether it is a cut."""
        texts = [*self.separator.texts, *self.tokens.texts, *self.normalized_tokens.texts]
        return 16 + 4 * max((len(text.encode()) for text in texts), default=0)

    def find(self, data: bytes | bytearray, start: int, stop: int, offset: int = 0) -> int | None:
        """The first cut in `range(start, stop)`.

        `data` must reach `margin` bytes past both ends of the range, unless the text ends sooner.
        """
        if not (self.separator.texts or self.tokens.texts or self.word_end):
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

    def _find_in_text(self, text: str, start: int, stop: int) -> int | None:
        # Literals may overlap, and then it depends on earlier text which of them match. But from a
        # place that is inside no occurrence, a search finds what one from the beginning would.
        inside = bytearray(len(text) + 1)  # 1 for each place that is inside an occurrence

        separators = list(self.separator.occurrences(text))
        _mark_insides(inside, separators, False)
        ends = [end for begin, end in separators if not inside[begin]]

        tokens = list(self.tokens.occurrences(text))
        _mark_insides(inside, tokens, self.tokens_take_whitespace)
        ends += [
            end
            for begin, end in tokens
            if not (inside[begin] or inside[end] or self.separator.pattern.search(text, begin, end))
        ]

        normalized_tokens = list(self.normalized_tokens.occurrences(text))
        _mark_insides(inside, normalized_tokens, self.tokens_take_whitespace)
        word_ends = (
            place
            for place in self._word_ends(text, start, stop)
            if not inside[place] and self._survives_normalizing(text, place)
        )
        cuts = heapq.merge(sorted(end for end in ends if start <= end < stop), word_ends)
        return next(cuts, None)

    def _word_ends(self, text: str, start: int, stop: int) -> Iterator[int]:
        if self.word_end:
            for match in self.word_end.finditer(text, max(start - 1, 0), stop):
                yield match.end()

    def _survives_normalizing(self, text: str, place: int) -> bool:
        """Normalizing must not change the two characters, nor make a token across the place."""
        if self.normalize is None:
            return True
        pair = text[place - 1 : place + 1]
        if self.normalize.on_text(pair) != pair:
            return False
        reach = self.margin // 4  # in characters, each of which has at most four bytes
        left = self.normalize.on_text(text[max(place - reach, 0) : place])
        right = self.normalize.on_text(text[place : place + reach])
        return not any(
            begin < len(left) < end + self.tokens_take_whitespace
            for begin, end in self.normalized_tokens.occurrences(left + right)
        )


def _mark_insides(inside: bytearray, spans: list[tuple[int, int]], with_ends: bool) -> None:
    for begin, end in spans:
        inside[begin + 1 : end + with_ends] = b"\1" * (end + with_ends - begin - 1)


def _character_start(data: bytes | bytearray, at: int) -> int:
    """The first place from `at` on that is not in the middle of a character."""
    for _ in range(3):
        if at < len(data) and 0x80 <= data[at] < 0xC0:
            at += 1
    return at


def _decode(data: bytes | bytearray) -> str:
    return data.decode("utf-8", "surrogateescape")
