"""`Normalizer`: what every normalizer must be able to do, and how it rewrites parts of a block."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import regex
from numpy.typing import NDArray

from tokkit._pretokenize.fragments import Origins, Start
from tokkit._runtime.arrays import Bytes, Indices, as_array

# A flag is two regional indicators. To pair them up, `\X` counts back to the start of their run
# each time, which is quadratic. So a flag that another indicator follows is matched without it.
_GRAPHEME = regex.compile(r"[\U0001f1e6-\U0001f1ff]{2}(?=[\U0001f1e6-\U0001f1ff])|\X")


class Normalizer(ABC):
    """A change to a fragment, or to each fragment of a block. Threads may share one."""

    # Whether it acts at the ends of a fragment. Then it must be told where a text starts.
    at_edges = False

    @property
    def triggers(self) -> list[str] | None:
        """It leaves ASCII text alone unless that holds one of these. None if it can't say so."""
        return None

    def starting(self, start: Start) -> "Normalizer":
        """The normalizer for a fragment or block that starts there."""
        return self

    def can_divide(self, before: str, after: str) -> bool:
        """Whether any text can be normalized in two halves that meet at these characters.

        The first half ends as a fragment does, and the second starts `AT_CUT`.
        """
        return True

    @abstractmethod
    def on_text(self, text: str) -> str: ...

    def on_texts(self, texts: list[str]) -> list[str]:
        """A normalizer that costs little more than a call does this without one for each text."""
        return list(map(self.on_text, texts))

    @abstractmethod
    def on_block(self, data: bytearray) -> bytearray:
        """The same for a block, whose gaps must come through unchanged. It may overwrite `data`."""

    @abstractmethod
    def sources(self, text: str) -> Indices:
        """For each character of the result, the one in `text` that tokenizers aligns it with."""

    def keeps_places(self, text: str, normal: str) -> bool:
        """Whether each character of the result is sure to come from the one at its own index."""
        return normal == text

    def joined_sources(self, texts: list[str], normal: list[str]) -> Indices | None:
        """`sources` for texts that are joined with one more place after each.

        A normalizer that changes most texts has this, if its `origins` follow from its sources.
        """
        return None

    def origins(self, text: str) -> Origins:
        """For each character of the result, the start and the end of all that it came from."""
        sources = self.sources(text)
        return sources, sources + 1


def origins_by_grapheme(normalizer: Normalizer, text: str) -> Origins:
    """`origins`, found by normalizing one grapheme at a time."""
    normal = normalizer.on_text(text)
    spans: list[tuple[int, int]] = []
    start = 0
    for grapheme in _GRAPHEME.finditer(text):
        end = grapheme.end()
        changed = normalizer.on_text(text[start:end])
        if not normal.startswith(changed, len(spans)):
            continue  # it combines with the next grapheme, so the two are taken together
        if changed == text[start:end]:
            spans += zip(range(start, end), range(start + 1, end + 1), strict=True)
        else:
            spans += [(start, end)] * len(changed)
        start = end
    starts, ends = np.array(spans, np.int64).reshape(-1, 2).T
    return starts, ends


def sources_of(uses: Sequence[int]) -> Indices:
    """`sources`, given how many characters of the text each character of the result uses up.

    It is aligned with the first of those. If it uses none, it is aligned with the last one used.
    """
    used = np.array(uses, np.int64)
    sources: Indices = np.maximum(used.cumsum() - np.maximum(used, 1), 0)
    return sources


# With fewer parts than one in this many bytes, copying what lies between them one by one is best.
_SPARSE = 400


def spliced(
    data: bytearray, starts: Indices, ends: Indices, lengths: Indices, new: Bytes
) -> bytearray:
    """Replace each `data[start:end]` with the next `length` bytes of `new`.

    The parts are in order and don't overlap. This may overwrite `data`.
    """
    growth = lengths - (ends - starts)
    if not growth.any():
        as_array(data)[places_in(starts, lengths)] = new
        return data
    if len(starts) * _SPARSE < len(data):
        return _joined(data, starts.tolist(), ends.tolist(), lengths.cumsum().tolist(), new)
    # Each part keeps as many of its bytes as it has room for. They are overwritten at the end.
    block, shifts = as_array(data), growth.cumsum()
    new_starts = starts + shifts - growth
    if len(shrinking := np.flatnonzero(growth < 0)):
        block = block[_all_but(len(block), starts[shrinking], -growth[shrinking])]
    result = bytearray(len(data) + shifts.item(-1))
    if len(growing := np.flatnonzero(growth > 0)):
        as_array(result)[_all_but(len(result), new_starts[growing], growth[growing])] = block
    else:
        as_array(result)[:] = block
    as_array(result)[places_in(new_starts, lengths)] = new
    return result


def replaced(data: bytearray, starts: Indices, ends: Indices, new: str) -> bytearray:
    """`spliced`, where each part becomes the same text."""
    encoded = new.encode()
    lengths = np.full(len(starts), len(encoded))
    return spliced(data, starts, ends, lengths, as_array(encoded * len(starts)))


def places_in(starts: Indices, lengths: Indices) -> Indices:
    """All the places from each start on, for its length. `np.repeat` would hold the GIL."""
    if not lengths.all():
        starts, lengths = starts[lengths > 0], lengths[lengths > 0]
    ends = lengths.cumsum()
    if not len(ends) or ends[-1] == len(ends):
        return starts
    steps = np.ones(ends[-1], np.int64)
    steps[0], steps[ends[:-1]] = starts[0], np.diff(starts) - lengths[:-1] + 1
    return np.cumsum(steps, out=steps)


def _all_but(size: int, starts: Indices, lengths: Indices) -> NDArray[np.bool_]:
    flags = np.ones(size, np.bool_)
    flags[places_in(starts, lengths)] = False
    return flags


def _joined(
    data: bytearray, starts: list[int], ends: list[int], new_ends: list[int], new: Bytes
) -> bytearray:
    old, others = memoryview(data), new.tobytes()
    parts: list[bytes | memoryview] = [b""] * (2 * len(starts) + 1)
    parts[::2] = [
        old[end:start] for end, start in zip([0, *ends], [*starts, len(old)], strict=True)
    ]
    parts[1::2] = [others[start:end] for start, end in pairwise([0, *new_ends])]
    return bytearray().join(parts)
