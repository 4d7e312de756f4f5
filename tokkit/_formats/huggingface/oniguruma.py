r"""Translates a pattern between Python's `regex` and Oniguruma, the engine behind tokenizer.json.

If the two engines read a pattern differently, they find different words, and so different ids. The
pattern is therefore cut into constructs, and each construct is kept, rewritten or refused:

    kept        \p{L}  \s  [a-z]  (?:  {1,3}    It is known to mean the same in both engines.
    rewritten   \w  ^  $  {1,3}+                Oniguruma has an exact equivalent.
    refused     \B  \1  (?m)  {,3}              Everything else is refused, harmless or not.

Only saving rewrites. Loading accepts a pattern only if all its constructs can be kept.

A loaded pattern may be hostile, so the expressions here must take linear time. That is why many of
their repeats are possessive (`*+`), and why a class is a construct even if it is never closed.
"""

import re
from collections import Counter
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

# What means the same in both engines, and is kept. A class is judged member by member.

_PROPERTIES = """
    Alphabetic Arabic Armenian Bengali Cyrillic Devanagari Ethiopic Georgian Greek Han Hangul Hebrew
    Hiragana Katakana Khmer Lao Latin Myanmar Tamil Telugu Thai Tibetan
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
# `(?P<name>` becomes `(`, because the name has no effect on the words.
_NAMED_GROUP = re.compile(r"\(\?P?<\w+>")
# `a{1,3}+` becomes `(?>a{1,3})`, because Oniguruma reads the `+` as a second repeat.
_POSSESSIVE_REPEAT = re.compile(r"\{\d++,?\d*+\}\+")
# A pattern may start with this flag. It is dropped, and each `.` becomes `[\s\S]`.
_DOT_MATCHES_ALL = "(?s)"


def to_oniguruma(pattern: str) -> str:
    """Return a pattern that means to Oniguruma what `pattern` means to `regex`."""
    constructs = _CONSTRUCT.findall(pattern.removeprefix(_DOT_MATCHES_ALL))
    _check_combinations(constructs)
    if pattern.startswith(_DOT_MATCHES_ALL):
        constructs = [r"[\s\S]" if construct == "." else construct for construct in constructs]
    return "".join(map(_translate, _without_possessive_repeats(constructs)))


def from_oniguruma(pattern: str) -> str:
    """Return `pattern` unchanged, if it means to `regex` what it means to Oniguruma."""
    constructs = _CONSTRUCT.findall(pattern)
    _check_combinations(constructs)
    for construct in constructs:
        if construct.startswith("["):
            _check_loaded_class(construct)
        else:
            _check_same_in_both(construct)
    return pattern


def _without_possessive_repeats(constructs: list[str]) -> list[str]:
    """Replace each possessive repeat by an atomic group: `(ab){2}+` becomes `(?>(ab){2})`."""
    wrappings: Counter[int] = Counter()  # how many atomic groups open before each construct
    open_groups: list[int] = []
    operand = 0  # the first construct of what a repeat would apply to
    for index, construct in enumerate(constructs):
        if _POSSESSIVE_REPEAT.fullmatch(construct):
            wrappings[operand] += 1
            continue
        operand = open_groups.pop() if construct == ")" and open_groups else index
        if construct.startswith("("):
            open_groups.append(index)

    result: list[str] = []
    for index, construct in enumerate(constructs):
        result += ["(?>"] * wrappings[index]
        result += [construct[:-1], ")"] if _POSSESSIVE_REPEAT.fullmatch(construct) else [construct]
    return result


def _translate(construct: str) -> str:
    if construct.startswith("["):
        return _translate_class(construct)
    if construct in _REWRITES:
        return _REWRITES[construct]
    if _NON_ASCII_HEX.fullmatch(construct):
        return r"\u00" + construct[2:]
    if _NAMED_GROUP.fullmatch(construct):
        return "("
    _check_same_in_both(construct)
    return construct


def _translate_class(construct: str) -> str:
    if "[:" in construct[1:]:  # The engines define names such as [[:digit:]] differently.
        raise _refusal("[:")
    opening, members = _cut_class(construct)
    return opening + "".join(map(_translate_member, members)) + "]"


def _translate_member(member: str) -> str:
    if member in ("^", "$"):  # In a class these are plain characters to both engines.
        return member
    if member == r"\b":  # In a class this is a backspace, so its usual rewrite would be wrong.
        raise _refusal(member)
    return _REWRITES_IN_A_CLASS.get(member) or _translate(member)


def _cut_class(construct: str) -> tuple[str, list[str]]:
    r"""Return the opening and the members: `[^a\s]` gives `[^`, and `a` and `\s`."""
    opening = "[^" if construct.startswith("[^") else "["
    return opening, _CLASS_MEMBER.findall(construct[len(opening) : -1])


# What is refused.


def _check_same_in_both(construct: str) -> None:
    if not _SAME_IN_BOTH.fullmatch(construct):
        raise _refusal(construct)


def _check_loaded_class(construct: str) -> None:
    _, members = _cut_class(construct)
    for member in members:
        if member == "[":  # Oniguruma reads [a[bc]] as one class inside another.
            raise _refusal("[[")
        if member not in ("^", "$"):
            _check_same_in_both(member)


def _check_combinations(constructs: list[str]) -> None:
    """Refuse constructs that are safe alone, but not in the place where they stand."""
    ignores_case: list[bool] = []  # for each open group
    for construct in constructs:
        is_case_ignored = bool(ignores_case) and ignores_case[-1]
        if construct.startswith("("):
            ignores_case.append(is_case_ignored or construct == "(?i:")
        elif construct == ")":
            del ignores_case[-1:]
        elif is_case_ignored:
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
        raise _refusal(f"(?i:{construct})")


def _check_ranges(construct: str) -> None:
    r"""Refuse a range that starts at a set, such as `[\d-z]`.

    `regex` reads the hyphen as a plain character, but Oniguruma reports an error.
    """
    if found := re.search(r"\\(?:[sSdDwW]|[pP]\{\w+\})-[^]]", construct):
        raise _refusal(found[0])


def _check_alternatives(constructs: list[str]) -> None:
    """Refuse an empty alternative that has another after it, as in `|a`, `(|a)` and `a||b`.

    After an empty match, `regex` tries the later alternatives at the same place. Oniguruma moves on
    to the next character.
    """
    for previous, construct in pairwise(["(", *constructs]):
        if construct == "|" and previous.startswith(("(", "|")):
            raise _refusal("||")


def _refusal(construct: str) -> ValueError:
    return ValueError(
        f"the pattern uses `{construct}`, which tokenizers' regex engine and Python's `regex` "
        "may read differently: write the pattern without it"
    )
