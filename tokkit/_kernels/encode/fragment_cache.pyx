"""Remembers the ids of the fragments between added tokens, in bounded memory.

A server sees the same system prompt, and the same earlier turns of a chat, again and again.

The fragments are kept in two dicts. A fragment that is used goes into `recent`. When that has half
of the memory, it becomes `older`, and what was left in `older` is forgotten.
"""

cimport cython
from cpython.unicode cimport PyUnicode_GetLength
from libc.stdint cimport int32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from tokkit._kernels.common.native cimport checked
from tokkit._kernels.encode.encoder cimport as_list


cdef enum:
    OVERHEAD = 200  # the bytes that Python needs for a fragment, beside its characters and ids


@cython.final
cdef class FragmentCache:
    """Ids are held as the bytes of an int32 array. Threads may share a cache.

    `tokens` has the ids of each added token. `encode_new` takes a list of fragments, and returns a
    list of their ids.
    """

    cdef dict tokens, recent, older
    cdef object encode_new
    cdef Py_ssize_t recent_bytes, max_bytes

    def __cinit__(self, dict tokens not None, encode_new not None, Py_ssize_t max_bytes):
        self.tokens, self.encode_new, self.max_bytes = tokens, encode_new, max_bytes
        self.recent, self.older = {}, {}

    @cython.binding(False)
    def encode(self, list parts not None):
        """Return the ids of `[fragment, token, fragment, ..., fragment]`, as a list.

        A token that is not among the `tokens` is a KeyError.
        """
        cdef list pieces = [], new = [], places = [], results
        cdef Py_ssize_t i = 0
        cdef str part
        for part in parts:
            ids = self.tokens[part] if i & 1 else self.look_up(part)
            if ids is None:
                new.append(part)
                places.append(i)
            pieces.append(ids)
            i += 1
        if new:
            results = self.encode_new(new.copy())
            if results is None or len(results) != len(new):
                raise ValueError("encode_new must return the ids of each fragment")
            for i in range(len(new)):
                pieces[places[i]] = results[i]
                self.remember(new[i], results[i])
        return joined(pieces)

    cdef bytes look_up(self, str fragment):
        if not PyUnicode_GetLength(fragment):
            return b""
        ids = self.recent.get(fragment)
        if ids is None:
            ids = self.older.get(fragment)
            if ids is not None:
                self.remember(fragment, ids)
        return ids

    cdef remember(self, str fragment, bytes ids):
        """A character takes up to four bytes. A fragment that would crowd out many is not kept."""
        cdef Py_ssize_t size = OVERHEAD + 4 * PyUnicode_GetLength(fragment) + len(ids)
        if size > self.max_bytes // 8:
            return
        with cython.critical_section(self):
            if self.recent_bytes + size > self.max_bytes // 2:
                self.recent, self.older, self.recent_bytes = {}, self.recent, 0
            self.recent_bytes += size
            self.recent[fragment] = ids


cdef list joined(list pieces):
    cdef Py_ssize_t size = 0
    cdef bytes piece
    for piece in pieces:
        size += len(piece)
    cdef char* ids = <char*>checked(malloc(size + 1))
    try:
        size = 0
        for piece in pieces:
            memcpy(ids + size, <char*>piece, len(piece))
            size += len(piece)
        return as_list(<int32_t*>ids, size // sizeof(int32_t))
    finally:
        free(ids)
