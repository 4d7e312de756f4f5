"""Builds the normalizers that a pipeline lists, and has the step that applies them in order."""

import functools
from collections.abc import Iterable

import numpy as np

from tokkit._model import Spacing, TextPipeline, normalizers
from tokkit._model.normalizers import NormalizerSpec
from tokkit._pretokenize.fragments import Fragment, Origins, Start
from tokkit._pretokenize.normalizers.base import Normalizer
from tokkit._pretokenize.normalizers.forms import UnicodeForm
from tokkit._pretokenize.normalizers.replacing import Replace, Squeeze
from tokkit._pretokenize.steps import Sides, Step
from tokkit._runtime.arrays import Indices
from tokkit._runtime.errors import check_choice

# Those that a user can ask for by name. Any other comes from a model's file.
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


class Normalize(Step):
    """The step that applies normalizers. `of` and `of_spacing` build it from a pipeline.

    With `like_tokenizers`, the origins of characters are those that the tokenizers library gives.
    """

    @classmethod
    def of(cls, pipeline: TextPipeline, like_tokenizers: bool = False) -> "Normalize":
        """The step for the pipeline's normalizers."""
        specs, recent = pipeline.normalizers, pipeline.recent_unicode
        return cls([each for spec in specs for each in _build(spec, recent)], like_tokenizers)

    @classmethod
    def of_spacing(cls, pipeline: TextPipeline, like_tokenizers: bool = False) -> "Normalize":
        """The step for the pipeline's `Spacing`."""
        return cls(_for_spacing(pipeline), like_tokenizers)

    def __init__(self, chain: list[Normalizer], like_tokenizers: bool = False) -> None:
        self.chain, self._like_tokenizers = chain, like_tokenizers
        self._from = {start: [each.starting(start) for each in self.chain] for start in Start}
        self._within = [each for each in self.chain if not each.at_edges]
        self.at_edges = len(self._within) < len(self.chain)
        if None not in (triggers := [each.triggers for each in self.chain]):
            self.triggers = [text for texts in triggers for text in texts or ()]

    def __bool__(self) -> bool:
        return bool(self.chain)

    def on_text(self, text: str) -> str:
        for normalizer in self._within:
            text = normalizer.on_text(text)
        return text

    def whole(self, text: str) -> str:
        """Normalize a text that stands alone."""
        return "".join(fragment.text for fragment in self.on_fragment(Fragment(text)))

    def on_sides(self, sides: Sides) -> Sides | bool:
        """A normalizer is sure of the text between any two places where it can divide."""
        before, after = sides
        for normalizer in self._from[Start.AT_CUT]:
            divides = normalizer.can_divide
            if not (before and after and divides(before[-1], after[0])):
                return False
            firsts, lasts = range(1, len(before)), range(len(after) - 1, 0, -1)
            first = next((at for at in firsts if divides(before[at - 1], before[at])), len(before))
            last = next((at for at in lasts if divides(after[at - 1], after[at])), 0)
            before, after = normalizer.on_text(before[first:]), normalizer.on_text(after[:last])
        return before, after

    def on_fragment(self, fragment: Fragment) -> list[Fragment]:
        text, _, origins, start = fragment
        for normalizer in self._from[start]:
            normal = normalizer.on_text(text)
            if origins is not None and not normalizer.keeps_places(text, normal):
                starts, last = self._sources(normalizer, text)
                origins = origins[0][starts], origins[1][last]
            text = normal
        return [Fragment(text, None, origins, start)] if text else []

    def on_strings(self, texts: list[str], start: Start) -> list[str]:
        for normalizer in self._from[start]:
            texts = normalizer.on_texts(texts)
        return texts

    def on_joined(self, texts: list[str], origins: Origins) -> tuple[list[str], Origins]:
        """Normalize whole documents, whose origins are joined with one more place after each."""
        for normalizer in self._from[Start.DOCUMENT]:
            old, texts = texts, normalizer.on_texts(texts)
            kept = list(map(normalizer.keeps_places, old, texts))
            if all(kept):
                continue
            if (sources := normalizer.joined_sources(old, texts)) is not None:
                origins = origins[0][sources], origins[1][sources]
                continue
            sizes = np.array([list(map(len, old)), list(map(len, texts))]) + 1
            old_ends, ends = sizes.cumsum(1)
            old_starts, starts = old_ends - sizes[0], ends - sizes[1]
            firsts = np.arange(ends[-1]) - starts.repeat(sizes[1])
            firsts[ends - 1] = sizes[0] - 1
            lasts = firsts if self._like_tokenizers else firsts.copy()
            for text, normal, start, is_kept in zip(old, texts, starts.tolist(), kept, strict=True):
                if normal and not is_kept:
                    own = slice(start, start + len(normal))
                    firsts[own], lasts[own] = self._sources(normalizer, text)
            shifts = old_starts.repeat(sizes[1])
            origins = origins[0][firsts + shifts], origins[1][lasts + shifts]
        return texts, origins

    def _sources(self, normalizer: Normalizer, text: str) -> tuple[Indices, Indices]:
        """For each character of the result, the first and the last that it came from."""
        if self._like_tokenizers:
            sources = normalizer.sources(text)
            return sources, sources
        starts, ends = normalizer.origins(text)
        return starts, ends - 1

    def on_block(
        self, data: bytearray, token_ids: Indices, start: Start = Start.DOCUMENT
    ) -> tuple[bytearray, Indices]:
        for normalizer in self._from[start]:
            data = normalizer.on_block(data)
        return data, token_ids


def _for_spacing(pipeline: TextPipeline) -> list[Normalizer]:
    spacing = pipeline.spacing
    if spacing == Spacing():
        return []
    from tokkit._pretokenize.normalizers.edges import OneSpaceBeforeWords, Prepend

    last = pipeline.normalizers[-1] if pipeline.normalizers else None
    has_only_spaces = isinstance(last, normalizers.Bert) and last.clean_text
    chain = [] if has_only_spaces or spacing.whitespace == "keep" else [*_from_file("spaces")]
    if spacing.whitespace == "one":
        chain.append(OneSpaceBeforeWords(spacing.mark))
    if spacing.mark:
        chain.append(Replace(spacing.mark, " "))
    if spacing.prefix != "never":
        chain.append(Prepend(" ", if_missing=True, only_first=spacing.prefix == "first"))
    return chain


def _build(spec: NormalizerSpec, recent_unicode: bool) -> list[Normalizer]:
    if not (isinstance(spec, str) and spec in NORMALIZERS):
        return _from_file(spec)
    named = NORMALIZERS[spec]
    return [UnicodeForm(named.form, recent_unicode) if isinstance(named, UnicodeForm) else named]


@functools.lru_cache(maxsize=32)
def _from_file(spec: NormalizerSpec) -> list[Normalizer]:
    """Tokenizers share these, and with them the tables that they fill as they see characters."""
    # These are imported on first use, since most byte-level models need none of them.
    from tokkit._pretokenize.normalizers import bert, edges, precompiled
    from tokkit._pretokenize.normalizers.character_maps import CharacterMap

    match spec:
        case normalizers.Replace(old, new):
            return [Replace(old, new)]
        case normalizers.Squeeze(new):
            return [Squeeze(new)]
        case normalizers.Strip(left, right):
            return [edges.Strip(left, right)]
        case normalizers.Prepend(text):
            return [edges.Prepend(text)]
        case normalizers.Bert():
            return [bert.Bert(spec)]
        case normalizers.Precompiled(charsmap, by_grapheme=True):
            return [precompiled.ByGrapheme(charsmap)]
        case normalizers.Precompiled(charsmap, shielded=shielded):
            return [precompiled.ByLongestMatch(charsmap, shielded)]
        case "whitespace":
            return [*_from_file("spaces"), Squeeze(" ")]
    images = {
        "lowercase": bert.lowercase,
        "strip_accents": bert.without_marks,
        "spaces": bert.whitespace_as_space,
        "nmt": bert.nmt,
    }
    return [CharacterMap(images[spec])]
