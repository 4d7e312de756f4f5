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

from tokkit._kernels.min_tree cimport MinTree, build_tree, least_key, refresh, tree_size
from tokkit._kernels.native cimport new_zeros
from tokkit._kernels.word_keys cimport Hasher, hash_key, make_key, seed_hasher


cdef enum:
    NO_TOKEN = -1


cdef struct Slot:
    uint32_t tag  # the hash's upper half, which rules most other tokens out without their bytes
    int32_t token  # NO_TOKEN if unused


# Finds a token by its bytes.
cdef struct Table:
    Hasher hasher
    const uint8_t* data
    const uint8_t* data_end
    const int64_t* offsets
    Slot* slots
    uint64_t mask  # the number of slots, less one
    int32_t* by_two_bytes  # about half of all look-ups are for two bytes, and need no hash


cdef struct Part:
    int32_t end
    int32_t previous  # where the part before it starts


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
    cdef uint64_t* keys = NULL
    table.slots, table.by_two_bytes = NULL, NULL
    try:
        fill_table(&table, text, edges)
        parts = <Part*>new_zeros(longest + 1, sizeof(Part))
        keys = <uint64_t*>new_zeros(tree_size(longest), sizeof(uint64_t))
        for i in range(count):
            PyErr_CheckSignals()
            find_last_pair(&table, i, parts, keys, &pairs[i, 0])
    finally:
        free(table.slots)
        free(table.by_two_bytes)
        free(parts)
        free(keys)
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
    cdef uint64_t hash
    while capacity < 2 * count:
        capacity *= 2
    seed_hasher(&table.hasher, fresh_seed(), fresh_seed())
    table.data, table.data_end, table.offsets = &data[0], &data[0] + data.shape[0], &offsets[0]
    table.slots, table.mask = <Slot*>new_zeros(capacity, sizeof(Slot)), capacity - 1
    table.by_two_bytes = <int32_t*>new_zeros(1 << 16, sizeof(int32_t))
    memset(table.slots, NO_TOKEN, capacity * sizeof(Slot))
    memset(table.by_two_bytes, NO_TOKEN, (1 << 16) * sizeof(int32_t))
    for i in range(count):
        token, length = table.data + offsets[i], offsets[i + 1] - offsets[i]
        if length == 2:
            table.by_two_bytes[token[0] << 8 | token[1]] = i
        elif length:
            hash = hash_of(table, token, length)
            slot_of(table, token, length, hash)[0] = Slot(hash >> 32, i)
    return 0


cdef inline uint64_t hash_of(const Table* table, const uint8_t* text, Py_ssize_t length) noexcept:
    return hash_key(&table.hasher, make_key(&table.hasher, text, length, table.data_end))


cdef inline Slot* slot_of(
    const Table* table, const uint8_t* text, Py_ssize_t length, uint64_t hash
) noexcept:
    """The slot of the token with these bytes, or else the unused slot where it would go."""
    cdef Slot* slot
    cdef const int64_t* edges
    cdef uint64_t at = hash
    while True:
        slot = &table.slots[at & table.mask]
        if slot.token == NO_TOKEN:
            return slot
        if slot.tag == hash >> 32:
            edges = table.offsets + slot.token
            if edges[1] - edges[0] == length and not memcmp(table.data + edges[0], text, length):
                return slot
        at += 1


cdef inline int32_t find_token(const Table* table, const uint8_t* text, Py_ssize_t length) noexcept:
    if length == 2:
        return table.by_two_bytes[text[0] << 8 | text[1]]
    return slot_of(table, text, length, hash_of(table, text, length)).token


cdef inline uint64_t join_key(
    const Table* table, const uint8_t* text, int32_t start, int32_t end
) noexcept:
    """Order the joins by rank, and then by place. UINT64_MAX is for bytes that are no token."""
    cdef int32_t token = find_token(table, text + start, end - start)
    return UINT64_MAX if token == NO_TOKEN else <uint64_t>token << 32 | start


cdef void find_last_pair(
    const Table* table, Py_ssize_t token, Part* parts, uint64_t* keys, int32_t* pair
) noexcept:
    """Join the token's bytes until two parts are left, and store those in `pair`.

    `parts[i]` is the part that starts at byte i, and `keys[i]` is for joining it with the next.
    """
    cdef const uint8_t* text = table.data + table.offsets[token]
    cdef int32_t size = table.offsets[token + 1] - table.offsets[token]
    cdef int32_t start, middle, end, before, left, right
    cdef MinTree tree
    if size < 2:
        return
    for start in range(size):
        parts[start] = Part(start + 1, start - 1)
        keys[start] = join_key(table, text, start, start + 2) if start < size - 1 else UINT64_MAX
    build_tree(&tree, keys, size)
    for _ in range(size - 2):
        if least_key(&tree) == UINT64_MAX:
            return
        start = <uint32_t>least_key(&tree)
        middle = parts[start].end
        end = parts[middle].end
        before = parts[start].previous if start else start
        parts[start].end, parts[end].previous = end, start
        keys[middle] = UINT64_MAX
        keys[start] = join_key(table, text, start, parts[end].end) if end < size else UINT64_MAX
        if start:
            keys[before] = join_key(table, text, before, end)
        refresh(&tree, before, start, middle)
    middle = parts[0].end
    left, right = find_token(table, text, middle), find_token(table, text + middle, size - middle)
    if left != NO_TOKEN and right != NO_TOKEN:
        pair[0], pair[1] = left, right
