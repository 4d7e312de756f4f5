"""Reads SentencePiece's table of replacements, which its files call `precompiled_charsmap`.

The table is the size of a trie in bytes, the trie, and the replacements, each of which ends with a
zero byte. The trie is a double array of 32-bit *units*. From a node with a given *base*, a byte
leads to the unit at `base ^ byte`, if that unit's label is the byte. A unit gives the next base,
and says whether a key ends there. If so, the unit at that base holds its replacement's offset.
"""

from collections.abc import Iterator

import numpy as np

from tokkit._runtime.arrays import Indices

_ENDS_A_KEY, _IS_VALUE = 1 << 8, 1 << 31


class Charsmap:
    def __init__(self, data: bytes) -> None:
        size = int.from_bytes(data[:4], "little")
        if size % 1024 or not 0 < size < len(data) - 4:
            raise _damaged()
        units = np.frombuffer(data, "<u4", size // 4, 4).astype(np.int64)
        places = np.arange(len(units))
        self._labels = units & (_IS_VALUE | 0xFF)
        self._bases = places ^ (units >> 10 << ((units & 1 << 9) >> 6))
        self._units, self._replacements = units, data[4 + size :]
        self._root = self._bases.item(0)
        if self._root >= len(units):
            raise _damaged()

        # These are the units that some key passes through, and the bases that they are under.
        parents = places ^ self._labels
        reached, frontier = np.zeros(len(units), np.bool_), np.array([self._root])
        is_edge = (self._labels > 0) & (self._labels < 256)
        while len(frontier):
            is_parent = np.zeros(len(units), np.bool_)
            is_parent[frontier] = True
            new = is_edge & ~reached & is_parent.take(parents, mode="clip")
            reached |= new
            frontier = self._bases[new]
            if (frontier >= len(units)).any():
                raise _damaged()
        self._has_children = np.zeros(len(units), np.bool_)
        self._has_children[parents[reached]] = True
        self._later_edges = np.flatnonzero(reached & (parents != self._root))
        self._after_first_byte: dict[int, Indices] = {}
        self._check_replacements(self._bases[reached & (units & _ENDS_A_KEY != 0)])

    def matches(self, text: str, start: int = 0) -> Iterator[tuple[int, str]]:
        """The end and the replacement of each key that is at `text[start:]`, shortest first."""
        base = self._root
        for end in range(start, len(text)):
            if (unit := self._step(base, text[end])) is None:
                return
            base = self._bases.item(unit)
            if self._units.item(unit) & _ENDS_A_KEY:
                yield end + 1, self._replacement(self._units.item(base) & ~_IS_VALUE)

    def starts_a_longer_key(self, character: str) -> bool:
        unit = self._step(self._root, character)
        return unit is not None and bool(self._has_children[self._bases[unit]])

    def continues_a_key(self, character: str) -> bool:
        """Whether any key has the character, other than as its first."""
        first, *others = character.encode(errors="surrogatepass")
        if first not in self._after_first_byte:
            edges = self._later_edges[self._labels[self._later_edges] == first]
            self._after_first_byte[first] = self._bases[edges]
        bases = self._after_first_byte[first]
        for byte in others if len(bases) else ():
            units = bases ^ byte
            bases = self._bases[units[self._labels[units] == byte]]
        return len(bases) > 0

    def _step(self, base: int, character: str) -> int | None:
        """The unit that the character's bytes lead to."""
        for byte in character.encode(errors="surrogatepass"):
            unit = base ^ byte
            if not byte or self._labels.item(unit) != byte:
                return None
            base = self._bases.item(unit)
        return unit

    def _replacement(self, offset: int) -> str:
        return self._replacements[offset : self._replacements.index(0, offset)].decode()

    def _check_replacements(self, leaves: Indices) -> None:
        offsets = self._units[leaves] & ~_IS_VALUE
        try:
            self._replacements.decode()
        except UnicodeDecodeError:
            raise _damaged() from None
        if self._replacements[-1] or (offsets >= len(self._replacements)).any():
            raise _damaged()
        if (np.frombuffer(self._replacements, np.uint8)[offsets] & 0xC0 == 0x80).any():
            raise _damaged()


def _damaged() -> ValueError:
    return ValueError("its normalizer's table (precompiled_charsmap) is damaged")
