"""A trie of byte strings, in arrays that numpy can walk from many places of a block at once."""

from collections.abc import Sequence

import numpy as np

from tokkit._runtime.arrays import Bytes, Indices, as_array

NO_MATCH = -1


class LiteralTrie:
    """The root is node 0, and the other nodes are numbered level by level.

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
        self._string_at = np.full(node_count, NO_MATCH, np.int32)
        self._string_at[node] = np.arange(len(strings))

    def longest_matches(self, block: Bytes, starts: Indices, depth: int) -> Indices:
        """Return the index of the longest string at each start, or `NO_MATCH`.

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
            ended = (found != NO_MATCH).nonzero()[0]
            longest[walking.take(ended)] = found.take(ended)
        return longest
