"""The normalizers, which change the text before it is split, and the step that applies them."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import regex

from tokkit._pretokenize.fragments import Fragment
from tokkit._pretokenize.unicode_forms import Form, normalize_block, normalize_text
from tokkit._runtime.arrays import Indices
from tokkit._runtime.errors import check_choice

# A flag is two regional indicators. To pair them up, `\X` counts back to the start of their run
# each time, which is quadratic. So a flag that another indicator follows is matched without it.
_GRAPHEME = regex.compile(r"[\U0001f1e6-\U0001f1ff]{2}(?=[\U0001f1e6-\U0001f1ff])|\X")


class Normalizer(Protocol):
    """Offsets are found by normalizing one grapheme at a time (`_align`). A normalizer that looks
    further than that, or that adds text of its own, must extend it.
    """

    def can_divide(self, before: str, after: str) -> bool:
        """Whether any text can be normalized in two halves that meet at these characters.

        This must hold whichever other normalizers have been applied first.
        """

    @property
    def triggers(self) -> list[str]:
        """The normalizer leaves ASCII text alone unless it holds one of these strings."""

    def on_text(self, text: str) -> str: ...

    def on_block(self, data: bytearray) -> bytearray:
        """The same for a block, whose gaps must come through unchanged."""


@dataclass(frozen=True)
class Replace:
    old: str
    new: str

    @property
    def triggers(self) -> list[str]:
        return [self.old]

    def can_divide(self, before: str, after: str) -> bool:
        return before not in self.old[:-1]

    def on_text(self, text: str) -> str:
        return text.replace(self.old, self.new)

    def on_block(self, data: bytearray) -> bytearray:
        return data.replace(self.old.encode(), self.new.encode())


@dataclass(frozen=True)
class UnicodeForm:
    form: Form

    @property
    def triggers(self) -> list[str]:
        return []

    def can_divide(self, before: str, after: str) -> bool:
        first = unicodedata.normalize("NFKD", after)[0]
        return not unicodedata.combining(first) and not regex.match(r"\p{NFC_QC=Maybe}", first)

    def on_text(self, text: str) -> str:
        return normalize_text(self.form, text)

    def on_block(self, data: bytearray) -> bytearray:
        return normalize_block(self.form, data)


NORMALIZERS: dict[str, Normalizer] = {
    "crlf": Replace("\r\n", "\n"),
    "nfc": UnicodeForm("NFC"),
    "nfd": UnicodeForm("NFD"),
    "nfkc": UnicodeForm("NFKC"),
    "nfkd": UnicodeForm("NFKD"),
}


def check_normalizers(names: Iterable[str] | None) -> tuple[str, ...]:
    checked = (names,) if isinstance(names, str) else tuple(names or ())
    for name in checked:
        check_choice("a normalizer", name, NORMALIZERS)
    return checked


class Normalize:
    """The step that applies the named normalizers, in order."""

    def __init__(self, names: Iterable[str]) -> None:
        self._normalizers = [NORMALIZERS[name] for name in names]
        self.triggers = [text for each in self._normalizers for text in each.triggers]

    def on_text(self, text: str) -> str:
        for normalizer in self._normalizers:
            text = normalizer.on_text(text)
        return text

    def can_divide(self, before: str, after: str) -> bool:
        return all(each.can_divide(before, after) for each in self._normalizers)

    def on_fragment(self, fragment: Fragment) -> list[Fragment]:
        text, _, origins = fragment
        normal = self.on_text(text)
        if normal == text:
            return [fragment]
        if origins is not None:
            starts, ends = self._align(text, normal)
            origins = origins[0][starts], origins[1][ends - 1]
        return [Fragment(normal, None, origins)]

    def on_block(self, data: bytearray, token_ids: Indices) -> tuple[bytearray, Indices]:
        for normalizer in self._normalizers:
            data = normalizer.on_block(data)
        return data, token_ids

    def _align(self, text: str, normal: str) -> tuple[Indices, Indices]:
        """For each character of `normal`, the start and the end of what it came from in `text`."""
        spans: list[tuple[int, int]] = []
        start = 0
        for grapheme in _GRAPHEME.finditer(text):
            end = grapheme.end()
            changed = self.on_text(text[start:end])
            if not normal.startswith(changed, len(spans)):
                continue  # it combines with the next grapheme, so the two are taken together
            if changed == text[start:end]:
                spans += zip(range(start, end), range(start + 1, end + 1), strict=True)
            else:
                spans += [(start, end)] * len(changed)
            start = end
        starts, ends = np.array(spans, np.int64).T
        return starts, ends
