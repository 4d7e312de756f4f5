"""Segments a word by WordPiece: take the longest token that fits, and go on from its end.

If at some point no token fits, the whole word becomes the unknown token.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, uint8_t

from tokkit._kernels.encode.encoder cimport Scratch, Segmenter
from tokkit._kernels.common.trie cimport Node, Trie, child


@cython.final
cdef class WordPieceSegmenter(Segmenter):
    """In the trie, a token that starts a word has a space before it. Its token i has the id
    `ids[i]`. A word of more than `max_characters` is unknown.
    """

    cdef Trie trie
    cdef const int32_t[::1] ids
    cdef int32_t unknown
    cdef Py_ssize_t max_characters

    def __cinit__(
        self, Trie trie not None, ids not None, int32_t unknown, Py_ssize_t max_characters
    ):
        self.trie, self.ids = trie, np.array(ids)
        if self.ids.shape[0] != trie.lengths.shape[0] or np.min(ids, initial=unknown) < 0:
            raise ValueError("each token needs an id")
        self.unknown, self.max_characters = unknown, max_characters

    cdef Py_ssize_t segment(
        self, const uint8_t* word, Py_ssize_t length, int32_t* ids, Scratch* scratch
    ) except -1 nogil:
        cdef Py_ssize_t count = 0
        if length == 0:  # There is no room for an id.
            return 0
        if length <= self.max_characters or characters_in(word, length) <= self.max_characters:
            count = self.longest_matches(word, length, ids)
        if count == 0:
            ids[0] = self.unknown
        return max(count, 1)

    cdef Py_ssize_t longest_matches(
        self, const uint8_t* word, Py_ssize_t length, int32_t* ids
    ) noexcept nogil:
        """Write the ids and return how many they are, or 0 if the word can't be spelt."""
        cdef const Node* nodes = self.trie.nodes
        cdef Py_ssize_t at, end, start = 0, count = 0
        cdef int32_t token, node = child(nodes, 0, ord(" "))
        if not node:
            return 0
        while start < length:
            token, end = -1, start
            for at in range(start, length):
                node = child(nodes, node, word[at])
                if not node:
                    break
                if nodes[node].token >= 0:
                    token, end = nodes[node].token, at + 1
            if token < 0:
                return 0
            ids[count] = self.ids[token]
            count, start, node = count + 1, end, 0
        return count


cdef Py_ssize_t characters_in(const uint8_t* word, Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t i, count = 0
    for i in range(length):
        count += word[i] & 0xC0 != 0x80
    return count
