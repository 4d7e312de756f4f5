"""BERT's normalizer, and the other tables of characters that tokenizers has."""

import unicodedata
from dataclasses import replace

import numpy as np

from tokkit._model import normalizers
from tokkit._pretokenize import character_sets as sets
from tokkit._pretokenize.normalizers.base import Normalizer
from tokkit._pretokenize.normalizers.character_maps import ANY_ROLE, CharacterMap
from tokkit._pretokenize.normalizers.forms import UnicodeForm, normalize_text
from tokkit._runtime.arrays import Indices
from tokkit._runtime.forks import cached_property

_NMT_REMOVES = frozenset(map(chr, [*range(1, 9), 0xB, *range(0xE, 0x20), 0x7F, 0x8F, 0x9F]))
_NMT_SPACES = "\t\n\f\r\u1680\u200b\u200c\u200d\u200e\u200f\u2028\u2029\u2581\ufeff\ufffd"


def lowercase(character: str) -> str:
    """One character at a time, so that a final Σ becomes σ and not ς."""
    return character.translate(sets.NEW_LOWERCASE).lower()


def without_marks(character: str) -> str:
    return "" if sets.MARKS.holds(character) else character


def _without_accents(character: str) -> str:
    return "" if sets.NONSPACING_MARKS.holds(character) else character


def whitespace_as_space(character: str) -> str:
    return " " if character in normalizers.WHITESPACE else character


def nmt(character: str) -> str:
    return "" if character in _NMT_REMOVES else " " if character in _NMT_SPACES else character


class Bert(CharacterMap):
    """Its only sequences are marks that NFD puts in order, and that are then not removed."""

    def __init__(self, options: normalizers.Bert) -> None:
        super().__init__(self._image)
        self._options = options

    def roles(self, character: str, image: str) -> tuple[int, int]:
        may_move = self._options.strip_accents and any(map(unicodedata.combining, image))
        return ANY_ROLE, ANY_ROLE * may_move

    def can_divide(self, before: str, after: str) -> bool:
        image = self.on_text(after)
        return bool(image) and not unicodedata.combining(image[0])

    def sources(self, text: str) -> Indices:
        self.on_text(text)  # This finds the text's `right_sides`.
        if self._images.right_sides.isdisjoint(text):
            return super().sources(text)
        sources = np.arange(len(text))
        for part in self._parts:
            sources, text = sources[part.sources(text)], part.on_text(text)
        return sources

    @cached_property
    def _parts(self) -> list[Normalizer]:
        """The normalizers that do the same, one after the other."""
        first = Bert(replace(self._options, strip_accents=False, lowercase=False))
        parts = [first, UnicodeForm("NFD"), CharacterMap(_without_accents)]
        return parts + [CharacterMap(lowercase)] * self._options.lowercase

    def _image(self, character: str) -> str:
        if "\u4e00" <= character <= "\u9fff":  # These are the most, and nothing else changes them.
            return f" {character} " if self._options.handle_chinese_chars else character
        return self.with_sequences(character)

    def with_sequences(self, text: str) -> str:
        options = self._options
        if options.clean_text:
            text = "".join(whitespace_as_space(c) for c in text if not sets.CONTROLS.holds(c))
        if options.handle_chinese_chars:
            text = "".join(f" {c} " if sets.HAN.holds(c) else c for c in text)
        if options.strip_accents:
            text = "".join(map(_without_accents, normalize_text("NFD", text)))
        return "".join(map(lowercase, text)) if options.lowercase else text
