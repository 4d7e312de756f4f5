"""The step that cuts special and other added tokens out of the text."""

from collections.abc import Iterator, Sequence

import numpy as np
import regex

from tokkit._model import AddedToken
from tokkit._pretokenize.blocks import TOKEN, write_gaps
from tokkit._pretokenize.fragments import Fragment, Start
from tokkit._pretokenize.literals import Literals
from tokkit._runtime.arrays import Indices, as_array

_SPACE_AFTER = regex.compile(r"\s*")
_SPACE_BEFORE = regex.compile(r"(?r)\s*")


class CutOutTokens:
    always_acts = False

    def __init__(self, tokens: Sequence[AddedToken]) -> None:
        self.triggers = [token.text for token in tokens]
        self.literals = Literals(self.triggers)
        self._by_text = {token.text: token for token in tokens}
        self._ids = np.array([token.id for token in tokens], np.int64)
        self._strips = np.array([token.lstrip or token.rstrip for token in tokens], np.bool_)

    def __bool__(self) -> bool:
        return bool(self.triggers)

    def on_fragment(self, fragment: Fragment) -> list[Fragment]:
        fragments, done = [], 0
        for start, end, token_id in self._find(fragment.text):
            if done < start:
                fragments.append(fragment.slice(done, start))
            fragments.append(fragment.slice(start, end, token_id))
            done = end
        if done < len(fragment.text):
            fragments.append(fragment.slice(done, len(fragment.text)) if done else fragment)
        return fragments

    def on_block(
        self, data: bytearray, token_ids: Indices, start: Start = Start.DOCUMENT
    ) -> tuple[bytearray, Indices]:
        """Overwrite each token with a gap, and put its id among those of the earlier gaps."""
        starts, ends, which = self.literals.find(data)
        if not len(starts):
            return data, token_ids
        if self._strips[which].any():
            starts, ends = self._find_with_whitespace(data)
        ids = self._ids[which]
        if len(token_ids):
            earlier_gaps = np.flatnonzero(as_array(data) == TOKEN)
            ids = np.insert(token_ids, earlier_gaps.searchsorted(starts), ids)
        write_gaps(data, starts, ends, TOKEN)
        return data, ids

    def _find(self, text: str) -> Iterator[tuple[int, int, int]]:
        """Each token's start, end and id. The span includes the whitespace that it takes in."""
        done = 0
        for match in self.literals.pattern.finditer(text):
            token = self._by_text[match.group()]
            start, end = match.span()
            if token.lstrip and done < start and (space := _SPACE_BEFORE.match(text, done, start)):
                start = space.start()
            if token.rstrip and (space := _SPACE_AFTER.match(text, end)):
                end = space.end()
            yield start, end, token.id
            done = end

    def _find_with_whitespace(self, data: bytearray) -> tuple[Indices, Indices]:
        """The spans that `_find` gives, as byte offsets in a block."""
        spans = [span[:2] for span in self._find(data.decode("utf-8", "surrogateescape"))]
        character_offsets = np.flatnonzero(np.append((as_array(data) & 0xC0) != 0x80, True))
        starts, ends = character_offsets[np.array(spans).T]
        return starts, ends
