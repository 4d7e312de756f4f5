"""Puts counted words into the flat int32 array that the merge kernel works on."""

import numpy as np

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t

from tokkit._kernels.native cimport prefetch
from tokkit._kernels.word_keys cimport check_offsets


cdef enum:
    LOOK_AHEAD = 24  # how many words lie between a prefetch and its use

MAX_SLOTS = INT32_MAX - (1 << ROW_BITS)


ctypedef fused symbol_t:
    uint8_t
    int32_t


def lay_out(
    const symbol_t[::1] data not None,
    const int64_t[::1] offsets not None,
    const int64_t[::1] counts not None,
    const int64_t[::1] order not None,
):
    """Return `(symbols, weights)` for a `Merger`. `word_array.pxd` describes the two arrays.

    Word i is `data[offsets[i]:offsets[i + 1]]`. `order` lists the words to use, by rising count.
    Each new count starts a new row.
    """
    cdef Py_ssize_t i, j, word, length, total = order.shape[0], at = 1
    check_offsets(offsets, data.shape[0])
    if offsets.shape[0] != counts.shape[0] + 1:
        raise ValueError("each word needs a count")
    if total and not 0 <= np.min(order) <= np.max(order) < counts.shape[0]:
        raise ValueError("order must hold indices of words")
    cdef int64_t lightest = counts[order[0]] if total else 0, weight = lightest
    with nogil:
        for i in range(total):
            word = order[i]
            if counts[word] != weight:
                weight, at = counts[word], next_row(at)
            at += offsets[word + 1] - offsets[word] + 1
    if at > MAX_SLOTS:
        raise OverflowError(f"the distinct words need {at:,} slots; the limit is {MAX_SLOTS:,}")

    symbols_array = np.full(next_row(at), EMPTY, np.int32)
    weights_array = np.zeros(next_row(at) >> ROW_BITS, np.int64)
    cdef int32_t[::1] symbols = symbols_array
    cdef int64_t[::1] weights = weights_array
    cdef const symbol_t* source
    weight, at = lightest, 1
    with nogil:
        for i in range(total):
            if i + 2 * LOOK_AHEAD < total:
                prefetch(&offsets[order[i + 2 * LOOK_AHEAD]])
                prefetch(&counts[order[i + 2 * LOOK_AHEAD]])
                prefetch(&data[offsets[order[i + LOOK_AHEAD]]])
            word = order[i]
            if counts[word] != weight:
                weight, at = counts[word], next_row(at)
            source, length = &data[offsets[word]], offsets[word + 1] - offsets[word]
            for j in range(length):
                symbols[at + j] = source[j]
            for j in range(at >> ROW_BITS, ((at + length) >> ROW_BITS) + 1):
                weights[j] = weight
            at += length + 1
    return symbols_array, weights_array


cdef inline Py_ssize_t next_row(Py_ssize_t slot) noexcept nogil:
    return ((slot + (1 << ROW_BITS) - 1) >> ROW_BITS) << ROW_BITS
