from libc.stdint cimport int32_t, uint8_t

from tokkit._kernels.dropout cimport Dice


# Memory that a segmenter may use while it works on one word. Grow it with `reserve`.
cdef struct Scratch:
    uint8_t* memory
    Py_ssize_t capacity
    Dice dice  # with a dropout above 0, the segmenter samples


cdef struct Word:
    const uint8_t* text
    Py_ssize_t length
    int32_t* ids  # has room for one a byte
    Py_ssize_t count  # of the ids, once they are written


cdef class Segmenter:
    cdef Py_ssize_t segment(
        self, const uint8_t* word, Py_ssize_t length, int32_t* ids, Scratch* scratch
    ) except -1 nogil
    cdef int segment_many(self, Word* words, Py_ssize_t count, Scratch* scratch) except -1 nogil
