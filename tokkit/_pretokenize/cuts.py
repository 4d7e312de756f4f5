"""Finds cuts: places where text can be divided without changing any of its words.

A cut is after a separator, after an added token, or where the pattern says that a word ends
whatever follows. Whether a place is a cut depends only on the bytes near it. So workers that start
to read anywhere in a file agree on the cuts without talking to each other.

A few texts, such as a million digits, have no such cut. A reader that comes to one from its start
can still divide it, with `last_from_start`.
"""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from tokkit._pretokenize.literals import Literals
from tokkit._pretokenize.normalizers import Normalize
from tokkit._runtime.forks import cached_property

NO_LITERALS = Literals(())

# A cut is nearly always close by, so the search starts with a few bytes and then doubles them.
_FIRST_WINDOW, _LARGEST_WINDOW = 64, 1 << 16


class WordEnds(Protocol):
    """The cuts between words. It takes care of the normalizers, but not of the added tokens."""

    @property
    def exist(self) -> bool: ...

    @property
    def exist_from_start(self) -> bool:
        """Whether `last_from_start` can ever find a cut."""

    def places(self, text: str, start: int, stop: int) -> Iterator[int]:
        """The cuts in `range(start, stop)`, in order."""

    def last_from_start(self, text: str) -> int | None:
        """A cut near the end of `text`, which starts at a cut and is followed by unknown text."""


@dataclass(frozen=True)
class Cutter:
    """The fields are in the order that a reader and a `Splitter` apply them to the text."""

    separator: Literals = NO_LITERALS  # between documents
    tokens: Literals = NO_LITERALS
    normalize: Normalize | None = None
    normalized_tokens: Literals = NO_LITERALS
    word_ends: WordEnds | None = None
    tokens_rstrip: bool = False  # some token takes in the whitespace after it
    # The text is normalized at its edges. A reader must then be able to tell what a cut follows, so
    # none follows an added token, and one that follows a separator always starts a document.
    has_edges: bool = False
    only_after_text: bool = False  # Within a document, a cut must follow more than whitespace.
    longest: int | None = None  # the most bytes without a cut, if memory allows fewer than usual
    least_margin: int = 0  # for a reader that needs to see more of the text before each chunk

    @cached_property
    def margin(self) -> int:
        """How many bytes on each side of a place decide whether it is a cut."""
        texts = [*self.separator.texts, *self.tokens.texts, *self.normalized_tokens.texts]
        longest = max((len(text.encode()) for text in texts), default=0)
        return max(16 + 4 * longest, self.least_margin)

    def find(self, data: bytes | bytearray, start: int, stop: int, offset: int = 0) -> int | None:
        """The first cut in `range(start, stop)`.

        `data` must reach `margin` bytes past both ends of the range, unless the text ends sooner.
        These cuts don't depend on where `data` lies in its file, so `offset` is not used.
        """
        has_literals = self.separator.texts or self.tokens.texts
        if start >= stop or not (has_literals or (self.word_ends and self.word_ends.exist)):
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
        return self.word_ends is not None and self.word_ends.exist_from_start

    def last_from_start(self, data: bytes | bytearray) -> int | None:
        """A cut near the end of `data`, which starts at a cut and has no other that `find` sees."""
        if self.word_ends is None:
            return None
        # The margin is left out, because a token or a character may be under way there.
        whole, end = _decode(data), _character_start(data, max(len(data) - self.margin, 0))
        normal = self.normalize.on_text(whole) if self.normalize else whole
        searches = (self.separator, whole), (self.tokens, whole), (self.normalized_tokens, normal)
        if any(next(literals.occurrences(text), None) for literals, text in searches):
            return None
        try:
            text = data[:end].decode()
        except UnicodeDecodeError:
            return None
        place = self.word_ends.last_from_start(text)
        if not place or (self.only_after_text and text[:place].isspace()):
            return None
        return len(text[:place].encode())

    @property
    def _no_cut_after_tokens(self) -> bool:
        return self.tokens_rstrip or self.has_edges

    def _find_in_text(self, text: str, start: int, stop: int) -> int | None:
        # Literals may overlap, and then it depends on earlier text which of them match. But from a
        # place that is inside no occurrence, a search finds what one from the beginning would.
        inside = bytearray(len(text) + 1)  # 1 for each place that is inside an occurrence

        separators = list(self.separator.occurrences(text))
        _mark_insides(inside, separators, False)
        ends = [end for begin, end in separators if not inside[begin]]
        is_allowed = partial(self._follows_text, text, {end for _, end in separators})
        _mark_insides(inside, separators, self.has_edges)

        tokens = list(self.tokens.occurrences(text))
        _mark_insides(inside, tokens, self._no_cut_after_tokens)
        ends += [
            end
            for begin, end in tokens
            if not (inside[begin] or inside[end] or self.separator.pattern.search(text, begin, end))
            and is_allowed(end)
        ]

        normalized_tokens = list(self.normalized_tokens.occurrences(text))
        _mark_insides(inside, normalized_tokens, self._no_cut_after_tokens)
        word_ends = (
            place
            for place in (self.word_ends.places(text, start, stop) if self.word_ends else ())
            if not inside[place]
            and is_allowed(place)
            and not self._makes_a_token_across(text, place)
        )
        cuts = heapq.merge(sorted(end for end in ends if start <= end < stop), word_ends)
        return next(cuts, None)

    def _follows_text(self, text: str, document_starts: set[int], place: int) -> bool:
        """It looks back only as far as the margin always reaches."""
        for end in range(place, max(place - 4, 0), -1) if self.only_after_text else ():
            if end in document_starts or not text[end - 1].isspace():
                return end not in document_starts
        return not self.only_after_text

    def _makes_a_token_across(self, text: str, place: int) -> bool:
        if self.normalize is None or not self.normalized_tokens.texts:
            return False
        reach = self.margin // 4  # in characters, each of which has at most four bytes
        left = self.normalize.on_text(text[max(place - reach, 0) : place])
        right = self.normalize.on_text(text[place : place + reach])
        return any(
            begin < len(left) < end + self._no_cut_after_tokens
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
