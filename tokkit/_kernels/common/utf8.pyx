"""Makes room for a block, writes its UTF-8 and checks it. Python's own calls would hold the GIL."""

from cpython.unicode cimport PyUnicode_GetLength
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from tokkit._kernels.common.native cimport checked, new_zeros


cdef extern from "Python.h":
    int PyByteArray_Resize(object buffer, Py_ssize_t size) except -1
    const char* PyUnicode_AsUTF8AndSize(object text, Py_ssize_t* size) except NULL
    uint32_t* PyUnicode_AsUCS4(object text, uint32_t* room, Py_ssize_t size, int end) except NULL


# The states of an automaton that reads UTF-8, as table 3-7 of the Unicode Standard defines it. A
# state is a number of bits: shifting `steps[byte]` by it leaves the next state in the lowest six.
cdef enum:
    BROKEN = 0
    COMPLETE = 6
    NEEDS_1 = 12
    NEEDS_2 = 18
    NEEDS_3 = 24
    AFTER_E0 = 30
    AFTER_ED = 36
    AFTER_F0 = 42
    AFTER_F4 = 48

cdef uint64_t steps[256]
cdef uint64_t HIGH_BITS = 0x8080808080808080


cdef void allow(int state, int first, int last, uint64_t next_state) noexcept:
    cdef int byte
    for byte in range(first, last + 1):
        steps[byte] |= next_state << state


allow(COMPLETE, 0x00, 0x7F, COMPLETE)
allow(COMPLETE, 0xC2, 0xDF, NEEDS_1)
allow(COMPLETE, 0xE0, 0xE0, AFTER_E0)
allow(COMPLETE, 0xE1, 0xEC, NEEDS_2)
allow(COMPLETE, 0xED, 0xED, AFTER_ED)
allow(COMPLETE, 0xEE, 0xEF, NEEDS_2)
allow(COMPLETE, 0xF0, 0xF0, AFTER_F0)
allow(COMPLETE, 0xF1, 0xF3, NEEDS_3)
allow(COMPLETE, 0xF4, 0xF4, AFTER_F4)
allow(NEEDS_1, 0x80, 0xBF, COMPLETE)
allow(NEEDS_2, 0x80, 0xBF, NEEDS_1)
allow(NEEDS_3, 0x80, 0xBF, NEEDS_2)
allow(AFTER_E0, 0xA0, 0xBF, NEEDS_1)  # Less would be a shorter character.
allow(AFTER_ED, 0x80, 0x9F, NEEDS_1)  # More would be a surrogate.
allow(AFTER_F0, 0x90, 0xBF, NEEDS_2)
allow(AFTER_F4, 0x80, 0x8F, NEEDS_2)  # More would be beyond U+10FFFF.


def is_utf8(const uint8_t[::1] text not None):
    """Whether `bytes(text).decode()` would succeed."""
    cdef Py_ssize_t size = text.shape[0], at = 0
    cdef uint64_t state = COMPLETE
    with nogil:
        while at + 64 <= size:
            if state & 63 != COMPLETE or not are_64_ascii(&text[at]):
                state = advance(state, &text[at], 64)
            at += 64
        state = advance(state, &text[0] + at, size - at)
    return state & 63 == COMPLETE


cdef inline bint are_64_ascii(const uint8_t* text) noexcept nogil:
    cdef uint64_t eight, every = 0
    cdef int i
    for i in range(8):
        memcpy(&eight, text + 8 * i, 8)
        every |= eight
    return not every & HIGH_BITS


cdef inline uint64_t advance(uint64_t state, const uint8_t* text, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        state = steps[text[i]] >> (state & 63)
    return state


# A string that can be read without the GIL.
cdef struct Text:
    const char* ascii  # the string's own memory, or NULL if its code points have been copied out
    Py_ssize_t length


def join_utf8(tuple strings not None, uint8_t end):
    """The strings' UTF-8 as a bytearray, with `end` after each. It is None if one has a surrogate.

    The GIL is held only to copy out the code points of the strings that are not ASCII, which takes
    four bytes for each.
    """
    cdef Py_ssize_t i, count = len(strings), narrow = 0, wide = 0, size
    cdef Text* texts = <Text*>new_zeros(count + 1, sizeof(Text))
    cdef uint32_t* points = NULL
    cdef uint8_t* target
    is_ascii = str.isascii
    try:
        for i in range(count):
            if is_ascii(strings[i]):
                texts[i].ascii = PyUnicode_AsUTF8AndSize(strings[i], &texts[i].length)
                narrow += texts[i].length
            else:
                texts[i].length = PyUnicode_GetLength(strings[i])
                wide += texts[i].length
        points, wide = <uint32_t*>checked(malloc(4 * wide + 1)), 0
        for i in range(count):
            if texts[i].ascii == NULL:
                PyUnicode_AsUCS4(strings[i], points + wide, texts[i].length, False)
                wide += texts[i].length
        block = bytearray()
        lengthen(block, narrow + 4 * wide + count)
        target = block
        with nogil:
            size = write_texts(texts, count, points, end, target)
    finally:
        free(texts)
        free(points)
    if size < 0:
        return None
    del block[size:]
    return block


cdef Py_ssize_t write_texts(
    const Text* texts, Py_ssize_t count, const uint32_t* points, uint8_t end, uint8_t* block
) noexcept nogil:
    """Return how many bytes that makes, or -1 at a surrogate."""
    cdef uint8_t* target = block
    cdef Py_ssize_t i
    for i in range(count):
        if texts[i].ascii != NULL:
            memcpy(target, texts[i].ascii, texts[i].length)
            target += texts[i].length
        else:
            target = write_points(points, texts[i].length, target)
            points += texts[i].length
            if target == NULL:
                return -1
        target[0] = end
        target += 1
    return target - block


cdef inline uint8_t* write_points(
    const uint32_t* points, Py_ssize_t count, uint8_t* target
) noexcept nogil:
    """Return the end of what was written, or NULL at a surrogate."""
    cdef Py_ssize_t i, first = 0
    cdef uint32_t point, every
    cdef uint8_t[16] lowest
    while first < count:
        if first + 16 <= count:  # The compiler does these 16 at once.
            every = 0
            for i in range(16):
                every |= points[first + i]
                lowest[i] = <uint8_t>points[first + i]
            if every < 0x80:
                memcpy(target, lowest, 16)
                first, target = first + 16, target + 16
                continue
        for point in points[first:min(first + 16, count)]:
            if 0xD800 <= point <= 0xDFFF:
                return NULL
            target += write_point(point, target)
        first += 16
    return target


cdef inline int write_point(uint32_t point, uint8_t* target) noexcept nogil:
    if point < 0x80:
        target[0] = point
        return 1
    if point < 0x800:
        target[0], target[1] = 0xC0 | point >> 6, later_byte(point)
        return 2
    if point < 0x10000:
        target[0], target[1] = 0xE0 | point >> 12, later_byte(point >> 6)
        target[2] = later_byte(point)
        return 3
    target[0], target[1] = 0xF0 | point >> 18, later_byte(point >> 12)
    target[2], target[3] = later_byte(point >> 6), later_byte(point)
    return 4


cdef inline uint8_t later_byte(uint32_t bits) noexcept nogil:
    return 0x80 | bits & 0x3F


def lengthen(bytearray buffer not None, Py_ssize_t size):
    """Add so many bytes without clearing them, for a caller who will write them without the GIL."""
    if not 0 <= size < 1LL << 62:
        raise ValueError("the size is out of range")
    PyByteArray_Resize(buffer, len(buffer) + size)
