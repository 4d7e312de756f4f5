"""Falcon's split of digits, which is made on bytes and so can fall inside a character.

Its tokenizer.json splits off digits after each byte has been given its printable name. Six bytes
beyond ASCII have names such as `²` and `¼`, which count as digits. So `ü`, whose bytes are named
`Ã¼`, becomes two words.
"""

import re
from dataclasses import dataclass

import numpy as np

from tokkit._pretokenize.blocks import FIRST_GAP_BYTE
from tokkit._pretokenize.masks.bits import Bits, pack
from tokkit._pretokenize.patterns.base import Pattern
from tokkit._runtime.arrays import as_array
from tokkit._runtime.forks import cached_property

# This stands for the split in a chain. The comment tells it from a pattern for characters.
DIGIT_BYTES = r"(?#bytes)[0-9\xb2\xb3\xb9\xbc-\xbe]+"
_RUNS = re.compile(f"({DIGIT_BYTES})".encode())
_IS_DIGIT = np.array([bool(_RUNS.match(bytes([byte]))) for byte in range(256)])


@dataclass(frozen=True)
class WithDigitBytes(Pattern):
    """A chain that has `DIGIT_BYTES` in it. That split is made last, wherever the chain has it.

    It only adds word starts, so `words` and the cuts can be those of the rest of the chain.
    """

    splits_characters = True

    @property
    def regexes(self) -> tuple[str, ...]:
        return tuple(text for text in super().regexes if text != DIGIT_BYTES)

    @cached_property
    def first(self) -> Pattern:
        return Pattern(self.regexes[0])

    def word_starts(self, block: bytearray) -> Bits:
        array, starts = as_array(block), super().word_starts(block)
        is_digit = _IS_DIGIT.take(array)
        flags = np.zeros(64 * len(starts), np.bool_)
        flags[1 : len(array)] = (is_digit[1:] != is_digit[:-1]) & (array[1:] < FIRST_GAP_BYTE)
        return starts | pack(flags)

    def byte_words(self, text: str) -> list[bytes]:
        return [part for word in super().byte_words(text) for part in _RUNS.split(word) if part]
