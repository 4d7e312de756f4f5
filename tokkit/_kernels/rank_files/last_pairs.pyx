"""Finds the merges of a rank file: for each token, the two tokens that tiktoken joins last.

tiktoken starts from single bytes. It joins the two neighbours that spell the token of lowest rank,
the leftmost first, until no two neighbours spell a token. With the tokens `bc`, `ab` and `abc` in
that order, `a b c` becomes `a bc` and then `abc`. So the last pair of `abc` is `a` and `bc`.

A *part* is a run of a token's bytes that have been joined so far. Parts are looked up by their
bytes and not by their ids, because a rank file may lack some single bytes.
"""

import numpy as np

from tokkit._runtime.randomness import fresh_seed

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport INT32_MAX, UINT64_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcmp, memset

from tokkit._kernels.common.min_tree cimport MinTree, build_tree, least_key, refresh, tree_size
from tokkit._kernels.common.native cimport free_table, new_table, new_zeros, prefetch
from tokkit._kernels.common.word_keys cimport Hasher, Key, hash_key, is_long, make_key, seed_hasher


cdef enum:
    NO_TOKEN = -1


cdef struct Slot:
    Key key  # all zeros if the slot is unused
    int32_t token


# Finds a token by its bytes.
cdef struct Table:
    Hasher hasher
    const uint8_t* data
    const uint8_t* data_end
    const int64_t* offsets
    Slot* slots
    uint64_t mask  # the number of slots, less one
    int32_t[256] by_one_byte
    int32_t* by_two_bytes  # about half of all look-ups are for two bytes, and need no hash


cdef struct Part:
    int32_t token  # NO_TOKEN for a single byte that the file lacks
    int32_t end
    int32_t previous  # where the part before it starts


# The bytes of two neighbouring parts, while they are being looked up.
cdef struct Join:
    Key key
    int32_t start, end


def last_pairs(data not None, offsets not None):
    """Return a row `(left, right)` for each token, or `(-1, -1)` if no two tokens make it.

    The bytes of token i are `data[offsets[i]:offsets[i + 1]]`, and i is its rank.
    """
    # The arrays are copied, so that nobody can change them after they are checked.
    cdef const uint8_t[::1] text = np.array(data)
    cdef const int64_t[::1] edges = np.array(offsets)
    cdef Py_ssize_t i, count = edges.shape[0] - 1, longest = longest_token(edges, text.shape[0])
    result = np.full((count, 2), NO_TOKEN, np.int32)
    cdef int32_t[:, ::1] pairs = result
    cdef Table table
    cdef Part* parts = NULL
    cdef uint64_t* joins = NULL
    memset(&table, 0, sizeof(Table))
    try:
        fill_table(&table, text, edges)
        parts = <Part*>new_zeros(longest + 1, sizeof(Part))
        joins = <uint64_t*>new_zeros(tree_size(longest), sizeof(uint64_t))
        for i in range(count):
            PyErr_CheckSignals()
            find_last_pair(&table, i, parts, joins, &pairs[i, 0])
    finally:
        free_table(table.slots, (table.mask + 1) * sizeof(Slot))
        free(table.by_two_bytes)
        free(parts)
        free(joins)
    return result


cdef Py_ssize_t longest_token(const int64_t[::1] offsets, Py_ssize_t size) except -1:
    """This also checks the offsets. A token may be empty."""
    cdef Py_ssize_t i, longest = 0, count = offsets.shape[0] - 1
    if count < 0 or offsets[0] != 0 or offsets[count] != size:
        raise ValueError("offsets must run from 0 to the length of the data")
    if max(count, size) >= INT32_MAX:
        raise OverflowError("there must be fewer than 2**31 - 1 tokens, and as few bytes")
    for i in range(count):
        if offsets[i] > offsets[i + 1]:
            raise ValueError("offsets must not decrease")
        longest = max(longest, offsets[i + 1] - offsets[i])
    return longest


cdef int fill_table(Table* table, const uint8_t[::1] data, const int64_t[::1] offsets) except -1:
    cdef Py_ssize_t i, length, count = offsets.shape[0] - 1, capacity = 2
    cdef const uint8_t* token
    cdef Key key
    cdef Slot* slot
    while capacity < 2 * count:
        capacity *= 2
    seed_hasher(&table.hasher, fresh_seed(), fresh_seed())
    table.data, table.data_end, table.offsets = &data[0], &data[0] + data.shape[0], &offsets[0]
    table.slots, table.mask = <Slot*>new_table(capacity * sizeof(Slot)), capacity - 1
    table.by_two_bytes = <int32_t*>new_zeros(1 << 16, sizeof(int32_t))
    memset(table.by_one_byte, NO_TOKEN, sizeof(table.by_one_byte))
    memset(table.by_two_bytes, NO_TOKEN, (1 << 16) * sizeof(int32_t))
    for i in range(count):
        token, length = table.data + offsets[i], offsets[i + 1] - offsets[i]
        if length == 1:
            table.by_one_byte[token[0]] = i
        elif length == 2:
            table.by_two_bytes[token[0] << 8 | token[1]] = i
        elif length:
            key = make_key(&table.hasher, token, length, table.data_end)
            slot = slot_of(table, key, token, length)
            slot.key, slot.token = key, i
    return 0


cdef inline Slot* slot_of(
    const Table* table, Key key, const uint8_t* text, Py_ssize_t length
) noexcept:
    """The slot of the token with these bytes, or else the unused slot where it would go."""
    cdef Slot* slot
    cdef const int64_t* edges
    cdef uint64_t at = hash_key(&table.hasher, key)
    while True:
        slot = &table.slots[at & table.mask]
        if slot.key.low == key.low and slot.key.high == key.high:
            if not is_long(key):
                return slot
            edges = table.offsets + slot.token
            if edges[1] - edges[0] == length and not memcmp(table.data + edges[0], text, length):
                return slot
        elif not slot.key.high:
            return slot
        at += 1


cdef inline uint64_t join_rank(int32_t token, int32_t start) noexcept:
    """Order the joins by the token that they make, and then by place. UINT64_MAX is no join."""
    return UINT64_MAX if token == NO_TOKEN else <uint64_t>token << 32 | start


cdef inline void start_join(
    const Table* table, Join* join, const uint8_t* text, int32_t start, int32_t end
) noexcept:
    """Prefetch the slot for a join of three bytes or more."""
    join.key = make_key(&table.hasher, text + start, end - start, table.data_end)
    join.start, join.end = start, end
    prefetch(&table.slots[hash_key(&table.hasher, join.key) & table.mask])


cdef inline uint64_t finish_join(
    const Table* table, const Join* join, const uint8_t* text
) noexcept:
    cdef const Slot* slot = slot_of(table, join.key, text + join.start, join.end - join.start)
    return join_rank(slot.token if slot.key.high else NO_TOKEN, join.start)


cdef void find_last_pair(
    const Table* table, Py_ssize_t token, Part* parts, uint64_t* joins, int32_t* pair
) noexcept:
    """Join the token's bytes until two parts are left, and store those in `pair`.

    `parts[i]` is the part that starts at byte i, and `joins[i]` ranks its join with the next.
    """
    cdef const uint8_t* text = table.data + table.offsets[token]
    cdef int32_t size = table.offsets[token + 1] - table.offsets[token]
    cdef int32_t start, middle, end, before, remaining
    cdef Join left, right
    cdef MinTree tree
    memset(&left, 0, sizeof(Join))  # or the compiler warns that these may be unset
    right = left
    if size < 2:
        return
    for start in range(size):
        parts[start] = Part(table.by_one_byte[text[start]], start + 1, start - 1)
    for start in range(size - 1):
        joins[start] = join_rank(table.by_two_bytes[text[start] << 8 | text[start + 1]], start)
    joins[size - 1] = UINT64_MAX
    build_tree(&tree, joins, size)
    for remaining in range(size - 1, 1, -1):
        if least_key(&tree) == UINT64_MAX:
            return
        start = <uint32_t>least_key(&tree)
        middle = parts[start].end
        end = parts[middle].end
        parts[start].token, parts[start].end, parts[end].previous = joins[start] >> 32, end, start
        if remaining == 2:
            break
        before = parts[start].previous if start else start
        if start:
            start_join(table, &left, text, before, end)
        if end < size:
            start_join(table, &right, text, start, parts[end].end)
        if start:
            joins[before] = finish_join(table, &left, text)
        joins[start] = finish_join(table, &right, text) if end < size else UINT64_MAX
        joins[middle] = UINT64_MAX
        refresh(&tree, before, start, middle)
    if parts[0].token != NO_TOKEN and parts[parts[0].end].token != NO_TOKEN:
        pair[0], pair[1] = parts[0].token, parts[parts[0].end].token
