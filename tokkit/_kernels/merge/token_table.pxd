# The bytes of the merge kernel's tokens, and which of two tokens wins a tie.
#
# Ids are handed out in order, and a token never changes once it is added.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcmp, memcpy

from tokkit._kernels.common.native cimport free_table, new_table, reserve


cdef enum:
    MAX_TOTAL_BYTES = 1 << 30


cdef struct Token:
    # The token with the greater priority wins a tie. A priority is the token's rank, inverted, or
    # else its first 8 bytes, which settle most comparisons without a look at the arena.
    uint64_t priority
    int64_t start  # where its bytes are in the arena
    int64_t length


cdef struct TokenTable:
    Token* by_id
    Py_ssize_t count, max_count
    bint by_rank  # whether the lowest rank wins a tie, instead of the greatest bytes
    uint8_t* arena  # the bytes of all tokens, end to end
    Py_ssize_t arena_size, arena_capacity


cdef inline int start_tokens(TokenTable* tokens, Py_ssize_t max_count, bint by_rank) except -1:
    tokens.max_count, tokens.by_rank = max_count, by_rank
    tokens.by_id = <Token*>new_table((max_count + 1) * sizeof(Token))  # the size can't be 0
    return 0


cdef inline void free_tokens(TokenTable* tokens) noexcept nogil:
    free_table(tokens.by_id, (tokens.max_count + 1) * sizeof(Token))
    free(tokens.arena)


cdef inline int32_t add_token(
    TokenTable* tokens, const uint8_t* text, int64_t length, uint64_t rank
) except -1 nogil:
    memcpy(extend_arena(tokens, length), text, length)
    return finish_token(tokens, length, rank)


cdef inline int32_t add_joined(TokenTable* tokens, int32_t left, int32_t right) except -1 nogil:
    """Add the token that a merge makes, and return its id, which is also its rank."""
    cdef Token first = tokens.by_id[left], second = tokens.by_id[right]
    cdef uint8_t* text = extend_arena(tokens, first.length + second.length)
    memcpy(text, tokens.arena + first.start, first.length)
    memcpy(text + first.length, tokens.arena + second.start, second.length)
    return finish_token(tokens, first.length + second.length, tokens.count)


cdef inline uint8_t* extend_arena(TokenTable* tokens, int64_t length) except NULL nogil:
    cdef Py_ssize_t size = tokens.arena_size + length
    if size > MAX_TOTAL_BYTES:
        with gil:
            raise OverflowError("the tokens together would be longer than 1 GiB")
    tokens.arena = <uint8_t*>reserve(tokens.arena, &tokens.arena_capacity, size, 1)
    tokens.arena_size = size
    return tokens.arena + size - length


cdef inline int32_t finish_token(TokenTable* tokens, int64_t length, uint64_t rank) noexcept nogil:
    """Give the next id to the last `length` bytes of the arena."""
    cdef int64_t i, start = tokens.arena_size - length
    cdef uint64_t prefix = 0
    for i in range(min(length, 8)):
        prefix |= <uint64_t>tokens.arena[start + i] << (56 - 8 * i)
    tokens.by_id[tokens.count] = Token(~rank if tokens.by_rank else prefix, start, length)
    tokens.count += 1
    return tokens.count - 1


cdef inline bint token_wins(const TokenTable* tokens, int32_t one, int32_t other) noexcept nogil:
    cdef const Token* a = &tokens.by_id[one]
    cdef const Token* b = &tokens.by_id[other]
    if a.priority != b.priority:
        return a.priority > b.priority
    cdef int sign = memcmp(tokens.arena + a.start, tokens.arena + b.start, min(a.length, b.length))
    return sign > 0 if sign else a.length > b.length


cdef inline bytes bytes_of(const TokenTable* tokens, int32_t token):
    return (tokens.arena + tokens.by_id[token].start)[:tokens.by_id[token].length]
