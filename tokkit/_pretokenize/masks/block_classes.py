"""Finds which bytes of a block are letters, digits, whitespace and so on, as masks of bits.

For ASCII, a class is a range of bytes, and `Scanner` compares the whole block with it. Any other
character takes part through an ASCII stand-in of its class (see stand_ins.py). There are two ways
to apply the stand-ins, and each block gets the cheaper one: `_FewNonAscii` keeps them in a list,
and `_ManyNonAscii` writes them into a copy of the block.
"""

from abc import ABC, abstractmethod

import numpy as np

from tokkit._pretokenize.blocks import FILLER
from tokkit._pretokenize.masks import contractions
from tokkit._pretokenize.masks.bits import (
    LOWERCASE_BIT,
    Bits,
    Mask,
    Scanner,
    after,
    from_positions,
    group_starts,
    include,
    positions,
    spread,
    spread_back,
)
from tokkit._pretokenize.masks.rules import Rule
from tokkit._pretokenize.masks.stand_ins import CASELESS, MARK, PUNCTUATION, STAND_INS, Leads
from tokkit._runtime.arrays import Bytes, Indices, as_array


class BlockClasses:
    """The classes of a block's bytes. `rules.Classes` says what each member means.

        text            a  é     1  !      (the two bytes of é are C3 A9)
        letter          1  1  1  .  .
        digit           .  .  .  1  .
        continuation    .  .  1  .  .

    The masks run on past the block as a gap, so that its end looks like the end of any document.
    """

    step = 1

    def __init__(self, data: bytes | bytearray) -> None:
        self._text = as_array(data)
        self._scanner = Scanner(self._text)
        self._non_ascii = _read_non_ascii(self._text, self._scanner)
        self._is_ascii = self._non_ascii.is_only_gaps
        # These are a character's bytes after its first.
        self._continuation = Mask(self._non_ascii.continuation)
        past_the_end = np.arange(len(self._text), 64 * len(self._continuation.bits))
        self._outside_gaps = ~self._mask_of(np.append(self._non_ascii.gap_places, past_the_end))

        self.space = self._equal(" ")
        self.whitespace = self.space | self._between("\t", "\r")
        self.digit = self._between("0", "9")
        self.letter = self._between("a", "z", any_case=True)
        self.solid = self._outside_gaps ^ self.whitespace

    def word_starts(self, rule: Rule) -> Bits | None:
        """Run a rule. Each gap gets a start at its first byte, and so does the text after it."""
        starts = rule(self)
        if starts is None:
            return None
        gaps = self._non_ascii.gap_places
        bits = starts.bits & self._outside_gaps.bits
        include(bits, gaps[self._text.take(gaps) != FILLER])
        after_gaps = gaps[gaps + 1 < len(self._text)] + 1
        include(bits, after_gaps[self._text.take(after_gaps) != FILLER])
        return bits

    def newlines(self) -> Mask:
        return self._equal("\n") | self._equal("\r")

    def slashes(self) -> Mask:
        return self._equal("/")

    def marks(self) -> Mask:
        return self._with_stand_in(MARK)

    def uppercase(self) -> Mask:
        return self._between("A", "Z")

    def lowercase(self) -> Mask:
        return self._between("a", "z") ^ self._with_stand_in(CASELESS)

    def contractions(self, allowed: Mask, any_case: bool) -> tuple[Mask, Mask]:
        apostrophes = positions((self._equal("'") & allowed).bits)
        starts, ends = contractions.in_block(self._text, apostrophes, any_case)
        return self._mask_of(starts), self._mask_of(ends)

    def groups(self, runs: Mask, size: int) -> Mask:
        if size == 1:
            return runs & ~self._continuation
        starts = group_starts(runs, size, 1)
        if self._is_ascii or not (non_ascii := runs & self._continuation):
            return starts
        # Steps of `size` bytes are wrong in a run that has a non-ASCII character, such as `12٣4`.
        # In those runs, the characters are counted one by one.
        runs = spread_back(spread(non_ascii, runs, 1), runs, 1)
        characters = positions((runs & ~self._continuation).bits)
        continues = np.isin(characters, positions((runs & runs << 1).bits))
        index = np.arange(len(characters))
        place_in_run = index - np.maximum.accumulate(np.where(continues, 0, index))
        return (starts & ~runs) | self._mask_of(characters[place_in_run % size == 0])

    def whole(self, first_places: Mask) -> Mask:
        return Mask(self._non_ascii.whole(first_places.bits))

    def first_of(self, last_places: Mask) -> Mask:
        if self._is_ascii or not last_places & self._continuation:
            return last_places
        return spread_back(last_places, self._continuation >> 1, 1) & ~self._continuation

    def _equal(self, char: str) -> Mask:
        """The bytes that equal `char`, which must not be a stand-in."""
        return Mask(self._scanner.equal(ord(char)))

    def _between(self, low: str, high: str, *, any_case: bool = False) -> Mask:
        """The characters that lie from `low` to `high` inclusive, or whose stand-ins do."""
        return Mask(self._non_ascii.between(ord(low), ord(high), any_case))

    def _with_stand_in(self, stand_in: int) -> Mask:
        if self._is_ascii:
            return Mask(np.zeros_like(self._outside_gaps.bits))
        return Mask(self._non_ascii.with_stand_in(stand_in))

    def _mask_of(self, places: Indices) -> Mask:
        return Mask(from_positions(places, self._continuation.bits))


def _read_non_ascii(text: Bytes, scanner: Scanner) -> "_NonAscii":
    """Non-ASCII bytes count as few if fewer than one in eight groups of 64 bytes has any."""
    mask = scanner.below(0)
    are_few = np.count_nonzero(mask) * 8 < len(mask)
    return _FewNonAscii(text, scanner, mask) if are_few else _ManyNonAscii(text, scanner, mask)


class _NonAscii(ABC):
    """A block's non-ASCII bytes, which belong to characters or to gaps."""

    def __init__(self, scanner: Scanner, mask: Bits, continuation: Bits, leads: Leads) -> None:
        self._scanner = scanner
        self._mask = mask
        self._max_character_bytes = leads.max_character_bytes
        self.continuation = continuation
        self.gap_places = leads.gap_places
        self.is_only_gaps = leads.are_all_gaps  # If so, no stand-ins are looked up.

    @abstractmethod
    def between(self, low: int, high: int, any_case: bool) -> Bits:
        """All the bytes of the characters in a range, with stand-ins counted."""

    @abstractmethod
    def with_stand_in(self, stand_in: int) -> Bits:
        """All the bytes of the non-ASCII characters that have this stand-in."""

    def whole(self, first_bytes: Bits) -> Bits:
        found = first_bytes
        if not self.is_only_gaps and (found & self._mask).any():
            for _ in range(self._max_character_bytes - 1):
                found = found | (after(found) & self.continuation)
        return found


class _FewNonAscii(_NonAscii):
    """Lists the non-ASCII bytes with their stand-ins, which saves passes over the block.

    A scan of the block finds only the ASCII members of a class. The list then adds the others.

        text        c  a  f  é     !
        bytes       63 61 66 C3 A9 21
        places               3  4
        stand-ins            z  z
    """

    def __init__(self, text: Bytes, scanner: Scanner, mask: Bits) -> None:
        self._places = positions(mask)
        is_lead = text.take(self._places) >= 0xC0
        continuation = from_positions(self._places[~is_lead], mask)
        leads = Leads(text, self._places[is_lead])
        super().__init__(scanner, mask, continuation, leads)
        if not self.is_only_gaps:
            # Each byte gets the stand-in of the last lead at or before it.
            self._stand_ins = _stand_ins_of(leads)[is_lead.cumsum() - 1]

    def between(self, low: int, high: int, any_case: bool) -> Bits:
        found = self._scanner.between(low, high, any_case)
        if not self.is_only_gaps:
            stand_ins = self._stand_ins | (LOWERCASE_BIT if any_case else 0)
            include(found, self._places[(low <= stand_ins) & (stand_ins <= high)])
        return found

    def with_stand_in(self, stand_in: int) -> Bits:
        return from_positions(self._places[self._stand_ins == stand_in], self._mask)


class _ManyNonAscii(_NonAscii):
    """Writes each stand-in over its character's first byte, in a copy of the block.

    A scan of the copy finds the first byte of every member of a class. `whole` then adds the rest.

        text        é     1  中
        bytes       C3 A9 31 E4 B8 AD
        the copy    z  A9 1  y  B8 AD
    """

    def __init__(self, text: Bytes, scanner: Scanner, mask: Bits) -> None:
        continuation = scanner.below(0xC0 - 256)  # the bytes 80 to BF
        places = positions(mask ^ continuation)
        leads = Leads(text, places)
        super().__init__(scanner, mask, continuation, leads)
        if not self.is_only_gaps:
            copy = text.copy()
            copy[places] = _stand_ins_of(leads)
            scanner.switch_to(copy)

    def between(self, low: int, high: int, any_case: bool) -> Bits:
        return self.whole(self._scanner.between(low, high, any_case))

    def with_stand_in(self, stand_in: int) -> Bits:
        return self.whole(self._scanner.equal(stand_in) & self._mask)


def _stand_ins_of(leads: Leads) -> Bytes:
    stand_ins = STAND_INS.look_up(leads.code_points())
    stand_ins[leads.gaps] = PUNCTUATION
    return stand_ins
