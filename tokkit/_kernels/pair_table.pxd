# The merge kernel's table of pairs: open addressing, at most half full.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from tokkit._kernels.native cimport GOLDEN_RATIO, free_table, neither_zero, new_table


cdef struct Pair:
    uint64_t key  # 0 in an unused slot, which is all zeros
    int64_t count
    uint32_t start  # of its list of positions; 0 once the pair is merged or forgotten
    uint32_t size


cdef struct PairTable:
    Pair* slots
    Py_ssize_t used, capacity
    int bits  # capacity is 2**bits
    Py_ssize_t limit  # in bytes


cdef inline uint64_t pair_key(int32_t left, int32_t right) noexcept nogil:
    """Never 0, even if a token is -1."""
    return (<uint64_t>left + 2) << 32 | <uint32_t>right


cdef inline int32_t left_of(uint64_t key) noexcept nogil:
    return (key >> 32) - 2


cdef inline Pair* home(const PairTable* table, uint64_t key) noexcept nogil:
    return table.slots + ((key * GOLDEN_RATIO) >> (64 - table.bits))


cdef inline Pair* find(const PairTable* table, uint64_t key) noexcept nogil:
    """The pair's slot, or an unused one."""
    cdef Pair* pair = home(table, key)
    while neither_zero(pair.key, pair.key ^ key):
        pair += 1
        if pair == table.slots + table.capacity:
            pair = table.slots
    return pair


cdef inline Pair* insert(PairTable* table, uint64_t key) except NULL nogil:
    """For a pair that the table lacks. Other pairs may move."""
    if table.used * 2 >= table.capacity:
        rebuild(table, table.bits + 1)
    cdef Pair* pair = find(table, key)
    pair.key = key
    table.used += 1
    return pair


cdef inline int rebuild(PairTable* table, int bits) except -1 nogil:
    """Move to 2**bits slots. That also closes the holes that zeroing keys has left."""
    cdef PairTable old = table[0]
    cdef Py_ssize_t i
    if <Py_ssize_t>(sizeof(Pair) << bits) > table.limit:
        with gil:
            raise MemoryError("the words hold too many distinct pairs")
    table.slots = <Pair*>new_table(sizeof(Pair) << bits)
    table.capacity, table.bits = <Py_ssize_t>1 << bits, bits
    for i in range(old.capacity):
        if old.slots[i].key != 0:
            find(table, old.slots[i].key)[0] = old.slots[i]
    free_pairs(&old)
    return 0


cdef inline void free_pairs(PairTable* table) noexcept nogil:
    free_table(table.slots, table.capacity * sizeof(Pair))
