# Processor hints, checked allocation and errors, shared by the kernels.

from libc.stdint cimport uint8_t, uint64_t
from libc.stdlib cimport calloc, realloc


cdef extern from "native.h" nogil:
    const bint HAS_GIL "TK_HAS_GIL"
    const uint64_t GOLDEN_RATIO "TK_GOLDEN_RATIO"  # multiplying by it is a cheap hash
    # gcc may delete a call to a function that only prefetches, unless it has inlined it first. So
    # keep such functions tiny.
    void prefetch "tk_prefetch"(const void* address)
    bint likely "tk_likely"(bint condition)
    Py_ssize_t lowest_bit "tk_lowest_bit"(uint64_t bits)  # bits must not be 0
    uint64_t mix "tk_mix"(uint64_t a, uint64_t b)  # a hash: the halves of a * b, XORed
    void* tk_map(size_t size)
    void free_table "tk_unmap"(void* table, size_t size)


cdef inline bint neither_zero(uint64_t a, uint64_t b) noexcept nogil:
    """Test both numbers with one branch.

    The processor can guess that a hash table's probe will end, but not whether it will end at a
    match or at an unused slot.
    """
    return min(a, b) != 0


cdef inline void* checked(void* memory) except NULL nogil:
    if memory == NULL:
        with gil:
            raise MemoryError()
    return memory


cdef inline void* new_table(size_t size) except NULL nogil:
    """Allocate zeroed memory for random access. Release it with `free_table`."""
    return checked(tk_map(size))


cdef inline size_t in_huge_pages(size_t size) noexcept nogil:
    """Round a table's size up to whole huge pages, unless it is less than half of one.

    Linux aligns only such a size with its huge pages. The rest of any other table gets small ones.
    """
    cdef size_t page = 2 << 20
    return size if 2 * size < page else (size + page - 1) // page * page


cdef inline void* new_hash_table(size_t size) except NULL nogil:
    """Like `new_table`, for memory that will all be used. Release it with `free_hash_table`.

    Each page is written at once. Linux would answer a first read with a shared page of zeros, and
    to replace that later, it must interrupt every core that runs one of our threads.
    """
    cdef char* table = <char*>new_table(in_huge_pages(size))
    cdef size_t page
    for page in range((size + 4095) // 4096):
        table[page * 4096] = 0
    return table


cdef inline void free_hash_table(void* table, size_t size) noexcept nogil:
    free_table(table, in_huge_pages(size))


cdef inline void* new_zeros(size_t count, size_t item_size) except NULL nogil:
    """Allocate a zeroed array. Release it with `free`."""
    return checked(calloc(count, item_size))


cdef inline void* reserve(
    void* items, Py_ssize_t* capacity, Py_ssize_t needed, size_t item_size
) except NULL nogil:
    """Grow an array to hold `needed` items, and return its address, which may have changed.

    If that fails, the old array stays valid.
    """
    cdef Py_ssize_t grown
    if items == NULL or needed > capacity[0]:
        grown = max(needed, 2 * capacity[0], 16)
        items = checked(realloc(items, grown * item_size))
        capacity[0] = grown
    return items


cdef inline int no_token_for(uint8_t byte) except -1 nogil:
    with gil:
        return raise_missing_byte(byte)


cdef inline int raise_missing_byte(uint8_t byte) except -1:
    from tokkit._runtime.errors import MissingByteError  # a .pxd file can import only in a function

    raise MissingByteError(byte)
