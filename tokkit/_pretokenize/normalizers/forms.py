"""Unicode's normal forms, as normalizers. `unicode_forms.py` computes them."""

import unicodedata
from dataclasses import dataclass
from itertools import groupby

import regex

from tokkit._pretokenize.fragments import Origins
from tokkit._pretokenize.normalizers.base import Normalizer, origins_by_grapheme, sources_of
from tokkit._pretokenize.unicode_forms import NEWER, Form, normalize_block, normalize_text
from tokkit._runtime.arrays import Indices

Use = tuple[str, int]  # a character of the result, and how many of the text it uses up


@dataclass(frozen=True)
class UnicodeForm(Normalizer):
    form: Form
    recent: bool = False

    @property
    def triggers(self) -> list[str]:
        return []

    def can_divide(self, before: str, after: str) -> bool:
        first = unicodedata.normalize("NFKD", after)[0]
        return not unicodedata.combining(first) and not regex.match(r"\p{NFC_QC=Maybe}", first)

    def on_text(self, text: str) -> str:
        return normalize_text(self.form, text, self.recent)

    def on_block(self, data: bytearray) -> bytearray:
        return normalize_block(self.form, data, self.recent)

    def origins(self, text: str) -> Origins:
        return origins_by_grapheme(self, text)

    def sources(self, text: str) -> Indices:
        text = text if self.recent else NEWER.sub("\0", text)  # No form acts on that character.
        result = _decomposed("NFKD" if "K" in self.form else "NFD", text)
        if self.form.endswith("C"):
            result = _composed(result)
        return sources_of([used for _, used in result])


def _decomposed(form: Form, text: str) -> list[Use]:
    def combining_class(use: Use) -> int:
        return unicodedata.combining(use[0])

    parts = (
        (part, int(index == 0))
        for character in text
        for index, part in enumerate(unicodedata.normalize(form, character))
    )
    runs = groupby(parts, lambda use: combining_class(use) > 0)
    return [use for _, run in runs for use in sorted(run, key=combining_class)]


def _composed(parts: list[Use]) -> list[Use]:
    """A character joins the last one of class 0, unless one between them has a class as high."""
    result: list[Use] = []
    base, class_between = None, -1
    for character, used in parts:
        own_class = unicodedata.combining(character)
        if base is not None and class_between < own_class:
            joined = unicodedata.normalize("NFC", result[base][0] + character)
            if len(joined) == 1:
                result[base] = joined, result[base][1] + used
                continue
        base, class_between = (base, own_class) if own_class else (len(result), -1)
        result.append((character, used))
    return result
