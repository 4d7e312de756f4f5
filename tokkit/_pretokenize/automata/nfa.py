"""Turns a parsed pattern into a graph of choices: an NFA whose branches have an order.

Each node is a number, and leads on to other nodes until `MATCH` or `FAIL` is reached. `a+|b` is:

    Choice ──first──> Read a ──> Choice ──first──> (back to Read a)
       │                            └────second──> MATCH
       └────second──> Read b ──> MATCH
"""

from graphlib import TopologicalSorter
from typing import NamedTuple

from tokkit._pretokenize.automata import syntax
from tokkit._pretokenize.automata.syntax import Tree, Unsupported

MAX_NODES = 2000
FAIL, MATCH = 0, 1


class Read(NamedTuple):
    """Read one character of a set."""

    characters: str  # a regex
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
    def __init__(self, tree: Tree) -> None:
        self.nodes: list[Node] = [None, None]
        self.start = self._build(tree, MATCH)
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
            case syntax.Characters(regex):
                return self._add(Read(regex, then))
            case syntax.Sequence(items):
                for item in reversed(items):
                    then = self._build(item, then)
                return then
            case syntax.Either(ways):
                rest = self._build(ways[-1], then)
                for way in reversed(ways[:-1]):
                    rest = self._add(Choice(self._build(way, then), rest))
                return rest
            case syntax.Repeat():
                return self._build_repeat(tree, then)
            case syntax.LookAhead(body, negated):
                test = self._build(body, MATCH)
                return self._add(If(test, FAIL, then) if negated else If(test, then, FAIL))
            case syntax.Atomic(body):
                return self._build_atomic(body, then)

    def _build_repeat(self, repeat: syntax.Repeat, then: int) -> int:
        def again_or_stop(again: int) -> Choice:
            return Choice(then, again) if repeat.lazy else Choice(again, then)

        required = repeat.least
        if repeat.most is None:
            loop = self._add(None)
            body = self._build(repeat.body, loop)
            self.nodes[loop] = again_or_stop(body)
            first, required = (body, required - 1) if required else (loop, 0)
        else:
            first = then
            for _ in range(repeat.most - repeat.least):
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
