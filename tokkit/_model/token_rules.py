"""Which tokens training may learn.

A token must not be one that the model has already (`taken_tokens`). The user can also limit its
length, and its shape with `allow=`, which takes regexes and the names in `SHAPES`.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import regex

from tokkit._model.model import Model
from tokkit._runtime.errors import check_integer

MAX_TOKEN_LENGTH = 255


class Shape(NamedTuple):
    pattern: str
    examples: tuple[str, ...]


def _keywords(words: str) -> Shape:
    first, *_, last = words.split()
    return Shape(f" ?(?:{'|'.join(words.split())}) ?", (f"{first} ", f" {last}"))


def _with_and_without_space(name: str, pattern: str, example: str) -> dict[str, Shape]:
    return {
        name: Shape(pattern, (example,)),
        f"space-{name}": Shape(f" {pattern}", (f" {example}",)),
    }


_PUNCTUATION = r"[\p{P}\p{S}]"  # Symbols such as = count as punctuation.
_C = (
    "auto break case char const continue default do double else enum extern float for goto if "
    "inline int long register return short signed sizeof static struct switch typedef union "
    "unsigned void volatile while"
)
_JAVASCRIPT = (
    "async await break case catch class const continue default delete do else export extends "
    "false finally for function if import in instanceof let new null of return static super "
    "switch this throw true try typeof undefined var void while yield"
)

SHAPES = {
    "character": Shape(r"(?s:.)", ("é", "好")),
    **_with_and_without_space("word", r"[\p{L}\p{M}]+", "getName"),
    **_with_and_without_space("lowercase-word", r"\p{Ll}+", "name"),
    **_with_and_without_space("uppercase-word", r"\p{Lu}+", "NAME"),
    **_with_and_without_space("capitalized-word", r"\p{Lu}\p{Ll}+", "Name"),
    **_with_and_without_space("identifier", r"[\p{L}_][\p{L}\p{N}_]*", "__utf8_name"),
    "chinese-word": Shape(r"\p{Han}+", ("你好",)),
    "contraction": Shape(r"(?: ?\p{L}+)?['’](?i:[sdmt]|ll|ve|re)", ("'ll", " don't")),
    **_with_and_without_space("short-number", r"[0-9]{1,3}", "404"),
    "indent": Shape(r" +|\t+", ("    ", "\t\t")),
    "newline-indent": Shape(r"(?:\r?\n)+(?: *|\t*)", ("\n    ", "\n\n\t")),
    "whitespace": Shape(r"\s+", (" \n\t",)),
    "operator": Shape(r" ?[-+*/%=<>!&|^~?:.@]{1,3} ?", (" += ", "->")),
    "punctuation": Shape(f" ?{_PUNCTUATION}+ ?", ("();", ", ")),
    "punctuation-newline": Shape(rf" ?{_PUNCTUATION}+(?:\r?\n)+[ \t]*", (");\n\t", " {\n")),
    "punctuation-word": Shape(rf" ?{_PUNCTUATION}{{1,2}}\p{{L}}+", (".name", "->next")),
    "c-keyword": _keywords(_C),
    "cpp-keyword": _keywords(
        f"{_C} bool catch class constexpr delete explicit false friend namespace new noexcept "
        "nullptr operator override private protected public template this throw true try typename "
        "using virtual"
    ),
    "go-keyword": _keywords(
        "break case chan const continue default defer else fallthrough for func go goto if import "
        "interface map package range return select struct switch type var"
    ),
    "java-keyword": _keywords(
        "abstract assert boolean break byte case catch char class continue default do double else "
        "enum extends final finally float for if implements import instanceof int interface long "
        "native new null package private protected public return short static super switch "
        "synchronized this throw throws transient try void volatile while"
    ),
    "javascript-keyword": _keywords(_JAVASCRIPT),
    "python-keyword": _keywords(
        "False None True and as assert async await break class continue def del elif else except "
        "finally for from global if import in is lambda nonlocal not or pass raise return try "
        "while with yield"
    ),
    "rust-keyword": _keywords(
        "as async await break const continue crate dyn else enum extern false fn for if impl in "
        "let loop match mod move mut pub ref return self Self static struct super trait true type "
        "unsafe use where while"
    ),
    "typescript-keyword": _keywords(
        f"{_JAVASCRIPT} abstract as declare enum implements infer interface keyof namespace never "
        "private protected public readonly type unknown"
    ),
}


Allow = str | Iterable[str] | None
Shapes = tuple[regex.Pattern[str], ...]
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


def shapes_of(allow: Allow) -> Shapes | None:
    """None allows any shape."""
    if allow is None:
        return None
    entries = [allow] if isinstance(allow, str) else list(allow)
    if not entries:
        raise ValueError("allow is empty: name a shape, or allow any token with allow=None")
    # The named shapes are joined into one regex. The user's regexes stay apart, because flags and
    # group numbers would leak from one to another.
    shapes = [compile_shape(entry) for entry in entries]
    own = [shape for entry, shape in zip(entries, shapes, strict=True) if entry not in SHAPES]
    named = [SHAPES[entry].pattern for entry in entries if entry in SHAPES]
    return (regex.compile("|".join(named)), *own) if named else tuple(own)


def has_shape(token: bytes, shapes: Shapes | None) -> bool:
    """Whether the token is whole characters, of one of the shapes."""
    try:
        text = token.decode()
    except UnicodeDecodeError:
        return False
    return shapes is None or any(shape.fullmatch(text) for shape in shapes)


def admits(token: bytes, shapes: Shapes | None) -> bool:
    """For tokens that are made by joining two, which must build each character from its bytes."""
    return not token[1:].strip(_CONTINUATION_BYTES) or has_shape(token, shapes)


@dataclass(frozen=True)
class TokenRules:
    """What a Unigram token must be: whole characters, not too long, and of an allowed shape."""

    max_length: int
    shapes: Shapes | None

    @classmethod
    def of(cls, allow: Allow, max_token_length: int) -> "TokenRules":
        length = check_integer("max_token_length", max_token_length, 1)
        if length > MAX_TOKEN_LENGTH:
            raise ValueError(f"max_token_length must be at most {MAX_TOKEN_LENGTH}, not {length}")
        return cls(length, shapes_of(allow))

    def admit(self, token: bytes) -> bool:
        return len(token) <= self.max_length and has_shape(token, self.shapes)


def compile_shape(shape: str) -> regex.Pattern[str]:
    if not isinstance(shape, str):
        raise TypeError(f"a shape must be a name or a regex as a string, not {shape!r}")
    if shape in SHAPES:
        return regex.compile(SHAPES[shape].pattern)
    if all(name.strip() in SHAPES for name in shape.split(",")):
        raise ValueError(f"give the shapes of {shape!r} one by one, not with commas between them")
    if re.fullmatch(r"[\w-]*", shape):
        raise ValueError(
            f"no shape is named {shape!r}: `tokkit unigram shapes` lists them. To match exactly "
            f"this text, write the regex '(?:{shape})'"
        )
    try:
        return regex.compile(shape)
    except regex.error as error:
        raise ValueError(f"{shape!r} is not a valid regex: {error}") from None


def taken_tokens(model: Model) -> set[bytes]:
    """The model's own tokens, and those that have the text or the name of an added token."""
    # A token for such a character would have no merges, and so put its pieces out of reach.
    taken = set(model.vocab.values()) | model.characters_only_in_pieces()
    for added in model.added_tokens:
        taken.add(added.text.encode())
        with suppress(ValueError):  # No bytes have that name.
            taken.add(model.alphabet.token_named(added.text))
    return taken
