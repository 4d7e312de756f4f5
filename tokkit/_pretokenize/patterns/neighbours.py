"""Patterns under which two neighbouring characters alone decide whether a word starts between them.

Such a pattern puts the characters into a few classes, and says which pairs of classes *join*. A
block is then split with a few operations on masks, which is faster than the automata.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from tokkit._pretokenize.blocks import FILLER, FIRST_GAP_BYTE
from tokkit._pretokenize.character_sets import Ranges
from tokkit._pretokenize.masks.bits import Bits, Mask, Scanner, from_positions, include, positions
from tokkit._pretokenize.masks.stand_ins import Leads
from tokkit._pretokenize.patterns.base import Pattern, StringStarts
from tokkit._pretokenize.unicode import CODE_POINTS, code_points
from tokkit._runtime.arrays import Bytes, as_array
from tokkit._runtime.forks import cached_property

OTHER = "x"  # the class of all characters that are in no other
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


@dataclass(frozen=True, kw_only=True)
class NeighbourPattern(Pattern):
    """`text` is the same pattern as a regex. It names no property, so the faster `re` runs it."""

    text: str
    classes: tuple[tuple[str, Ranges], ...]  # each has one character for its name
    joins: frozenset[str]  # pairs of those names
    has_masks: ClassVar = True

    @property
    def is_custom(self) -> bool:
        return False

    @property
    def why_slow(self) -> None:
        return None

    def words(self, text: str) -> list[str]:
        return self._find_all(text)

    def string_starts(self, text: str) -> StringStarts:
        """Each character gets a byte with its class's number, and that of the one before it."""
        numbers_by_byte, starts_by_pair = self._tables
        if text.isascii() or not self._beyond_ascii:
            numbers = text.encode().translate(numbers_by_byte, _CONTINUATION_BYTES)
        else:
            numbers = self._numbers_by_code_point.take(code_points(text)).tobytes()
        all_numbers = int.from_bytes(numbers, "little")
        pairs = (all_numbers << 12 | all_numbers).to_bytes(len(numbers) + 1, "little")
        return pairs.translate(starts_by_pair), 8

    def joined_starts(self, texts: list[str]) -> StringStarts:
        return self.string_starts("\0".join(texts) + "\0")

    def word_starts(self, block: bytearray) -> Bits:
        array = as_array(block)
        scanner = Scanner(array)

        def between(first: int, after: int) -> Mask:
            is_one = after == first + 1
            return Mask(scanner.equal(first) if is_one else scanner.between(first, after - 1))

        masks = {
            name: reduce(or_, (between(*ends) for ends in ranges.in_ascii()))
            for name, ranges in self.classes
        }
        # As signed numbers, the continuation bytes are the lowest, then the leads, then the gaps.
        continuation, in_characters, non_ascii = (
            Mask(scanner.below(bound - 256)) for bound in (0xC0, FIRST_GAP_BYTE, 0x100)
        )
        if self._beyond_ascii:
            self._add_non_ascii(masks, array, in_characters ^ continuation, continuation)
        gaps = non_ascii ^ in_characters
        past_the_end = from_positions(np.arange(len(array), 64 * len(gaps.bits)), gaps.bits)
        text = ~(gaps | Mask(past_the_end))
        masks[OTHER] = text & ~reduce(or_, masks.values())

        joined = continuation
        for name, mask in masks.items():
            if rights := [masks[pair[1]] for pair in self.joins if pair[0] == name]:
                joined |= (mask << 1) & reduce(or_, rights)
        starts = (text & ~joined).bits
        places = positions(gaps.bits)
        include(starts, places[array.take(places) != FILLER])
        return starts

    def _add_non_ascii(
        self, masks: dict[str, Mask], array: Bytes, leads: Mask, continuation: Mask
    ) -> None:
        places = positions(leads.bits)
        if not len(places):
            return
        codes = Leads(array, places).code_points()
        for name, is_member in self._beyond_ascii.items():
            found = np.zeros_like(leads.bits)
            include(found, places[is_member.take(codes)])
            members = Mask(found)
            for _ in range(3):  # A character's other bytes are in its class too.
                members |= (members << 1) & continuation
            masks[name] |= members

    @cached_property
    def _tables(self) -> tuple[bytes, bytes]:
        """`OTHER` has the number 0, and the other classes follow."""
        names = [OTHER, *(name for name, _ in self.classes)]
        numbers, starts = bytearray(256), bytearray(b"\1" * 256)
        for name, ranges in self.classes:
            for first, after in ranges.in_ascii():
                numbers[first:after] = [names.index(name)] * (after - first)
        for pair in self.joins:
            starts[names.index(pair[0]) << 4 | names.index(pair[1])] = 0
        return bytes(numbers), bytes(starts)

    @cached_property
    def _numbers_by_code_point(self) -> Bytes:
        numbers = np.zeros(CODE_POINTS, np.uint8)
        for number, (_, ranges) in enumerate(self.classes, 1):
            numbers[ranges.as_flags()] = number
        return numbers

    @cached_property
    def _beyond_ascii(self) -> dict[str, NDArray[np.bool_]]:
        return {name: ranges.as_flags() for name, ranges in self.classes if ranges.edges[-1] > 0x80}

    @cached_property
    def _find_all(self) -> Callable[[str], list[str]]:
        return re.compile(self.text).findall
