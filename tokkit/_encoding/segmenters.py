"""Builds the kernel that turns one word into ids, for a model's algorithm."""

from itertools import chain, repeat

import numpy as np

from tokkit._kernels.bpe_segmenter import BpeSegmenter
from tokkit._kernels.encoder import Segmenter
from tokkit._kernels.trie import Trie
from tokkit._kernels.unigram_segmenter import UnigramSegmenter
from tokkit._model import BPE, Model, Unigram
from tokkit._model.scores import as_read_by_rust
from tokkit._model.token_arrays import token_arrays


def segmenter_for(model: Model) -> Segmenter:
    ids = range(max(model.vocab, default=0) + 1)
    tokens = list(map(model.vocab.get, ids, repeat(b"")))  # an unused id has no bytes
    match model.algorithm:
        case BPE(merges, ignore_merges):
            rows = np.fromiter(chain.from_iterable(merges), np.int32, 3 * len(merges))
            return BpeSegmenter(*token_arrays(tokens), rows.reshape(-1, 3), ignore_merges)
        case Unigram(scores):
            by_id = np.array([as_read_by_rust(scores.get(id, 0.0)) for id in ids])
            return UnigramSegmenter(Trie(tokens), by_id)
