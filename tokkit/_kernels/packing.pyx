"""Packs pieces into rows by best fit: the longest first, each into the fullest row that has room.

The rows with room for the current length lie on a stack, with the fullest on top. Each other row
waits in a list for the room that it has left. When the length falls, the rows with just that much
room join the stack. They are fuller than all the rows on it, so the stack stays in order.
"""

import numpy as np

from libc.stdint cimport INT32_MAX, int32_t, int64_t


cdef enum:
    NONE = -1


def best_fit(lengths not None, Py_ssize_t capacity):
    """The row of each piece, for `lengths` that never rise. Rows are numbered as they are begun.

    Of equally full rows, the one that has waited longest takes the piece.
    """
    cdef const int64_t[::1] sizes = np.array(lengths)
    cdef Py_ssize_t count = sizes.shape[0]
    bounded = np.concatenate([[capacity], sizes, [1]])
    if max(count, capacity) >= INT32_MAX or (bounded[1:] > bounded[:count + 1]).any():
        raise ValueError("the lengths must never rise, and must be from 1 to the capacity")
    rows_array = np.empty(count, np.int32)
    cdef int32_t[::1] rows = rows_array
    cdef int32_t[::1] room = np.empty(count, np.int32)  # what each row has left
    cdef int32_t[::1] below = np.empty(count, np.int32)  # the next row in its list, or on the stack
    cdef int32_t[::1] waiting = np.full(sizes[0] if count else 0, NONE, np.int32)  # by their room
    cdef int32_t row, top = NONE, begun = 0
    cdef Py_ssize_t i, least = waiting.shape[0]  # every row with this much room is on the stack
    with nogil:
        for i in range(count):
            while least > sizes[i]:
                least -= 1
                while waiting[least] != NONE:
                    row = waiting[least]
                    waiting[least], below[row], top = below[row], top, row
            if top == NONE:
                top, room[begun], below[begun] = begun, capacity, NONE
                begun += 1
            row = rows[i] = top
            room[row] -= sizes[i]
            if room[row] < least:
                top, below[row], waiting[room[row]] = below[row], waiting[room[row]], row
    return rows_array
