"""Translates a pattern between Python's `regex` and Oniguruma, the engine behind tokenizer.json.

Only saving rewrites. Loading accepts a pattern only if all its constructs can be kept.
"""

import re
from collections import Counter

from tokkit._formats.dialects.constructs import (
    DOT_MATCHES_ALL,
    NAMED_GROUP,
    POSSESSIVE_REPEAT,
    Refusal,
    check_combinations,
    check_same_in_both,
    cut,
    cut_class,
    refusals_for,
    with_ignored_case,
)
from tokkit._formats.dialects.structure import check_structure

_ENGINE = "tokenizers' regex engine"

# What saving rewrites.

_WORD_MEMBERS = r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\u200c\u200d"  # what `\w` means to `regex`
_WORD = f"[{_WORD_MEMBERS}]"
_REWRITES = {
    # The engines disagree about which characters `\w` matches, and these three depend on that.
    r"\w": _WORD,
    r"\W": f"[^{_WORD_MEMBERS}]",
    r"\b": f"(?:(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD}))",
    # Oniguruma's `^` and `$` match at every line, and its `\Z` also before a final newline.
    "^": r"\A",
    "$": r"(?=\n?\z)",
    r"\Z": r"\z",
}
_REWRITES_IN_A_CLASS = {
    r"\w": _WORD_MEMBERS,
    # These are plain characters to `regex`. Oniguruma nests and intersects classes with them.
    "[": r"\[",
    "]": r"\]",
    "&&": r"\&",
}
# `\xe9` becomes `\u00e9`, because Oniguruma reads it as a byte and not as a character.
_NON_ASCII_HEX = re.compile(r"\\x[89a-fA-F].")

# The characters whose case folds to several ASCII letters. The others, such as `ﬁ`, have an `i`.
_FOLDED_LETTERS = {"ss": "ß", "st": "ﬆ", "ff": "ﬀ", "fl": "ﬂ"}


@refusals_for(_ENGINE)
def to_oniguruma(pattern: str) -> str:
    """Return a pattern that means to Oniguruma what `pattern` means to `regex`."""
    spelling = saved_spelling(pattern)
    _check_whole(cut(pattern.removeprefix(DOT_MATCHES_ALL)))
    return spelling


@refusals_for(_ENGINE)
def saved_spelling(pattern: str) -> str:
    """How a saved file writes the pattern, even if `to_oniguruma` would refuse to save it.

    Loading compares this with the file. Files of earlier releases must still load, so neither a
    spelling nor a refusal may change here. A new refusal belongs in `_check_whole`.
    """
    constructs = cut(pattern.removeprefix(DOT_MATCHES_ALL))
    check_combinations(constructs)
    if pattern.startswith(DOT_MATCHES_ALL):
        constructs = [r"[\s\S]" if construct == "." else construct for construct in constructs]
    return "".join(map(_translate, _without_possessive_repeats(constructs)))


@refusals_for(_ENGINE)
def from_oniguruma(pattern: str) -> str:
    """Return `pattern` unchanged, if it means to `regex` what it means to Oniguruma."""
    constructs = cut(pattern)
    check_combinations(constructs)
    for construct in constructs:
        if construct.startswith("["):
            _check_loaded_class(construct)
        else:
            check_same_in_both(construct)
    _check_whole(constructs)
    return pattern


def _without_possessive_repeats(constructs: list[str]) -> list[str]:
    """Replace each possessive repeat by an atomic group: `(ab){2}+` becomes `(?>(ab){2})`.

    Oniguruma would read the `+` as a second repeat.
    """
    wrappings: Counter[int] = Counter()  # how many atomic groups open before each construct
    open_groups: list[int] = []
    operand = 0  # the first construct of what a repeat would apply to
    for index, construct in enumerate(constructs):
        if POSSESSIVE_REPEAT.fullmatch(construct):
            wrappings[operand] += 1
            continue
        operand = open_groups.pop() if construct == ")" and open_groups else index
        if construct.startswith("("):
            open_groups.append(index)

    result: list[str] = []
    for index, construct in enumerate(constructs):
        result += ["(?>"] * wrappings[index]
        result += [construct[:-1], ")"] if POSSESSIVE_REPEAT.fullmatch(construct) else [construct]
    return result


def _translate(construct: str) -> str:
    if construct.startswith("["):
        return _translate_class(construct)
    if construct in _REWRITES:
        return _REWRITES[construct]
    if _NON_ASCII_HEX.fullmatch(construct):
        return r"\u00" + construct[2:]
    if NAMED_GROUP.fullmatch(construct):  # The name has no effect on the words.
        return "("
    check_same_in_both(construct)
    return construct


def _translate_class(construct: str) -> str:
    if "[:" in construct[1:]:  # The engines define names such as [[:digit:]] differently.
        raise Refusal("[:")
    opening, members = cut_class(construct)
    return opening + "".join(map(_translate_member, members)) + "]"


def _translate_member(member: str) -> str:
    if member in ("^", "$"):  # In a class these are plain characters to both engines.
        return member
    if member == r"\b":  # In a class this is a backspace, so its usual rewrite would be wrong.
        raise Refusal(member)
    return _REWRITES_IN_A_CLASS.get(member) or _translate(member)


# What is refused.


def _check_loaded_class(construct: str) -> None:
    _, members = cut_class(construct)
    for member in members:
        if member == "[":  # Oniguruma reads [a[bc]] as one class inside another.
            raise Refusal("[[")
        if member not in ("^", "$"):
            check_same_in_both(member)


def _check_whole(constructs: list[str]) -> None:
    # After an empty match, `regex` looks for a longer one at the same place. Oniguruma moves on.
    if check_structure(constructs).prefers_nothing:
        raise Refusal(
            "".join(constructs)[:200],
            "it can match nothing where it could also match text, so make every alternative "
            "match at least one character, as with `+` in place of `*`",
        )
    _check_folded_letters(constructs)


def _check_folded_letters(constructs: list[str]) -> None:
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
