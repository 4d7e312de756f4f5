"""Sorts words by count into the merge kernel's array. `bpe/_word_array.py` drives both passes.

Each count has a *bucket*. A count below SMALL_COUNTS is its own bucket's number, and the buckets of
`large_counts`, which must be sorted, follow. A word of one symbol holds no pair, and is left out.
"""

import numpy as np

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t


cdef enum:
    SMALL = 4096

SMALL_COUNTS = SMALL
EMPTY_SLOT = EMPTY
ROW_SLOTS = 1 << ROW_BITS
MAX_SLOTS = INT32_MAX - ROW_SLOTS


ctypedef fused symbol_t:
    uint8_t
    int32_t


def measure_buckets(
    const int64_t[::1] offsets not None,
    const int64_t[::1] counts not None,
    const int64_t[::1] large_counts not None,
    int64_t max_length,
):
    """Return each bucket's slots, and how many of its words have at most `max_length` symbols."""
    slots_array, words_array = np.zeros((2, SMALL + large_counts.shape[0]), np.int64)
    cdef int64_t[::1] slots = slots_array, words = words_array
    cdef Py_ssize_t word, bucket, length
    check_sizes(offsets, counts)
    with nogil:
        for word in range(counts.shape[0]):
            length = length_of(&offsets[word], 1LL << 62)
            bucket = bucket_of(counts[word], &large_counts[0], large_counts.shape[0])
            slots[bucket] += (length + 1) * (length > 1)
            words[bucket] += 1 < length <= max_length
    return slots_array, words_array


def fill_buckets(
    const symbol_t[::1] data not None,
    const int64_t[::1] offsets not None,
    const int64_t[::1] counts not None,
    const int64_t[::1] large_counts not None,
    int64_t least_count,
    int64_t[::1] cursors not None,
    int32_t[::1] symbols not None,
):
    """Copy each word of at least `least_count` to its bucket's cursor, with EMPTY after it."""
    cdef Py_ssize_t word, bucket, length, i
    cdef const symbol_t* source
    cdef int32_t* target
    check_sizes(offsets, counts)
    if cursors.shape[0] != SMALL + large_counts.shape[0]:
        raise ValueError("each bucket needs a cursor")
    with nogil:
        for word in range(counts.shape[0]):
            length = length_of(&offsets[word], data.shape[0])
            if length == 1 or counts[word] < least_count:
                continue
            bucket = bucket_of(counts[word], &large_counts[0], large_counts.shape[0])
            if not 0 <= cursors[bucket] < symbols.shape[0] - length:
                with gil:
                    raise ValueError("the words don't fit in the symbols")
            source, target = &data[offsets[word]], &symbols[cursors[bucket]]
            for i in range(length):
                target[i] = source[i]
            target[length] = EMPTY
            cursors[bucket] += length + 1


cdef int check_sizes(const int64_t[::1] offsets, const int64_t[::1] counts) except -1:
    if offsets.shape[0] != counts.shape[0] + 1:
        raise ValueError("each word needs a count")
    return 0


cdef inline Py_ssize_t length_of(const int64_t* offset, Py_ssize_t size) except -1 nogil:
    if not 0 <= offset[0] < offset[1] <= size:
        with gil:
            raise ValueError("offsets must increase, and lie within the data")
    return offset[1] - offset[0]


cdef inline Py_ssize_t bucket_of(
    int64_t count, const int64_t* large_counts, Py_ssize_t high
) except -1 nogil:
    cdef Py_ssize_t middle, low = 0
    if 0 <= count < SMALL:
        return count
    while low < high:
        middle = (low + high) // 2
        if large_counts[middle] == count:
            return SMALL + middle
        low, high = (middle + 1, high) if large_counts[middle] < count else (low, middle)
    with gil:
        raise ValueError("a count has no bucket")
