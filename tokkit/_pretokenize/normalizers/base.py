"""`Normalizer`: what every normalizer must be able to do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import regex

from tokkit._pretokenize.fragments import Origins, Start
from tokkit._runtime.arrays import Indices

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

    @abstractmethod
    def on_block(self, data: bytearray) -> bytearray:
        """The same for a block, whose gaps must come through unchanged. It may overwrite `data`."""

    @abstractmethod
    def sources(self, text: str) -> Indices:
        """For each character of the result, the one in `text` that tokenizers aligns it with."""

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
