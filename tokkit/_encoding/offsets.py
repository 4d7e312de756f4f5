"""A text's tokens, with the characters and the word that each came from."""

from itertools import accumulate, groupby
from typing import NamedTuple

import numpy as np

from tokkit._encoding.encoding import Encoding
from tokkit._encoding.missing_bytes import locates_missing_bytes
from tokkit._kernels.encode.piece_segmenter import PieceSegmenter
from tokkit._model import Unigram
from tokkit._pretokenize.fragments import Fragment
from tokkit._pretokenize.splitter import Splitter
from tokkit._pretokenize.unicode import with_origins
from tokkit._runtime.arrays import Indices, as_array

Span = tuple[int, int]


class Alignment(NamedTuple):
    ids: list[int]
    offsets: list[Span]  # in characters, with no space trimmed
    words: list[int]  # each token's word number, as tokenizers counts them


@locates_missing_bytes
def aligned(encoding: Encoding, text: str) -> Alignment:
    """The alignment that tokenizers gives, in which a token may miss some of its characters."""
    return _aligned(encoding, encoding.splitter_like_tokenizers, text, shares_runs=True)


@locates_missing_bytes
def spans(encoding: Encoding, text: str) -> list[Span]:
    """For each token, all the characters that it came from."""
    if not encoding.model.alphabet.is_byte_level:
        return _aligned(encoding, encoding.splitter, text, shares_runs=False).offsets
    # Byte-level tokens are all of the text, so there is no need to look at each word.
    found: list[Span] = []
    for fragment in encoding.splitter.fragments(*with_origins(text)):
        ids = encoding.encode_fragment(fragment)
        if fragment.token_id is not None:
            found.append(_whole(fragment))
        else:
            lengths = np.array([len(encoding.model.vocab[id]) for id in ids], np.int64)
            found += _in_characters(fragment, lengths.cumsum() - lengths, lengths.cumsum())
    return found


def _aligned(encoding: Encoding, splitter: Splitter, text: str, shares_runs: bool) -> Alignment:
    result = Alignment([], [], [])
    # A derived pattern is only there for speed. To the model, each fragment is one word.
    counts_words = encoding.model.pipeline.pattern is not None
    for fragment in splitter.fragments(*with_origins(text)):
        number = result.words[-1] + 1 if result.words else 0
        if fragment.token_id is not None:
            result.ids.extend(encoding.encode_fragment(fragment))
            result.offsets.append(_whole(fragment))
            result.words.append(number)
            continue
        ids: list[int] = []
        starts: list[int] = []
        ends: list[int] = []
        at = 0
        for word in splitter.pattern.byte_words(fragment.text):
            if own := encoding.kernels.for_strings.encode_words([word]):
                edges = _edges(encoding, word, own)
                ids += own
                starts += [at + edge for edge in edges[:-1]]
                ends += [at + edge for edge in edges[1:]]
                result.words.extend([number] * len(own))
                number += counts_words
            at += len(word)
        if shares_runs:
            _share_runs_of_byte_tokens(encoding, ids, starts, ends)
        result.ids.extend(ids)
        result.offsets.extend(_in_characters(fragment, *np.array([starts, ends], np.int64)))
    return result


def _edges(encoding: Encoding, word: bytes, ids: list[int]) -> list[int]:
    """Where a word's first token starts, and where each of its tokens ends."""
    segmenter, model = encoding.kernels.segmenter, encoding.model
    if not isinstance(segmenter, PieceSegmenter):
        return [0, *accumulate(len(model.vocab[id]) for id in ids)]
    start = len(word) - len(word.lstrip(b" ")) if model.pipeline.spacing.whitespace == "drop" else 0
    if len(ids) == 1:
        return [start, len(word)]
    ends: list[int] = segmenter.token_ends(word).tolist()
    # The ends fall short if a word starts with WordPiece's prefix, which is then a part of it.
    return [start, *(end + len(word) - ends[-1] for end in ends)]


def _share_runs_of_byte_tokens(
    encoding: Encoding, ids: list[int], starts: list[int], ends: list[int]
) -> None:
    """In tokenizers's Unigram, each byte token of a run has the offsets of the whole run."""
    alphabet = encoding.model.alphabet
    if isinstance(encoding.model.algorithm, Unigram) and alphabet.byte_ids:
        byte_ids = set(alphabet.byte_ids)
        is_byte = [
            id in byte_ids and end - start == 1
            for id, start, end in zip(ids, starts, ends, strict=True)
        ]
        for are_bytes, run in groupby(range(len(ids)), is_byte.__getitem__):
            indices = list(run) if are_bytes else []
            for index in indices:
                starts[index], ends[index] = starts[indices[0]], ends[indices[-1]]


def _whole(fragment: Fragment) -> Span:
    assert fragment.origins is not None
    return fragment.origins[0].item(0), fragment.origins[1].item(-1)


def _in_characters(fragment: Fragment, starts: Indices, ends: Indices) -> list[Span]:
    """Turn spans of the fragment's bytes into spans of the characters of the user's text."""
    assert fragment.origins is not None
    character_of_byte = ((as_array(fragment.text.encode()) & 0xC0) != 0x80).cumsum() - 1
    first, last = character_of_byte[starts], character_of_byte[ends - 1]
    return list(
        zip(fragment.origins[0][first].tolist(), fragment.origins[1][last].tolist(), strict=True)
    )
