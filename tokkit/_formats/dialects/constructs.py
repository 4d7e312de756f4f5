"""Cuts a pattern into constructs, and says which of them mean the same in every engine."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise

# How a pattern is cut into constructs. For example, `(?:\p{L}|[a-z]){1,3}+` is cut into
# `(?:`, `\p{L}`, `|`, `[a-z]`, `)` and `{1,3}+`.

_ESCAPE = r"""
      \\[pP]\{ [^}\\]*+ \}      # \p{Greek}
    | \\x [0-9a-fA-F]{2}        # \x41
    | \\u [0-9a-fA-F]{4}        # \u00e9
    | \\.                       # \s
"""
_CLASS = rf"""
    \[ \^? \]?                  # A `]` that comes first is a member, as in []a].
    (?: {_ESCAPE} | [^\]\\] )*+
    \]?
"""
_GROUP_OPENING = r"""
    \(\? (?:
          <?[=!]                # (?=  (?!  (?<=  (?<!
        | [:>]                  # (?:  (?>
        | P?<\w+>               # (?P<name>  (?<name>
        | [\w-]*[:)]            # (?i:  (?s)
        | .                     # any other kind, such as (?|
    )
"""
_COUNTED_REPEAT = r"\{ \d*+ ,? \d*+ \} [+?]?"

_FLAGS = re.VERBOSE | re.DOTALL
_CONSTRUCT = re.compile(f"{_ESCAPE} | {_CLASS} | {_GROUP_OPENING} | {_COUNTED_REPEAT} | .", _FLAGS)
_CLASS_MEMBER = re.compile(f"{_ESCAPE} | && | .", _FLAGS)

# What means the same in all the engines, and is kept. A class is judged member by member.

_PROPERTIES = """
    Alphabetic Arabic Armenian Bengali Bopomofo Cyrillic Devanagari Ethiopic Georgian Greek Gujarati
    Gurmukhi Han Hangul Hebrew Hiragana Kannada Katakana Khmer Lao Latin Lowercase Malayalam
    Mongolian Myanmar Oriya Sinhala Tamil Telugu Thai Tibetan Uppercase
"""
_SAME_IN_BOTH = re.compile(
    "|".join(
        [
            r"[^\\^$]",  # one character, plain or an operator: a . | ( ) * + ?
            r"\\\W",  # escaped punctuation: \. \[
            r"\\[tnrfv]",  # a control character
            r"\\x[0-7].",  # an ASCII character by its number: \x41
            r"\\u....",  # any character by its number: \u00e9
            r"\\[sSdD]",  # whitespace, digits and their opposites
            r"\\[pP]\{[LMNPSZC][a-z]?\}",  # a Unicode category: \p{L} \P{Nd}
            *(rf"\\[pP]\{{{name}\}}" for name in _PROPERTIES.split()),  # \p{Greek}
            r"\\A",  # the start of the text
            r"\(\?[:>]",  # a group that captures nothing, and an atomic group
            r"\(\?<?[=!]",  # a look ahead or behind
            r"\(\?i:",  # a group that ignores case, within the limits of `_check_ignored_case`
            r"\{\d+,\d*\}\??",  # a range of counts, greedy or lazy: {1,3} {2,}?
            r"\{\d+\}",  # an exact count, but not {2}?, which Oniguruma reads as optional
        ]
    ),
    re.DOTALL,
)

# What each engine rewrites in its own way.

NAMED_GROUP = re.compile(r"\(\?P?<\w+>")
POSSESSIVE_REPEAT = re.compile(r"\{\d++,?\d*+\}\+")
DOT_MATCHES_ALL = "(?s)"  # a flag that a pattern may start with


class Refusal(Exception):
    def __init__(self, construct: str, advice: str = "write the pattern without it") -> None:
        self.construct, self.advice = construct, advice


@contextmanager
def refusals_for(engine: str) -> Iterator[None]:
    """Turn a `Refusal` into the error that the user sees."""
    try:
        yield
    except Refusal as refusal:
        raise ValueError(
            f"the pattern uses `{refusal.construct}`, which {engine} and Python's `regex` "
            f"may read differently: {refusal.advice}"
        ) from None


def cut(pattern: str) -> list[str]:
    return _CONSTRUCT.findall(pattern)


def cut_class(construct: str) -> tuple[str, list[str]]:
    r"""Return the opening and the members: `[^a\s]` gives `[^`, and `a` and `\s`."""
    opening = "[^" if construct.startswith("[^") else "["
    return opening, _CLASS_MEMBER.findall(construct[len(opening) : -1])


def check_same_in_both(construct: str) -> None:
    if not _SAME_IN_BOTH.fullmatch(construct):
        raise Refusal(construct)


def with_ignored_case(constructs: list[str]) -> Iterator[tuple[str, bool]]:
    """Each construct, and whether it stands inside `(?i:...)`."""
    ignores_case: list[bool] = []  # for each open group
    for construct in constructs:
        is_case_ignored = bool(ignores_case) and ignores_case[-1]
        if construct.startswith("("):
            ignores_case.append(is_case_ignored or construct == "(?i:")
        elif construct == ")":
            del ignores_case[-1:]
        yield construct, is_case_ignored


def with_repeats_wrapped(
    constructs: list[str], wrapping: Callable[[str], tuple[str, ...]]
) -> list[str]:
    """Put some repeats into a group, together with what they repeat.

    For such a repeat, `wrapping` gives the group's opening, and then what replaces the repeat.
    """
    openings: dict[int, list[str]] = defaultdict(list)  # by the construct that they go before
    open_groups: list[int] = []
    operand = 0  # the first construct of what a repeat would apply to
    for index, construct in enumerate(constructs):
        if wrapped := wrapping(construct):
            openings[operand].append(wrapped[0])
            continue
        operand = open_groups.pop() if construct == ")" and open_groups else index
        if construct.startswith("("):
            open_groups.append(index)

    result: list[str] = []
    for index, construct in enumerate(constructs):
        result += [*reversed(openings[index]), *(wrapping(construct)[1:] or [construct])]
    return result


def check_combinations(constructs: list[str]) -> None:
    """Refuse constructs that are safe alone, but not in the place where they stand.

    Files that tokkit saved are checked by this when they are loaded, so it must not get stricter.
    """
    for construct, is_case_ignored in with_ignored_case(constructs):
        if is_case_ignored and not construct.startswith(("(", ")")):
            _check_ignored_case(construct)
        elif construct.startswith("["):
            _check_ranges(construct)
    _check_alternatives(constructs)


_SAFE_WITH_CASE_IGNORED = re.compile(
    r"""
      (?![iI\[]) [ -~]          # a printable ASCII character, other than i and I
    | \\\W                      # escaped punctuation
    | \[ [a-hj-z]+ \]           # a list of lowercase letters without i, such as [sdmt]
    """,
    re.VERBOSE,
)


def _check_ignored_case(construct: str) -> None:
    """Refuse all but the simplest constructs inside `(?i:...)`.

    The engines ignore case differently in classes and beyond ASCII. Even `(?i:i)` differs, because
    it matches the Turkish `İ` only in `regex`.
    """
    if not _SAFE_WITH_CASE_IGNORED.fullmatch(construct):
        raise Refusal(f"(?i:{construct})")


def _check_ranges(construct: str) -> None:
    r"""Refuse a range that starts at a set, such as `[\d-z]`.

    `regex` reads the hyphen as a plain character, but Oniguruma reports an error.
    """
    if found := re.search(r"\\(?:[sSdDwW]|[pP]\{\w+\})-[^]]", construct):
        raise Refusal(found[0])


def _check_alternatives(constructs: list[str]) -> None:
    """Refuse an empty alternative that has another after it, as in `|a`, `(|a)` and `a||b`.

    After an empty match, `regex` tries the later alternatives at the same place. Oniguruma moves on
    to the next character.
    """
    for previous, construct in pairwise(["(", *constructs]):
        if construct == "|" and previous.startswith(("(", "|")):
            raise Refusal("||")


# The characters whose case folds to several ASCII letters.
_FOLDED_LETTERS = {"ss": "ß", "st": "ﬆ", "ff": "ﬀ", "fi": "ﬁ", "fl": "ﬂ"}


def check_folded_letters(constructs: list[str]) -> None:
    """Refuse two letters that Oniguruma also finds in one character, as `(?i:ss)` in `ß`.

    It joins letters across groups, as in `(?i:s(?:s))`.
    """
    previous = ""
    for construct, ignores_case in with_ignored_case(constructs):
        if construct.startswith(("(", ")")):
            continue
        letter = construct.lower() if ignores_case else ""
        if previous + letter in _FOLDED_LETTERS:
            raise Refusal(
                f"(?i:{previous}{letter})",
                f"tokenizers also matches it with `{_FOLDED_LETTERS[previous + letter]}`, so write "
                f"`{previous}[{letter}]`",
            )
        previous = letter
