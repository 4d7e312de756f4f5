"""Says which constructs mean the same in every engine, alone and in the way they are combined."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from tokkit._pretokenize.regex_syntax import (
    LOOK_BEHIND,
    NAMED_GROUP,
    EmptyLoop,
    Group,
    Lengths,
    Node,
    Repeat,
    Set,
    fuzzy_opening,
    lengths,
)

MAX_COUNT = 100_000  # Oniguruma's limit for a repeat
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
            f"the pattern uses `{refusal.construct[:200]}`, which {engine} and Python's `regex` "
            f"may read differently: {refusal.advice}"
        ) from None


# Single constructs.

_PROPERTIES = """
    Alphabetic Arabic Armenian Bengali Bopomofo Cyrillic Devanagari Ethiopic Georgian Greek Gujarati
    Gurmukhi Han Hangul Hebrew Hiragana Kannada Katakana Khmer Lao Latin Lowercase Malayalam
    Mongolian Myanmar Oriya Sinhala Tamil Telugu Thai Tibetan Uppercase
"""
_SAME_EVERYWHERE = "|".join(
    [
        r"[^\\^$]?",  # one character, plain or an operator: a . ( * + ?
        r"\\\W",  # escaped punctuation: \. \[
        r"\\[tnrfv]",  # a control character
        r"\\x[0-7].",  # an ASCII character by its number: \x41
        r"\\u....",  # any character by its number: \u00e9
        r"\\[sSdD]",  # whitespace, digits and their opposites
        r"\\[pP]\{[LMNPSZC][a-z]?\}",  # a Unicode category: \p{L} \P{Nd}
        rf"\\[pP]\{{(?:{'|'.join(_PROPERTIES.split())})\}}",  # \p{Greek}
        r"\\A",  # the start of the text
        r"\(\?[:>]",  # a group that captures nothing, and an atomic group
        r"\(\?<?[=!]",  # a look ahead or behind
        r"\(\?i:",  # a group that ignores case, within the limits of `_SAFE_WITH_CASE_IGNORED`
        r"[*+?][?+]",  # a lazy or possessive repeat
        r"\{\d+,\d*\}\??",  # a range of counts, greedy or lazy: {1,3} {2,}?
        r"\{\d+\}",  # an exact count, but not {2}?, which Oniguruma reads as optional
    ]
)


def portable(construct: str) -> str:
    """Return an atom, a set's member, a group's opening or a repeat's operator, or refuse it."""
    if not re.fullmatch(_SAME_EVERYWHERE, construct):
        raise Refusal(construct)
    return construct


def portable_group(group: Group) -> Group:
    """A group's name has no effect on the words, so it is dropped."""
    is_named = re.fullmatch(NAMED_GROUP, group.opening)
    return group._replace(opening="(" if is_named else portable(group.opening))


def portable_members(characters: Set) -> list[str]:
    if "[:" in str(characters)[1:]:  # The engines define names such as [[:digit:]] differently.
        raise Refusal("[:")
    return characters.members


# Combinations that both saving and loading refuse.

# The engines ignore case differently in sets and beyond ASCII. Even `(?i:i)` differs, because it
# matches the Turkish `İ` only in `regex`.
_SAFE_WITH_CASE_IGNORED = r"""(?x)
      (?![iI\[]) [ -~]?         # a printable ASCII character, other than i and I
    | \\\W                      # escaped punctuation
    | \[ [a-hj-z]+ \]           # a list of lowercase letters without i, such as [sdmt]
    | [*+?][?+]                 # a lazy or possessive repeat
"""


def check_combinations(tree: Node) -> None:
    """Refuse constructs that are safe alone, but not in the place where they stand.

    Files that tokkit saved are checked by this when they are loaded, so it must not get stricter.
    """
    check_ignored_case(tree)
    for node in nodes_in(tree):
        # `regex` reads the hyphen of `[\d-z]` as a plain character, but Oniguruma reports an error.
        if isinstance(node, Set):
            if found := re.search(r"\\(?:[sSdDwW]|[pP]\{\w+\})-[^]]", str(node)):
                raise Refusal(found[0])
        # After an empty match, as in `|a` and `a||b`, `regex` tries the later alternatives at the
        # same place. Oniguruma moves on to the next character.
        elif isinstance(node, Group) and not all(node.alternatives[:-1]):
            raise Refusal("||")


def check_ignored_case(tree: Node) -> None:
    """Refuse all but the simplest constructs inside `(?i:...)`."""
    for text in _text_with_case_ignored(tree):
        if not text.startswith("(") and not re.fullmatch(_SAFE_WITH_CASE_IGNORED, text):
            raise Refusal(f"(?i:{text})")


# Other combinations.

# The characters whose case folds to several ASCII letters.
_FOLDED_LETTERS = {"ss": "ß", "st": "ﬆ", "ff": "ﬀ", "fi": "ﬁ", "fl": "ﬂ"}


def check_folded_letters(tree: Node) -> None:
    """Refuse two letters that Oniguruma also finds in one character, as `(?i:ss)` in `ß`.

    It joins letters across groups, as in `(?i:s(?:s))`.
    """
    previous = ""
    for letter in map(str.lower, _text_with_case_ignored(tree)):
        if previous + letter in _FOLDED_LETTERS:
            raise Refusal(
                f"(?i:{previous}{letter})",
                f"tokenizers also matches it with `{_FOLDED_LETTERS[previous + letter]}`, so write "
                f"`{previous}[{letter}]`",
            )
        previous = letter


def check_structure(tree: Node) -> Lengths:
    """Check the repeats, ranges and look-behinds, and return what the whole pattern can match."""
    _check_node(tree, looks_behind=False)
    try:
        return lengths(tree)
    except EmptyLoop as loop:
        advice = "repeat only what matches at least one character"
        if not loop.repeat.body:
            advice = "put what it repeats in a group"
        raise Refusal(loop.repeat.operator, advice) from None


def _check_node(node: Node, looks_behind: bool) -> None:
    if looks_behind:
        _check_looking_behind(node)
    match node:
        case Group(opening, alternatives):
            for items in alternatives:
                if fuzzy := fuzzy_opening(items):
                    raise Refusal(fuzzy)
                for item in items:
                    _check_node(item, looks_behind or opening in LOOK_BEHIND)
        case Repeat(body):
            _check_node(body, looks_behind)
            if any((count or 0) > MAX_COUNT for count in node.counts):
                raise Refusal(node.operator, f"use a count of at most {MAX_COUNT:,}")
        case Set():
            _check_range_ends(node.members)


def _check_looking_behind(node: Node) -> None:
    """`regex` matches a look-behind from right to left, and the others allow little inside one."""
    advice = "take it out of the look-behind"
    match node:
        case Group(opening) if opening not in ("(?:", "(?i:"):
            raise Refusal(opening, advice)
        case Repeat() if node.mode == "+" or node.counts[0] == 0:
            raise Refusal(node.operator, advice)
        case "$" | r"\Z" | r"\b" | r"\G":
            raise Refusal(node, advice)


def _check_range_ends(members: list[str]) -> None:
    r"""Refuse a range that ends at a set, such as `[a-\d]`, or at the `&&` of an intersection."""
    at = 0
    while at + 2 < len(members):
        _, hyphen, end = members[at : at + 3]
        if hyphen == "-" and re.match(r"&&|\\[sSdDwWpP]", end):
            raise Refusal(f"-{end}", r"write the hyphen as `\-`")
        at += 3 if hyphen == "-" else 1


def nodes_in(tree: Node) -> Iterator[Node]:
    """Every node from left to right, each before those inside it."""
    waiting = [tree]
    while waiting:
        yield (node := waiting.pop())
        if isinstance(node, Group):
            waiting += [item for items in node.alternatives for item in items][::-1]
        elif isinstance(node, Repeat):
            waiting.append(node.body)


def _text_with_case_ignored(tree: Node) -> list[str]:
    """The atoms, sets and operators in order. Those outside `(?i:...)` are blanked out."""
    found: list[str] = []

    def visit(node: Node, ignores_case: bool) -> None:
        if isinstance(node, Group):
            for index, items in enumerate(node.alternatives):
                found.extend([""] * (index > 0))
                for item in items:
                    visit(item, ignores_case or node.opening == "(?i:")
        elif isinstance(node, Repeat):
            visit(node.body, ignores_case)
            visit(node.operator, ignores_case)
        else:
            found.append(str(node) if ignores_case else "")

    visit(tree, ignores_case=False)
    return found
