"""`Pattern`: all that the package knows about one pattern. `named.py` has the built-in ones."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar

import regex

from tokkit._model.pipeline import PatternText
from tokkit._pretokenize.masks.bits import Bits
from tokkit._pretokenize.masks.block_classes import BlockClasses
from tokkit._pretokenize.masks.rules import Rule
from tokkit._pretokenize.masks.string_classes import LONG_STRING, LongString, ShortString
from tokkit._pretokenize.patterns import by_regex
from tokkit._runtime.forks import cached_property

if TYPE_CHECKING:
    from tokkit._pretokenize.automata.automata import Automata

# Bit `i * step` of the bytes is set if a word starts at character i. The step is 1 or 8.
StringStarts = tuple[bytes, int]


@dataclass(frozen=True)
class Pattern:
    """A regex, or a chain of them. With None for its text, it splits nothing.

    Automata split its blocks if they can. `regex` does otherwise, and it splits short strings.
    """

    text: PatternText
    name: str | None = None  # what a user may write in place of the text
    splits_characters: ClassVar = False  # If so, only `byte_words` gives all its words.
    cuts_before_spaces: bool = False  # if `cuts._PLAIN_SPACE` finds only cuts
    has_masks: ClassVar = False  # If so, `string_starts` nearly always has an answer.

    @property
    def is_custom(self) -> bool:
        """A user's own regex may not match all of the text, and may differ in other engines."""
        return self.text is not None and self.name is None

    @property
    def regexes(self) -> tuple[str, ...]:
        return (self.text,) if isinstance(self.text, str) else self.text or ()

    @cached_property
    def first(self) -> "Pattern":
        """The first pattern of a chain. Any other pattern is its own first."""
        return Pattern(self.text[0]) if isinstance(self.text, tuple) else self

    @property
    def automata(self) -> "Automata | None":
        return None if isinstance(self._compiled, str) else self._compiled

    @property
    def why_slow(self) -> str | None:
        """What the pattern has that the automata can't do, if anything."""
        return self._compiled if isinstance(self._compiled, str) else None

    def word_starts(self, block: bytearray) -> Bits:
        if self.automata is not None:
            return self.automata.word_starts(block)
        return by_regex.word_starts(self._regexes, block)

    def words(self, text: str) -> list[str]:
        """The words of a short string, which together are all of it."""
        return by_regex.words(self._regexes, text)

    def string_starts(self, text: str) -> StringStarts | None:
        """Where the words of a string start, if that is quicker to find than the words are."""
        return None

    def joined_starts(self, texts: list[str]) -> StringStarts | None:
        """The same in one pass for several strings, with a place for a gap after each.

        The bits of the gaps and of the strings' first characters mean nothing.
        """
        return None

    def byte_words(self, text: str) -> list[bytes]:
        """The same as bytes. Surrogates in the text stand for bytes that are not UTF-8."""
        return [word.encode("utf-8", "surrogateescape") for word in self.words(text)]

    def __getstate__(self) -> dict[str, Any]:
        """What has been compiled is large, so another process compiles it again."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def _regexes(self) -> list[regex.Pattern[str]]:
        return [by_regex.compiled(text) for text in self.regexes]

    @cached_property
    def _compiled(self) -> "Automata | str | None":
        # This is imported on first use, to keep `import tokkit` quick.
        from tokkit._pretokenize.automata.automata import compile_automata

        return compile_automata(self.regexes, self.is_custom) if self.regexes else None


@dataclass(frozen=True, kw_only=True)
class BuiltinPattern(Pattern):
    """A pattern with hand-written masks, which are faster still. It matches all of any text.

    Its `text` means the same to `regex`, to tokenizers (Oniguruma) and to tiktoken (fancy-regex).
    """

    text: str
    rule: Rule  # computes the word starts, for blocks and for strings
    # Published regexes that give the same words. Loading replaces them with `text`, so adding one
    # would change the fingerprint of the tokenizers that have been stored with it.
    other_spellings: tuple[str, ...] = ()
    cuts_before_spaces: bool = True
    has_masks: ClassVar = True

    @property
    def is_custom(self) -> bool:
        return False

    @property
    def why_slow(self) -> None:
        return None

    def word_starts(self, block: bytearray) -> Bits:
        starts = BlockClasses(block).word_starts(self.rule)
        return super().word_starts(block) if starts is None else starts

    def words(self, text: str) -> list[str]:
        return self._find_all(text)

    def string_starts(self, text: str, lengths: Iterable[int] | None = None) -> StringStarts | None:
        """A gap comes after each of the `lengths`."""
        classes = ShortString(text) if len(text) < LONG_STRING else LongString(text)
        step = classes.step
        size = len(text) * step // 8 + 1
        if lengths is not None:
            classes.solid ^= _gaps(lengths, step, size)
        starts = self.rule(classes)
        return None if starts is None else (starts.to_bytes(size, "little"), step)

    def joined_starts(self, texts: list[str]) -> StringStarts | None:
        # NUL is only solid, so without that bit it has no class, as a gap must.
        return self.string_starts("\0".join(texts) + "\0", map(len, texts))

    @cached_property
    def _find_all(self) -> Callable[[str], list[str]]:
        return regex.compile(self.text).findall


def _gaps(lengths: Iterable[int], step: int, size: int) -> int:
    mask, place = bytearray(size), -step
    for length in lengths:
        place += (length + 1) * step
        mask[place >> 3] |= 1 << (place & 7)
    return int.from_bytes(mask, "little")
