"""`CharacterMap`: a normalizer that replaces nearly every character on its own.

Each character's replacement is worked out once, when it is first seen, and kept in a table. numpy
then looks up all the characters of a block at once.

A few *sequences* of characters need more than that, such as a letter and an accent that compose.
The table says which characters can be the two sides of one. The text around such a pair, from
space to space, is normalized by slower code.
"""

from collections.abc import Callable
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from tokkit._pretokenize.blocks import FIRST_GAP_BYTE, text_and_gaps
from tokkit._pretokenize.masks.bits import pack, positions
from tokkit._pretokenize.masks.stand_ins import Leads
from tokkit._pretokenize.normalizers.base import Normalizer, places_in, spliced
from tokkit._pretokenize.unicode import CODE_POINTS
from tokkit._runtime.arrays import Bytes, Indices, as_array, distinct
from tokkit._runtime.forks import LockPerProcess, cached_property

Codes = NDArray[np.uint32]

_PRINTABLE = range(0x20, 0x7F)
# Valid text has no surrogates, so these code points are free to stand for something else.
_GAP, DELETED = 0xD800, 0xD801
# The bits of a character's flags. Its roles as the left and as the right side of a sequence follow.
_SEEN, _CHANGED, _LEFT_SHIFT, _RIGHT_SHIFT = 1, 2, 2, 4
ANY_ROLE = 3


class CharacterMap(Normalizer):
    window_edge = b" "  # The slow code gets the text from one such byte to the next.

    def __init__(self, image: Callable[[str], str]) -> None:
        self._images = _Images(image, self.roles)

    def roles(self, character: str, image: str) -> tuple[int, int]:
        """Two bits for each side. A pair is in a sequence if its sides have a bit in common."""
        return 0, 0

    def with_sequences(self, text: str) -> str:
        """The slow way to normalize a text. A space must not be the right side of a sequence."""
        return text.translate(self._images)

    def on_text(self, text: str) -> str:
        mapped = text.translate(self._images)  # This also finds the text's `right_sides`.
        right_sides = self._images.right_sides
        return (
            self.with_sequences(text)
            if right_sides and not right_sides.isdisjoint(text)
            else mapped
        )

    def keeps_places(self, text: str, normal: str) -> bool:
        is_as_long = len(normal) == len(text)
        return normal == text or (is_as_long and text.isascii() and not self._lengthens_ascii)

    @cached_property
    def _lengthens_ascii(self) -> bool:
        return any(len(self._images[code]) > 1 for code in range(128))

    def sources(self, text: str) -> Indices:
        images = map(self._images.__getitem__, map(ord, text))
        return np.arange(len(text)).repeat(np.fromiter(map(len, images), np.int64, len(text)))

    def on_block(self, data: bytearray) -> bytearray:
        block, table = as_array(data), self._table
        places = positions(pack(table.are_notable(block)))
        codes = self.adjusted(_code_points(block, places), places, block)
        flags = table.flags_of(codes)
        windows = _windows(data, self.slow_places(data, places, flags), self.window_edge)
        texts = [self._window(data[start:end]) for start, end in windows]

        changed = np.flatnonzero(flags & _CHANGED)
        starts, codes = places.take(changed), codes.take(changed)
        first = block.take(starts)
        ends = starts + (1 + (first >= 0xC0).view(np.uint8) + (first >= 0xE0) + (first >= 0xF0))
        parts = [starts, ends, table.offsets.take(codes), table.lengths.take(codes)]
        pool = table.pool
        if windows:
            parts, pool = _with_windows(windows, texts, np.array(parts), pool)
        table.shift_ascii(block)
        starts, ends, offsets, lengths = parts
        return spliced(data, starts, ends, lengths, pool.take(places_in(offsets, lengths)))

    def adjusted(self, codes: Codes, places: Indices, block: Bytes) -> Codes:
        """A subclass may turn some of a block's control characters into `DELETED` here."""
        return codes

    def slow_places(self, data: bytearray, places: Indices, flags: Bytes) -> Indices:
        """The places of the characters that are the right side of a sequence."""
        block, found = as_array(data), np.flatnonzero(flags >> _RIGHT_SHIFT)
        found = found[places[found] > 0]
        # The character before is ASCII, or else it is the last one that has flags.
        byte_before = block[places[found] - 1]
        before = np.where(byte_before < 0x80, self._table.flags[byte_before], flags[found - 1])
        sequences: Indices = places[
            found[before >> _LEFT_SHIFT & flags[found] >> _RIGHT_SHIFT != 0]
        ]
        return sequences

    def _window(self, data: bytearray) -> bytes:
        texts = text_and_gaps(data)
        texts[::2] = map(self.with_sequences, texts[::2])
        return "".join(texts).encode("utf-8", "surrogateescape")

    @cached_property
    def _table(self) -> "_Table":
        return _Table(self._images)


class _Images(dict[int, str]):
    """The replacement for each code point, as `str.translate` takes it."""

    def __init__(
        self, image: Callable[[str], str], roles: Callable[[str, str], tuple[int, int]]
    ) -> None:
        self._image, self._roles = image, roles
        self.flags: dict[int, int] = {}
        self.right_sides: set[str] = set()

    def __missing__(self, code: int) -> str:
        character = chr(code)
        image = self._image(character)
        left, right = self._roles(character, image)
        changed = _CHANGED * (image != character)
        self.flags[code] = _SEEN | changed | left << _LEFT_SHIFT | right << _RIGHT_SHIFT
        if right:
            self.right_sides.add(character)
        return self.setdefault(code, image)


class _Table:
    """The same as arrays. A character's replacement is `pool[offset : offset + length]`.

    Printable ASCII is too common to look up. Its changes, such as from A-Z to a-z, are made by
    adding a number to a whole range of bytes.
    """

    def __init__(self, images: _Images) -> None:
        self._images, self._lock = images, LockPerProcess()
        # Memory that is never written costs nothing, and a text has few distinct characters.
        self.flags = np.zeros(CODE_POINTS, np.uint8)
        self.offsets, self.lengths = np.zeros((2, CODE_POINTS), np.int64)
        self.pool: Bytes = np.zeros(0, np.uint8)
        self.flags[[_GAP, DELETED]] = _SEEN, _SEEN | _CHANGED
        self.flags_of(np.arange(0x80, dtype=np.uint32))

        self._shifts: list[tuple[int, int, int]] = []  # a first byte, a count, and what to add
        encoded = [images[code].encode() for code in _PRINTABLE]
        has_sequences = (self.flags[_PRINTABLE] >> _RIGHT_SHIFT).any()
        self._can_shift = set(map(len, encoded)) == {1} and not has_sequences
        if self._can_shift:
            runs = groupby(_PRINTABLE, lambda code: (ord(images[code]) - code) % 256)
            shifts = ((list(run), added) for added, run in runs if added)
            self._shifts = [(codes[0], len(codes), added) for codes, added in shifts]

    def are_notable(self, block: Bytes) -> NDArray[np.bool_]:
        """Flags for the first bytes of the characters that must be looked up."""
        if not self._can_shift:
            return block.view(np.int8) >= -0x40  # all but the continuation bytes
        # Adding 0x40 moves the leads and then the controls to the lowest numbers.
        notable: NDArray[np.bool_] = block + 0x40 < 0x60
        notable |= block == 0x7F
        return notable

    def shift_ascii(self, block: Bytes) -> None:
        changes = [
            (block - first < count).view(np.uint8) * add for first, count, add in self._shifts
        ]
        for change in changes:
            block += change

    def flags_of(self, codes: Codes) -> Bytes:
        flags = self.flags.take(codes)
        if flags.all():
            return flags
        with self._lock():
            self._learn(distinct(codes[self.flags.take(codes) == 0].astype(np.int64)).tolist())
        return self.flags.take(codes)

    def _learn(self, codes: list[int]) -> None:
        """The flags are written last, because other threads take them to mean that all is ready."""
        images = [self._images[code].encode() for code in codes]
        self.lengths[codes] = lengths = np.array([*map(len, images)], np.int64)
        self.offsets[codes] = len(self.pool) + lengths.cumsum() - lengths
        self.pool = np.append(self.pool, as_array(b"".join(images)))
        self.flags[codes] = [self._images.flags[code] for code in codes]


def _code_points(block: Bytes, places: Indices) -> Codes:
    """The characters that start at these places."""
    first = block.take(places)
    codes = np.where(first < 0x80, first, Leads(block, places).code_points()).astype(np.uint32)
    codes[first >= FIRST_GAP_BYTE] = _GAP
    return codes


def _with_windows(
    windows: list[tuple[int, int]], texts: list[bytes], parts: Indices, pool: Bytes
) -> tuple[list[Indices], Bytes]:
    """Make each window one part to replace, instead of the characters in it."""
    edges, lengths = np.array(windows), np.array([*map(len, texts)])
    outside = parts[:, edges.ravel().searchsorted(parts[0], "right") % 2 == 0]
    offsets = len(pool) + lengths.cumsum() - lengths
    parts = np.concatenate([outside, [*edges.T, offsets, lengths]], axis=1)
    return list(parts[:, parts[0].argsort()]), np.append(pool, as_array(b"".join(texts)))


def _windows(data: bytearray, places: Indices, edge: bytes) -> list[tuple[int, int]]:
    """The text around the places, from the edge before to the edge after."""
    windows, end = [], 0
    for place in places.tolist():
        if place >= end:
            start, end = max(data.rfind(edge, end, place), end), data.find(edge, place + 1)
            end = end if end >= 0 else len(data)
            windows.append((start, end))
    return windows
