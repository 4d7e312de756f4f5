"""`Pattern`: all that the package knows about one pattern. `patterns.py` has the built-in ones."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import regex

from tokkit._pretokenize import by_regex
from tokkit._pretokenize.bits import Bits
from tokkit._pretokenize.classes import BlockClasses
from tokkit._pretokenize.masks import Rule


@dataclass(frozen=True)
class Pattern:
    """Any regex, which the `regex` module runs. With None for its text, it splits nothing."""

    text: str | None
    name: str | None = None  # what a user may write in place of the text
    # Text can be cut after each match of this regex, and its two halves give the same words.
    word_end: regex.Pattern[str] | None = None

    @property
    def is_custom(self) -> bool:
        """A user's own regex is slow, holds the GIL, and may not match all of the text."""
        return self.text is not None

    def word_starts(self, block: bytearray) -> Bits:
        return by_regex.word_starts(self._regex, block)

    def words(self, text: str) -> list[str]:
        """The words of a short string, which together are all of it."""
        return by_regex.words(self._regex, text)

    @cached_property
    def _regex(self) -> regex.Pattern[str] | None:
        return None if self.text is None else regex.compile(self.text)


@dataclass(frozen=True, kw_only=True)
class BuiltinPattern(Pattern):
    """A pattern that numpy splits. It matches all of any text.

    Its `text` means the same to `regex`, to tokenizers (Oniguruma) and to tiktoken (fancy-regex).
    """

    text: str
    masks: Rule  # computes the word starts, for blocks and for strings
    other_spellings: tuple[str, ...] = ()  # published regexes that give the same words

    @property
    def is_custom(self) -> bool:
        return False

    def word_starts(self, block: bytearray) -> Bits:
        starts = BlockClasses(block).word_starts(self.masks)
        return super().word_starts(block) if starts is None else starts

    def words(self, text: str) -> list[str]:
        return self._find_all(text)

    @cached_property
    def _find_all(self) -> Callable[[str], list[str]]:
        return regex.compile(self.text).findall
