"""Checks a user's own regex before it is compiled."""

import re

import regex

MAX_UNROLLED = 1 << 18

_ELEMENT = re.compile(
    r"""
      \\[pPN]\{[^}\\]*+\}                  # an escape with a name, such as \p{L}
    | \\.                                  # any other escape
    | \[\^?\]?(?:\\.|[^\]\\])*+\]?         # a set of characters
    | \{(?P<least>\d{1,18})[,}]            # the start of a counted repeat
    | .
    """,
    re.VERBOSE | re.DOTALL,
)


def check_size(pattern: str) -> None:
    if _unrolled_size(pattern) > MAX_UNROLLED:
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


def _unrolled_size(pattern: str) -> int:
    """About how large the compiled pattern is.

    `regex` compiles a copy of a repeat's body for each time that it must match, and one more. So
    a short pattern such as `a{1000000000}` could use up all memory.
    """
    group_sizes = [0]  # one for the whole pattern, and one for each group that is still open
    body_size = 0  # of what a repeat at this point would repeat
    for element in _ELEMENT.finditer(pattern):
        if element[0] == "(":
            group_sizes.append(0)
        elif element[0] == ")" and len(group_sizes) > 1:
            body_size = group_sizes.pop()
            group_sizes[-1] += body_size
        elif element[0] == "+" or element["least"]:
            group_sizes[-1] += min(body_size * int(element["least"] or 1), MAX_UNROLLED)
            body_size = 0
        else:
            body_size = len(element[0])
            group_sizes[-1] += body_size
    return sum(group_sizes)
