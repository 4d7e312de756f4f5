"""Strings that remember where they came from, while a template works on them.

A *piece* is a string with one origin, which its class names. A plain `str` is the user's data, such
as a tool's description. So if an operation loses track of a string, that is safe: only a `Literal`
can become a special token. With the content "Hi", this expression gives three pieces:

    '<|user|>' + message.content + '<|end|>'        Literal, Field, Literal

The attributes start with an underscore, since the sandbox hides those from a template.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from markupsafe import Markup


class Literal(str):
    """The template's own text. Standard roles and the tokenizer's tokens count as that too."""

    __slots__ = ()


class Field(str):
    """Text from one of a conversation's fields, which `Messages.fields` lists by their numbers."""

    __slots__ = ("_number",)
    _number: int


class Whole(Field):
    """An empty string beside a text that was made from all of a field, and from others."""

    __slots__ = ()


class Quoted(Whole):
    """The same, where that text is JSON."""

    __slots__ = ()


class Printed(Whole):
    """The same, where that text is a list or a dict as Python prints it."""

    __slots__ = ()


class Mixed(str):
    """The template's text and the user's, after an operation that can't be followed."""

    __slots__ = ("_construct",)
    _construct: str


class Mark(str):
    """An empty string that a loop writes, to show where its passes start and end."""

    __slots__ = ()


LOOP_START, PASS_START, LOOP_END = Mark(), Mark(), Mark()


class EmptyMessage(Mark):
    """Starts the pass for a message without text, in place of `PASS_START`."""

    __slots__ = ("_index",)
    _index: int


class Joined(str):
    """A string of several pieces."""

    __slots__ = ("_lease", "_pieces")
    _pieces: Sequence[str]
    _lease: object


class JoinedMarkup(Markup):
    """The same for the result of `|safe`, to which `+` adds text only after escaping it."""

    __slots__ = ("_pieces",)
    _pieces: Sequence[str]


_COMPOUND = frozenset([Joined, JoinedMarkup])


def field(text: str, number: int, kind: type[Field] = Field) -> Field:
    piece = kind(text)
    piece._number = number
    return piece


def are_flat(strings: Sequence[Any]) -> bool:
    return _COMPOUND.isdisjoint(map(type, strings))


def flat(strings: Sequence[Any]) -> Sequence[Any]:
    """The pieces of the strings, in order."""
    if are_flat(strings):
        return strings
    return [piece for string in strings for piece in getattr(string, "_pieces", (string,))]


def joined(pieces: Sequence[str]) -> Joined:
    result = Joined("".join(pieces))
    result._pieces = pieces
    return result


def like(piece: str, text: str) -> str:
    """`text` was made from this one piece, and so has the same origin."""
    if isinstance(piece, Field):
        result = type(piece)(text)
        result._number = piece._number
        return result
    if isinstance(piece, Mixed):
        return _mixed(text, piece._construct)
    return Literal(text) if type(piece) is Literal else text


def substring(string: str, start: int, stop: int, keeps_marks: bool = False) -> str:
    if type(string) is not Joined:
        return like(string, string[start:stop])
    kept, at = list[str](), 0
    for piece in string._pieces:
        if not piece:
            if keeps_marks or (start <= at <= stop and not isinstance(piece, Mark)):
                kept.append(piece)
        elif at < stop and at + len(piece) > start:
            kept.append(like(piece, piece[max(start - at, 0) : stop - at]))
        at += len(piece)
    return joined(kept)


def stripped(string: str, text: str, method: str, characters: str | None) -> str:
    """`text` is what the `method`, such as "lstrip", has left of the string."""
    if len(text) == len(string):
        return string
    if type(string) is not Joined:
        return like(string, text)
    start = 0 if method == "rstrip" else len(string) - len(string.lstrip(characters))
    return substring(string, start, start + len(text), keeps_marks=True)


def located(string: str, parts: Iterable[str], gap: int) -> list[str]:
    """Give their origins to parts of the string, which lie in order and at least `gap` apart."""
    found, at = [], 0
    for part in parts:
        start = string.find(part, at)
        found.append(substring(string, start, start + len(part)))
        at = start + len(part) + gap
    return found


def derived(text: str, sources: Sequence[str], construct: str, kind: type[Whole] = Whole) -> str:
    """Give an origin to a text that `construct` has made, in any way, from the `sources`."""
    pieces = flat(sources)
    kinds = {type(piece) for piece in pieces if piece}
    if len(pieces) == 1 and kind is Whole:
        return like(pieces[0], str(text))
    if kinds <= {Literal}:
        result: str = Literal(text)
    else:
        result = _mixed(text, construct) if kinds & {Literal, Mixed} else str(text)
    numbers = dict.fromkeys(piece._number for piece in pieces if isinstance(piece, Field))
    if not numbers:
        return result
    notes = [field("", number, kind) for number in numbers]
    return joined([*notes, result, *notes])


def as_markup(string: str) -> Markup:
    result = JoinedMarkup(string)
    result._pieces = flat([string])
    return result


def _mixed(text: str, construct: str) -> Mixed:
    piece = Mixed(text)
    piece._construct = construct
    return piece
