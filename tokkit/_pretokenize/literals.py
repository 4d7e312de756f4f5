"""Finds fixed strings, such as special tokens, in a `str` or in a block.

Where matches overlap, the leftmost wins, and then the longest. With the strings `ab`, `abc` and
`cd`, the text `abcd` has one match, `abc`.

Both searches walk a trie of the strings, so their time hardly depends on how many there are. For
a `str` the trie is written as a regex, here `ab(?:c|)|cd`. For a block it is held in arrays, and
numpy walks it from all the possible starts at once, without holding the GIL.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import chain, groupby, permutations
from operator import itemgetter
from typing import AnyStr

import numpy as np
from numpy.typing import NDArray

from tokkit._pretokenize.masks.bits import Bits, pack, positions
from tokkit._runtime.arrays import Bytes, Indices, as_array
from tokkit._runtime.forks import cached_property

_MAX_BRANCHES = 64  # of a node in the regex, since `re` tries them one by one
_MAX_DEPTH = 32  # of the nodes in the regex, since `re` parses nested groups recursively
_FEW_FIRST_BYTES = 12  # Comparing a block with this many bytes is quicker than hashing it.
_FEW_FIRST_CHARACTERS = 4
_SHORTEST_HASHED = 4  # A hash of fewer bytes rules out too little.
_BYTES_AT_ONCE = 16  # how much of the common prefix one step compares, at every possible start
_STARTS_AT_ONCE = 1 << 15  # So many fit in the CPU's cache, while they are hashed or walk the trie.
_NO_MATCH = -1


class Literals:
    """A search for any of the strings in `texts`, none of which is empty."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts

    @cached_property
    def longest(self) -> int:
        return max(map(len, self.texts), default=0)

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """The search in a `str`. Without any strings, it never matches."""
        return re.compile(_trie_regex(sorted(set(self.texts))) if self.texts else "(?!)")

    @cached_property
    def split(self) -> Callable[[str], list[str]]:
        """The function that gives `[text, match, text, ..., text]` for a `str`.

        `re` finds one first character ten times as fast as any of several. So the strings that
        start with each character get a search of their own, if theirs can't overlap the others.
        """
        groups = {first: list(group) for first, group in groupby(sorted(self.texts), itemgetter(0))}
        inside = {first: "".join(text[1:] for text in group) for first, group in groups.items()}
        if not 1 < len(groups) <= _FEW_FIRST_CHARACTERS or any(
            first in inside[other] for first, other in permutations(groups, 2)
        ):
            return re.compile(f"({self.pattern.pattern})").split
        return partial(
            _split_in_turn, [(key, Literals(each).split) for key, each in groups.items()]
        )

    def occurrences(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the span of the longest match at each position, even if spans overlap."""
        match = self.texts and self.pattern.search(text)
        while match:
            yield match.span()
            match = self.pattern.search(text, match.start() + 1)

    def find(self, data: bytes | bytearray) -> tuple[Indices, Indices, Indices]:
        """Search a block. Return each match's start, its end, and its index in `texts`."""
        if not self.texts:
            return np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.int64)
        block = as_array(data)
        starts = self._possible_starts(block)
        which = np.empty_like(starts)
        for at in range(0, len(starts), _STARTS_AT_ONCE):
            batch = slice(at, at + _STARTS_AT_ONCE)
            which[batch] = self._trie.longest_matches(block, starts[batch], len(self._prefix))
        found = np.flatnonzero(which != _NO_MATCH)
        starts, which = starts[found], which[found]
        ends = starts + self._trie.lengths[which]
        if (starts[1:] < ends[:-1]).any():
            kept = _without_overlaps(starts, ends)
            return starts[kept], ends[kept], which[kept]
        return starts, ends, which

    def _possible_starts(self, block: Bytes) -> Indices:
        """Rule out most positions, because a step in the trie costs much more than this."""
        prefix, (first_bytes, hashes) = self._prefix, self._filters
        head = block[: max(len(block) - len(prefix) + 1, 0)]
        masks = chain((pack(head == byte) for byte in first_bytes), (h.mask(head) for h in hashes))
        starts = positions(reduce(np.bitwise_or, masks))
        if len(prefix) > 1:
            # The prefix's last byte rules out most starts, so it is compared before the middle.
            starts = starts[block[len(prefix) - 1 :].take(starts) == prefix[-1]]
        for at in range(1, len(prefix) - 1, _BYTES_AT_ONCE):
            offsets = np.arange(at, min(at + _BYTES_AT_ONCE, len(prefix)))
            starts = starts[(block.take(starts[:, None] + offsets) == prefix[offsets]).all(axis=1)]
        return starts

    @cached_property
    def _filters(self) -> tuple[set[int], list["_Hashes"]]:
        """Each string is found by its first byte or, if those are many, by a hash of its start."""
        strings = [text.encode() for text in self.texts]
        first_bytes = {string[0] for string in strings}
        long = [string for string in strings if len(string) >= _SHORTEST_HASHED]
        if len(first_bytes) <= _FEW_FIRST_BYTES or not long:
            return first_bytes, []
        return {string[0] for string in strings if len(string) < _SHORTEST_HASHED}, [_Hashes(long)]

    @cached_property
    def _prefix(self) -> Bytes:
        """What all the strings start with, such as `<|`."""
        return as_array(_common_prefix(min(self.texts).encode(), max(self.texts).encode()))

    @cached_property
    def _trie(self) -> "_Trie":
        return _Trie([text.encode() for text in self.texts])


def _split_in_turn(splits: list[tuple[str, Callable[[str], list[str]]]], text: str) -> list[str]:
    parts = [text]
    for first, split in splits:
        if first in text:
            earlier, parts = parts, split(parts[0])
            for at in range(1, len(earlier), 2):
                parts.append(earlier[at])
                parts += split(earlier[at + 1])
    return parts


def _common_prefix(first: AnyStr, last: AnyStr) -> AnyStr:
    """What two strings start with. So does every string that sorts between them."""
    return next((first[:at] for at in range(len(first)) if first[at] != last[at]), first)


def _trie_regex(texts: Sequence[str], depth: int = 0) -> str:
    """A regex for the longest of the strings, which must be sorted and distinct."""
    if len(texts) == 1:
        return re.escape(texts[0])
    prefix = _common_prefix(texts[0], texts[-1])
    ends_here = texts[0] == prefix
    rests = [text[len(prefix) :] for text in texts[ends_here:]]
    children = {
        character: tuple(rest[1:] for rest in group)
        for character, group in groupby(rests, itemgetter(0))
    }
    if len(children) > _MAX_BRANCHES or depth >= _MAX_DEPTH:
        # Halving the strings keeps both limits. The later half comes first, because a string sorts
        # after its prefixes.
        middle = len(rests) // 2
        branches = [
            f"(?=[{re.escape(half[0][0])}-{re.escape(half[-1][0])}]){_trie_regex(half, depth + 1)}"
            for half in (rests[middle:], rests[:middle])
            if half
        ]
    elif depth == 0 and not prefix:
        # `re` skips quickly to the possible starts only if each branch begins with one character.
        branches = [re.escape(first) + _trie_regex(child, 1) for first, child in children.items()]
    else:
        # Equal subtrees are written once, so numbered tokens such as `<|reserved_17|>` give a short
        # regex that compiles at once.
        firsts: dict[tuple[str, ...], str] = defaultdict(str)
        for first, child in children.items():
            firsts[child] += re.escape(first)
        branches = [f"[{each}]{_trie_regex(child, depth + 1)}" for child, each in firsts.items()]
    return f"{re.escape(prefix)}(?:{'|'.join(branches + [''] * ends_here)})"


class _Hashes:
    """A Bloom filter of the strings' first bytes: as many as the shortest has, and at most 8."""

    def __init__(self, strings: Sequence[bytes]) -> None:
        width = min(8, *map(len, strings))
        # The product depends only on an integer's low `width` bytes, because the others overflow.
        self._multiplier = np.uint64((0x9E3779B97F4A7C15 << 8 * (8 - width)) % 2**64)
        bits = (64 * len(strings)).bit_length()
        self._shift, self._table = np.uint64(64 - bits), np.zeros(1 << bits, np.bool_)
        self._table[self._hash(np.array(strings, "S8").view("<u8"))] = True

    def mask(self, block: Bytes) -> Bits:
        """The positions where one of the strings may start."""
        padded = np.append(block, np.zeros(8, np.uint8))
        integers = np.ndarray(len(block), "<u8", padded, 0, (1,))  # the 8 bytes at each position
        flags = np.empty(len(block), np.bool_)
        for at in range(0, len(block), _STARTS_AT_ONCE):
            batch = slice(at, at + _STARTS_AT_ONCE)
            flags[batch] = self._table.take(self._hash(integers[batch]))
        return pack(flags)

    def _hash(self, integers: NDArray[np.uint64]) -> Indices:
        return (integers * self._multiplier >> self._shift).view(np.int64)


class _Trie:
    """A trie of byte strings, in arrays that numpy can walk from many positions at once.

    The root is node 0, and the other nodes are numbered level by level.

    A node's children lie in a row of `_children`, which reaches from the lowest of their bytes to
    the highest. The child for a byte is `_children[_rows[node] + byte]`. If there is no such child,
    that entry holds a node with another parent.
    """

    def __init__(self, strings: Sequence[bytes]) -> None:
        self.lengths = np.array([len(string) for string in strings], np.int64)
        data, starts = as_array(b"".join(strings)), self.lengths.cumsum() - self.lengths
        node = np.zeros_like(self.lengths)  # the node that each string has reached
        parents, rows, children = [np.full(1, -1, np.int32)], [], [np.zeros(1, np.int32)]
        level_start, node_count, slot_count = 0, 1, 1
        for depth in range(self.lengths.max(initial=0)):
            longer = np.flatnonzero(self.lengths > depth)
            wanted = node[longer] << 8 | data[starts[longer] + depth]
            edges, edge_taken = np.unique(wanted, return_inverse=True)
            node[longer] = node_count + edge_taken
            parent, byte = edges >> 8, edges & 0xFF
            # A child lies as far after its sibling as its byte does. A new row starts right away.
            steps = np.where(np.diff(parent, prepend=-1) > 0, 1, np.diff(edges, prepend=0))
            slots = steps.cumsum() - 1
            parents.append(parent.astype(np.int32))
            rows.append(np.zeros(node_count - level_start, np.int32))
            rows[-1][parent - level_start] = slot_count + slots - byte
            children.append(np.zeros(slots[-1] + 1, np.int32))
            children[-1][slots] = node_count + np.arange(len(edges))
            level_start, node_count = node_count, node_count + len(edges)
            slot_count += len(children[-1])
        self._parents = np.concatenate(parents)
        self._rows = np.concatenate([*rows, np.zeros(node_count - level_start, np.int32)])
        self._children = np.concatenate([*children, np.zeros(1, np.int32)])
        self._string_at = np.full(node_count, _NO_MATCH, np.int32)
        self._string_at[node] = np.arange(len(strings))

    def longest_matches(self, block: Bytes, starts: Indices, depth: int) -> Indices:
        """Return the index of the longest string at each start, or `_NO_MATCH`.

        The first `depth` bytes must be the same in all the strings and at all the starts. The trie
        doesn't branch within those, so they lead to node `depth`. From there, all the starts walk
        down together, one byte at a time, until none can go on.
        """
        longest = np.full(len(starts), self._string_at[depth], np.int64)
        if depth == len(self._string_at) - 1:
            return longest
        node, at = np.full(len(starts), depth, np.int32), starts + depth
        walking = np.arange(len(starts))
        while len(walking):
            slots = self._rows.take(node) + block.take(at, mode="clip")
            child = self._children.take(slots, mode="clip")
            goes_on = ((self._parents.take(child) == node) & (at < len(block))).nonzero()[0]
            walking, node, at = walking.take(goes_on), child.take(goes_on), at.take(goes_on) + 1
            found = self._string_at.take(node)
            ended = (found != _NO_MATCH).nonzero()[0]
            longest[walking.take(ended)] = found.take(ended)
        return longest


def _without_overlaps(starts: Indices, ends: Indices) -> list[int]:
    """Keep the first match, then the first that starts at or after its end, and so on."""
    next_match = starts.searchsorted(ends).tolist()
    kept, index = [], 0
    while index < len(next_match):
        kept.append(index)
        index = next_match[index]
    return kept
