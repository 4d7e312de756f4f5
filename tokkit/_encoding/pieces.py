"""Builds the segmenter for an alphabet of pieces, out of kernels that work on bytes.

*Placeholders* are extra tokens that make this possible. They have ids above all real ones, and
`_kernels/piece_segmenter.pyx` replaces any that are left in a word.

- For BPE, they are the bytes and the beginnings of characters. Merges of rank 0 put each known
  character together before any real merge is made.
- For Unigram, they are the bytes. A character that is spelt with them scores as an unknown one.
"""

from collections.abc import Set
from dataclasses import replace
from itertools import chain

import numpy as np

from tokkit._kernels.bpe_segmenter import BpeSegmenter
from tokkit._kernels.encoder import Segmenter
from tokkit._kernels.piece_segmenter import PieceSegmenter
from tokkit._kernels.trie import Trie
from tokkit._kernels.unigram_segmenter import UnigramSegmenter
from tokkit._kernels.wordpiece_segmenter import WordPieceSegmenter
from tokkit._model import BPE, BYTES, Merge, Model, PieceAlphabet, Unigram, WordPiece
from tokkit._model.scores import as_read_by_rust
from tokkit._model.token_arrays import token_arrays
from tokkit._runtime.arrays import Indices

_UNKNOWN_PENALTY = 10  # An unknown character scores this much less than the rarest token.
_LONGEST_SYMBOL = 5  # a character, and the mark of a word's end


def piece_segmenter(model: Model, alphabet: PieceAlphabet, left_out: Set[int]) -> PieceSegmenter:
    # The functions below add their placeholders to `tokens`. An unused id has no bytes.
    tokens = [b"" if id in left_out else model.vocab.get(id, b"") for id in range(model.vocab_size)]
    match model.algorithm:
        case BPE():
            merges = list(filter(left_out.isdisjoint, model.merges)) if left_out else model.merges
            inner = _bpe(tokens, replace(model.algorithm, merges=merges), alphabet)
        case Unigram():
            inner = _unigram(tokens, model.algorithm, alphabet)
        case WordPiece():
            inner = _wordpiece(tokens, model.algorithm, alphabet)
            tokens = [token.removeprefix(b" ") for token in tokens]
    return PieceSegmenter(
        inner,
        np.fromiter(map(len, tokens), np.int32, len(tokens)),
        model.vocab_size,
        np.array(alphabet.byte_ids, np.int32),
        unknown=-1 if alphabet.unknown is None else alphabet.unknown,
        fuse_unknown=alphabet.fuse_unknown,
        of_bytes=alphabet.of_bytes,
        skip_spaces=model.pipeline.spacing.whitespace == "drop",
        mark_end=bool(alphabet.suffix),
    )


def _bpe(tokens: list[bytes], algorithm: BPE, alphabet: PieceAlphabet) -> Segmenter:
    ids = {
        token: id
        for id, token in enumerate(tokens)
        if 0 < len(token) <= _LONGEST_SYMBOL and alphabet.is_symbol(token)
    }
    symbols = list(ids)
    if alphabet.suffix:  # A symbol that has no token for a word's end is unknown there.
        symbols += [symbol + b" " for symbol in symbols if not symbol.endswith(b" ")]

    def id_of(token: bytes) -> int:
        if token not in ids:
            ids[token] = len(tokens)
            tokens.append(token)
        return ids[token]

    for byte in BYTES.symbols:
        id_of(byte)
    assembly = {
        (id_of(symbol[: end - 1]), id_of(symbol[end - 1 : end]), id_of(symbol[:end]))
        for symbol in symbols
        for end in range(2, len(symbol) + 1)
    }
    merges = [*assembly, *algorithm.merges]
    rows = np.fromiter(chain.from_iterable(merges), np.int32, 3 * len(merges)).reshape(-1, 3)
    ranks = np.append(np.zeros(len(assembly)), 1 + _ranks(algorithm.merges, algorithm.scores))
    return BpeSegmenter(
        *token_arrays(tokens), rows, algorithm.ignore_merges, ranks.astype(np.int32)
    )


def _ranks(merges: list[Merge], scores: dict[int, float] | None) -> Indices:
    """A merge has the rank of the one before it, if their tokens score alike."""
    if scores is None:
        return np.arange(len(merges))
    by_merge = np.array([scores[joined] for _, _, joined in merges])
    return np.cumsum(np.diff(by_merge, prepend=by_merge[:1]) != 0, dtype=np.int64)


def _unigram(tokens: list[bytes], algorithm: Unigram, alphabet: PieceAlphabet) -> Segmenter:
    read = float if algorithm.float32 else as_read_by_rust
    scores = [read(algorithm.scores.get(id, 0.0)) for id in range(len(tokens))]
    tokens[:] = [token if id in algorithm.scores else b"" for id, token in enumerate(tokens)]
    unknown_score = read(min(algorithm.scores.values(), default=0.0)) - _UNKNOWN_PENALTY
    if algorithm.float32:
        unknown_score = float(np.float32(unknown_score))

    if alphabet.unknown is not None and not alphabet.byte_ids:
        # If a text spells the unknown token, that fuses with unknown characters beside it.
        tokens.append(tokens[alphabet.unknown])
        scores.append(scores[alphabet.unknown])
        tokens[alphabet.unknown] = b""
    for byte in BYTES.missing_from(tokens):
        tokens.append(byte)
        scores.append(0.0 if 0x80 <= byte[0] < 0xC0 else unknown_score)  # once for a character
    return UnigramSegmenter(Trie(tokens), np.array(scores), algorithm.float32, of_characters=True)


def _wordpiece(tokens: list[bytes], algorithm: WordPiece, alphabet: PieceAlphabet) -> Segmenter:
    assert alphabet.prefix is not None and alphabet.unknown is not None
    ids = {token: id for id, token in enumerate(tokens) if token}
    # A word may start with the prefix itself. And with an empty prefix, a token fits anywhere.
    prefix = b" " + alphabet.prefix.encode()
    if alphabet.prefix:
        ids |= {prefix + token: id for token, id in ids.items() if not token.startswith(b" ")}
    else:
        ids |= {token[1:]: id for token, id in ids.items()}
    numbers = np.fromiter(ids.values(), np.int32, len(ids))
    return WordPieceSegmenter(Trie(list(ids)), numbers, alphabet.unknown, algorithm.max_characters)
