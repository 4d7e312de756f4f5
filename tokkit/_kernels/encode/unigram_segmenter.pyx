"""Segments a word by Unigram: Viterbi's algorithm finds the tokens with the best total score."""

import numpy as np

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdlib cimport free
from libc.string cimport memmove

from tokkit._kernels.common.dropout cimport Dropout, should_drop
from tokkit._kernels.encode.encoder cimport Scratch, Segmenter
from tokkit._kernels.common.native cimport no_token_for, reserve
from tokkit._kernels.common.trie cimport Node, Trie, child
from tokkit._kernels.common.word_keys cimport check_offsets


@cython.final
cdef class UnigramSegmenter(Segmenter):
    """If two paths to a position have the same score, the one with the longer last token wins.

    Scores are added from left to right as doubles. Hugging Face's tokenizers and TokenGeeX do the
    same, so even their rounding errors agree with ours. sentencepiece adds them as `float32`.

    Dropout never skips a token of one byte, nor with `of_characters` a token of one character.
    """

    cdef Trie trie
    cdef const double[::1] scores  # id i's score is at i + 1, and id -1 (none) has -infinity
    cdef bint float32, of_characters

    def __cinit__(
        self,
        Trie trie not None,
        const double[::1] scores not None,
        bint float32=False,
        bint of_characters=False,
    ):
        copy = np.append(-INFINITY, scores)
        largest = 1e25 if float32 else 1e100  # so that no sum overflows
        if scores.shape[0] != trie.lengths.shape[0] or not (abs(copy[1:]) < largest).all():
            raise ValueError("each token needs a finite score")
        self.trie, self.scores = trie, copy
        self.float32, self.of_characters = float32, of_characters

    def segment_all(
        self, const uint8_t[::1] data not None, offsets not None, bint in_parts=False
    ):
        """Return the ids of the words `data[offsets[i]:offsets[i + 1]]`, and their ids' offsets.

        With `in_parts`, no word of several bytes is taken as one token.
        """
        cdef const int64_t[::1] edges = np.array(offsets)
        check_offsets(edges, data.shape[0])
        ids_array, ends_array = np.empty(data.shape[0], np.int32), np.zeros_like(edges)
        cdef int32_t[::1] ids = ids_array
        cdef int64_t[::1] ends = ends_array
        cdef Scratch scratch = Scratch(NULL, 0, Dropout(0, 0))
        cdef Py_ssize_t i, length
        try:
            with nogil:
                for i in range(edges.shape[0] - 1):
                    length = edges[i + 1] - edges[i]
                    ends[i + 1] = ends[i] + self.best_path(
                        &data[edges[i]], length, length - in_parts, &ids[ends[i]], &scratch
                    )
        finally:
            free(scratch.memory)
        return ids_array[: ends[ends.shape[0] - 1]], ends_array

    cdef Py_ssize_t segment(
        self, const uint8_t* word, Py_ssize_t length, int32_t* ids, Scratch* scratch
    ) except -1 nogil:
        return self.best_path(word, length, length, ids, scratch)

    cdef Py_ssize_t best_path(
        self, const uint8_t* word, Py_ssize_t length, Py_ssize_t longest, int32_t* ids,
        Scratch* scratch,
    ) except -1 nogil:
        """Write the best ids and return how many they are. No token exceeds `longest` bytes."""
        cdef const Node* nodes = self.trie.nodes
        cdef const double* scores = &self.scores[0] + 1
        cdef bint sampling = scratch.dropout.probability != 0, float32 = self.float32
        cdef Py_ssize_t start, at, stop
        cdef int32_t node, token, better
        cdef double before = 0, score
        # The best path that ends with byte i has the score best[i] and the last token ids[i].
        scratch.memory = <uint8_t*>reserve(scratch.memory, &scratch.capacity, 8 * length, 1)
        cdef double* best = <double*>scratch.memory
        for at in range(length):
            best[at], ids[at] = -INFINITY, 0
        for start in range(length):
            node = child(nodes, 0, word[start])
            token = nodes[node].token
            if token < 0:
                no_token_for(word[start])
            at, stop = start, min(length, start + longest)
            while True:
                # A mask keeps the better path, because the processor could not guess a branch.
                score = before + scores[token]
                if float32:
                    score = <float>score
                better = -<int32_t>(score > best[at])
                ids[at] = token & better | ids[at] & ~better
                best[at] = max(score, best[at])
                at += 1
                if at >= stop:
                    break
                node = child(nodes, node, word[at])
                if not node:
                    break
                token = nodes[node].token
                if sampling and token >= 0 and not self.is_symbol(word[start], at + 1 - start):
                    token = -1 if should_drop(&scratch.dropout) else token
            before = best[start]

        # The path is read backwards, and gathered in the part of `ids` that has been read.
        start = at = length
        while at > 0:
            start -= 1
            ids[start] = ids[at - 1]
            at -= self.trie.lengths[ids[start]]
        memmove(ids, ids + start, (length - start) * sizeof(int32_t))
        return length - start

    cdef inline bint is_symbol(self, uint8_t first, Py_ssize_t length) noexcept nogil:
        """Whether a token of several bytes is one character, in an alphabet of characters."""
        cdef int character_length = 1 + (first >= 0xC0) + (first >= 0xE0) + (first >= 0xF0)
        return self.of_characters and length <= character_length
