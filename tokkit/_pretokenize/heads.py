"""Finds the places in a `str` where one of many strings may start, without numpy's cost per call.

A *head* is the first few characters of a string. Each class here looks only for heads.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

FEW_STRINGS = 32  # A regex is the quickest search for up to this many strings.
_LONGEST_HEAD = 8
_RARE_HEAD = 3  # A head of this many characters is rare in text, even if they are letters.
_MOST_KNOWN_WORDS = 1 << 15


def any_of(texts: Iterable[str]) -> re.Pattern[str]:
    """A regex for the longest of the strings. Without any strings, it never matches."""
    longest_first = sorted(texts, key=len, reverse=True)
    return re.compile("|".join(map(re.escape, longest_first)) or "(?!)")


def heads_of(texts: Sequence[str]) -> tuple[int, set[str]]:
    """The length of the longest heads that all the strings have, and those heads."""
    length = min(_LONGEST_HEAD, min(map(len, texts), default=1))
    return length, {text[:length] for text in texts}


class FewHeads:
    """For strings that start in a few ways, such as `<|reserved_17|>` and its like."""

    def __init__(self, heads: Iterable[str]) -> None:
        self._search = any_of(heads).search

    @classmethod
    def of(cls, texts: Iterable[str]) -> "FewHeads | None":
        """Return None unless the heads are few, and rare in text."""
        heads = set(texts)
        for length in range(_LONGEST_HEAD, 0, -1):
            heads = {head[:length] for head in heads}
            if len(heads) <= FEW_STRINGS:
                are_common = any(head[0].isalnum() or head[0].isspace() for head in heads)
                return None if are_common and length < _RARE_HEAD else cls(heads)
        return None

    def places(self, text: str, pos: int, endpos: int) -> Iterable[int]:
        match = self._search(text, pos, endpos)
        return self._places_from(match, text, endpos) if match else ()

    def _places_from(self, match: re.Match[str] | None, text: str, endpos: int) -> Iterator[int]:
        while match:
            yield match.start()
            match = self._search(text, match.start() + 1, endpos)


class ManyHeads:
    """For a short text. Each stretch of it that could be a head is looked up in a set.

    Most of a text's words have been in earlier texts, so those that held no head are remembered
    and skipped. Threads may share the set of them, since every word in it is right at all times.
    """

    def __init__(self, texts: Sequence[str], few_others: Sequence[str]) -> None:
        """The heads of `texts` must hold no whitespace."""
        self._others = FewHeads(few_others) if few_others else None
        length, self._heads = heads_of(texts)
        characters = re.escape("".join(sorted(set("".join(self._heads)))))
        self._stretches = re.compile(f"(?=([{characters}]{{{length}}}))").findall
        self._words_without_heads: set[str] = set()

    @classmethod
    def of(cls, texts: Sequence[str]) -> "ManyHeads | None":
        """Return None if many strings are common in text, or have whitespace near their start."""
        odd = {text for text in texts if (head := text[:_LONGEST_HEAD]).split() != [head]}
        # A few short strings such as `<s>` would shorten every head, so they are left to a regex.
        # Many of them are fine as heads if they are not ASCII, like most Chinese words.
        short = {text for text in texts if len(text) <= _RARE_HEAD}
        odd |= short if len(odd | short) <= FEW_STRINGS else set(filter(str.isascii, short))
        rest = [text for text in texts if text not in odd]
        return cls(rest, sorted(odd)) if rest and len(odd) <= FEW_STRINGS else None

    def places(self, text: str, pos: int, endpos: int) -> Iterable[int]:
        others = self._others.places(text, pos, endpos) if self._others else ()
        known, words = self._words_without_heads, text.split()
        if known.issuperset(words):
            return others
        new = set(words) - known
        if heads := self._heads.intersection(self._stretches(" ".join(new))):
            return sorted({*others, *(at for head in heads for at in _places_of(head, text, pos))})
        if len(known) > _MOST_KNOWN_WORDS:
            known.clear()
        known |= new
        return others


def _places_of(head: str, text: str, pos: int) -> Iterator[int]:
    while (pos := text.find(head, pos)) >= 0:
        yield pos
        pos += 1
