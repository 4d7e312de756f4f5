"""Translates a pattern between Python's `regex` and Oniguruma, the engine behind tokenizer.json.

The rewrites for saving are here, and those for loading are in `from_oniguruma.py`.
"""

import re

from tokkit._formats.dialects.constructs import (
    DOT_MATCHES_ALL,
    NAMED_GROUP,
    POSSESSIVE_REPEAT,
    Refusal,
    check_combinations,
    check_folded_letters,
    check_same_in_both,
    cut,
    cut_class,
    refusals_for,
    with_repeats_wrapped,
)
from tokkit._formats.dialects.from_oniguruma import translated
from tokkit._formats.dialects.structure import Matches, check_structure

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
    return "".join(map(_translate, with_repeats_wrapped(constructs, _as_atomic)))


@refusals_for(_ENGINE)
def from_oniguruma(pattern: str) -> str:
    """Return a pattern that means to `regex` what `pattern` means to Oniguruma."""
    spelling = translated(pattern)
    to_oniguruma(spelling)  # It checks how the constructs are combined, and that it can be saved.
    return spelling


@refusals_for(_ENGINE)
def match_lengths(pattern: str) -> Matches:
    """Whether a pattern for `regex` can match nothing, and whether it can match text."""
    return check_structure(cut(pattern))


def _as_atomic(repeat: str) -> tuple[str, ...]:
    """`(ab){2}+` becomes `(?>(ab){2})`, since Oniguruma would read the `+` as a second repeat."""
    return ("(?>", repeat[:-1], ")") if POSSESSIVE_REPEAT.fullmatch(repeat) else ()


def _translate(construct: str) -> str:
    if construct.startswith("["):
        return _translate_class(construct)
    if construct in _REWRITES:
        return _REWRITES[construct]
    if _NON_ASCII_HEX.fullmatch(construct):
        return r"\u00" + construct[2:]
    if NAMED_GROUP.fullmatch(construct):  # The name has no effect on the words.
        return "("
    if construct != r"\G":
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
    if member in (r"\b", r"\G"):  # In a class they are characters, and not places.
        raise Refusal(member)
    return _REWRITES_IN_A_CLASS.get(member) or _translate(member)


# What is refused.


def _check_whole(constructs: list[str]) -> None:
    # After an empty match, `regex` looks for a longer one at the same place. Oniguruma moves on.
    matches = check_structure(constructs)
    if matches.prefers_nothing or (matches.nothing and r"\G" in constructs):
        raise Refusal(
            "".join(constructs)[:200],
            "it can match nothing where it could also match text, so make every alternative "
            "match at least one character, as with `+` in place of `*`",
        )
    check_folded_letters(constructs)
