"""`Pattern`: all that the package knows about one pattern. `patterns.py` has the built-in ones."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import regex

from tokkit._pretokenize import by_regex
from tokkit._pretokenize.bits import Bits
from tokkit._pretokenize.classes import Classes
from tokkit._pretokenize.lines import line_splitter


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
    def ascii_words(self) -> Callable[[str], list[str]]:
        """A function like `words` for ASCII text, with the least cost per call."""
        return partial(by_regex.words, self._regex)

    @cached_property
    def line_starts(self) -> Callable[[bytes], bytes] | None:
        """A still faster way for ASCII text without apostrophes (`lines.py`), if there is one."""
        return None

    @cached_property
    def _regex(self) -> regex.Pattern[str] | None:
        return None if self.text is None else regex.compile(self.text)


@dataclass(frozen=True, kw_only=True)
class BuiltinPattern(Pattern):
    """A pattern that numpy splits. It matches all of any text.

    Its `text` means the same to `regex`, to tokenizers (Oniguruma) and to tiktoken (fancy-regex).
    """

    text: str
    masks: Callable[[Classes], Bits | None]  # the word starts; None leaves the block to `regex`
    on_ascii: str  # the same pattern for ASCII text, in a form that the standard `re` runs fast
    other_spellings: tuple[str, ...] = ()  # published regexes that give the same words
    # Whether a character and its two neighbours decide if a word starts there, apostrophes aside.
    is_local: bool = False

    @property
    def is_custom(self) -> bool:
        return False

    def word_starts(self, block: bytearray) -> Bits:
        starts = self.masks(Classes(block))
        return super().word_starts(block) if starts is None else starts

    def words(self, text: str) -> list[str]:
        return self.ascii_words(text) if text.isascii() else self._any_words(text)

    @cached_property
    def ascii_words(self) -> Callable[[str], list[str]]:
        return re.compile(self.on_ascii, re.ASCII).findall

    @cached_property
    def line_starts(self) -> Callable[[bytes], bytes] | None:
        return line_splitter(re.compile(self.on_ascii, re.ASCII)) if self.is_local else None

    @cached_property
    def _any_words(self) -> Callable[[str], list[str]]:
        return regex.compile(self.text).findall
