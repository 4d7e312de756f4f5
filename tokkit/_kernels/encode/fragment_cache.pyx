"""Remembers the ids of the fragments between added tokens, in bounded memory.

A server sees the same system prompt, and the same earlier turns of a chat, again and again. But
most other fragments never come again, and keeping them would cost a third as much as encoding them.
So at first only a fragment's hash is noted. It is kept when it comes a second time, or at once if
it follows a long fragment that came before, as the new turn of a chat does.

The fragments are kept in two dicts. A fragment that is used goes into `recent`. When that has half
of the memory, it becomes `older`, and what was left in `older` is forgotten.
"""

cimport cython
from cpython.unicode cimport PyUnicode_GetLength
from libc.stdint cimport uint16_t

from tokkit._kernels.common.native cimport HAS_GIL


cdef extern from "Python.h":
    void PyObject_GC_UnTrack(void* item)


cdef enum:
    OVERHEAD = 200  # the bytes that Python needs for a fragment, beside its characters and ids
    LONG = 64  # A shorter fragment, such as the name of a role, says nothing about those after it.
    NOTES = 1 << 16

cdef Py_ssize_t BYTES_PER_ID = 8 if HAS_GIL else 40  # Only with the GIL are the ints shared.


@cython.final
cdef class FragmentCache:
    """Ids are held in tuples, which a list copies the fastest. Threads may share a cache.

    `tokens` has a tuple for each added token. `encode_new` takes a list of fragments, and returns a
    list of their ids.
    """

    cdef dict tokens, recent, older
    cdef object encode_new
    cdef Py_ssize_t recent_bytes, max_bytes
    cdef uint16_t notes[NOTES]  # Some bits of a hash choose the note, and it holds some others.

    def __cinit__(self, dict tokens not None, encode_new not None, Py_ssize_t max_bytes):
        self.tokens, self.encode_new, self.max_bytes = tokens, encode_new, max_bytes
        self.recent, self.older = {}, {}

    @cython.binding(False)
    def encode(self, list parts not None):
        """Return the ids of `[fragment, token, fragment, ..., fragment]`, as a list.

        A token that is not among the `tokens` is a KeyError.
        """
        cdef list pieces = [], new = [], places = [], results
        cdef Py_ssize_t i = 0, keep_from = len(parts)
        cdef str part
        for part in parts:
            ids = self.tokens[part] if i & 1 else self.look_up(part)
            if ids is None:
                new.append(part)
                places.append(i)
            elif not i & 1 and PyUnicode_GetLength(part) >= LONG:
                keep_from = min(keep_from, i)
            pieces.append(ids)
            i += 1
        if new:
            results = self.encode_new(new.copy())
            if results is None or len(results) != len(new):
                raise ValueError("encode_new must return the ids of each fragment")
            for part, i, ids in zip(new, places, results):
                pieces[i] = ids
                if i > keep_from or self.was_noted(part):
                    self.remember(part, untracked(ids))
                    if PyUnicode_GetLength(part) >= LONG:
                        keep_from = min(keep_from, i)
        results = []
        for ids in pieces:
            results += ids
        return results

    cdef tuple look_up(self, str fragment):
        if not PyUnicode_GetLength(fragment):
            return ()
        cdef dict recent, older
        with cython.critical_section(self):  # Without the GIL, another thread could free one.
            recent, older = self.recent, self.older
        ids = recent.get(fragment)
        if ids is None:
            ids = older.get(fragment)
            if ids is not None:
                self.remember(fragment, ids)
        return ids

    cdef bint was_noted(self, str fragment) except -1:
        """Note the fragment. A wrong answer changes only what is kept."""
        cdef size_t hashed = <size_t><Py_ssize_t>hash(fragment)
        cdef uint16_t earlier
        with cython.critical_section(self):
            earlier, self.notes[hashed % NOTES] = self.notes[hashed % NOTES], hashed // NOTES
        return earlier == <uint16_t>(hashed // NOTES)

    cdef remember(self, str fragment, tuple ids):
        """A character takes up to four bytes. A fragment that would crowd out many is not kept."""
        cdef Py_ssize_t characters = PyUnicode_GetLength(fragment)
        cdef Py_ssize_t size = OVERHEAD + 4 * characters + BYTES_PER_ID * len(ids)
        if size > self.max_bytes // 8:
            return
        with cython.critical_section(self):
            if fragment in self.recent:
                return
            if self.recent_bytes + size > self.max_bytes // 2:
                self.recent, self.older, self.recent_bytes = {}, self.recent, 0
            self.recent_bytes += size
            self.recent[fragment] = ids


cdef tuple untracked(list ids):
    """Ints make no cycles. The collector would find that out too, but only by visiting each."""
    cdef tuple result = tuple(ids)
    if ids:  # There is only one empty tuple.
        PyObject_GC_UnTrack(<void*>result)
    return result
