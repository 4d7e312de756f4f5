"""Finds the characters and the word that each token came from, in arrays, for many texts at once.

The texts are normalized and divided at their added tokens. The results are then joined, with a gap
after each, and each character has its *origin*: its span in the user's text. A gap that stands for
an added token has that token's span. The tokens' lengths in bytes say where each lies in the joined
text, and so which origins it has.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from tokkit._encoding.encoding import Encoding
from tokkit._kernels.encode.encoder import list_of_spans
from tokkit._model import Unigram
from tokkit._pretokenize.blocks import DOCUMENT_END
from tokkit._pretokenize.fragments import Origins, Start
from tokkit._pretokenize.masks.bits import Bits, pack, positions
from tokkit._pretokenize.normalizers import Normalize
from tokkit._pretokenize.patterns.base import Pattern
from tokkit._pretokenize.splitter import Splitter
from tokkit._pretokenize.unicode import with_origins, without_surrogates
from tokkit._runtime.allocation import collector_paused, keep_freed_memory
from tokkit._runtime.arrays import Flags, Ids, Indices, as_array
from tokkit._runtime.errors import MissingByteError

Span = tuple[int, int]

_BLOCK_FROM = 2000  # bytes; a regex splits less than this faster than a block's masks do
_END_OF_TEXT, _END_OF_FRAGMENT = -1, -2  # what a gap may stand for, other than a token's id
_GAP_CODE = 3  # what `LengthSegmenter` gives for a word of one byte
_NO_IDS = np.zeros(0, np.int64)


class Alignment(NamedTuple):
    """The tokens of several texts, one after the other."""

    ids: Ids
    starts: Indices  # in characters of the token's own text, with no space trimmed
    ends: Indices
    words: Indices  # each token's word number in its text, as tokenizers counts them
    bounds: Indices  # text i has the tokens from `bounds[i]` to `bounds[i + 1]`


class _Joined(NamedTuple):
    strings: list[str]
    gaps: list[int]  # what the gap after each string stands for
    origins: Origins


def spans(encoding: Encoding, text: str) -> list[Span]:
    """For each token, all the characters that it came from."""
    found = align(encoding, [text], like_tokenizers=False)
    with collector_paused():
        return list_of_spans(found.starts.astype(np.int32), found.ends.astype(np.int32))


def align(encoding: Encoding, texts: Sequence[str], like_tokenizers: bool = True) -> Alignment:
    """`texts` must not be empty. In tokenizers's way, a token may miss some of its characters."""
    if max(map(len, texts)) >= 1 << 31:
        raise ValueError("offsets need each text to have fewer than 2**31 characters: divide it")
    splitter = encoding.splitter_like_tokenizers if like_tokenizers else encoding.splitter
    runs = list(_normalized(splitter, texts))
    strings = [string for run in runs for string in run.strings]
    gaps = np.array([gap for run in runs for gap in run.gaps], np.int32)
    origins = runs[0].origins
    if len(runs) > 1:
        all_starts, all_ends = zip(*(run.origins for run in runs), strict=True)
        origins = np.concatenate(all_starts), np.concatenate(all_ends)
    for token_id in gaps[gaps >= 0].tolist():
        encoding.check_allowed(token_id)

    data = bytearray([DOCUMENT_END]).join([*map(str.encode, strings), b""])
    try:
        ids, starts, ends, is_first, gap_at = _tokens(encoding, splitter.pattern, strings, data)
    except MissingByteError:
        for text in texts:
            encoding.encode(text)  # This error says where the byte is.
        raise
    ids[gap_at] = gaps
    if encoding.model.pipeline.pattern is None:  # A derived pattern is only there for speed.
        is_first[1:] = False
        is_first[gap_at] = is_first[gap_at[:-1] + 1] = True
    if like_tokenizers:
        _share_runs_of_byte_tokens(encoding, ids, starts, ends, gap_at)
    lasts = ends - 1
    if len(data) > len(origins[0]):
        character_of_byte = ((as_array(data) & 0xC0) != 0x80).cumsum() - 1
        starts, lasts = character_of_byte[starts], character_of_byte[lasts]

    is_token = ids >= 0
    text_ends = gap_at[gaps == _END_OF_TEXT]
    bounds = np.append(0, is_token.cumsum()[text_ends])
    numbers = np.append(0, is_first[is_token].cumsum())
    words = numbers[1:] - 1 - numbers[bounds[:-1]].repeat(np.diff(bounds))
    starts, ends = origins[0][starts[is_token]], origins[1][lasts[is_token]]
    return Alignment(ids[is_token], starts, ends, words, bounds)


def _normalized(splitter: Splitter, texts: Sequence[str]) -> Iterator[_Joined]:
    """Most texts have no added token and no surrogate. A run of those is normalized together."""
    split = splitter.first_tokens.tokens.split

    def is_plain(text: str) -> bool:
        return len(split(text)) == 1 and (text.isascii() or without_surrogates(text) is text)

    for are_plain, group in groupby(texts, is_plain):
        run = list(group)
        if are_plain and (joined := _together(splitter, run)):
            yield joined
        else:
            yield from (_alone(splitter, text) for text in run)


def _together(splitter: Splitter, texts: list[str]) -> _Joined | None:
    """None if a step would divide one of the texts."""
    sizes = np.fromiter(map(len, texts), np.int64, len(texts)) + 1
    places = np.arange(sizes.sum()) - (sizes.cumsum() - sizes).repeat(sizes)
    origins = places, places + 1
    for step in splitter.later_steps:
        if isinstance(step, Normalize):
            texts, origins = step.on_joined(texts, origins)
        elif step.on_strings(texts, Start.DOCUMENT) is None:
            return None
    return _Joined(texts, [_END_OF_TEXT] * len(texts), origins)


def _alone(splitter: Splitter, text: str) -> _Joined:
    strings, gaps, starts, ends, nowhere = [], [], [], [], np.zeros(1, np.int64)
    for string, token_id, origins, _ in splitter.fragments(*with_origins(text)):
        assert origins is not None
        is_token = token_id is not None
        strings.append("" if is_token else string)
        gaps.append(_END_OF_FRAGMENT if token_id is None else token_id)
        starts += [origins[0][:1]] if is_token else [origins[0], nowhere]
        ends += [origins[1][-1:]] if is_token else [origins[1], nowhere]
    origins = np.concatenate([*starts, nowhere]), np.concatenate([*ends, nowhere])
    return _Joined([*strings, ""], [*gaps, _END_OF_TEXT], origins)


def _tokens(
    encoding: Encoding, pattern: Pattern, strings: list[str], data: bytearray
) -> tuple[Ids, Indices, Indices, Flags, Indices]:
    """Each token's id, its start and end in bytes, and whether it starts a word.

    Each gap counts as a token. The last array says which those are.
    """
    word_starts, kernels = _word_starts(pattern, strings, data), encoding.kernels
    with kernels.for_blocks.borrowed() as encoder:
        ids, after_gaps = encoder.encode_block(data, word_starts, _NO_IDS, 0)
    if encoding.model.alphabet.is_byte_level:  # The tokens are all of the text.
        lengths = kernels.token_lengths[ids]
        lengths[after_gaps - 1] = 1
        ends = lengths.cumsum()
        is_first = np.unpackbits(word_starts.view(np.uint8), bitorder="little").view(np.bool_)
        is_first[0] = True
        return ids, ends - lengths, ends, is_first[ends - lengths], after_gaps - 1

    # Spaces may get no token, but only at the start of a word. So a token's place follows from its
    # word's end, and from the lengths of the tokens after it.
    with kernels.for_lengths.borrowed() as encoder:
        codes, _ = encoder.encode_block(data, word_starts, _NO_IDS, _GAP_CODE)
    lengths, is_first = codes >> 1, (codes & 1).astype(np.bool_)
    edges, sums = positions(word_starts), lengths.cumsum(dtype=np.int64)
    word_ends = np.append(edges[(edges > 0) & (edges < len(data))], len(data))
    skipped = word_ends - sums[np.append(is_first[1:], True)]
    ends, is_token = sums + skipped[is_first.cumsum() - 1], lengths > 0
    return ids, (ends - lengths)[is_token], ends[is_token], is_first[is_token], after_gaps - 1


def _word_starts(pattern: Pattern, strings: list[str], data: bytearray) -> Bits:
    if len(data) >= _BLOCK_FROM:
        keep_freed_memory()
        return pattern.word_starts(data)
    lengths = [0]
    for string in strings:
        lengths += *map(len, pattern.byte_words(string)), 1
    flags = np.zeros(len(data) + 1, np.bool_)
    flags[np.cumsum(lengths)] = True
    return pack(flags)


def _share_runs_of_byte_tokens(
    encoding: Encoding, ids: Ids, starts: Indices, ends: Indices, gap_at: Indices
) -> None:
    """In tokenizers's Unigram, each byte token of a run has the offsets of the whole run."""
    alphabet = encoding.model.alphabet
    if isinstance(encoding.model.algorithm, Unigram) and alphabet.byte_ids:
        is_byte = np.isin(ids, alphabet.byte_ids) & (ends - starts == 1)
        is_byte[gap_at] = False
        firsts, stops = np.flatnonzero(np.diff(is_byte, prepend=False)).reshape(-1, 2).T
        starts[is_byte] = starts[firsts].repeat(stops - firsts)
        ends[is_byte] = ends[stops - 1].repeat(stops - firsts)
