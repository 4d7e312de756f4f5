"""Checks how a pattern's constructs are combined, and works out whether it can match nothing.

The answers err on the safe side: a look-around counts as one that may succeed anywhere.
"""

import re
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

from tokkit._formats.dialects.constructs import Refusal, cut_class

MAX_COUNT = 100_000  # Oniguruma's limit for a repeat

_LOOK_BEHIND = ("(?<=", "(?<!")
_LOOK_AROUND = ("(?=", "(?!", *_LOOK_BEHIND)
_ANCHORS = ("^", "$", r"\A", r"\Z", r"\b", r"\G")
_COUNTS = re.compile(r"\{(\d++)(,?)(\d*+)\}([+?]?)")
_AS_COUNTS = {"?": "{0,1}", "*": "{0,}", "+": "{1,}"}
_SET = re.compile(r"\\[sSdDwWpP]")


class Matches(NamedTuple):
    """What a piece of a pattern can match."""

    nothing: bool
    text: bool
    prefers_nothing: bool = False  # it may try to match nothing before it tries to match text


_CHARACTER = Matches(nothing=False, text=True)
_EMPTY = Matches(nothing=True, text=False)


@dataclass
class _Group:
    """A group that is still open."""

    opening: str
    looks_behind: bool  # it is a look-behind, or stands inside one
    alternatives: list[list[Matches]] = field(default_factory=lambda: [[]])

    def matches(self) -> Matches:
        if self.opening in _LOOK_AROUND:
            return _EMPTY
        whole = reduce(_either, (reduce(_joined, each, _EMPTY) for each in self.alternatives))
        # An atomic group matches in one way only, so it has nothing to try next.
        return whole._replace(prefers_nothing=False) if self.opening == "(?>" else whole


def check_structure(constructs: list[str]) -> Matches:
    """Return what the whole pattern can match. Unpaired parentheses are left to the compiler."""
    groups = [_Group("", looks_behind=False)]
    for construct in _with_whole_repeats(constructs):
        group, pieces = groups[-1], groups[-1].alternatives[-1]
        if group.looks_behind:
            _check_looking_behind(construct)
        if construct.startswith("("):
            groups.append(_Group(construct, group.looks_behind or construct in _LOOK_BEHIND))
        elif construct == ")" and len(groups) > 1:
            groups.pop()
            groups[-1].alternatives[-1].append(group.matches())
        elif construct == "|":
            group.alternatives.append([])
        elif counts := _counts(construct):
            pieces.append(_repeated(pieces.pop() if pieces else _EMPTY, construct, counts))
        else:
            if construct.startswith("["):
                _check_range_ends(construct)
            pieces.append(_EMPTY if construct in _ANCHORS else _CHARACTER)
    return groups[0].matches()


def _with_whole_repeats(constructs: list[str]) -> list[str]:
    """Join `*` and `?` into `*?`, and so on."""
    result = [""]
    for construct in constructs:
        if result[-1] in _AS_COUNTS and construct in ("?", "+"):
            result[-1] += construct
        elif result[-1] == "{" and construct in "deis0123456789":
            raise Refusal("{" + construct)  # `regex` reads `a{e<=1}` as `a` with one error allowed
        else:
            result.append(construct)
    return result[1:]


def _counts(construct: str) -> re.Match[str] | None:
    return _COUNTS.fullmatch(_AS_COUNTS.get(construct[0], construct[0]) + construct[1:])


def _joined(first: Matches, second: Matches) -> Matches:
    nothing = first.nothing and second.nothing
    prefers_nothing = nothing and (first.prefers_nothing or second.prefers_nothing)
    return Matches(nothing, first.text or second.text, prefers_nothing)


def _either(first: Matches, second: Matches) -> Matches:
    return Matches(
        first.nothing or second.nothing,
        first.text or second.text,
        first.prefers_nothing or second.prefers_nothing or (first.nothing and second.text),
    )


def _repeated(body: Matches, repeat: str, counts: re.Match[str]) -> Matches:
    least, _, most, kind = counts.groups()
    if max(float(least), float(most or 0)) > MAX_COUNT:
        raise Refusal(repeat[:200], f"use a count of at most {MAX_COUNT:,}")
    # Each engine has its own rule for when a loop that matched nothing ends.
    if body.nothing:
        raise Refusal(repeat, "repeat only what matches at least one character")
    is_optional = float(least) == 0
    return Matches(nothing=is_optional, text=True, prefers_nothing=is_optional and kind == "?")


def _check_looking_behind(construct: str) -> None:
    """`regex` matches a look-behind from right to left, and the others allow little inside one."""
    counts = _counts(construct)
    is_special_repeat = counts and (counts[4] == "+" or float(counts[1]) == 0)
    is_special_group = construct.startswith("(") and construct not in ("(?:", "(?i:")
    if is_special_repeat or is_special_group or construct in ("$", r"\Z", r"\b", r"\G"):
        raise Refusal(construct, "take it out of the look-behind")


def _check_range_ends(construct: str) -> None:
    r"""Refuse a range that ends at a set, such as `[a-\d]`, or at the `&&` of an intersection."""
    _, members = cut_class(construct)
    at = 0
    while at + 2 < len(members):
        _, hyphen, end = members[at : at + 3]
        if hyphen == "-" and (end == "&&" or _SET.match(end)):
            raise Refusal(f"-{end}", r"write the hyphen as `\-`")
        at += 3 if hyphen == "-" else 1
