"""Translates a pattern between Python's `regex` and Oniguruma, the engine behind tokenizer.json.

The fingerprints of stored shards depend on the text of a loaded pattern. So a translation must
never change its spelling, and a pattern that needs no translation stays as it is.
"""

import functools
import re
import unicodedata

from tokkit._formats.dialects.checks import (
    DOT_MATCHES_ALL,
    Refusal,
    check_combinations,
    check_folded_letters,
    check_ignored_case,
    check_structure,
    nodes_in,
    portable,
    portable_group,
    portable_members,
    refusals_for,
)
from tokkit._pretokenize.regex_syntax import (
    ANY_CHARACTER,
    NAMED_GROUP,
    Group,
    Lengths,
    Node,
    Repeat,
    Set,
    parse,
    rewritten,
    with_plain_sets,
)

_ENGINE = "tokenizers' regex engine"


@refusals_for(_ENGINE)
def to_oniguruma(pattern: str) -> str:
    """Return a pattern that means to Oniguruma what `pattern` means to `regex`."""
    tree = _parse_for_saving(pattern)
    spelling = _saved(tree)
    found = check_structure(tree)
    # After an empty match, `regex` looks for a longer one at the same place. Oniguruma moves on.
    if found.prefers_nothing or (found.nothing and r"\G" in nodes_in(tree)):
        raise Refusal(
            pattern,
            "it can match nothing where it could also match text, so make every alternative "
            "match at least one character, as with `+` in place of `*`",
        )
    check_folded_letters(tree)
    return spelling


@refusals_for(_ENGINE)
def saved_spelling(pattern: str) -> str:
    """How a saved file writes the pattern, even if `to_oniguruma` would refuse to save it.

    Loading compares this with the file. Files of earlier releases must still load, so no spelling
    may change here. A new refusal belongs in `to_oniguruma`.
    """
    return _saved(_parse_for_saving(pattern))


@refusals_for(_ENGINE)
def from_oniguruma(pattern: str) -> str:
    """Return a pattern that means to `regex` what `pattern` means to Oniguruma."""
    theirs = parse(pattern, "oniguruma")
    tree = _Loader(theirs).read(theirs, dot_matches_all=False)
    check_folded_letters(tree)
    try:
        check_ignored_case(tree)
    except Refusal:  # `regex` might ignore case in another way, so both cases are written out.
        tree = _with_both_cases(tree, ignores_case=False)
    spelling = str(rewritten(tree, _loaded))
    to_oniguruma(spelling)  # It checks how the constructs are combined, and that it can be saved.
    return spelling


@refusals_for(_ENGINE)
def match_lengths(pattern: str) -> Lengths:
    """Whether a pattern for `regex` can match nothing, and whether it can match text."""
    return check_structure(parse(pattern))


def _word_boundary(word: str) -> str:
    return f"(?:(?<={word})(?!{word})|(?<!{word})(?={word}))"


# Saving.

_WORD_IN_BOTH = r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}"  # what `\w` means in a set to Oniguruma
_WORD_IN_REGEX = _WORD_IN_BOTH + r"\u200c\u200d"
_SAVED = {
    # The engines disagree about which characters `\w` matches, and these three depend on that.
    r"\w": f"[{_WORD_IN_REGEX}]",
    r"\W": f"[^{_WORD_IN_REGEX}]",
    r"\b": _word_boundary(f"[{_WORD_IN_REGEX}]"),
    # Oniguruma's `^` and `$` match at every line, and its `\Z` also before a final newline.
    "^": r"\A",
    "$": r"(?=\n?\z)",
    r"\Z": r"\z",
    r"\G": r"\G",
}
_SAVED_IN_A_SET = {
    r"\w": _WORD_IN_REGEX,
    "^": "^",
    "$": "$",
    # These are plain characters to `regex`. Oniguruma nests and intersects sets with them.
    "[": r"\[",
    "]": r"\]",
    "&&": r"\&",
}


def _parse_for_saving(pattern: str) -> Node:
    tree = parse(pattern.removeprefix(DOT_MATCHES_ALL))
    check_combinations(tree)
    if pattern.startswith(DOT_MATCHES_ALL):
        return rewritten(tree, lambda node: ANY_CHARACTER if node == "." else node)
    return tree


def _saved(tree: Node) -> str:
    return str(rewritten(tree, _saved_node))


def _saved_node(node: Node) -> Node:
    match node:
        case Group():
            return portable_group(node)
        case Repeat(body, quantifier, "+") if node.is_counted and quantifier[1] != ",":
            # Oniguruma would read the `+` of `a{2}+` as a second repeat.
            return Group("(?>", [[Repeat(body, quantifier)]])
        case Repeat():
            portable(node.operator)
            return node
        case Set():
            return node._replace(operands=[list(map(_saved_member, portable_members(node)))])
        case str():
            return _saved_atom(node)


def _saved_atom(atom: str) -> str:
    if re.fullmatch(r"\\x[89a-fA-F].", atom):  # Oniguruma reads `\xe9` as a byte.
        return r"\u00" + atom[2:]
    return _SAVED.get(atom) or portable(atom)


def _saved_member(member: str) -> str:
    if member in (r"\b", r"\G"):  # In a set they are characters, and not anchors.
        raise Refusal(member)
    return _SAVED_IN_A_SET.get(member) or _saved_atom(member)


# Loading.

_WORD = f"[²³¹¼½¾{_WORD_IN_BOTH}]"  # Outside a set, Oniguruma has its own table for Latin-1.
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
    "word": _WORD_IN_BOTH,
    "xdigit": _HEX,
}
# Oniguruma's names for characters and sets.
_ANYWHERE = {r"\h": f"[{_HEX}]", r"\H": f"[^{_HEX}]", r"\a": r"\x07", r"\e": r"\x1b", r"\_": "_"}
_NAMES = {**_ANYWHERE, r"\w": _WORD, r"\W": f"[^{_WORD[1:]}"}
_NAMES_IN_A_SET = {
    **_ANYWHERE,
    **{f"[:{name}:]": f"[{members}]" for name, members in _POSIX.items()},
    **{f"[:^{name}:]": f"[^{members}]" for name, members in _POSIX.items()},
    r"\w": _WORD_IN_BOTH,
    r"\W": f"[^{_WORD_IN_BOTH}]",
    r"\b": r"\x08",
}
# Its other atoms, most of which are anchors.
_LOADED = {
    "^": r"(?:\A|(?<=\n)(?!\Z))",
    "$": r"(?![^\n])",
    r"\z": r"\Z",
    r"\Z": r"(?=\n?\Z)",
    r"\b": _word_boundary(_WORD),
    r"\B": f"(?:(?<={_WORD})(?={_WORD})|(?<!{_WORD})(?!{_WORD}))",
    r"\G": r"\G",
    r"\R": r"(?>\r\n|[\n-\r\u0085\u2028\u2029])",
    r"\N": ".",
    r"\O": r"[\s\S]",
}
_LITERAL = r"[^\\]|\\\W"
_THIRD_CASES = {"k": "\u212a", "s": "\u017f"}  # the Kelvin sign and the long s


class _Loader:
    """Rewrites Oniguruma's flags, sets, repeats and back-references, from left to right."""

    def __init__(self, tree: Group) -> None:
        groups = (node for node in nodes_in(tree) if isinstance(node, Group))
        # If any group has a name, then the others have no numbers.
        self._has_numbers = not any(re.fullmatch(NAMED_GROUP, each.opening) for each in groups)
        self._number = 0  # of the group that was opened last

    def read(self, node: Node, dot_matches_all: bool) -> Node:
        match node:
            case Group():
                return self._read_group(node, dot_matches_all)
            case Repeat(""):
                raise Refusal(node.operator, "put what it repeats in a group")
            case Repeat(body, quantifier, mode):
                quantifier = re.sub(r"\{,(?=\d)", "{0,", quantifier)
                body = self.read(body, dot_matches_all)
                # `a{1,3}+` is not possessive and `a{2}?` is not lazy: each repeats a repeat.
                if node.is_counted and (mode == "+" or (mode and "," not in quantifier)):
                    return Repeat(Group("(?:", [[Repeat(body, quantifier)]]), mode)
                return Repeat(body, quantifier, mode)
            case Set():
                return with_plain_sets(_without_names(node))
            case "." if dot_matches_all:
                return ANY_CHARACTER
            case ")":
                raise Refusal(")", "close only groups that are open")
            case str():
                return _members_of(_NAMES[node])[0] if node in _NAMES else _respelled(node)

    def _read_group(self, group: Group, dot_matches_all: bool) -> Group:
        opening, alternatives, closing = group
        self._number += opening == "("
        if opening and not closing and not opening.endswith(")"):
            raise Refusal("(", "close each group")
        if flags := re.fullmatch(r"\(\?([im]+)[:)]", opening):
            opening, closing = "(?i:" if "i" in flags[1] else "(?:", ")"
            dot_matches_all = dot_matches_all or "m" in flags[1]
        inside = [self._read_items(items, dot_matches_all) for items in alternatives]
        return Group(opening, inside, closing)

    def _read_items(self, items: list[Node], dot_matches_all: bool) -> list[Node]:
        result: list[Node] = []
        for item in items:
            if result and (run := self._as_run(result[-1], item)):
                result[-1] = run
            else:
                result.append(self.read(item, dot_matches_all))
        return result

    def _as_run(self, group: Node, repeat: Node) -> Group | None:
        r"""`([ab])\1*` becomes `(?:aa*|bb*)`. No other back-reference is supported."""
        match group, repeat:
            case Group("(", [[Set() as characters]]), Repeat(reference, "*" | "+" as times, ""):
                if (
                    self._has_numbers
                    and reference == rf"\{self._number}"
                    and (literals := _literals_in(characters))
                ):
                    return Group("(?:", [[each, Repeat(each, times)] for each in literals])
        return None


def _without_names(characters: Set) -> Set:
    """Write out each name in a set. The result may have more sets inside it."""
    if not characters.closing:
        raise Refusal("[", "close each set")
    operands: list[list[str | Set]] = []
    for members in characters.operands:
        operands.append(new := [])
        for before, member in zip(["", *members], members, strict=False):
            found: list[str | Set]
            if isinstance(member, Set):
                found = [_without_names(member)]
            elif member in _NAMES_IN_A_SET:
                found = _members_of(_NAMES_IN_A_SET[member])
            elif member.startswith("[") or member == "&&":  # an unknown name, or a malformed set
                raise Refusal(member) if member[1:2] == ":" else Refusal(member, "escape it")
            else:
                found = [_respelled(member)]
            if before == "-" and isinstance(found[0], Set):
                name = member.opening if isinstance(member, Set) else member
                raise Refusal(f"-{name}", r"write the hyphen as `\-`")
            new += found
    return Set(characters.opening, operands)


@functools.cache
def _members_of(text: str) -> list[str | Set]:
    [[characters]] = parse(f"[{text}]", "oniguruma").alternatives
    assert isinstance(characters, Set)
    return characters.operands[0]


def _respelled(atom: str) -> str:
    r"""`\x{e9}` becomes `\u00e9`, and `\p{^L}` becomes `\P{L}`."""
    if atom.startswith(r"\x{"):
        code = int(atom[3:-1], 16)
        return rf"\u{code:04x}" if code < 0x10000 else chr(code)
    if atom.startswith((r"\p{^", r"\P{^")):
        return atom[:3].swapcase() + atom[4:]
    return atom


def _literals_in(characters: Set) -> list[str] | None:
    """Each character of a set that only lists them, as an atom."""
    members = characters.members
    if characters.opening == "[" and all(m != "-" and re.fullmatch(_LITERAL, m) for m in members):
        return [re.escape(member[-1]) for member in members]
    return None


def _with_both_cases(node: Node, ignores_case: bool) -> Node:
    """`(?i:ab)` becomes `(?:[aA][bB])`. Only ASCII letters and what has no case are supported."""
    match node:
        case Group(opening, alternatives):
            ignores_case = ignores_case or opening == "(?i:"
            inside = [[_with_both_cases(x, ignores_case) for x in items] for items in alternatives]
            return node._replace(opening=opening.replace("(?i:", "(?:"), alternatives=inside)
        case Repeat(body):
            return node._replace(body=_with_both_cases(body, ignores_case))
    text = str(node)
    if not ignores_case or text in ("", ".", r"[\s\S]", r"\s", r"\S", r"\d", r"\D", r"\N", r"\O"):
        return node
    if isinstance(node, Set):
        literals = _literals_in(node)
    else:
        is_literal = text not in _LOADED and re.fullmatch(_LITERAL, text)
        literals = [re.escape(text[-1])] if is_literal else None
    if not literals:
        raise Refusal(f"(?i:{text})")
    members: list[str | Set] = []
    for literal in literals:
        character = literal[-1]
        if character.isascii() and character.isalpha():
            members += character + character.swapcase() + _THIRD_CASES.get(character.lower(), "")
        elif character.isascii() or unicodedata.category(character)[0] in "PZ":
            members.append(literal)
        else:
            raise Refusal(f"(?i:{text})")
    return Set("[", [members])


def _loaded(node: Node) -> Node:
    """The last step of loading, which refuses what no step has translated."""
    match node:
        case Group(opening):
            if opening.startswith("(?P"):
                raise Refusal(opening)
            return portable_group(node)
        case Repeat():
            portable(node.operator)
        case Set():
            for member in node.members:
                if member not in ("^", "$"):
                    portable(member)
        case str():
            return _LOADED.get(node) or portable(node)
    return node
