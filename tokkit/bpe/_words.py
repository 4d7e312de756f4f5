"""Turns counted words into the ids that merging starts from.

Those are the ids of their bytes for a new model, and their tokens for one that has merges already.
"""

import sys
from dataclasses import replace

import numpy as np

from tokkit._counts.words import Words
from tokkit._encoding.segmenters import segmenter_for
from tokkit._kernels.encode.encoder import Encoder
from tokkit._model import Model
from tokkit._pretokenize.blocks import DOCUMENT_END
from tokkit._pretokenize.masks.bits import pack
from tokkit._runtime import limits
from tokkit._runtime.arrays import Ids, Indices
from tokkit._runtime.resources import Resources
from tokkit.bpe._merging import merging_cost
from tokkit.bpe._word_array import EncodedWords


def byte_ids(words: Words, first_id: int) -> EncodedWords:
    """Each word as the ids of its bytes, where byte 0 has the id `first_id`."""
    ids = np.add(words.data, first_id, dtype=np.int32) if first_id else words.data
    return EncodedWords(ids, words.offsets, words.counts)


def words_that_fit(words: Words, wanted: int, resources: Resources) -> Words:
    """The words without the rarest, if their ids would leave no memory for `wanted` merges."""
    # A word has at most one id for each byte. Under max_memory, allow for that worst case in
    # merging too. Otherwise allow only for the two copies of the ids that encoding makes.
    per_byte = 16 if resources.budget.was_given else 8
    cost = replace(merging_cost(wanted), per_byte=per_byte, per_word=40)
    return words.within(resources.budget, cost, sys.maxsize)


def encode_words(model: Model, words: Words, wanted: int, resources: Resources) -> EncodedWords:
    """Each word as the ids that `model` encodes it to. Memory is left for `wanted` more merges."""
    words = words_that_fit(words, wanted, resources)
    segmenter = segmenter_for(model)

    def encode(batch: Words) -> tuple[Ids, Indices]:
        # Each word becomes a document of a block, so that the kernel says where its ids end.
        text = np.insert(batch.data, batch.offsets[1:], DOCUMENT_END)
        starts = text == DOCUMENT_END
        starts[1:] |= starts[:-1].copy()
        no_tokens = np.zeros(0, np.int64)
        ids, ends = Encoder(segmenter).encode_block(text.tobytes(), pack(starts), no_tokens)
        return ids.copy(), np.diff(ends, prepend=0)

    ids, lengths = [np.zeros(0, np.int32)], [np.zeros(1, np.int64)]
    workers, batches = resources.threads(), words.batches(limits.BLOCK_SIZE // 2)
    with resources.meter("encoding the words", "words", len(words.counts), workers.count) as meter:
        for batch_ids, batch_lengths in workers.map(encode, batches):
            ids.append(batch_ids)
            lengths.append(batch_lengths)
            meter.add(len(batch_lengths))
    return EncodedWords(np.concatenate(ids), np.concatenate(lengths).cumsum(), words.counts)
