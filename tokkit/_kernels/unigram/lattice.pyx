"""Unigram training's E step: each token's expected count, over all ways to segment each word.

A word's lattice has an edge for each token that matches at each position. The backward pass finds
the probability of the rest of the word at each position, and so each edge's share of the paths that
leave there. The forward pass then divides the word's count among the edges, by those shares.

Counts are added as integers, in units of 1/scale. Integer sums don't depend on their order, so
neither the order of the words nor the number of threads can change a bit of the result.
"""

import numpy as np

cimport cython
from libc.math cimport ldexp, log
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport free

from tokkit._kernels.common.dropout cimport Dropout, should_drop, scramble
from tokkit._kernels.common.native cimport no_token_for, reserve
from tokkit._kernels.common.trie cimport Node, Trie, child
from tokkit._kernels.common.word_keys cimport check_offsets


cdef enum:
    LEVEL_BITS = 256
    # With dropout, a word's lattice is drawn once for each occurrence, up to this many times. A
    # single draw could by chance leave a common word's token without any count.
    MAX_DRAWS = 32

cdef double LEVEL = 2.0 ** -256


cdef struct Edge:
    int32_t token
    int32_t end
    double weight  # the token's probability times that of the rest of the word


# The rest of the word has the probability rest * LEVEL ** level, which can't underflow.
cdef struct Position:
    double rest
    double flow  # how much of the word's count has a token that starts here
    Py_ssize_t level
    Py_ssize_t edges_end  # its edges lie between the next position's edges_end and its own


cdef struct Work:
    Position* positions
    Edge* edges
    Py_ssize_t positions_capacity, edges_capacity
    Dropout dropout


@cython.final
cdef class Lattice:
    """A lattice never changes, so threads can share one, each with its own `expected`."""

    cdef Trie trie
    cdef const double[::1] probabilities
    cdef double scale, dropout
    cdef uint64_t seed

    def __cinit__(
        self, Trie trie not None, const double[::1] probabilities not None, double scale,
        double dropout=0, uint64_t seed=0,
    ):
        copy = np.array(probabilities)
        if len(copy) != trie.lengths.shape[0] or not (
            copy.min(initial=1) >= LEVEL and copy.sum() <= 1.001
        ):
            raise ValueError("each token needs a probability, and they must add up to at most 1")
        self.trie, self.probabilities = trie, copy
        self.scale, self.dropout, self.seed = scale, dropout, seed

    def add_expected(
        self,
        const uint8_t[::1] data not None,
        offsets not None,
        const int64_t[::1] counts not None,
        int64_t[::1] expected not None,
    ):
        """Add the words' expected token counts to `expected`, and return their log likelihood."""
        cdef const int64_t[::1] edges = np.array(offsets)
        check_offsets(edges, data.shape[0])
        if counts.shape[0] != edges.shape[0] - 1 or data.shape[0] >= INT32_MAX:
            raise ValueError("each word needs a count, and the words must be under 2 GiB in all")
        if expected.shape[0] != self.probabilities.shape[0]:
            raise ValueError("expected must have one element for each token")
        total = (np.diff(edges) * np.asarray(counts, np.float64)).sum()
        if np.min(counts, initial=0) < 0 or not 0 <= total * self.scale <= 2.0**62:
            raise ValueError("counts and scale must be 0 or more, and sums must fit in 62 bits")
        # The sums are unsigned, so that an overflow is defined, whatever `expected` starts with.
        cdef uint64_t* sums = <uint64_t*>&expected[0]
        cdef Work work = Work(NULL, NULL, 0, 0, Dropout(0, self.dropout))
        cdef double likelihood = 0, count
        cdef Py_ssize_t i, at, length, draws = 1
        try:
            with nogil:
                for i in range(counts.shape[0]):
                    length = edges[i + 1] - edges[i]
                    if self.dropout:
                        draws = max(min(counts[i], MAX_DRAWS), 1)
                        # The draws depend on the word's bytes, and not on the order of the words.
                        work.dropout.state = self.seed
                        for at in range(edges[i], edges[i + 1]):
                            work.dropout.state = scramble(work.dropout.state + 1) ^ data[at]
                    count = <double>counts[i] / draws
                    for _ in range(draws):
                        self.backward(&data[edges[i]], length, &work)
                        forward(length, count * self.scale, &work, sums)
                        likelihood += count * (
                            log(work.positions[0].rest) + work.positions[0].level * log(LEVEL)
                        )
        finally:
            free(work.positions)
            free(work.edges)
        return likelihood

    cdef int backward(self, const uint8_t* word, Py_ssize_t length, Work* work) except -1 nogil:
        cdef const Node* nodes = self.trie.nodes
        cdef const double* probabilities = &self.probabilities[0]
        cdef Py_ssize_t start, end, i, level, first, size = 0
        cdef int32_t node, token
        cdef double rest
        cdef Edge* edges
        work.positions = <Position*>reserve(
            work.positions, &work.positions_capacity, length + 1, sizeof(Position)
        )
        cdef Position* positions = work.positions
        positions[length] = Position(1, 0, 0, 0)
        for start in range(length - 1, -1, -1):
            edges = work.edges = <Edge*>reserve(
                work.edges, &work.edges_capacity, size + self.trie.longest + 1, sizeof(Edge)
            )
            node, end, first = child(nodes, 0, word[start]), start + 1, size
            if nodes[node].token < 0:
                no_token_for(word[start])
            while node:
                token = nodes[node].token
                edges[size].token, edges[size].end = token, end
                size += token >= 0
                if work.dropout.probability and token >= 0 and end > start + 1:
                    size -= should_drop(&work.dropout)
                node = child(nodes, node, word[end]) if end < length else 0
                end += 1

            rest, level = 0, positions[start + 1].level
            if level:
                for i in range(first, size):
                    level = min(level, positions[edges[i].end].level)
            for i in range(first, size):
                end = edges[i].end
                edges[i].weight = probabilities[edges[i].token] * positions[end].rest
                if positions[end].level != level:
                    edges[i].weight = scaled_down(edges[i].weight, positions[end].level - level)
                rest += edges[i].weight
            if rest < LEVEL:
                rest, level = rest / LEVEL, level + 1
                for i in range(first, size):
                    edges[i].weight /= LEVEL
            positions[start] = Position(rest, 0, level, size)
        return 0


cdef inline double scaled_down(double weight, Py_ssize_t levels) noexcept nogil:
    return ldexp(weight, -LEVEL_BITS * min(levels, 8))


cdef void forward(Py_ssize_t length, double count, Work* work, uint64_t* expected) noexcept nogil:
    cdef Position* positions = work.positions
    cdef const Edge* edges = work.edges
    cdef Py_ssize_t start, i
    cdef double share, flow
    positions[0].flow = count
    for start in range(length):
        if positions[start].flow < 0.5:  # it would all round to nothing
            continue
        share = positions[start].flow / positions[start].rest
        for i in range(positions[start + 1].edges_end, positions[start].edges_end):
            flow = share * edges[i].weight
            positions[edges[i].end].flow += flow
            expected[edges[i].token] += <int64_t>(flow + 0.5)
