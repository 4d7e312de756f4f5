"""Translates a pattern from Python's `regex` to fancy-regex, the engine behind tiktoken."""

import re

from tokkit._formats.dialects.checks import (
    DOT_MATCHES_ALL,
    Refusal,
    check_combinations,
    check_structure,
    portable,
    portable_group,
    portable_members,
    refusals_for,
)
from tokkit._pretokenize.regex_syntax import Group, Node, Repeat, Set, parse, rewritten

# These mean the same to `regex` and to fancy-regex, though not to Oniguruma.
_ALSO_THE_SAME = re.compile(r"\\[wWb] | \^ | \\x[0-9a-fA-F]{2} | \{\d++,?\d*+\}\+", re.VERBOSE)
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
# These are plain characters to `regex`. fancy-regex nests and combines sets with them.
_REWRITES_IN_A_SET = {"[": r"\[", "]": r"\]", "&&": r"\&\&", "~": r"\~", "$": "$"}


@refusals_for("tiktoken's regex engine")
def to_fancy_regex(pattern: str) -> str:
    """Return a pattern that means to tiktoken what `pattern` means to `regex`."""
    flag = DOT_MATCHES_ALL if pattern.startswith(DOT_MATCHES_ALL) else ""
    tree = parse(pattern.removeprefix(flag))
    check_combinations(tree)
    spelling = flag + str(rewritten(tree, _translate))
    if check_structure(tree).nothing:
        raise Refusal(
            pattern,
            "it can match nothing, on which tiktoken fails, so make every alternative match at "
            "least one character, as with `+` in place of `*`",
        )
    return spelling


def _translate(node: Node) -> Node:
    match node:
        case Group():
            return portable_group(node)
        case Repeat():
            _translate_text(node.operator)
            return node
        case Set():
            return _translate_set(node)
        case str():
            return _translate_text(node)


def _translate_text(text: str) -> str:
    if _SURROGATE.fullmatch(text):
        raise Refusal(text)
    return _REWRITES.get(text) or (text if _ALSO_THE_SAME.fullmatch(text) else portable(text))


def _translate_set(characters: Set) -> Set:
    members = portable_members(characters)
    for member, following in zip(members, [*members[1:], ""], strict=False):
        if member == following == "-":  # To fancy-regex, this subtracts one set from another.
            raise Refusal("--", r"write the hyphen as `\-`")
        if member in (r"\b", r"\A", r"\Z"):
            raise Refusal(member)
    return characters._replace(
        operands=[[_REWRITES_IN_A_SET.get(member) or _translate_text(member) for member in members]]
    )
