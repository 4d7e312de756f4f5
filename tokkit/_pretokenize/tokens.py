"""Cuts special and other added tokens out of a block or a string."""

from collections.abc import Iterator

import numpy as np
import regex

from tokkit._model import AddedToken
from tokkit._pretokenize.blocks import TOKEN, write_gaps
from tokkit._pretokenize.literals import Literals
from tokkit._runtime.arrays import Indices, as_array

_SPACE_AFTER = regex.compile(r"\s*")
_SPACE_BEFORE = regex.compile(r"(?r)\s*")


class TokenFinder:
    def __init__(self, tokens: list[AddedToken]) -> None:
        self.literals = Literals([token.text for token in tokens])
        self._by_text = {token.text: token for token in tokens}
        self._ids = np.array([token.id for token in tokens], np.int64)
        self._strips = np.array([token.lstrip or token.rstrip for token in tokens], np.bool_)

    def segments(self, text: str) -> Iterator[tuple[int, int, int | None]]:
        """The string as `(start, end, id)`, where the id is None between tokens."""
        done = 0
        for match in self.literals.pattern.finditer(text) if self._by_text else ():
            token = self._by_text[match.group()]
            start, end = match.span()
            if token.lstrip and done < start and (space := _SPACE_BEFORE.match(text, done, start)):
                start = space.start()
            if token.rstrip and (space := _SPACE_AFTER.match(text, end)):
                end = space.end()
            if done < start:
                yield done, start, None
            yield start, end, token.id
            done = end
        if done < len(text):
            yield done, len(text), None

    def cut_out(self, data: bytearray, earlier_ids: Indices) -> Indices:
        """Turn the tokens into gaps. Returns the ids of all the token gaps that `data` now has."""
        if not self._by_text:
            return earlier_ids
        starts, ends, which = self.literals.find(data)
        if not len(starts):
            return earlier_ids
        if self._strips[which].any():
            starts, ends = self._with_whitespace(data)
        ids = self._ids[which]
        if len(earlier_ids):
            earlier = np.flatnonzero(as_array(data) == TOKEN)
            ids = np.insert(earlier_ids, earlier.searchsorted(starts), ids)
        write_gaps(data, starts, ends, TOKEN)
        return ids

    def _with_whitespace(self, data: bytearray) -> tuple[Indices, Indices]:
        """The tokens' spans, with the whitespace that they swallow."""
        text = data.decode("utf-8", "surrogateescape")
        spans = [(start, end) for start, end, token in self.segments(text) if token is not None]
        offsets = np.flatnonzero(np.append((as_array(data) & 0xC0) != 0x80, True))
        starts, ends = offsets[np.array(spans).T]
        return starts, ends
