"""Unicode's normal forms, in linear time, for strings and blocks.

tokenizers has the tables of Unicode 9, so to it a later character neither decomposes nor combines.
The same holds here, unless `recent` asks for exactly the results of `unicodedata.normalize`.

Every form decomposes the text, and then sorts each run of marks by combining class. `unicodedata`
does that with an insertion sort, which is quadratic. So a long run is decomposed and sorted here
first. The text stays equivalent, which means that its normal form stays the same. The rest of what
`unicodedata` does, composing included, is linear.
"""

import re
import unicodedata
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Literal

import numpy as np
import regex

from tokkit._pretokenize.character_sets import NEWER_FORMS
from tokkit._pretokenize.fragments import Origins
from tokkit._pretokenize.normalizers.base import Normalizer, origins_by_grapheme, sources_of
from tokkit._pretokenize.unicode import code_points
from tokkit._runtime.arrays import Bytes, Indices, as_array, distinct

Form = Literal["NFC", "NFD", "NFKC", "NFKD"]

# The marks that are sorted, and the five other characters that decompose into nothing but those.
MARK = r"[\P{ccc=0}\u0f73\u0f75\u0f81\uff9e\uff9f]"
NEWER = re.compile(f"([{NEWER_FORMS.as_regex()}])")

# Only one character in `_STRIDE` is looked at, unless four of those in a row are marks. It is a
# prime, so that a text which repeats a letter and its accents doesn't show only the accents.
_STRIDE = 61
_SAMPLED_RUN = regex.compile(MARK + "{4,}")
_LONG_RUN = regex.compile(f"{MARK}{{{3 * _STRIDE},}}")
_SHORT_TEXT = 256  # Sorting this many characters is quick, whatever they are.

# If more than one byte in this many is beyond ASCII, picking those bytes out saves no time.
_MOSTLY_ASCII = 24


def normalize_text(form: Form, text: str, recent: bool = False) -> str:
    normal = _normalize(form, text)
    # If a text is normal then so is each of its parts, so most texts need no search.
    if recent or normal == text or len(parts := NEWER.split(text)) == 1:
        return normal
    parts[::2] = [_normalize(form, part) for part in parts[::2]]
    return "".join(parts)


def _normalize(form: Form, text: str) -> str:
    if len(text) > _SHORT_TEXT and not text.isascii():
        text = _with_long_runs_sorted(form, text)
    return unicodedata.normalize(form, text)


def normalize_block(form: Form, data: bytearray, recent: bool = False) -> bytearray:
    """Normalize a block. If few of its bytes are beyond ASCII, only those are decoded.

    No form changes an ASCII character, or joins it to what comes before it. So each run of other
    characters can be normalized on its own, together with the one ASCII character before it.
    """
    if data.isascii():
        return data
    block = as_array(data)
    is_beyond_ascii = block >= 0x80
    if np.count_nonzero(is_beyond_ascii) * _MOSTLY_ASCII > len(block):
        return _normalize_bytes(form, data, recent)
    starts, ends = _runs(block, np.flatnonzero(is_beyond_ascii))
    old = _joined(block, starts, ends)
    new = _normalize_bytes(form, old, recent)
    if new == old:
        return data
    result, view, done = bytearray(), memoryview(data), 0
    old_runs, new_runs = bytes(old).split(b"\0"), bytes(new).split(b"\0")
    for start, old_run, new_run in zip(starts.tolist(), old_runs, new_runs, strict=True):
        if old_run != new_run:
            result += view[done:start]
            result += new_run
            done = start + len(old_run)
    result += view[done:]
    return result


def _normalize_bytes(form: Form, data: bytearray, recent: bool) -> bytearray:
    # The gaps become surrogates, which combine with nothing, and then become gaps again.
    text = data.decode("utf-8", "surrogateescape")
    normal = normalize_text(form, text, recent)
    return data if normal is text else bytearray(normal, "utf-8", "surrogateescape")


def _runs(block: Bytes, places: Indices) -> tuple[Indices, Indices]:
    """The start and end of each run of `places`. It includes the byte before, unless that is 0."""
    last = np.flatnonzero(np.diff(places) > 1)
    starts, ends = places[np.append(0, last + 1)], places[np.append(last, -1)] + 1
    return starts - ((starts > 0) & (block[starts - 1] != 0)), ends


def _joined(block: Bytes, starts: Indices, ends: Indices) -> bytearray:
    """The runs, with a zero byte between each two. No form makes or changes that byte."""
    lengths = ends - starts + 1
    offsets = lengths.cumsum()
    joined = block.take(
        np.repeat(ends + 1 - offsets, lengths) + np.arange(offsets[-1]), mode="clip"
    )
    joined[offsets - 1] = 0
    return bytearray(joined[:-1].data)


def _with_long_runs_sorted(form: Form, text: str) -> str:
    sample = text[::_STRIDE]
    if not _SAMPLED_RUN.search(sample):
        return text
    pieces: list[str] = []
    done = 0
    for match in _SAMPLED_RUN.finditer(sample):
        # The samples on either side of the match are not marks, so no run reaches past them.
        start, end = max(match.start() - 1, 0) * _STRIDE, match.end() * _STRIDE
        pieces += text[done:start], _LONG_RUN.sub(partial(_sorted_run, form), text[start:end])
        done = end
    return "".join([*pieces, text[done:]])


def _sorted_run(form: Form, run: regex.Match[str]) -> str:
    """Decompose a run and sort its marks. No mark passes a character whose class is 0."""
    text = run.group()
    decompose: Form = "NFKD" if "K" in form else "NFD"
    parts = {
        character: unicodedata.normalize(decompose, character)
        for character in map(chr, distinct(code_points(text).astype(np.int64)).tolist())
    }
    for character, decomposed in parts.items():
        if decomposed != character:
            text = text.replace(character, decomposed)
    present = "".join(parts.values())
    class_of = np.zeros(ord(max(present)) + 1, np.uint8)  # by code point
    class_of[code_points(present)] = list(map(unicodedata.combining, present))
    codes = code_points(text)
    classes = class_of.take(codes)
    keys = classes if classes.all() else (classes == 0).cumsum() << 8 | classes
    return codes.take(keys.argsort(kind="stable")).tobytes().decode("utf-32-le")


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

    def on_texts(self, texts: list[str]) -> list[str]:
        joined = "\0".join(texts)  # No form acts on that character, or across it.
        if len(texts) > 1 and self.on_text(joined) == joined:
            return texts
        return super().on_texts(texts)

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
