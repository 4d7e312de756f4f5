# The word array: all distinct words in one int32 array, which the merges rewrite in place.
#
# - EMPTY lies between the words, and at both ends of the array.
# - Nothing ever moves. A token spans as many slots as the tokens that it was made of, and has its
#   id in the first slot and the last. So both of its neighbours are one step away.
# - A slot that stops being the start of a token never holds that token's id again. So a look at
#   the array is enough to tell whether a pair still stands at a position.
# - A slot's weight is the count of its word. Words of equal count lie together, so one weight
#   serves a whole row of 2**ROW_BITS slots.

from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free

from tokkit._kernels.common.native cimport new_zeros, prefetch


cdef enum:
    EMPTY = -1
    ROW_BITS = 6


cdef struct WordArray:
    int32_t* symbols  # the id in each slot
    Py_ssize_t size
    const int64_t* weights  # one for each row
    Py_ssize_t light_row  # all the rows up to this one have the same weight
    int32_t* widths  # how many slots each token spans, by id, from EMPTY on
    bint has_merged  # until the first merge, every width is 1


cdef inline int start_widths(WordArray* words, Py_ssize_t tokens, Py_ssize_t max_tokens) except -1:
    """Give EMPTY and the first `tokens` ids one slot each."""
    cdef Py_ssize_t token
    words.widths = <int32_t*>new_zeros(max_tokens + 1, sizeof(int32_t)) + 1
    for token in range(EMPTY, tokens):
        words.widths[token] = 1
    return 0


cdef inline void free_widths(WordArray* words) noexcept nogil:
    if words.widths != NULL:
        free(words.widths - 1)


cdef inline void add_width(
    WordArray* words, int32_t left, int32_t right, int32_t new
) noexcept nogil:
    words.widths[new] = words.widths[left] + words.widths[right]
    words.has_merged = True


cdef inline Py_ssize_t next_token(const WordArray* words, Py_ssize_t at) noexcept nogil:
    """Before the first merge the answer needs no look-up, so a loop need not wait for one."""
    return at + words.widths[words.symbols[at]] if words.has_merged else at + 1


cdef inline const int64_t* weight_at(const WordArray* words, Py_ssize_t at) noexcept nogil:
    """Where to read a slot's weight.

    The rarest words come first, and they fill much of the array. All their rows are answered from
    `light_row`, whose weight therefore stays in the processor's cache.
    """
    return words.weights + max(at >> ROW_BITS, words.light_row)


cdef inline void prefetch_neighbours(const int32_t* token, Py_ssize_t width) noexcept nogil:
    prefetch(token - 1)
    prefetch(token + width)
