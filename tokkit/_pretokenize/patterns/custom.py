"""Checks a user's own regex before it is compiled."""

import re

import regex

from tokkit._pretokenize.regex_syntax import Group, Node, Repeat, parse

MAX_UNROLLED = 1 << 18


def check_size(pattern: str) -> None:
    """`regex` compiles a copy of a repeat's body for each time that it must match, and one more.

    So a short pattern such as `a{1000000000}` could use up all memory.
    """
    if len(pattern) > MAX_UNROLLED or max(map(_unrolled_size, _readings(pattern))) > MAX_UNROLLED:
        raise ValueError(
            f"the pattern {pattern[:60]!r} is over {MAX_UNROLLED:,} characters with its repeats "
            "written out: use smaller counts, and nest fewer repeats"
        )


def check_regex(pattern: str) -> None:
    check_size(pattern)
    try:
        regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"the pattern {pattern[:200]!r} is not a valid regex: {error}") from None


def _readings(pattern: str) -> list[Group]:
    """The parser doesn't follow the flags that change the syntax, so each adds an estimate."""
    trees = [parse(pattern)]
    if re.search(r"\(\?[\w-]*x", pattern):  # Whitespace and comments mean nothing.
        trees.append(parse(re.sub(r"(\\.)|#.*|\s", r"\1", pattern)))
    if re.search(r"\(\?[\w-]*V1", pattern):  # Sets nest.
        trees.append(parse(pattern, "oniguruma"))
    return trees


def _unrolled_size(node: Node) -> int:
    if not isinstance(node, Group):
        return len(str(node))
    size = len(node.opening) + len(node.alternatives) - 1 + len(node.closing)
    for items in node.alternatives:
        repeated = 0  # the size of what a repeat at this point would repeat
        for item in items:
            body = item.body if isinstance(item, Repeat) else item
            size += (once := _unrolled_size(body))
            # A repeat reaches back over a comment or flags, as in `(abc)(?#...){9}`.
            repeated = max(repeated, once) if isinstance(body, str) and body[:1] == "(" else once
            if isinstance(item, Repeat):
                size += repeated * item.counts[0] + len(item.operator)
    return size
