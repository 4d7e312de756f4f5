# The bytes of the merge kernel's tokens, and their order in a tie.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy

from tokkit._kernels.native cimport reserve


cdef enum:
    SPELLING_LIMIT = 1 << 30


cdef struct Token:
    uint64_t order  # of two tokens, the one with the greater order wins a tie
    int64_t start  # of its bytes, in the arena
    int64_t length


cdef struct Spellings:
    Token* tokens  # with room for all that will be added
    Py_ssize_t count
    bint by_rank  # the lowest rank wins a tie, and not the greatest bytes
    uint8_t* arena
    Py_ssize_t size, capacity


cdef inline int32_t add_token(
    Spellings* spellings, const uint8_t* text, int64_t length, uint64_t rank
) except -1 nogil:
    memcpy(extend_arena(spellings, length), text, length)
    return close_token(spellings, length, rank)


cdef inline int32_t add_joined(Spellings* spellings, int32_t left, int32_t right) except -1 nogil:
    cdef Token first = spellings.tokens[left], second = spellings.tokens[right]
    cdef uint8_t* text = extend_arena(spellings, first.length + second.length)
    memcpy(text, spellings.arena + first.start, first.length)
    memcpy(text + first.length, spellings.arena + second.start, second.length)
    return close_token(spellings, first.length + second.length, spellings.count)


cdef inline uint8_t* extend_arena(Spellings* spellings, int64_t length) except NULL nogil:
    cdef Py_ssize_t size = spellings.size + length
    if size > SPELLING_LIMIT:
        with gil:
            raise OverflowError("the tokens together would be longer than 1 GiB")
    spellings.arena = <uint8_t*>reserve(spellings.arena, &spellings.capacity, size, 1)
    spellings.size = size
    return spellings.arena + size - length


cdef inline int32_t close_token(Spellings* spellings, int64_t length, uint64_t rank) noexcept nogil:
    """Add the token whose bytes end the arena."""
    cdef int64_t i, start = spellings.size - length
    cdef uint64_t prefix = 0
    for i in range(min(length, 8)):
        prefix |= <uint64_t>spellings.arena[start + i] << (56 - 8 * i)
    spellings.tokens[spellings.count] = Token(~rank if spellings.by_rank else prefix, start, length)
    spellings.count += 1
    return spellings.count - 1


cdef inline bint token_wins(const Spellings* spellings, int32_t one, int32_t other) noexcept nogil:
    cdef const Token* a = &spellings.tokens[one]
    cdef const Token* b = &spellings.tokens[other]
    if a.order != b.order:
        return a.order > b.order
    cdef int sign = memcmp(
        spellings.arena + a.start, spellings.arena + b.start, min(a.length, b.length)
    )
    return sign > 0 if sign else a.length > b.length


cdef inline bytes bytes_of(const Spellings* spellings, int32_t token):
    return (spellings.arena + spellings.tokens[token].start)[:spellings.tokens[token].length]
