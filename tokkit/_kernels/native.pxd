# Processor hints and checked allocation, shared by the kernels.

from libc.stdint cimport uint64_t
from libc.stdlib cimport calloc, realloc


cdef extern from "native.h" nogil:
    const uint64_t GOLDEN_RATIO "TK_GOLDEN_RATIO"  # multiplying by it is a cheap hash
    void prefetch "tk_prefetch"(const void* address)
    bint likely "tk_likely"(bint condition)
    Py_ssize_t lowest_bit "tk_lowest_bit"(uint64_t bits)  # bits must not be 0
    uint64_t mix "tk_mix"(uint64_t a, uint64_t b)
    void* tk_map(size_t size)
    void free_table "tk_unmap"(void* table, size_t size)


cdef inline bint neither_zero(uint64_t a, uint64_t b) noexcept nogil:
    """In one branch. A probe can be guessed to end, but not whether at a match or a free slot."""
    return min(a, b) != 0


cdef inline void* checked(void* memory) except NULL nogil:
    if memory == NULL:
        with gil:
            raise MemoryError()
    return memory


cdef inline void* new_table(size_t size) except NULL nogil:
    """Zeroed memory, to be returned with `free_table`."""
    return checked(tk_map(size))


cdef inline void* new_zeros(size_t count, size_t item_size) except NULL nogil:
    """Allocate a zeroed array. Release it with `free`."""
    return checked(calloc(count, item_size))


cdef inline void* reserve(
    void* items, Py_ssize_t* capacity, Py_ssize_t needed, size_t item_size
) except NULL nogil:
    """`items`, moved if need be to where `needed` fit. On failure the old memory stays valid."""
    cdef Py_ssize_t grown
    if items == NULL or needed > capacity[0]:
        grown = max(needed, 2 * capacity[0], 16)
        items = checked(realloc(items, grown * item_size))
        capacity[0] = grown
    return items
