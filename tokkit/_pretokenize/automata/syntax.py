"""Parses a pattern into a tree. The pattern must be one that `regex` compiles."""

import re
from typing import NamedTuple

MAX_NESTING = 50


class Unsupported(Exception):
    """The automata can't run this pattern. The message names the reason, as a noun."""


class Characters(NamedTuple):
    """Matches one character."""

    regex: str  # stands alone, with its flags, so that `regex` can say which characters it means


class Sequence(NamedTuple):
    items: tuple["Tree", ...]


class Either(NamedTuple):
    ways: tuple["Tree", ...]  # in the order that they are tried


class Repeat(NamedTuple):
    body: "Tree"
    least: int
    most: int | None
    lazy: bool = False


class Atomic(NamedTuple):
    """Keeps the first way that the body matches. A possessive repeat is an atomic repeat."""

    body: "Tree"


class LookAhead(NamedTuple):
    body: "Tree"
    negated: bool


Tree = Characters | Sequence | Either | Repeat | Atomic | LookAhead

_END = LookAhead(Characters("(?s:.)"), negated=True)
_ANCHORS = {
    r"\Z": _END,
    r"\z": _END,
    "$": LookAhead(Sequence((Repeat(Characters(r"\n"), 0, 1), _END)), negated=False),
}
_REPEATS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
# With case ignored, what `regex` takes such a property to match depends on what stands beside it.
_LONE_PROPERTY = re.compile(r"(\[\^?)?(\\[pP](\{[^}]*\}|[A-Z])|\[:\^?[a-z]+:\])\]?")

_ELEMENT = re.compile(
    r"""
      (?P<characters>
          # `regex` takes any other `\p` for the letter
          \\[pP]\{\^?+[-A-Za-z0-9 &_.]++(?:[:=][ ]*+[-A-Za-z0-9 &_./]++)?+\} | \\[pP][CLMNPSZ]
        | \\x[0-9a-fA-F]{2} | \\u[0-9a-fA-F]{4} | \\U[0-9a-fA-F]{8}
        | \\[dDsSwWhafnrtv] | \\[^a-zA-Z0-9]
        | \[\^?+\]?+(?:\[:\^?[a-z]++:\] | \\[^N] | \[(?!:) | [^][\\])*+\]
        | \{(?![\d,deis])       # otherwise it is a repeat, or asks for a fuzzy match
        | [^\\[(){|*+?^$]
      )
    | (?P<repeat>[*+?] | \{(?P<least>[0-9]*+)(?P<comma>,?)(?P<most>[0-9]*+)\})(?P<mode>[?+]?)
    | (?P<group>\((?![?*]) | \(\?(?:[=!>] | P?<\w+> | (?P<on>[isu]*)(?:-(?P<off>[is]+))?:))
    | \(\?<[=!] | \(\?[\w-]*+. | \(\* | \\. | .
    """,
    re.VERBOSE | re.DOTALL,
)


def parse(pattern: str) -> Tree:
    flags = re.match(r"(?:\(\?([isu]+)\))?", pattern)
    assert flags is not None
    elements = list(_ELEMENT.finditer(pattern, flags.end()))
    return _parse_ways(elements[::-1], frozenset(flags[1] or ""), depth=0)


def can_match_nothing(tree: Tree) -> bool:
    """A look-ahead counts as passing, so this may say True of a pattern that never does."""
    match tree:
        case Characters():
            return False
        case Sequence(items):
            return all(map(can_match_nothing, items))
        case Either(ways):
            return any(map(can_match_nothing, ways))
        case Repeat(body, least):
            return least == 0 or can_match_nothing(body)
        case Atomic(body):
            return can_match_nothing(body)
        case LookAhead():
            return True


def _parse_ways(stack: list[re.Match[str]], flags: frozenset[str], depth: int) -> Tree:
    """Pop the elements up to the end of the current group."""
    if depth > MAX_NESTING:
        raise Unsupported(f"groups that are nested over {MAX_NESTING} deep")
    ways: list[list[Tree]] = [[]]
    while stack and (element := stack.pop())[0] != ")":
        if element["characters"]:
            if "i" in flags and _LONE_PROPERTY.fullmatch(element[0]):
                raise Unsupported(f"`{element[0]}` with case ignored")
            letters = "".join(sorted(flags - {"u"}))  # Unicode matching is always on
            ways[-1].append(Characters(f"(?{letters}:{element[0]})"))
        elif element["repeat"]:
            ways[-1].append(_repeated(ways[-1].pop(), element))
        elif element["group"]:
            inner = flags.union(element["on"] or "").difference(element["off"] or "")
            ways[-1].append(_group(element[0], _parse_ways(stack, inner, depth + 1)))
        elif element[0] == "|":
            ways.append([])
        elif element[0] in _ANCHORS:
            ways[-1].append(_ANCHORS[element[0]])
        else:
            raise Unsupported(f"`{element[0]}`")
    return Either(tuple(Sequence(tuple(items)) for items in ways))


def _group(opening: str, body: Tree) -> Tree:
    if opening in ("(?=", "(?!"):
        return LookAhead(body, negated=opening == "(?!")
    return Atomic(body) if opening == "(?>" else body


def _repeated(body: Tree, element: re.Match[str]) -> Tree:
    most: int | None
    if element["repeat"] in _REPEATS:
        least, most = _REPEATS[element["repeat"]]
    else:
        least = int(element["least"] or 0)
        most = int(element["most"]) if element["most"] else None if element["comma"] else least
    # Engines have rules of their own for ending a loop whose body matched nothing.
    if can_match_nothing(body):
        raise Unsupported(f"a repeat (`{element[0]}`) of something that can match nothing")
    repeat = Repeat(body, least, most, lazy=element["mode"] == "?")
    return Atomic(repeat) if element["mode"] == "+" else repeat
