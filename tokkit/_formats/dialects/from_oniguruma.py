"""Rewrites the constructs of Oniguruma that mean something else to Python's `regex`, or nothing.

A pattern without any stays as it is, since the fingerprints of stored shards depend on its text.
"""

import re
import unicodedata
from collections.abc import Iterator

from tokkit._formats.dialects.constructs import (
    NAMED_GROUP,
    Refusal,
    check_combinations,
    check_folded_letters,
    check_same_in_both,
    cut,
    cut_class,
    with_ignored_case,
    with_repeats_wrapped,
)
from tokkit._pretokenize.intersections import without_intersections

_WORD_MEMBERS = r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}"
_WORD = f"[²³¹¼½¾{_WORD_MEMBERS}]"  # Outside a set, Oniguruma has its own table for Latin-1.
_HEX = "0-9a-fA-F"
_POSIX = {
    "alnum": r"\p{Alphabetic}\p{Nd}",
    "alpha": r"\p{Alphabetic}",
    "ascii": r"\x00-\x7f",
    "blank": r"\p{Zs}\t",
    "cntrl": r"\p{Cc}",
    "digit": r"\p{Nd}",
    "lower": r"\p{Lowercase}",
    "punct": r"\p{P}\p{S}",
    "space": r"\s",
    "upper": r"\p{Uppercase}",
    "word": _WORD_MEMBERS,
    "xdigit": _HEX,
}
_ANYWHERE = {r"\h": f"[{_HEX}]", r"\H": f"[^{_HEX}]", r"\a": r"\x07", r"\e": r"\x1b", r"\_": "_"}
_IN_A_SET = {
    **_ANYWHERE,
    **{f"[:{name}:]": f"[{members}]" for name, members in _POSIX.items()},
    **{f"[:^{name}:]": f"[^{members}]" for name, members in _POSIX.items()},
    r"\w": _WORD_MEMBERS,
    r"\W": f"[^{_WORD_MEMBERS}]",
    r"\b": r"\x08",
}
_SETS = {**_ANYWHERE, r"\w": _WORD, r"\W": f"[^{_WORD[1:]}"}
# What matches a place, or several characters.
_OTHERS = {
    "^": r"(?:\A|(?<=\n)(?!\Z))",
    "$": r"(?![^\n])",
    r"\z": r"\Z",
    r"\Z": r"(?=\n?\Z)",
    r"\b": f"(?:(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD}))",
    r"\B": f"(?:(?<={_WORD})(?={_WORD})|(?<!{_WORD})(?!{_WORD}))",
    r"\G": r"\G",
    r"\R": r"(?>\r\n|[\n-\r\u0085\u2028\u2029])",
    r"\N": ".",
    r"\O": r"[\s\S]",
}
_ELEMENT = re.compile(
    r"""
      \\x\{(?P<code>[0-9a-fA-F]{1,5})\} | \\(?P<p>[pP])\{\^(?P<property>\w++)\}
    | \[:\^?\w++:\] | \[\^?+\]?+ | \\. | .
    """,
    re.VERBOSE | re.DOTALL,
)
_COUNTS = re.compile(r"\{(\d*+)(,?)(\d*+)\}([+?]?)")
_FLAGS = re.compile(r"\(\?([im]+)([:)])")
_LITERAL = re.compile(r"[^\\-]|\\\W")
_OTHER_CASES = {"k": "\u212a", "s": "\u017f"}


def translated(pattern: str) -> str:
    constructs = cut(without_intersections("".join(_with_plain_sets(pattern)), any_nesting=True))
    constructs = _without_references(list(_with_flags_as_groups(constructs)))
    constructs = with_repeats_wrapped(list(map(_with_least_count, constructs)), _as_two_repeats)
    check_folded_letters(constructs)
    spelling = list(map(_translate, constructs))
    try:
        check_combinations(constructs)
    except Refusal:  # Perhaps it ignores the case of something that `regex` would read differently.
        spelling = [
            _in_either_case(new) if ignores_case else new.replace("(?i:", "(?:")
            for new, (_, ignores_case) in zip(spelling, with_ignored_case(constructs), strict=True)
        ]
    return "".join(spelling)


def _with_plain_sets(pattern: str) -> Iterator[str]:
    """Write out each name for a character or a set. The result may have sets inside sets."""
    depth, previous = 0, ""
    for element in _ELEMENT.finditer(pattern):
        text = element[0]
        if depth and previous == "-" and _IN_A_SET.get(text, text).startswith("["):
            raise Refusal(f"-{text}", r"write the hyphen as `\-`")
        previous = text
        if element["code"]:
            code = int(element["code"], 16)
            yield rf"\u{code:04x}" if code < 0x10000 else chr(code)
        elif element["property"]:
            yield rf"\{element['p'].swapcase()}{{{element['property']}}}"
        elif text.startswith("[:") and depth and text not in _IN_A_SET:
            raise Refusal(text[:40])
        else:
            yield (_IN_A_SET if depth else _SETS).get(text, text)
        if text.startswith("[") and not text.endswith(":]"):
            depth += 1
        depth -= text == "]" and depth > 0


def _with_flags_as_groups(constructs: list[str]) -> Iterator[str]:
    """A flag such as `(?i)` opens a group up to the end of the one around it, `|` and all.

    The flag `m` lets `.` match a newline.
    """
    groups = [(False, False)]  # for each: whether a lone flag opened it, and whether `m` is on
    for construct in [*constructs, ")"]:
        if not groups:
            raise Refusal(")", "close only groups that are open")
        if flags := _FLAGS.fullmatch(construct):
            groups.append((flags[2] == ")", groups[-1][1] or "m" in flags[1]))
            yield "(?i:" if "i" in flags[1] else "(?:"
        elif construct == ")":
            while groups.pop()[0]:
                yield ")"
            yield from [")"] * bool(groups)
        else:
            yield r"[\s\S]" if construct == "." and groups[-1][1] else construct
            groups += [(False, groups[-1][1])] * (construct[0] == "(" and construct[-1] != ")")
    if groups:
        raise Refusal("(", "close each group")


def _without_references(constructs: list[str]) -> list[str]:
    r"""Write a repeated character out: `([ab])\1*` becomes `(?:aa*|bb*)`. No other is supported."""
    result: list[str] = []
    groups = at = 0
    has_names = any(map(NAMED_GROUP.fullmatch, constructs))  # Then groups have no numbers.
    while at < len(constructs):
        groups += constructs[at] == "("
        match constructs[at : at + 6]:
            case ["(", characters, ")", reference, "*" | "+" as repeat, *after] if (
                reference == rf"\{groups}"
                and not has_names
                and not "".join(after).startswith(("?", "+", "*", "{"))
                and (members := _literals_in(characters))
            ):
                ways = [part for each in members for part in ("|", each, each, repeat)]
                result += ["(?:", *ways[1:], ")"]
                at += 5
            case [construct, *_]:
                result.append(construct)
                at += 1
    return result


def _literals_in(construct: str) -> list[str] | None:
    """Each character of a set that only lists them, as a construct."""
    opening, members = cut_class(construct)
    if construct[0] != "[" or opening != "[" or not all(map(_LITERAL.fullmatch, members)):
        return None
    return [re.escape(member[-1]) for member in members]


def _with_least_count(construct: str) -> str:
    return "{0" + construct[1:] if re.match(r"\{,\d", construct) else construct


def _as_two_repeats(repeat: str) -> tuple[str, ...]:
    """To Oniguruma, `a{1,3}+` is not possessive and `a{2}?` is not lazy: each repeats a repeat."""
    counts = _COUNTS.fullmatch(repeat)
    if counts and counts[1] and (counts[4] == "+" or (counts[4] and not counts[2])):
        return "(?:", repeat[:-1], ")", repeat[-1]
    return ()


def _translate(construct: str) -> str:
    if construct in _OTHERS:
        return _OTHERS[construct]
    if NAMED_GROUP.fullmatch(construct) and "?P" not in construct:
        return "("
    members = cut_class(construct)[1] if construct.startswith("[") else [construct]
    for member in members:
        if member in ("[", "&&"):
            raise Refusal(member, "escape it")
        if member not in ("^", "$"):
            check_same_in_both(member)
    return construct


def _in_either_case(construct: str) -> str:
    """What matches as a construct does where case is ignored, if it has only simple cases."""
    if construct.startswith(("(", ")")) and not construct.endswith(")", 1):
        return construct.replace("(?i:", "(?:")
    if _COUNTS.fullmatch(construct) or construct in (
        *"|*+?.",
        r"[\s\S]",
        r"\s",
        r"\S",
        r"\d",
        r"\D",
    ):
        return construct
    characters = _literals_in(construct if construct[0] == "[" else f"[{re.escape(construct[-1])}]")
    if not characters or (
        construct[0] != "[" and not _LITERAL.fullmatch(construct.replace("-", "a"))
    ):
        raise Refusal(f"(?i:{construct})")
    members = []
    for member in characters:
        character = member[-1]
        if character.isascii() and character.isalpha():
            members += [character, character.swapcase(), _OTHER_CASES.get(character.lower(), "")]
        elif character.isascii() or unicodedata.category(character)[0] in "PZ":
            members.append(member)
        else:
            raise Refusal(f"(?i:{construct})")
    return f"[{''.join(members)}]"
