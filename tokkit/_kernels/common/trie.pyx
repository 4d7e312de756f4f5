"""A double-array trie. It finds all tokens that start at a position, with one look-up per byte."""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport INT32_MAX, int32_t, uint8_t
from libc.stdlib cimport free

from tokkit._kernels.common.native cimport reserve


cdef enum:
    FREE = -1  # the parent of an unused node
    WINDOW = 256  # how far back from the top a node with several children looks for room
    MAX_BYTES = 1 << 28


@cython.final
cdef class Trie:
    """`tokens[i]` has the bytes of id i, or is empty if that id is unused. A trie never changes."""

    def __cinit__(self, list tokens not None):
        tokens = tokens.copy()
        if set(map(type, tokens)) - {bytes}:
            raise TypeError("each token must be bytes")
        cdef bytes data = b"".join(filter(None, tokens))  # join needs 80 bytes for each item
        if max(len(data), len(tokens)) > MAX_BYTES:
            raise ValueError(f"a Unigram vocabulary can have at most {MAX_BYTES:,} bytes")
        lengths = np.fromiter(map(len, tokens), np.int32, len(tokens))
        self.lengths, self.longest = lengths, lengths.max(initial=0)
        order = sorted(np.flatnonzero(lengths).tolist(), key=tokens.__getitem__)
        self.first_free = self.top = 256  # so that no base is negative
        self.grow(1024)
        self.build(data, lengths.cumsum(dtype=np.int32) - lengths, np.array(order, np.int32))

    def __dealloc__(self):
        free(self.nodes)

    cdef int build(self, const uint8_t* data, int32_t[::1] starts, int32_t[::1] order) except -1:
        # `order` has the ids, sorted by their bytes, so the tokens under a node are a range of it.
        # A row of the stack is a node, its depth and that range. The ranges on the stack don't
        # overlap, so there are never more rows than tokens.
        cdef int32_t[:, ::1] stack = np.zeros((order.shape[0] + 1, 4), np.int32)
        cdef Py_ssize_t rows = 1, base, i
        cdef int32_t node, depth, first, last
        cdef uint8_t[256] labels
        cdef int32_t[257] edges
        cdef int count
        stack[0, 3] = order.shape[0]
        while rows:
            rows -= 1
            node, depth = stack[rows, 0], stack[rows, 1]
            first, last = stack[rows, 2], stack[rows, 3]
            if node & 0xFFFF == 0:
                PyErr_CheckSignals()
            while first < last and self.lengths[order[first]] == depth:
                self.nodes[node].token = order[first]
                first += 1
            count = 0
            for i in range(first, last):
                if not count or labels[count - 1] != data[starts[order[i]] + depth]:
                    labels[count], edges[count] = data[starts[order[i]] + depth], i
                    count += 1
            if not count:
                continue
            edges[count] = last
            base = self.find_base(labels, count)
            self.nodes[node].base = base
            for i in range(count):
                self.nodes[base + labels[i]].parent = node
                stack[rows, 0], stack[rows, 1] = base + labels[i], depth + 1
                stack[rows, 2], stack[rows, 3] = edges[i], edges[i + 1]
                rows += 1
        return 0

    cdef Py_ssize_t find_base(self, const uint8_t* labels, int count) except -1:
        """Find a base at which the children for these bytes, in rising order, are all free.

        Most nodes have one child, and those fill the holes that the others leave.
        """
        cdef Py_ssize_t base
        cdef int i = 0
        self.grow(self.top + 1024)  # so that `child` can try any byte from any base
        while self.nodes[self.first_free].parent != FREE:
            self.first_free += 1
        base = self.first_free if count == 1 else max(self.first_free, self.top - WINDOW)
        base -= labels[0]
        while i < count:
            if self.nodes[base + labels[i]].parent == FREE:
                i += 1
            else:
                base, i = base + 1, 0
        self.top = max(self.top, base + labels[count - 1] + 1)
        return base

    cdef int grow(self, Py_ssize_t size) except -1:
        cdef Py_ssize_t i, old = self.capacity
        if size > INT32_MAX:
            raise OverflowError("the vocabulary is too large for a trie")
        self.nodes = <Node*>reserve(self.nodes, &self.capacity, size, sizeof(Node))
        for i in range(old, self.capacity):
            self.nodes[i] = Node(0, FREE, -1)
        return 0
