"""Turns ids back into bytes, by joining their tokens."""

import operator

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from tokkit._kernels.native cimport likely, reserve


cdef struct Output:
    uint8_t* data
    Py_ssize_t size
    Py_ssize_t capacity


@cython.final
cdef class Decoder:
    cdef const uint8_t[::1] data
    cdef const int64_t[:, ::1] spans  # each id's start and length in `data`, or -1 if unknown

    def __cinit__(self, dict tokens not None):
        if min(tokens, default=0) < 0:
            raise ValueError("an id can't be negative")
        token_bytes = [bytes(token) for token in tokens.values()]
        lengths = np.fromiter(map(len, token_bytes), np.int64)
        spans = np.full((max(tokens, default=0) + 1, 2), -1, np.int64)
        spans[list(tokens)] = np.stack([lengths.cumsum() - lengths, lengths], axis=1)
        self.data = b"".join(token_bytes) + bytes(16)  # a short token is copied as 16 bytes
        self.spans = spans

    def decode(self, ids):
        """Return the bytes that the ids stand for. `ids` may be any iterable of integers."""
        cdef Output output = Output(NULL, 0, 0)
        cdef const int32_t[::1] array
        cdef Py_ssize_t i
        try:
            if isinstance(ids, np.ndarray) and ids.dtype == np.int32 and ids.ndim == 1:
                array = np.require(ids, requirements=["CONTIGUOUS", "ALIGNED"])
                with nogil:
                    for i in range(array.shape[0]):
                        self.append(&output, array[i])
            elif not hasattr(ids, "__iter__") or getattr(ids, "ndim", 1) != 1:
                raise TypeError("ids must be one sequence: put a single id in a list, "
                                "and decode a batch row by row")
            else:
                for item in ids.tolist() if hasattr(ids, "tolist") else ids:
                    try:
                        i = item if type(item) is int else operator.index(item)
                    except OverflowError:
                        raise unknown_id_error(item) from None
                    self.append(&output, i)
            return (<char*>output.data)[:output.size] if output.size else b""
        finally:
            free(output.data)

    cdef inline int append(self, Output* output, Py_ssize_t token) except -1 nogil:
        if not likely(0 <= token < self.spans.shape[0] and self.spans[token, 1] >= 0):
            with gil:
                raise unknown_id_error(token)
        cdef const uint8_t* source = &self.data[self.spans[token, 0]]
        cdef Py_ssize_t length = self.spans[token, 1]
        output.data = <uint8_t*>reserve(
            output.data, &output.capacity, output.size + length + 256, 1
        )
        memcpy(output.data + output.size, source, 16)
        if not likely(length <= 16):
            memcpy(output.data + output.size, source, length)
        output.size += length
        return 0


cdef unknown_id_error(token):
    return ValueError(f"the id {token} is not in the vocabulary")
