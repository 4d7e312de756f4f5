r"""Rewrites set intersections, so that a pattern means to `regex` what it means to other engines.

tiktoken and tokenizers read `[\p{L}&&[^\p{Han}]]` as the letters that are not Han. `regex` reads
the ampersands as plain characters, unless it is given a flag that also changes how case is ignored.
A look-ahead says the same to all three: `(?:(?=[^\p{Han}])[\p{L}])`.
"""

import re

MAX_NESTING = 20

_ESCAPE = r"\\[pPN]\{[^}\\]*+\}|\\."
_PLAIN_SET = re.compile(rf"\[\^?+\]?+(?:\[:\^?\w++:\]|{_ESCAPE}|[^]\\])*+\]?", re.DOTALL)
_OUTSIDE_SETS = re.compile(r"(?:\\.?|[^[\\])++", re.DOTALL)
_MEMBER = re.compile(rf"\[:\^?\w++:\]|{_ESCAPE}|&&|.", re.DOTALL)


def without_intersections(pattern: str, any_nesting: bool = False) -> str:
    """A set that is no well-formed intersection, such as `[&&]`, stays as it is.

    With `any_nesting`, a set inside a set is rewritten even where there is no intersection.
    """
    if "&&" not in pattern and not any_nesting:
        return pattern
    written, at = [], 0
    while at < len(pattern):
        plain = _OUTSIDE_SETS.match(pattern, at) or _PLAIN_SET.match(pattern, at)
        assert plain is not None
        nested = _read_set(pattern, at, 0) if pattern[at] == "[" else None
        if not nested or not (any_nesting or "&&" in pattern[at : nested[1]]):
            nested = plain[0], plain.end()
        text, at = nested
        written.append(text)
    return "".join(written)


def _read_set(pattern: str, start: int, depth: int) -> tuple[str, int] | None:
    """A regex for the set that opens at `start`, and where the set ends. Sets may be nested."""
    negated = pattern.startswith("^", start + 1)
    first = at = start + 1 + negated
    after_set = None
    operands: list[tuple[list[str], list[str]]] = [([], [])]  # plain members, and nested sets
    while (member := _MEMBER.match(pattern, at)) and (member[0] != "]" or at == first):
        if member[0] == "[":
            if depth == MAX_NESTING or not (nested := _read_set(pattern, at, depth + 1)):
                return None
            operands[-1][1].append(nested[0])
            at = after_set = nested[1]
            continue
        if member[0] == "&&":
            operands.append(([], []))
        else:
            # The members on either side of a nested set are joined, and must not form a range.
            beside_set = at == after_set or pattern.startswith("[", member.end())
            operands[-1][0].append(r"\-" if member[0] == "-" and beside_set else member[0])
        at = member.end()
    if not member or ([], []) in operands:
        return None
    if len(operands) == 1 and not operands[0][1]:
        return pattern[start : at + 1], at + 1
    main, *others = (_union(*operand) for operand in operands)
    text = "".join(f"(?={other})" for other in others) + main
    return (rf"(?:(?!{text})[\s\S])" if negated else f"(?:{text})"), at + 1


def _union(members: list[str], nested: list[str]) -> str:
    escape = "\\" if members[:1] == ["^"] else ""
    ways = [f"[{escape}{''.join(members)}]", *nested] if members else nested
    return ways[0] if len(ways) == 1 else f"(?:{'|'.join(ways)})"
