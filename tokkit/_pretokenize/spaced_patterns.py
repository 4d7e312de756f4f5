"""The patterns that stand for pre-tokenizers which are not regexes, such as BERT's.

They run after a `Spacing`. If that drops whitespace, all whitespace has become spaces by then, and
the spaces at the start of a word get no token.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tokkit._model.pipeline import PatternText
from tokkit._pretokenize.bits import Bits, pack
from tokkit._pretokenize.blocks import FILLER, FIRST_GAP_BYTE
from tokkit._pretokenize.character_sets import PUNCTUATION
from tokkit._pretokenize.pattern import Pattern
from tokkit._runtime.arrays import as_array

_PUNCTUATION = PUNCTUATION.as_regex()
EACH_PUNCTUATION, PUNCTUATION_RUNS = f"[{_PUNCTUATION}]", f"[{_PUNCTUATION}]+"


@dataclass(frozen=True)
class SpacedPattern(Pattern):
    """It matches all of any text, and names no property, so the faster `re` can run it."""

    text: str

    @property
    def is_custom(self) -> bool:
        return False

    @property
    def why_slow(self) -> None:
        return None

    def words(self, text: str) -> list[str]:
        return self._find_all(text)

    @cached_property
    def _find_all(self) -> Callable[[str], list[str]]:
        return re.compile(self.text).findall


class _AtSpaces(SpacedPattern):
    def word_starts(self, block: bytearray) -> Bits:
        array = as_array(block)
        flags = np.zeros(len(block) // 64 * 64 + 64, np.bool_)
        np.equal(array, ord(" "), out=flags[: len(block)])
        gaps = np.flatnonzero(array >= FIRST_GAP_BYTE)
        flags[0] = flags[gaps + 1] = True
        flags[gaps] = array[gaps] != FILLER
        return pack(flags)


METASPACE = _AtSpaces(" ?[^ ]+| ")  # Each space starts a word.
BERT = SpacedPattern(f" *[^ {_PUNCTUATION}]+| *{EACH_PUNCTUATION}| +")
BETWEEN_SPACES = SpacedPattern(" *[^ ]+| +")
WORDS_AND_OTHERS = r" *\w+| *[^\w ]+| +"

SPACED = (METASPACE, BERT, BETWEEN_SPACES)


def is_spaced(text: PatternText) -> bool:
    """Whether the model's own file has no regex for this pattern."""
    return text == WORDS_AND_OTHERS or any(text == pattern.text for pattern in SPACED)
