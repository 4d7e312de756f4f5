# The hash table of the pair index. It uses linear probing, and is at most half full.
#
# An unused slot is all zeros, so looking up a missing pair gives a count of 0 and no list.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from tokkit._kernels.common.native cimport (
    GOLDEN_RATIO, free_hash_table, neither_zero, new_hash_table,
)


cdef struct Pair:
    uint64_t key  # 0 in an unused slot
    int64_t count
    uint32_t start  # where its position list starts in the pool; 0 if it has none
    uint32_t size  # how many positions the list has


cdef struct PairTable:
    Pair* slots
    Py_ssize_t used, capacity
    int bits  # capacity is 2**bits
    Py_ssize_t limit  # how many bytes the slots may take


cdef inline uint64_t pair_key(int32_t left, int32_t right) noexcept nogil:
    """A key is never 0, even if an id is -1."""
    return (<uint64_t>left + 2) << 32 | <uint32_t>right


cdef inline int32_t left_of(uint64_t key) noexcept nogil:
    return (key >> 32) - 2


cdef inline int32_t right_of(uint64_t key) noexcept nogil:
    return <int32_t>key


cdef inline Py_ssize_t max_pairs(const PairTable* table) noexcept nogil:
    """How many pairs are sure to fit in the limit. A table that has just grown is 1/4 full."""
    return table.limit // <Py_ssize_t>(4 * sizeof(Pair))


cdef inline Pair* home(const PairTable* table, uint64_t key) noexcept nogil:
    """The slot where the search for a key starts."""
    return table.slots + ((key * GOLDEN_RATIO) >> (64 - table.bits))


cdef inline Pair* find(const PairTable* table, uint64_t key) noexcept nogil:
    """Return the pair's slot, or an unused slot if the pair is missing."""
    cdef Pair* pair = home(table, key)
    while neither_zero(pair.key, pair.key ^ key):
        pair += 1
        if pair == table.slots + table.capacity:
            pair = table.slots
    return pair


cdef inline Pair* insert(PairTable* table, uint64_t key) except NULL nogil:
    """Add a pair that is not yet in the table. Other pairs may move."""
    if table.used * 2 >= table.capacity:
        rebuild(table, table.bits + 1)
    cdef Pair* pair = find(table, key)
    pair.key = key
    table.used += 1
    return pair


cdef inline void remove(PairTable* table, Pair* pair) noexcept nogil:
    """This leaves a hole that would end a search too early, so call `rebuild` before the next."""
    pair.key = 0
    table.used -= 1


cdef inline int rebuild(PairTable* table, int bits) except -1 nogil:
    """Move the pairs to a new array of 2**bits slots."""
    cdef PairTable old = table[0]
    cdef Py_ssize_t i
    if <Py_ssize_t>(sizeof(Pair) << bits) > table.limit:
        with gil:
            raise MemoryError("the words hold too many distinct pairs")
    table.slots = <Pair*>new_hash_table(sizeof(Pair) << bits)
    table.capacity, table.bits = <Py_ssize_t>1 << bits, bits
    for i in range(old.capacity):
        if old.slots[i].key != 0:
            find(table, old.slots[i].key)[0] = old.slots[i]
    free_pairs(&old)
    return 0


cdef inline void clear_pairs(PairTable* table) noexcept nogil:
    memset(table.slots, 0, table.capacity * sizeof(Pair))
    table.used = 0


cdef inline void free_pairs(PairTable* table) noexcept nogil:
    free_hash_table(table.slots, table.capacity * sizeof(Pair))
