"""Patterns between `regex`'s dialect and Oniguruma's, which tokenizer.json uses.

Only constructs that are known to mean the same in both pass through. The rest are rewritten where
there is an exact equivalent, and otherwise refused: a different split would give different ids.
"""

import re
from collections.abc import Iterator

# Nothing here may backtrack, or a short pattern could take years. So a class need not be closed.
_ESCAPE = r"\\[pP]\{[^}\\]*+\}|\\x[0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\."
_CONSTRUCT = re.compile(
    rf"{_ESCAPE}|\[\^?\]?(?:{_ESCAPE}|[^\]\\])*+\]?|\(\?(?:<?[=!]|[:>]|P?<\w+>|[\w-]*[:)]|.)"
    r"|\{\d*+,?\d*+\}[+?]?|.",
    re.DOTALL,
)
_PROPERTIES = """
    Alphabetic Arabic Armenian Bengali Cyrillic Devanagari Ethiopic Georgian Greek Han Hangul Hebrew
    Hiragana Katakana Khmer Lao Latin Myanmar Tamil Telugu Thai Tibetan
"""
_SAME = re.compile(
    rf"\\[pP]\{{(?:[LMNPSZC][a-z]?|{'|'.join(_PROPERTIES.split())})\}}"
    r"|\\x[0-7].|\\u....|\\[sSdDtnrfvA]|\\\W|\(\?(?:<?[=!]|[:>]|i:)"
    r"|\{\d+,\d*\}\??|\{\d+\}|[^\\^$]",
    re.DOTALL,
)
_WORD = r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\u200c\u200d"
_IN_WORD = f"[{_WORD}]"
_REWRITES = {
    r"\w": _IN_WORD,
    r"\W": f"[^{_WORD}]",
    r"\b": f"(?:(?<={_IN_WORD})(?!{_IN_WORD})|(?<!{_IN_WORD})(?={_IN_WORD}))",
    r"\Z": r"\z",
    "^": r"\A",
    "$": r"(?=\n?\z)",
}


def to_oniguruma(pattern: str) -> str:
    _check_structure(pattern)
    written: list[str] = []
    atom = 0  # where in `written` the last atom starts
    opened: list[int] = []  # and each open group
    dot_is_all = pattern.startswith("(?s)")
    for construct in _CONSTRUCT.findall(pattern.removeprefix("(?s)")):
        if re.fullmatch(r"\{\d++,?\d*+\}\+", construct):  # possessive here, but a repeat there
            written[atom:] = ["(?>", *written[atom:], construct[:-1], ")"]
            continue
        atom = opened.pop() if construct == ")" and opened else len(written)
        if construct[0] == "(":
            opened.append(len(written))
        if construct == "." and dot_is_all:
            written.append(r"[\s\S]")
        elif re.fullmatch(r"\(\?P?<\w+>", construct):
            written.append("(")
        elif construct[0] == "[":
            written.append("".join(_class_items(construct, rewrite=True)))
        else:
            written.append(_rewritten(construct))
    return "".join(written)


def from_oniguruma(pattern: str) -> str:
    _check_structure(pattern)
    for construct in _CONSTRUCT.findall(pattern):
        if construct[0] == "[":
            list(_class_items(construct, rewrite=False))
        else:
            _same(construct)
    return pattern


def _check_structure(pattern: str) -> None:
    """The engines differ on how classes ignore case, and on what follows an empty match."""
    caseless = [False]  # outside any group, and in each open one
    for construct in _CONSTRUCT.findall(pattern):
        if construct[0] == "(":
            caseless.append(caseless[-1] or construct == "(?i:")
        elif construct == ")":
            del caseless[max(len(caseless) - 1, 1) :]
        elif caseless[-1] and not re.fullmatch(r"\[[a-hj-z]+\]|[ -hj-~](?<![\[I])|\\\W", construct):
            _same(f"(?i:{construct})")
        elif construct[0] == "[" and (
            bad := re.search(r"\\(?:[sSdDwW]|[pP]\{\w+\})-[^]]", construct)
        ):
            _same(bad[0])
    if re.search(
        r"^\||(?<!\\)[(|]\|",
        "".join(c[0] if c[0] in "(|" else "x" for c in _CONSTRUCT.findall(pattern)),
    ):
        _same("||")


def _class_items(text: str, rewrite: bool) -> Iterator[str]:
    if rewrite and "[:" in text[1:]:
        _same("[:")
    head = "[^" if text.startswith("[^") else "["
    yield head
    for item in re.findall(f"{_ESCAPE}|&&|.", text[len(head) : -1], re.DOTALL):
        if item in ("^", "$"):
            yield item
        elif not rewrite:
            yield _same("[[" if item == "[" else item)
        elif item in ("[", "]", "&&"):  # plain characters here, but set operations there
            yield "\\" + item[0]
        else:
            yield _WORD if item == r"\w" else _same(item) if item == r"\b" else _rewritten(item)
    yield "]"


def _rewritten(construct: str) -> str:
    if re.fullmatch(r"\\x[89a-fA-F].", construct):  # a character here, but a byte there
        return r"\u00" + construct[2:]
    return _REWRITES.get(construct) or _same(construct)


def _same(construct: str) -> str:
    if not _SAME.fullmatch(construct):
        raise ValueError(
            f"the pattern uses `{construct}`, which tokenizers' regex engine and Python's `regex` "
            "may read differently: write the pattern without it"
        )
    return construct
