"""The step that cuts special and other added tokens out of the text."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import regex

from tokkit._model import AddedToken
from tokkit._model.normalizers import WHITESPACE
from tokkit._pretokenize.blocks import TOKEN, write_gaps
from tokkit._pretokenize.fragments import Fragment, Start
from tokkit._pretokenize.literals import Literals
from tokkit._pretokenize.steps import Sides, Step, between_literals
from tokkit._runtime.arrays import Indices, as_array

_SPACE_AFTER = regex.compile(r"\s*")
_SPACE_BEFORE = regex.compile(r"(?r)\s*")
_WORD_CHARACTER = regex.compile(r"\w")


class CutOutTokens(Step):
    tokens: Literals

    def __init__(self, tokens: Sequence[AddedToken]) -> None:
        self.triggers = [token.text for token in tokens]
        self.tokens = Literals(self.triggers)
        self._by_text = {token.text: token for token in tokens}
        self.ids = {token.text: token.id for token in tokens}
        self._ids = np.array([token.id for token in tokens], np.int64)
        self._has_flags = np.array([t.lstrip or t.rstrip or t.single_word for t in tokens], bool)
        # What a token may take in before it, and after it.
        self._taken_before = WHITESPACE * any(token.lstrip for token in tokens)
        self._taken_after = WHITESPACE * any(token.rstrip for token in tokens)
        self.has_single_words = any(token.single_word for token in tokens)

    def __bool__(self) -> bool:
        return bool(self.triggers)

    def on_fragment(self, fragment: Fragment) -> list[Fragment]:
        fragments, done = [], 0
        for start, end, token in self._find(fragment.text):
            if done < start:
                fragments.append(fragment.slice(done, start))
            fragments.append(fragment.slice(start, end, token.id))
            done = end
        if done < len(fragment.text):
            fragments.append(fragment.slice(done, len(fragment.text)) if done else fragment)
        return fragments

    def on_strings(self, texts: list[str], start: Start) -> list[str] | None:
        return texts if len(self.tokens.split("\0".join(texts))) == 1 else None

    def split_function(self) -> Callable[[str], list[str]]:
        """The function that gives `[fragment, token, fragment, ..., fragment]` for a string."""
        return self._split_with_flags if self._has_flags.any() else self.tokens.split

    def _split_with_flags(self, text: str) -> list[str]:
        parts: list[str] = []
        done = 0
        for start, end, token in self._find(text):
            parts += text[done:start], token.text
            done = end
        return [*parts, text[done:]]

    def on_block(
        self, data: bytearray, token_ids: Indices, start: Start = Start.DOCUMENT
    ) -> tuple[bytearray, Indices]:
        """Overwrite each token with a gap, and put its id among those of the earlier gaps."""
        starts, ends, which = self.tokens.find(data)
        if not len(starts):
            return data, token_ids
        ids = self._ids[which]
        if self._has_flags[which].any():
            starts, ends, ids = self._find_with_flags(data)
        if len(token_ids):
            earlier_gaps = np.flatnonzero(as_array(data) == TOKEN)
            ids = np.insert(token_ids, earlier_gaps.searchsorted(starts), ids)
        write_gaps(data, starts, ends, TOKEN)
        return data, ids

    def on_sides(self, sides: Sides) -> Sides | bool:
        before, after = between_literals(self.tokens, sides)
        if not after and self._starts_a_token(sides):
            return True
        return before.lstrip(self._taken_after), after.rstrip(self._taken_before)

    def _starts_a_token(self, sides: Sides) -> bool:
        """From a place that is inside no occurrence, a search finds what it would have anyway."""
        before, after = sides
        spans = list(self.tokens.occurrences(before + after))
        return (
            min(map(len, sides)) >= self.tokens.longest
            and any(begin == len(before) for begin, _ in spans)
            and not any(begin < len(before) < end for begin, end in spans)
            and before[-1] not in self._taken_before
            and not self.has_single_words  # Dividing would take a neighbour away from one.
        )

    def _find(self, text: str) -> Iterator[tuple[int, int, AddedToken]]:
        """Each token's start and end, and the token. The span includes what it takes in."""
        done = 0
        for match in self.tokens.pattern.finditer(text):
            token = self._by_text[match.group()]
            start, end = match.span()
            if token.single_word and _WORD_CHARACTER.search(
                text[max(start - 1, 0) : start] + text[end : end + 1]
            ):
                continue
            if token.lstrip and done < start and (space := _SPACE_BEFORE.match(text, done, start)):
                start = space.start()
            if token.rstrip and (space := _SPACE_AFTER.match(text, end)):
                end = space.end()
            yield start, end, token
            done = end

    def _find_with_flags(self, data: bytearray) -> tuple[Indices, Indices, Indices]:
        """What `_find` gives, with byte offsets in a block."""
        text = data.decode("utf-8", "surrogateescape")
        found = [(start, end, token.id) for start, end, token in self._find(text)]
        starts, ends, ids = np.array(found, np.int64).reshape(-1, 3).T
        character_offsets = np.flatnonzero(np.append((as_array(data) & 0xC0) != 0x80, True))
        return character_offsets[starts], character_offsets[ends], ids.copy()
