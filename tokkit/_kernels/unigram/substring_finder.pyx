"""Finds the common substrings that start with a given byte, as candidates for Unigram's tokens.

A *group* is all the occurrences of one substring. Sorting a group by the byte that follows splits
it into the groups of the substrings that are one byte longer. A longer substring is never commoner,
so a group that is too rare is dropped without being split.

A substring's *worth* is the text that it covers: its count times its length. A substring is
*enclosed* if the same ASCII byte always follows it, or always comes before it. A longer substring
then does all that it could, so with `discount_enclosed` its worth is only its count.
"""

import numpy as np

cimport cython
from libc.stdint cimport INT32_MAX, int16_t, int32_t, int64_t, uint8_t
from libc.stdlib cimport free
from libc.string cimport memchr

from tokkit._kernels.common.native cimport prefetch, reserve
from tokkit._kernels.common.word_keys cimport check_offsets


cdef enum:
    END = 256  # stands for the byte beyond a word's edge
    MAX_LENGTH = 255
    WORK_PER_STEP = 1 << 22
    ROWS_PER_STEP = 1 << 14


cdef struct Occurrence:
    int64_t count  # the count of the word that it is in
    int32_t start
    int16_t next  # the byte after the group's substring
    uint8_t room  # how long a substring that starts here can be
    uint8_t previous  # the byte before it; 255 at a word's start


cdef struct Group:
    int32_t first, last, length
    int64_t count


@cython.final
cdef class Text:
    """Words and their counts, copied and checked once for all the finders."""

    cdef const uint8_t[::1] data
    cdef const int64_t[::1] offsets, counts

    def __cinit__(self, data not None, offsets not None, counts not None):
        self.data, self.offsets, self.counts = np.array(data), np.array(offsets), np.array(counts)
        check_offsets(self.offsets, self.data.shape[0])
        if self.counts.shape[0] != self.offsets.shape[0] - 1 or self.data.shape[0] >= INT32_MAX:
            raise ValueError("each word needs a count, and the words must be under 2 GiB in all")
        total = (np.diff(self.offsets) * np.asarray(self.counts, np.float64)).sum()
        if np.min(self.counts, initial=0) < 0 or total * MAX_LENGTH > 2.0**62:
            raise ValueError("counts must be 0 or more, and their sums must fit in 62 bits")


@cython.final
cdef class SubstringFinder:
    """Finds substrings of two bytes or more that don't end inside a character."""

    cdef Text text
    cdef int max_length
    cdef bint discount_enclosed, busy
    cdef Occurrence* occurrences
    cdef Group* groups  # a stack
    cdef Py_ssize_t occurrences_capacity, groups_capacity, groups_size
    cdef int32_t[END + 1] sizes, heads  # by next byte; `sizes` is all 0 between groups
    cdef int64_t[END + 1] counts

    def __cinit__(self, Text text not None, uint8_t byte, int max_length, bint discount_enclosed):
        if not 1 <= max_length <= MAX_LENGTH:
            raise ValueError(f"max_length must be from 1 to {MAX_LENGTH}")
        self.text, self.max_length, self.discount_enclosed = text, max_length, discount_enclosed
        with nogil:
            self.find_occurrences(byte)

    def __dealloc__(self):
        free(self.occurrences)
        free(self.groups)

    @property
    def finished(self):
        return self.groups_size == 0

    def step(self, int64_t floor):
        """Return the next substrings worth `floor` or more, as rows `(worth, start, length)`."""
        rows_array = np.empty((ROWS_PER_STEP, 3), np.int64)
        cdef int64_t[:, ::1] rows = rows_array
        cdef Py_ssize_t size = 0, work = 0
        cdef Group group
        cdef int32_t start
        cdef int64_t worth
        if self.busy:
            raise RuntimeError("one thread at a time may use a finder")
        self.busy = True
        try:
            with nogil:
                while self.groups_size and size < ROWS_PER_STEP and work < WORK_PER_STEP:
                    self.groups_size -= 1
                    group = self.groups[self.groups_size]
                    start = self.occurrences[group.first].start
                    work += group.last - group.first + 8
                    worth = self.split(group, floor // self.max_length)
                    if worth >= floor and group.length > 1 and ends_with_whole_character(
                        &self.text.data[start], group.length
                    ):
                        rows[size, 0], rows[size, 1], rows[size, 2] = worth, start, group.length
                        size += 1
        finally:
            self.busy = False
        return rows_array[:size]

    cdef int find_occurrences(self, uint8_t byte) except -1 nogil:
        cdef const uint8_t* data = &self.text.data[0]
        cdef const int64_t* offsets = &self.text.offsets[0]
        cdef const uint8_t* found
        cdef Py_ssize_t at = 0, word = 0, size = 0, total = self.text.data.shape[0]
        cdef int64_t count = 0
        while at < total:
            found = <const uint8_t*>memchr(data + at, byte, total - at)
            if found == NULL:
                break
            at = found - data
            while offsets[word + 1] <= at:
                word += 1
            self.occurrences = <Occurrence*>reserve(
                self.occurrences, &self.occurrences_capacity, size + 1, sizeof(Occurrence)
            )
            self.occurrences[size] = Occurrence(
                self.text.counts[word], at, END, min(offsets[word + 1] - at, self.max_length),
                data[at - 1] if at > offsets[word] else 255,
            )
            count += self.text.counts[word]
            size += 1
            at += 1
        if size:
            self.push(Group(0, size, 1, count))
        return 0

    cdef int64_t split(self, Group group, int64_t least_count) except? -1 nogil:
        """Push the groups that are one byte longer, and return this one's worth."""
        cdef const uint8_t* following = &self.text.data[0] + group.length
        cdef Occurrence* occurrences = self.occurrences
        cdef int16_t[END + 1] seen
        cdef int kinds = 0, kind, byte
        cdef int32_t i, stop = group.first
        cdef uint8_t previous = occurrences[group.first].previous
        cdef bint has_room, same_previous = previous < 0x80
        cdef Occurrence moved
        for i in range(group.first, group.last):
            prefetch(following + occurrences[min(i + 8, group.last - 1)].start)
            has_room = group.length < occurrences[i].room
            byte = <int>following[occurrences[i].start] if has_room else END
            occurrences[i].next = byte
            if not self.sizes[byte]:
                seen[kinds], self.counts[byte] = byte, 0
                kinds += 1
            self.sizes[byte] += 1
            self.counts[byte] += occurrences[i].count
            same_previous &= occurrences[i].previous == previous

        for kind in range(kinds):
            byte = seen[kind]
            self.heads[byte] = stop
            stop += self.sizes[byte]
        stop = group.first
        for kind in range(kinds):
            byte = seen[kind]
            stop += self.sizes[byte]
            # Each occurrence that doesn't belong here is swapped to the head of its own group.
            while kind < kinds - 1 and self.heads[byte] < stop:
                moved = occurrences[self.heads[byte]]
                occurrences[self.heads[byte]] = occurrences[self.heads[moved.next]]
                occurrences[self.heads[moved.next]] = moved
                self.heads[moved.next] += 1
            i, self.sizes[byte] = stop - self.sizes[byte], 0
            if byte != END and self.counts[byte] >= least_count:
                self.push(Group(i, stop, group.length + 1, self.counts[byte]))

        if self.discount_enclosed and group.length < self.max_length and (
            same_previous or kinds == 1 and seen[0] < 0x80
        ):
            return group.count
        return group.count * group.length

    cdef int push(self, Group group) except -1 nogil:
        self.groups = <Group*>reserve(
            self.groups, &self.groups_capacity, self.groups_size + 1, sizeof(Group)
        )
        self.groups[self.groups_size] = group
        self.groups_size += 1
        return 0


cdef inline bint ends_with_whole_character(const uint8_t* text, Py_ssize_t length) noexcept nogil:
    """Whether the last character of UTF-8 text has all its bytes."""
    return not (
        text[length - 1] >= 0xC0
        or text[length - 2] >= 0xE0
        or length > 2 and text[length - 3] >= 0xF0
    )
