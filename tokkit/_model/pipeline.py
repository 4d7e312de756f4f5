"""The text pipeline: the settings that decide how a text becomes words.

`tokkit._pretokenize.splitter` carries them out.
"""

from dataclasses import dataclass

# A regex; or a chain of regexes, each of which splits the words of the one before; or None.
PatternText = str | tuple[str, ...] | None


@dataclass(frozen=True)
class AddedToken:
    """A string that is cut out of the text before the rest is split, and that has one id."""

    text: str
    id: int
    special: bool = True  # a caller can choose to encode a special token as ordinary text
    lstrip: bool = False  # the token takes in the whitespace before it
    rstrip: bool = False  # the token takes in the whitespace after it
    normalized: bool = False  # the token is looked for after normalizing, and not before


@dataclass(frozen=True)
class TextPipeline:
    pattern: PatternText  # what splits text into words; None splits nothing
    added_tokens: tuple[AddedToken, ...] = ()
    normalizers: tuple[str, ...] = ()  # their names, in the order that they are applied
