"""The normalizers, as data. One that needs no data is just its name, such as `"nfc"`.

`tokkit._pretokenize.normalizers` carries them out.
"""

from dataclasses import dataclass, field
from typing import ClassVar

# Unicode's White_Space. Python's `isspace` takes four control characters as well.
WHITESPACE = (
    "\t\n\v\f\r \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000"
)


@dataclass(frozen=True)
class Replace:
    name: ClassVar = "replace"
    old: str
    new: str


@dataclass(frozen=True)
class Squeeze:
    """Replace each run of two or more spaces with one character."""

    name: ClassVar = "squeeze"
    new: str = " "


@dataclass(frozen=True)
class Strip:
    """Remove these characters from the ends of the text, and from beside its added tokens."""

    name: ClassVar = "strip"
    left: str
    right: str


@dataclass(frozen=True)
class Prepend:
    """Put this before the text, and after each added token that more text follows."""

    name: ClassVar = "prepend"
    text: str


@dataclass(frozen=True)
class Bert:
    name: ClassVar = "bert"
    clean_text: bool = True  # remove control characters, and turn all whitespace into spaces
    handle_chinese_chars: bool = True  # put a space on each side of a Han character
    strip_accents: bool = True
    lowercase: bool = True


@dataclass(frozen=True)
class Precompiled:
    """SentencePiece's table of replacements, which is usually close to NFKC."""

    name: ClassVar = "precompiled"
    charsmap: bytes = field(repr=False)
    # tokenizers applies the table to each grapheme, and sentencepiece takes the longest match.
    by_grapheme: bool
    shielded: tuple[str, ...] = ()  # sentencepiece leaves its user-defined pieces as they are


NormalizerSpec = str | Replace | Squeeze | Strip | Prepend | Bert | Precompiled

# The fields, for the guards of code that handles every normalizer.
NORMALIZER_FIELDS: dict[type, tuple[str, ...]] = {
    Replace: ("old", "new"),
    Squeeze: ("new",),
    Strip: ("left", "right"),
    Prepend: ("text",),
    Bert: ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase"),
    Precompiled: ("charsmap", "by_grapheme", "shielded"),
}


def name_of(normalizer: NormalizerSpec) -> str:
    return normalizer if isinstance(normalizer, str) else normalizer.name
