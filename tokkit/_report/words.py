"""Counts whitespace-separated words, as a word processor does.

These are not the words of a pattern, which "word" means everywhere else in tokkit. Here each Han or
kana character is a word, and so is each other run of characters between whitespace.
"""

from typing import NamedTuple

import numpy as np

from tokkit._pretokenize.blocks import DOCUMENT_END
from tokkit._pretokenize.unicode import CharacterTable, code_points
from tokkit._runtime.arrays import as_array

# A character is whitespace, or belongs to a run that makes one word, or is a word by itself.
_SPACE, _IN_RUN, _ALONE = 1, 2, 3
_KINDS = CharacterTable({r"\s": _SPACE, r"[\p{Han}\p{Hiragana}\p{Katakana}]": _ALONE}, _IN_RUN)


class WordTally(NamedTuple):
    total: int = 0
    # A run that spans two blocks is counted in both. These flags let `followed_by` correct that.
    starts_in_run: bool = False
    ends_in_run: bool = False

    def followed_by(self, other: "WordTally") -> "WordTally":
        total = self.total + other.total - (self.ends_in_run and other.starts_in_run)
        return WordTally(total, self.starts_in_run, other.ends_in_run)


def tally_words(text: bytearray) -> WordTally:
    """Count the words of a block that is not empty, and whose only gaps are ends of documents."""
    text = text.replace(bytes([DOCUMENT_END]), b" ")
    kinds = _KINDS.look_up(as_array(text) if text.isascii() else code_points(text.decode()))
    in_run = kinds == _IN_RUN
    runs = np.count_nonzero(np.diff(in_run, prepend=False, append=False)) // 2
    count = runs + np.count_nonzero(kinds == _ALONE)
    return WordTally(int(count), bool(in_run[0]), bool(in_run[-1]))
