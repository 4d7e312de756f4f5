"""`CharacterMap`: a normalizer that replaces nearly every character on its own.

Each character's replacement is worked out once, when it is first seen, and kept in a table. numpy
then looks up all the characters of a block at once.

A few *sequences* of characters need more than that, such as a letter and an accent that compose.
The table says which characters can be the two sides of one. The text around such a pair, from
space to space, is normalized by slower code.
"""

import threading
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tokkit._pretokenize.blocks import FIRST_GAP_BYTE, text_and_gaps
from tokkit._pretokenize.normalizers.base import Normalizer
from tokkit._pretokenize.normalizers.splicing import places_in, spliced
from tokkit._runtime.arrays import Bytes, Indices, as_array, distinct

Codes = NDArray[np.int32]

_CODE_POINTS = 0x110000
_PRINTABLE = range(0x20, 0x7F)
# Valid text has no surrogates, so these code points are free to stand for something else.
_GAP, DELETED = 0xD800, 0xD801
# The bits of a character's flags. Its roles as the left and as the right side of a sequence follow.
_SEEN, _CHANGED, _LEFT_SHIFT, _RIGHT_SHIFT = 1, 2, 2, 4
ANY_ROLE = 3


class CharacterMap(Normalizer):
    def __init__(self, image: Callable[[str], str]) -> None:
        self._images = _Images(image, self.roles)

    def roles(self, character: str) -> tuple[int, int]:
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

    def sources(self, text: str) -> Indices:
        images = map(self._images.__getitem__, map(ord, text))
        return np.arange(len(text)).repeat(np.fromiter(map(len, images), np.int64, len(text)))

    def on_block(self, data: bytearray) -> bytearray:
        block, table = as_array(data), self._table
        if table.printable is None:
            places = np.flatnonzero(block.view(np.int8) >= -0x40)  # all but continuation bytes
        else:
            places = np.flatnonzero((block.view(np.int8) >= -0x40) & (block - 0x20 >= 0x5F))
        codes = self.adjusted(_code_points(block, places), places, block)
        flags = table.flags_of(codes)
        windows = _windows(data, self._sequences(block, places, flags))
        result = data.translate(table.printable) if table.printable else data

        changed = np.flatnonzero(flags & _CHANGED)
        starts, codes = places[changed], codes[changed]
        first_bytes = block[starts]
        ends = starts + 1 + (first_bytes >= 0xC0) + (first_bytes >= 0xE0) + (first_bytes >= 0xF0)
        parts = np.array([starts, ends, table.offsets[codes], table.lengths[codes]])
        pool = table.pool
        if windows:
            parts, pool = self._with_windows(data, windows, parts, pool)
        starts, ends, offsets, lengths = parts
        return spliced(result, starts, ends, lengths, pool.take(places_in(offsets, lengths)))

    def adjusted(self, codes: Codes, places: Indices, block: Bytes) -> Codes:
        """A subclass may turn some of a block's characters into `DELETED` here."""
        return codes

    def _sequences(self, block: Bytes, places: Indices, flags: Bytes) -> Indices:
        """The places of the characters that are the right side of a sequence."""
        found = np.flatnonzero(flags >> _RIGHT_SHIFT)
        found = found[places[found] > 0]
        # The character before is printable ASCII, or else it is the last one that has flags.
        byte_before = block[places[found] - 1]
        before = np.where(byte_before < 0x80, self._table.flags[byte_before], flags[found - 1])
        return places.take(found[before >> _LEFT_SHIFT & flags[found] >> _RIGHT_SHIFT != 0])

    def _with_windows(
        self, data: bytearray, windows: list[tuple[int, int]], parts: Indices, pool: Bytes
    ) -> tuple[Indices, Bytes]:
        """Make each window one part to replace, instead of the characters in it."""
        new = []
        for start, end in windows:
            texts = text_and_gaps(data[start:end])
            texts[::2] = map(self.with_sequences, texts[::2])
            new.append("".join(texts).encode("utf-8", "surrogateescape"))
        edges, lengths = np.array(windows), np.array([*map(len, new)])
        outside = parts[:, edges.ravel().searchsorted(parts[0], "right") % 2 == 0]
        offsets = len(pool) + lengths.cumsum() - lengths
        parts = np.concatenate([outside, [*edges.T, offsets, lengths]], axis=1)
        return parts[:, parts[0].argsort()], np.append(pool, as_array(b"".join(new)))

    @cached_property
    def _table(self) -> "_Table":
        return _Table(self._images)


class _Images(dict[int, str]):
    """The replacement for each code point, as `str.translate` takes it."""

    def __init__(
        self, image: Callable[[str], str], roles: Callable[[str], tuple[int, int]]
    ) -> None:
        self._image, self.roles = image, roles
        self.right_sides: set[str] = set()

    def __missing__(self, code: int) -> str:
        if self.roles(chr(code))[1]:
            self.right_sides.add(chr(code))
        return self.setdefault(code, self._image(chr(code)))


class _Table:
    """The same as arrays. A character's replacement is `pool[offset : offset + length]`."""

    def __init__(self, images: _Images) -> None:
        self._images, self._lock = images, threading.Lock()
        # Memory that is never written costs nothing, and a text has few distinct characters.
        self.flags = np.zeros(_CODE_POINTS, np.uint8)
        self.offsets, self.lengths = np.zeros((2, _CODE_POINTS), np.int32)
        self.pool: Bytes = np.zeros(0, np.uint8)
        self.flags[[_GAP, DELETED]] = _SEEN, _SEEN | _CHANGED
        self.flags_of(np.arange(0x80, dtype=np.int32))

        # Printable ASCII is usually too common to look up. This is a table for `bytes.translate`
        # instead, or is empty if that would change nothing. It is None if that can't serve.
        self.printable: bytes | None = None
        ascii_images = [images[code].encode() for code in _PRINTABLE]
        if (
            set(map(len, ascii_images)) == {1}
            and not (self.flags[_PRINTABLE] >> _RIGHT_SHIFT).any()
        ):
            table = bytes(range(0x20)) + b"".join(ascii_images) + bytes(range(0x7F, 256))
            self.printable = b"" if table == bytes(range(256)) else table

    def flags_of(self, codes: Codes) -> Bytes:
        flags = self.flags.take(codes)
        if flags.all():
            return flags
        with self._lock:
            self._learn(distinct(codes[self.flags.take(codes) == 0].astype(np.int64)).tolist())
        return self.flags.take(codes)

    def _learn(self, codes: list[int]) -> None:
        """The flags are written last, because other threads take them to mean that all is ready."""
        flags, new = [], bytearray()
        for code in codes:
            image, (left, right) = self._images[code], self._images.roles(chr(code))
            changed = _CHANGED * (image != chr(code))
            flags.append(_SEEN | changed | left << _LEFT_SHIFT | right << _RIGHT_SHIFT)
            if changed:
                self.offsets[code], self.lengths[code] = (
                    len(self.pool) + len(new),
                    len(image.encode()),
                )
                new += image.encode()
        self.pool = np.append(self.pool, as_array(new))
        self.flags[codes] = flags


def _code_points(block: Bytes, places: Indices) -> Codes:
    """The characters that start at these places."""
    first = block.take(places)
    codes = first.astype(np.int32)
    at = np.flatnonzero(first >= 0xC0)
    codes[at] = _GAP
    at = at[first[at] < FIRST_GAP_BYTE]
    places, first = places[at], first[at]
    partial = first.astype(np.int32) & 0x1F
    # Each round adds a byte to the characters that have one more.
    for offset, longer_from in (1, 0xE0), (2, 0xF0), (3, FIRST_GAP_BYTE):
        partial = partial << 6 | block.take(places + offset) & 0x3F
        codes[at] = partial & (0x7FF, 0xFFFF, 0x1FFFFF)[offset - 1]
        goes_on = np.flatnonzero(first >= longer_from)
        at, places, first, partial = at[goes_on], places[goes_on], first[goes_on], partial[goes_on]
    return codes


def _windows(data: bytearray, places: Indices) -> list[tuple[int, int]]:
    """The text around the places, from the space before to the space after."""
    windows, end = [], 0
    for place in places.tolist():
        if place >= end:
            start, end = max(data.rfind(b" ", end, place), end), data.find(b" ", place)
            end = end if end >= 0 else len(data)
            windows.append((start, end))
    return windows
