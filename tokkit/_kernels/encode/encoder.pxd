# What the encoder and the segmenters share.

from libc.stdint cimport int32_t, uint8_t

from tokkit._kernels.common.dropout cimport Dropout


# Memory that a segmenter may use while it works on one word. Grow it with `reserve`.
cdef struct Scratch:
    uint8_t* memory
    Py_ssize_t capacity
    Dropout dropout  # if its probability is above 0, the segmenter samples


cdef struct Word:
    const uint8_t* text
    Py_ssize_t length
    int32_t* ids  # has room for one id per byte
    Py_ssize_t count  # how many ids the segmenter has written


cdef class Segmenter:
    cdef Py_ssize_t segment(
        self, const uint8_t* word, Py_ssize_t length, int32_t* ids, Scratch* scratch
    ) except -1 nogil
    cdef int segment_many(self, Word* words, Py_ssize_t count, Scratch* scratch) except -1 nogil
