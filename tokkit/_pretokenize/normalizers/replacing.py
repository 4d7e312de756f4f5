"""The normalizers that replace a string, or a run of spaces."""

import re

import numpy as np

from tokkit._pretokenize.fragments import Origins
from tokkit._pretokenize.literals import Literals
from tokkit._pretokenize.masks.bits import pack, positions
from tokkit._pretokenize.normalizers.base import Normalizer, replaced
from tokkit._runtime.arrays import Indices, as_array
from tokkit._runtime.forks import cached_property


class _ReplaceMatches(Normalizer):
    def __init__(self, pattern: str, new: str) -> None:
        self._pattern_text, self.new = pattern, new

    def on_text(self, text: str) -> str:
        return self.new.join(self._pattern.split(text))

    def sources(self, text: str) -> Indices:
        """tokenizers aligns a replacement with the last character that it replaces."""
        return self.origins(text)[1] - 1

    def origins(self, text: str) -> Origins:
        starts = np.arange(len(text))
        ends, repeats = starts + 1, np.ones(len(text), np.int64)
        for match in self._pattern.finditer(text):
            start, end = match.span()
            repeats[start:end] = 0
            ends[start], repeats[start] = end, len(self.new)
        return starts.repeat(repeats), ends.repeat(repeats)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(self._pattern_text)


class Replace(_ReplaceMatches):
    def __init__(self, old: str, new: str) -> None:
        super().__init__(re.escape(old), new)
        self.old, self._search = old, Literals([old])

    @property
    def triggers(self) -> list[str]:
        return [self.old]

    def can_divide(self, before: str, after: str) -> bool:
        return before + after not in self.old

    def on_text(self, text: str) -> str:
        return text.replace(self.old, self.new)

    def on_texts(self, texts: list[str]) -> list[str]:
        return super().on_texts(texts) if self.old in "".join(texts) else texts

    def on_block(self, data: bytearray) -> bytearray:
        old = self.old.encode()
        # `replace` holds the GIL, and is slow to find that a string of several bytes is absent.
        is_there = old[0] in data and (len(old) == 1 or len(self._search.find(data)[0]))
        return data.replace(old, self.new.encode()) if is_there else data


class Squeeze(_ReplaceMatches):
    """Replaces each run of two or more spaces."""

    def __init__(self, new: str) -> None:
        super().__init__("  +", new)

    @property
    def triggers(self) -> list[str]:
        return ["  "]

    def can_divide(self, before: str, after: str) -> bool:
        return before + after != "  "

    def on_block(self, data: bytearray) -> bytearray:
        is_space = as_array(data) == ord(" ")
        starts_pair = np.concatenate([[False], is_space[:-1] & is_space[1:], [False]])
        edges = positions(pack(starts_pair[1:] != starts_pair[:-1]))
        return replaced(data, edges[::2], edges[1::2] + 1, self.new)
