"""Translates a pattern from Python's `regex` to fancy-regex, the engine behind tiktoken."""

import re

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
)
from tokkit._formats.dialects.structure import check_structure

# These mean the same to `regex` and to fancy-regex, though not to Oniguruma.
_ALSO_THE_SAME = re.compile(r"\\[wWb] | \^ | \\x[0-9a-fA-F]{2}", re.VERBOSE)
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F].. | \\?[\ud800-\udfff]", re.VERBOSE)
_REWRITES = {
    # fancy-regex's `$` doesn't match before a final newline, and its `\Z` does.
    "$": r"(?=\n?\z)",
    r"\Z": r"\z",
    # To fancy-regex, these are the start and the end of a word.
    r"\<": "<",
    r"\>": ">",
    "{": r"\{",  # After `\b`, it would start a name, as in `\b{end}`.
}
# These are plain characters to `regex`. fancy-regex nests and combines classes with them.
_REWRITES_IN_A_CLASS = {"[": r"\[", "]": r"\]", "&&": r"\&\&", "~": r"\~", "$": "$"}


@refusals_for("tiktoken's regex engine")
def to_fancy_regex(pattern: str) -> str:
    """Return a pattern that means to tiktoken what `pattern` means to `regex`."""
    flag = DOT_MATCHES_ALL if pattern.startswith(DOT_MATCHES_ALL) else ""
    constructs = cut(pattern.removeprefix(flag))
    check_combinations(constructs)
    spelling = flag + "".join(map(_translate, constructs))
    if check_structure(constructs).nothing:
        raise Refusal(
            pattern[:200],
            "it can match nothing, on which tiktoken fails, so make every alternative match at "
            "least one character, as with `+` in place of `*`",
        )
    return spelling


def _translate(construct: str) -> str:
    if construct.startswith("["):
        return _translate_class(construct)
    if construct in _REWRITES:
        return _REWRITES[construct]
    if NAMED_GROUP.fullmatch(construct):  # The name has no effect on the words.
        return "("
    if _SURROGATE.fullmatch(construct):
        raise Refusal(construct)
    if not (_ALSO_THE_SAME.fullmatch(construct) or POSSESSIVE_REPEAT.fullmatch(construct)):
        check_same_in_both(construct)
    return construct


def _translate_class(construct: str) -> str:
    if "[:" in construct[1:]:  # The engines define names such as [[:digit:]] differently.
        raise Refusal("[:")
    opening, members = cut_class(construct)
    for member, following in zip(members, [*members[1:], ""], strict=True):
        if member == following == "-":  # To fancy-regex, this subtracts one class from another.
            raise Refusal("--", r"write the hyphen as `\-`")
        if member in (r"\b", r"\A", r"\Z"):
            raise Refusal(member)
    return opening + "".join(_REWRITES_IN_A_CLASS.get(m) or _translate(m) for m in members) + "]"
