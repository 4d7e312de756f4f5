"""Which characters of a text each of its tokens came from."""

import numpy as np
import regex

from tokkit._encoding.encoding import Encoding
from tokkit._pretokenize.blocks import without_surrogates
from tokkit._pretokenize.normalizers import normalize_text
from tokkit._runtime.arrays import Indices, as_array

_GRAPHEME = regex.compile(r"\X")


def spans(encoding: Encoding, vocab: dict[int, bytes], text: str) -> list[tuple[int, int]]:
    text = without_surrogates(text)
    found: list[tuple[int, int]] = []
    for start, end, token in encoding.splitter.early.segments(text):
        if token is not None:
            encoding.check_allowed(token)
            found.append((start, end))
            continue
        normal = normalize_text(text[start:end], encoding.splitter.normalize)
        starts, ends = _spans_in_normal(encoding, vocab, normal)
        if normal != text[start:end]:
            first, last = _origins(text[start:end], normal, encoding.splitter.normalize)
            starts, ends = first[starts], last[ends - 1]
        found += zip((starts + start).tolist(), (ends + start).tolist(), strict=True)
    return found


def _spans_in_normal(
    encoding: Encoding, vocab: dict[int, bytes], text: str
) -> tuple[Indices, Indices]:
    lengths: list[int] = []
    for start, end, token in encoding.splitter.late.segments(text):
        if token is None:
            lengths += [len(vocab[token]) for token in encoding.encode_words(text[start:end])]
        else:
            encoding.check_allowed(token)
            lengths.append(len(text[start:end].encode()))
    # For each byte, how many characters have begun.
    begun = np.cumsum((as_array(text.encode()) & 0xC0) != 0x80, dtype=np.int64)
    ends = np.cumsum(lengths, dtype=np.int64)
    return begun[ends - lengths] - 1, begun[ends - 1]


def _origins(text: str, normal: str, normalize: tuple[str, ...]) -> tuple[Indices, Indices]:
    """For each character of `normal`, the span of `text` that it came from."""
    origins: list[tuple[int, int]] = []
    start = 0
    for grapheme in _GRAPHEME.finditer(text):
        end = grapheme.end()
        piece = normalize_text(text[start:end], normalize)
        if normal.startswith(piece, len(origins)):  # if not, it combines with what follows
            if piece == text[start:end]:
                origins += zip(range(start, end), range(start + 1, end + 1), strict=True)
            else:
                origins += [(start, end)] * len(piece)
            start = end
    first, last = np.array(origins, np.int64).T
    return first, last
