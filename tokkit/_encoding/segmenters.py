"""Builds the kernel that turns one word into ids, for a model's algorithm and alphabet."""

from collections.abc import Set
from itertools import chain, repeat

import numpy as np

from tokkit._kernels.common.trie import Trie
from tokkit._kernels.encode.bpe_segmenter import BpeSegmenter
from tokkit._kernels.encode.encoder import Segmenter
from tokkit._kernels.encode.unigram_segmenter import UnigramSegmenter
from tokkit._model import BPE, Model, PieceAlphabet, Unigram
from tokkit._model.algorithms import as_read_by_rust
from tokkit._model.alphabet import token_arrays


def segmenter_for(model: Model, left_out: Set[int] = frozenset()) -> Segmenter:
    """No word will become one of the ids in `left_out`, which are among `special_ids_in_words`."""
    if isinstance(model.alphabet, PieceAlphabet):
        from tokkit._encoding.pieces import piece_segmenter  # on first use, to start quickly

        return piece_segmenter(model, model.alphabet, left_out)
    ids = range(max(model.vocab, default=0) + 1)
    tokens = list(map(model.vocab.get, ids, repeat(b"")))  # an unused id has no bytes
    match model.algorithm:
        case BPE(merges, ignore_merges):
            rows = np.fromiter(chain.from_iterable(merges), np.int32, 3 * len(merges))
            return BpeSegmenter(*token_arrays(tokens), rows.reshape(-1, 3), ignore_merges)
        case Unigram(scores):
            by_id = np.array([as_read_by_rust(scores.get(id, 0.0)) for id in ids])
            return UnigramSegmenter(Trie(tokens), by_id)
    raise ValueError("WordPiece is not supported in a byte-level tokenizer")


def special_ids_in_words(model: Model) -> frozenset[int]:
    """The special tokens that a word could become, since the algorithm takes them for ordinary."""
    algorithm = model.algorithm
    if model.alphabet.is_byte_level:
        return frozenset()
    special = {token.id for token in model.added_tokens if token.special} & model.vocab.keys()
    if isinstance(algorithm, Unigram):
        special &= algorithm.scores.keys()
    elif isinstance(algorithm, BPE) and not algorithm.ignore_merges:
        special.intersection_update(joined for _, _, joined in algorithm.merges)
    return frozenset(id for id in special if not model.alphabet.is_symbol(model.vocab[id]))
