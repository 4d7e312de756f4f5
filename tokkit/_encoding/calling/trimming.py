"""Takes a token's leading and trailing spaces out of its offsets, as RoBERTa's template asks."""

import regex

from tokkit._encoding.alignment import Alignment
from tokkit._encoding.calling.texts import Text
from tokkit._encoding.names import Names
from tokkit._model import Model

Offsets = list[tuple[int, int]]

_LEADING = regex.compile(r"[Ġ\p{White_Space}]*")
_TRAILING = regex.compile(r"(?r)[Ġ\p{White_Space}]*")


class Trimmer:
    def __init__(self, model: Model, names: Names, trims: tuple[bool, ...]) -> None:
        self._names = names
        self._trims = trims
        self._taking_space = {t.id for t in model.added_tokens if t.lstrip or t.rstrip}
        self._spaces: dict[int, tuple[int, int]] = {}

    def offsets(self, text: Text, alignment: Alignment, window: slice) -> Offsets:
        """The offsets of the tokens in `window`."""
        offsets = alignment.offsets[window]
        if not self._trims:
            return offsets
        spaces = []
        tokens = zip(alignment.ids[window], offsets, alignment.words[window], strict=True)
        for id, (start, end), word in tokens:
            if id in self._taking_space:  # Such a token is named by all the text that it took in.
                spaces.append(_spaces((text if isinstance(text, str) else text[word])[start:end]))
                continue
            if id not in self._spaces:
                self._spaces[id] = _spaces(self._names.name_of(id) or "")
            spaces.append(self._spaces[id])
        for spares_first in self._trims:
            _trim(offsets, spaces, spares_first)
        return offsets


def _spaces(name: str) -> tuple[int, int]:
    leading, trailing = _LEADING.match(name), _TRAILING.match(name)
    assert leading and trailing
    return len(leading[0]), len(trailing[0])


def _trim(offsets: Offsets, spaces: list[tuple[int, int]], spares_first: bool) -> None:
    for index, (leading, trailing) in enumerate(spaces):
        if leading or trailing:
            start, end = offsets[index]
            if not (spares_first and leading == 1 and (index == 0 or start == 0)):
                start = min(start + leading, end)
            offsets[index] = start, max(end - trailing, start) if trailing <= end else end
