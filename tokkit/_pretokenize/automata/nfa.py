"""Turns a parsed pattern into a graph of choices: an NFA whose branches have an order.

Each node is a number, and leads on to other nodes until `MATCH` or `FAIL` is reached. `a+|b` is:

    Choice ──first──> Read a ──> Choice ──first──> (back to Read a)
       │                            └────second──> MATCH
       └────second──> Read b ──> MATCH

The pattern must be one that `regex` compiles. What the automata can't do is refused here.
"""

import re
from graphlib import TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

from tokkit._pretokenize.regex_syntax import (
    LOOK_AHEAD,
    NAMED_GROUP,
    EmptyLoop,
    Group,
    Repeat,
    Set,
    fuzzy_opening,
    lengths,
)
from tokkit._pretokenize.regex_syntax import Node as Tree

MAX_NESTING = 50
MAX_NODES = 2000
FAIL, MATCH = 0, 1


class Unsupported(Exception):
    """The automata can't run this pattern. The message names the reason, as a noun."""


class Read(NamedTuple):
    """Read one character of a set."""

    characters: str  # a regex with its own flags, so that `regex` can say which ones it means
    then: int


class Choice(NamedTuple):
    """Take `first` if a match can be completed that way, and otherwise `second`."""

    first: int
    second: int


class If(NamedTuple):
    """Take `then` if `test` would match here, and otherwise `otherwise`. It never backs up."""

    test: int
    then: int
    otherwise: int


Node = Read | Choice | If | None  # `FAIL` and `MATCH` are None


class Nfa:
    def __init__(self, tree: Group) -> None:
        self.nodes: list[Node] = [None, None]
        self.start = self._build(_supported(tree), MATCH)
        self.reads = {n: node for n, node in enumerate(self.nodes) if isinstance(node, Read)}
        branches = {n: node for n, node in enumerate(self.nodes) if isinstance(node, Choice | If)}
        # Each branch comes after those that it leads to. Every loop has a Read, so this exists.
        order = TopologicalSorter(branches).static_order()
        self._branches = [(n, branches[n]) for n in order if n in branches]

    def next_reads(self, live: int) -> tuple[list[int], int]:
        """Where each node leads at one place in a text, without reading anything.

        Bit n of `live` is set if the Read node n can read the character there, and go on to a
        match. Each node leads to the first such Read that the regex engine would take, or to
        `MATCH` if the match ends here, or to `FAIL`.

        The second result is where the start leads if it may not match the empty string.
        """
        leads_to = [n if live >> n & 1 else FAIL for n in range(len(self.nodes))]
        not_empty = leads_to.copy()
        leads_to[MATCH] = MATCH
        for n, node in self._branches:
            if isinstance(node, Choice):
                leads_to[n] = leads_to[node.first] or leads_to[node.second]  # FAIL is 0
                not_empty[n] = not_empty[node.first] or not_empty[node.second]
            else:
                way = node.otherwise if leads_to[node.test] == FAIL else node.then
                leads_to[n], not_empty[n] = leads_to[way], not_empty[way]
        return leads_to, not_empty[self.start]

    def _build(self, tree: Tree, then: int) -> int:
        """Add the nodes for `tree` followed by the node `then`, and return the first of them."""
        match tree:
            case Repeat(body, quantifier, "+"):
                return self._build_atomic(Repeat(body, quantifier), then)
            case Repeat():
                return self._build_repeat(tree, then)
            case Group("(?>", alternatives):
                return self._build_atomic(Group("(?:", alternatives), then)
            case Group(opening, alternatives) if opening in LOOK_AHEAD:
                test = self._build(Group("(?:", alternatives), MATCH)
                return self._add(If(test, then, FAIL) if opening == "(?=" else If(test, FAIL, then))
            case Group(_, alternatives):
                rest = self._build_sequence(alternatives[-1], then)
                for items in reversed(alternatives[:-1]):
                    rest = self._add(Choice(self._build_sequence(items, then), rest))
                return rest
        return self._add(Read(str(tree), then))

    def _build_sequence(self, items: list[Tree], then: int) -> int:
        for item in reversed(items):
            then = self._build(item, then)
        return then

    def _build_repeat(self, repeat: Repeat, then: int) -> int:
        def again_or_stop(again: int) -> Choice:
            return Choice(then, again) if repeat.mode == "?" else Choice(again, then)

        required, most = repeat.counts
        if most is None:
            loop = self._add(None)
            body = self._build(repeat.body, loop)
            self.nodes[loop] = again_or_stop(body)
            first, required = (body, required - 1) if required else (loop, 0)
        else:
            first = then
            for _ in range(most - required):
                first = self._add(again_or_stop(self._build(repeat.body, first)))
        for _ in range(required):
            first = self._build(repeat.body, first)
        return first

    def _build_atomic(self, body: Tree, then: int) -> int:
        """An atomic group makes each choice as if the pattern ended with the group.

        So the body is built once to stand alone. A copy of it then goes on to `then`, and at each
        choice asks the original whether the first way would succeed.
        """
        low = len(self.nodes)
        first = self._build(body, MATCH)
        originals = self.nodes[low:]

        def copy_of(n: int) -> int:
            return {FAIL: FAIL, MATCH: then}.get(n, n + len(originals))

        for node in originals:
            match node:
                case Read(characters, after):
                    self._add(Read(characters, copy_of(after)))
                case Choice(one, other):
                    self._add(If(one, copy_of(one), copy_of(other)))
                case If(test, one, other):
                    self._add(If(test, copy_of(one), copy_of(other)))
        return copy_of(first)

    def _add(self, node: Node) -> int:
        if len(self.nodes) >= MAX_NODES:
            raise Unsupported(f"over {MAX_NODES:,} steps, once its repeats are written out")
        self.nodes.append(node)
        return len(self.nodes) - 1


_END = Group("(?!", [["(?s:.)"]])
_ANCHORS = {r"\Z": _END, r"\z": _END, "$": Group("(?=", [[Repeat(r"\n", "?"), _END]])}
_CHARACTER = re.compile(r"[^\\^]|\\(?:[pPxuU].+|[dDsSwWhafnrtv]|[^a-zA-Z0-9])")
_OPENING = re.compile(rf"\(?|\(\?[=!>]|{NAMED_GROUP}|\(\?(?P<on>[isu]*)(?:-(?P<off>[is]+))?:")
# With case ignored, what `regex` takes such a property to match depends on what stands beside it.
_LONE_PROPERTY = re.compile(r"(\[\^?)?(\\[pP](\{[^}]*\}|[A-Z])|\[:\^?[a-z]+:\])\]?")


def _supported(tree: Group) -> Tree:
    """The tree with look-aheads for its anchors, and with the flags in each character and set."""
    first, *others = tree.alternatives
    flags = re.fullmatch(r"\(\?([isu]+)\)", str(first[0])) if first else None
    rest = tree._replace(alternatives=[first[1:], *others]) if flags else tree
    result = _with_flags(rest, frozenset(flags[1] if flags else ""), depth=0)
    try:
        lengths(rest)
    except EmptyLoop as loop:
        operator = loop.repeat.operator
        raise Unsupported(f"a repeat (`{operator}`) of something that can match nothing") from None
    return result


def _with_flags(tree: Tree, flags: frozenset[str], depth: int) -> Tree:
    match tree:
        case Group(opening, alternatives):
            if not (found := _OPENING.fullmatch(opening)):
                raise Unsupported(f"`{opening}`")
            if depth > MAX_NESTING:
                raise Unsupported(f"groups that are nested over {MAX_NESTING} deep")
            if any(map(fuzzy_opening, alternatives)):
                raise Unsupported("`{`")
            flags = flags.union(found["on"] or "").difference(found["off"] or "")
            inside = [[_with_flags(x, flags, depth + 1) for x in items] for items in alternatives]
            return Group(opening, inside)
        case Repeat(body):
            return tree._replace(body=_with_flags(body, flags, depth))
        case Set():
            for member, following in pairwise([*tree.members, ""]):
                if member == r"\N" or re.match(r"\[:(?!\^?[a-z]+:\])", member + following):
                    raise Unsupported(f"`{member}` in a set")
        case str() if tree in _ANCHORS:
            return _ANCHORS[tree]
        case str() if not _CHARACTER.fullmatch(tree):
            raise Unsupported("`(?#`" if tree.startswith("(?#") else f"`{tree}`")
    if "i" in flags and _LONE_PROPERTY.fullmatch(str(tree)):
        raise Unsupported(f"`{tree}` with case ignored")
    return f"(?{''.join(sorted(flags - {'u'}))}:{tree})"  # Unicode matching is always on.
