"""Turns ids back into bytes or text, by joining their tokens.

Each id has a slot of 16 bytes, whose last byte is a tag. A token of up to 15 bytes lies in the slot
itself, so decoding it takes one look-up and one copy of a fixed size. The next token then
overwrites what was copied too much. For a longer token, the slot holds an address and a length:

    b" the"        20 74 68 65 00 00 00 00   00 00 00 00 00 00 00   KNOWN | 4
    b"=" * 64      the address of the bytes  40 00 00 00 00 00 00   KNOWN | LONG

The ids are read in groups, so that their slots are on their way from memory before they are needed.
"""

import operator

import numpy as np

cimport cython
from cpython.bytes cimport PyBytes_AsStringAndSize, PyBytes_FromStringAndSize
from cpython.list cimport PyList_GetItem, PyList_Size
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport INT32_MAX, int32_t, uint8_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from tokkit._kernels.common.native cimport likely, new_zeros, prefetch, reserve


cdef extern from "Python.h":
    # These take a borrowed reference, which saves counting references for each id.
    bint is_plain_int "PyLong_CheckExact"(PyObject* item)
    long long int_value "PyLong_AsLongLongAndOverflow"(PyObject* item, int* overflow)


cdef enum:
    SLOT_SIZE = 16
    GROUP_SIZE = 64
    FEWEST_WITHOUT_GIL = 2048  # for fewer ids, taking the GIL back can cost more than the work

cdef enum:  # the bits of a tag, which is 0 for an id that has no token
    SHORT_LENGTH = 15
    LONG = 16
    SPECIAL = 32
    KNOWN = 64


cdef struct Slot:
    uint8_t data[15]
    uint8_t tag


cdef struct Output:
    uint8_t* data
    Py_ssize_t size
    Py_ssize_t capacity
    uint8_t skipped  # a token whose tag has one of these bits is left out


@cython.final
cdef class Decoder:
    """It never changes once it is built, so threads may share it."""

    cdef Slot* slots
    cdef Py_ssize_t slot_count
    cdef list long_tokens  # keeps alive the bytes that slots point to
    cdef readonly Py_ssize_t longest  # the most bytes that a token has

    def __cinit__(self, dict tokens not None, special_ids=()):
        cdef Py_ssize_t token_id, count = 1
        for key in tokens:
            token_id = key
            if not 0 <= token_id <= INT32_MAX:
                raise ValueError("an id can't be negative, and must fit into 32 bits")
            count = max(count, token_id + 1)
        self.slots = <Slot*>new_zeros(count, sizeof(Slot))
        self.slot_count = count
        self.long_tokens = []
        for key, token in tokens.items():
            self.fill(key, token if type(token) is bytes else bytes(token))
        for token_id in special_ids:
            if not (0 <= token_id < count and self.slots[token_id].tag):
                raise unknown_id_error(token_id)
            self.slots[token_id].tag |= SPECIAL

    def __dealloc__(self):
        free(self.slots)

    def decode(self, ids, bint skip_special=False):
        """Return the bytes that the ids stand for. `ids` may be any iterable of integers."""
        cdef Output output = Output(NULL, 0, 0, SPECIAL if skip_special else 0)
        try:
            self.append_any(&output, ids)
            return PyBytes_FromStringAndSize(<char*>output.data, output.size)
        finally:
            free(output.data)

    def decode_text(self, ids, bint skip_special=False):
        """Like `decode`, but return text, with U+FFFD for bytes that are not valid UTF-8."""
        cdef Output output = Output(NULL, 0, 0, SPECIAL if skip_special else 0)
        try:
            self.append_any(&output, ids)
            if not output.size:
                return ""
            return PyUnicode_DecodeUTF8(<char*>output.data, output.size, "replace")
        finally:
            free(output.data)

    cdef int fill(self, Py_ssize_t token_id, object token) except -1:
        cdef char* data
        cdef Py_ssize_t length
        if not 0 <= token_id < self.slot_count:  # a key's `__index__` may give another number now
            raise unknown_id_error(token_id)
        PyBytes_AsStringAndSize(token, &data, &length)
        cdef Slot* slot = &self.slots[token_id]
        if length <= SHORT_LENGTH:
            memcpy(slot.data, data, length)
            slot.tag = KNOWN | length
        else:
            self.long_tokens.append(token)
            memcpy(slot.data, &data, 8)
            memcpy(slot.data + 8, &length, 7)
            slot.tag = KNOWN | LONG
        self.longest = max(self.longest, length)
        return 0

    cdef int append_any(self, Output* output, ids) except -1:
        if type(ids) is list:
            with cython.critical_section(ids):  # Without a GIL, another thread could free an item.
                return self.append_list(output, ids)
        if type(ids) is tuple:
            return self.append_each(output, ids)
        if not hasattr(ids, "__iter__") or getattr(ids, "ndim", 1) != 1:
            raise TypeError("ids must be one sequence: put a single id in a list, "
                            "and decode a batch row by row, or with decode_batch")
        if isinstance(ids, np.ndarray) and ids.dtype == np.int32 and len(ids) > GROUP_SIZE:
            return self.append_array(output, np.require(ids, None, ["CONTIGUOUS", "ALIGNED"]))
        if hasattr(ids, "tolist"):
            ids = ids.tolist()
        return self.append_list(output, ids) if type(ids) is list else self.append_each(output, ids)

    cdef int append_list(self, Output* output, ids) except -1:
        cdef int32_t group[GROUP_SIZE]
        cdef Py_ssize_t count, done = 0, size = PyList_Size(ids)
        cdef PyObject* item
        cdef long long token
        cdef int overflow
        while done < size:
            count = 0
            while count < min(GROUP_SIZE, size - done):
                item = PyList_GetItem(ids, done + count)
                token = int_value(item, &overflow) if likely(is_plain_int(item)) else -1
                if not likely(0 <= token < self.slot_count):
                    # This is a numpy integer, or a mistake. Reading it may run Python code that
                    # changes the list, so the rest is read from a copy.
                    return self.append_each(output, ids[done:])
                prefetch(&self.slots[token])
                group[count] = <int32_t>token
                count += 1
            self.append_group(output, group, count)
            done += count
        return 0

    cdef int append_each(self, Output* output, ids) except -1:
        cdef long long token
        cdef int32_t small
        cdef int overflow
        for item in ids:
            number = item if type(item) is int else operator.index(item)
            token = PyLong_AsLongLongAndOverflow(number, &overflow)  # -1 if it overflows
            if not 0 <= token < self.slot_count:
                raise unknown_id_error(number)
            small = <int32_t>token
            self.append_group(output, &small, 1)
        return 0

    cdef int append_array(self, Output* output, const int32_t[::1] ids) except -1:
        if ids.shape[0] < FEWEST_WITHOUT_GIL:
            return self.append_groups(output, &ids[0], ids.shape[0])
        with nogil:
            self.append_groups(output, &ids[0], ids.shape[0])
        return 0

    cdef int append_groups(
        self, Output* output, const int32_t* ids, Py_ssize_t size
    ) except -1 nogil:
        cdef Py_ssize_t done = 0
        while done < size:
            self.append_group(output, ids + done, min(GROUP_SIZE, size - done))
            done += GROUP_SIZE
        return 0

    cdef int append_group(
        self, Output* output, const int32_t* ids, Py_ssize_t count
    ) except -1 nogil:
        """There is always room in `output` for a whole slot for each id that is still to come."""
        cdef const Slot* slots = self.slots
        cdef Py_ssize_t i, token, slot_count = self.slot_count
        cdef uint8_t tag, unusual = LONG | output.skipped
        cdef uint8_t* end = make_room(output, count * SLOT_SIZE)
        for i in range(count):
            token = ids[i]
            tag = slots[token].tag if likely(0 <= token < slot_count) else 0
            if likely(tag & (KNOWN | unusual) == KNOWN):
                memcpy(end, &slots[token], SLOT_SIZE)
                end += tag & SHORT_LENGTH
            elif not tag:
                with gil:
                    raise unknown_id_error(token)
            elif not tag & output.skipped:
                output.size = end - output.data
                end = append_long(output, &slots[token], (count - i) * SLOT_SIZE)
        output.size = end - output.data
        return 0


cdef inline uint8_t* make_room(Output* output, Py_ssize_t size) except NULL nogil:
    """Return the end of the output, which then has room for `size` more bytes."""
    output.data = <uint8_t*>reserve(output.data, &output.capacity, output.size + size, 1)
    return output.data + output.size


cdef uint8_t* append_long(Output* output, const Slot* slot, Py_ssize_t spare) except NULL nogil:
    """Copy a long token, and return its end, after which there is room for `spare` bytes."""
    cdef const uint8_t* data = NULL
    cdef uint64_t length = 0
    memcpy(&data, slot.data, 8)
    memcpy(&length, slot.data + 8, 7)
    cdef uint8_t* end = make_room(output, length + spare)
    memcpy(end, data, length)
    return end + length


cdef unknown_id_error(token):
    return ValueError(f"the id {token} is not in the vocabulary")
