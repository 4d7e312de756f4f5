r"""Parses a regex into a tree, for the size check, the automata and the other engines' dialects.

The tree keeps every character, so `str(parse(pattern)) == pattern`. `(?:\p{L}|[ab]){1,3}+x` is:

    Group ""                          the whole pattern
    ├── Repeat "{1,3}" "+"
    │   └── Group "(?:"
    │       ├── "\p{L}"               one alternative
    │       └── Set "[" "a" "b"       the other
    └── "x"

The parser judges nothing: a malformed pattern gets a tree too, and each user of the tree refuses
what it doesn't know. A loaded pattern may be hostile, so parsing takes linear time, which is why
the repeats in the expressions here are possessive.
"""

import re
from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from typing import Literal, NamedTuple

MAX_DEPTH = 100  # of groups, so that a recursive function can walk any tree
MAX_SET_DEPTH = 20

LOOK_AHEAD = ("(?=", "(?!")
LOOK_BEHIND = ("(?<=", "(?<!")
NAMED_GROUP = r"\(\?P?<\w++>"

# How a pattern is read:
#
#     "regex"       as Python's `regex` does, where `[` and `&&` in a set are plain characters
#     "argument"    the same, except that a set with `&&` is an intersection, whose sets may nest
#     "oniguruma"   sets always nest, and `(?i)` opens a group up to the end of the one around it
Dialect = Literal["regex", "argument", "oniguruma"]


class Group(NamedTuple):
    opening: str  # such as `(` or `(?=`; empty for the whole pattern
    alternatives: list[list["Node"]]  # in the order that they are tried
    closing: str = ")"  # empty if the pattern has none

    def __str__(self) -> str:
        inside = "|".join(["".join(map(str, items)) for items in self.alternatives])
        return self.opening + inside + self.closing


class Repeat(NamedTuple):
    body: "Node"  # empty if there is nothing to repeat, or if a repeat comes just before
    quantifier: str  # such as `*` or `{1,3}`
    mode: str = ""  # `?` for lazy, or `+` for possessive

    def __str__(self) -> str:
        return str(self.body) + self.operator

    @property
    def operator(self) -> str:
        return self.quantifier + self.mode

    @property
    def is_counted(self) -> bool:
        return self.quantifier.startswith("{")

    @property
    def counts(self) -> tuple[int, int | None]:
        """The least and the most. One of over 18 digits is cut short, and is still far too high."""
        if not self.is_counted:
            return {"?": (0, 1), "*": (0, None), "+": (1, None)}[self.quantifier]
        numbers = self.quantifier[1:-1].split(",")
        least, most = (int(numbers[at].lstrip("0")[:18] or 0) for at in (0, -1))
        return least, most if numbers[-1] else None


class Set(NamedTuple):
    """A set of characters. The range `a-z` is three members."""

    opening: str  # `[` or `[^`
    operands: list[list["str | Set"]]  # the members, in several lists for an intersection
    closing: str = "]"  # empty if the pattern has none

    def __str__(self) -> str:
        inside = "&&".join(["".join(map(str, members)) for members in self.operands])
        return self.opening + inside + self.closing

    @property
    def members(self) -> list[str]:
        """Those of a plain set, which is no intersection and holds no other set."""
        [members] = self.operands
        return list(map(str, members))


# A string is an *atom*: a character, an escape, an anchor, a comment, or flags such as `(?i)`.
Node = str | Set | Repeat | Group

ANY_CHARACTER = Set("[", [[r"\s", r"\S"]])

_NAME = r"\^?+ [-A-Za-z0-9 &_.]++ (?: [:=] [ ]*+ [-A-Za-z0-9 &_./]++ )?+"
_ESCAPE = rf"""
      \\[pP] (?: \{{ {_NAME} \}} | [CLMNPSZ] )    # `regex` takes any other `\p` for the letter
    | \\x [0-9a-fA-F]{{2}} | \\u [0-9a-fA-F]{{4}} | \\U [0-9a-fA-F]{{8}}
    | \\x \{{ [0-9a-fA-F]{{1,5}} \}}              # only Oniguruma has this
    | \\.
"""
_TOKEN = rf"""(?xs)
      (?P<flags> \(\? [\w-]*+ \) )
    | \(\?\# (?: \\. | [^\\)] )*+ \)?             # a comment
    | (?P<opening> {NAMED_GROUP} | \( (?: \? (?: <[=!] | [\w-]*+: | [^(] )? | \* )? )
    | (?P<repeat> (?P<quantifier> [*+?] | \{{ (?!\}}) [0-9]*+ ,?+ [0-9]*+ \}} ) (?P<mode> [?+]? ) )
    | {_ESCAPE} | .
"""
_MEMBER = rf"(?xs) \[: (?: {_NAME} | \^?\w++ ) :\] | {_ESCAPE} | && | ."


def parse(pattern: str, dialect: Dialect = "regex") -> Group:
    next_token, at = re.compile(_TOKEN).match, 0
    groups = [Group("", [[]], "")]  # those that are open, from the outermost

    def close(closing: str) -> None:
        group = groups.pop()
        groups[-1].alternatives[-1].append(Group(group.opening, group.alternatives, closing))

    while token := next_token(pattern, at):
        text, kind, at = token[0], token.lastgroup, token.end()
        items = groups[-1].alternatives[-1]
        if kind == "opening" or (kind == "flags" and dialect == "oniguruma"):
            if len(groups) > MAX_DEPTH:
                raise ValueError(
                    f"the pattern {pattern[:60]!r} has groups that are nested over {MAX_DEPTH} "
                    "deep: nest fewer groups"
                )
            groups.append(Group(text, [[]]))
        elif kind == "repeat":
            body = items.pop() if items and not isinstance(items[-1], Repeat) else ""
            items.append(Repeat(body, token["quantifier"], token["mode"]))
        elif text == "[":
            characters, at = _parse_set(pattern, token.start(), dialect)
            items.append(characters)
        elif text == "|":
            groups[-1].alternatives.append([])
        elif text == ")":
            while groups[-1].opening.endswith(")"):  # Oniguruma's flags opened it.
                close("")
            if len(groups) > 1:
                close(")")
            else:
                groups[0].alternatives[-1].append(")")
        else:
            items.append(text)
    while len(groups) > 1:
        close("")
    return groups[0]


def _parse_set(pattern: str, start: int, dialect: Dialect) -> tuple[Set, int]:
    """The set that opens at `start`, and where it ends.

    One that is not well formed as an intersection or with nested sets, such as `[&&]`, is plain.
    """
    nested = None if dialect == "regex" else _read_set(pattern, start, depth=0)
    if nested and (dialect == "oniguruma" or "&&" in pattern[start : nested[1]]):
        return nested
    plain = _read_set(pattern, start, depth=None)
    assert plain is not None
    return plain


def _read_set(pattern: str, start: int, depth: int | None) -> tuple[Set, int] | None:
    """Without a depth, the set is read as a plain one, which can't fail."""
    next_member, nests = re.compile(_MEMBER).match, depth is not None
    opening = "[^" if pattern.startswith("[^", start) else "["
    first = at = start + len(opening)
    operands: list[list[str | Set]] = [[]]
    while (member := next_member(pattern, at)) and (member[0] != "]" or at == first):
        at = member.end()
        if member[0] == "[" and depth is not None:
            if depth == MAX_SET_DEPTH or not (inner := _read_set(pattern, at - 1, depth + 1)):
                return None
            operands[-1].append(inner[0])
            at = inner[1]
        elif member[0] == "&&" and nests:
            operands.append([])
        else:
            operands[-1].append(member[0])
    if nests and not (member and all(operands)):
        return None
    return (Set(opening, operands), at + 1) if member else (Set(opening, operands, ""), at)


def rewritten(node: Node, rewrite: Callable[[Node], Node]) -> Node:
    """Apply `rewrite` to each node, after the nodes inside it. It doesn't go into sets."""
    if isinstance(node, Group):
        inside = [[rewritten(item, rewrite) for item in items] for items in node.alternatives]
        node = node._replace(alternatives=inside)
    elif isinstance(node, Repeat):
        node = node._replace(body=rewritten(node.body, rewrite))
    return rewrite(node)


def fuzzy_opening(items: list[Node]) -> str | None:
    """The `{e` of `a{e<=1}`, or the like, which `regex` may read as `a` with one error allowed."""
    following = (str(after)[0] for item, after in pairwise(items) if item == "{")
    return next(("{" + first for first in following if first in "deis0123456789"), None)


# Intersections.


def without_intersections(pattern: str) -> str:
    r"""Rewrite a user's pattern, so that it means to `regex` what it means to other engines.

    tiktoken and tokenizers read `[\p{L}&&[^\p{Han}]]` as the letters that are not Han. `regex`
    reads the ampersands as plain characters, unless it is given a flag that also changes how case
    is ignored. A look-ahead says the same to all three: `(?:(?=[^\p{Han}])[\p{L}])`.
    """
    if "&&" not in pattern:
        return pattern
    return str(rewritten(parse(pattern, "argument"), with_plain_sets))


def with_plain_sets(node: Node) -> Node:
    """Turn an intersection, or a set with sets inside it, into a group of plain sets."""
    if not isinstance(node, Set):
        return node
    if len(node.operands) == 1 and all(isinstance(member, str) for member in node.operands[0]):
        return node
    main, *others = map(_union, node.operands)
    items = [*(Group("(?=", [[other]]) for other in others), main]
    return Group("(?:", [[Group("(?!", [items]), ANY_CHARACTER] if node.opening == "[^" else items])


def _union(members: list[str | Set]) -> Node:
    plain: list[str | Set] = []
    for before, member, after in zip(["", *members], members, [*members[1:], ""], strict=False):
        if isinstance(member, str):
            # The members on either side of a nested set are joined, and must not form a range.
            makes_range = member == "-" and (isinstance(before, Set) or str(after).startswith("["))
            plain.append("\\" + member if makes_range or (member == "^" and not plain) else member)
    sets = [with_plain_sets(member) for member in members if isinstance(member, Set)]
    sets = [Set("[", [plain]), *sets] if plain else sets
    return sets[0] if len(sets) == 1 else Group("(?:", [[each] for each in sets])


# What a pattern can match.


class Lengths(NamedTuple):
    """What a part of a pattern can match. A look-around counts as one that may succeed anywhere."""

    nothing: bool
    text: bool
    prefers_nothing: bool = False  # it may try to match nothing before it tries to match text


class EmptyLoop(Exception):
    """A repeat's body can match nothing. Each engine has its own rule for when such a loop ends."""

    def __init__(self, repeat: Repeat) -> None:
        self.repeat = repeat


_CHARACTER = Lengths(nothing=False, text=True)
_EMPTY = Lengths(nothing=True, text=False)
_ANCHORS = ("^", "$", r"\A", r"\Z", r"\z", r"\b", r"\B", r"\G")


def lengths(node: Node) -> Lengths:
    """Raises `EmptyLoop` if the engines might not agree."""
    match node:
        case str():
            return _EMPTY if node in _ANCHORS or node[:1] in ("", "(") else _CHARACTER
        case Set():
            return _CHARACTER
        case Repeat(body, _, mode):
            if lengths(body).nothing:
                raise EmptyLoop(node)
            is_optional = node.counts[0] == 0
            return Lengths(is_optional, text=True, prefers_nothing=is_optional and mode == "?")
        case Group(opening, alternatives):
            each = [reduce(_joined, map(lengths, items), _EMPTY) for items in alternatives]
            if opening in LOOK_AHEAD + LOOK_BEHIND:
                return _EMPTY
            whole = reduce(_either, each)
            # An atomic group matches in one way only, so it has nothing to try next.
            return whole._replace(prefers_nothing=False) if opening == "(?>" else whole


def can_match_nothing(node: Node) -> bool:
    return lengths(node).nothing


def _joined(first: Lengths, second: Lengths) -> Lengths:
    nothing = first.nothing and second.nothing
    prefers_nothing = nothing and (first.prefers_nothing or second.prefers_nothing)
    return Lengths(nothing, first.text or second.text, prefers_nothing)


def _either(first: Lengths, second: Lengths) -> Lengths:
    return Lengths(
        first.nothing or second.nothing,
        first.text or second.text,
        first.prefers_nothing or second.prefers_nothing or (first.nothing and second.text),
    )
