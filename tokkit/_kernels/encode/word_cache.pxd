# Remembers the ids of the words that an encoder has seen. When the cache is full, it is emptied.
#
# The entries lie in `pool` in the order that they came, so the common words share a few pages of
# memory. Two small tables find them. `recent_words` is direct-mapped, and knows some of the short
# words. `index` is a hash table, and knows all the words.

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from tokkit._kernels.encode.encoder cimport Word
from tokkit._kernels.common.native cimport (
    free_hash_table, free_table, neither_zero, new_hash_table, new_table,
)
from tokkit._kernels.common.word_keys cimport (
    BATCH_ROOM, RECENT_BITS, MAX_SHORT, Hasher, Key, hash_key, is_long, recent_slot, short_key,
)


cdef enum:
    MAX_LENGTH = 1024  # a longer word is not cached
    FIRST_SLOTS = 1 << 14
    MAX_SLOTS = 1 << 20
    # An entry's offset in the pool is counted in units of 8 bytes. A slot of `index` holds an
    # offset in its low bits, and some of the word's hash in the others.
    OFFSET_BITS = 23
    OFFSET_MASK = (1 << OFFSET_BITS) - 1
    POOL_BYTES = 8 << OFFSET_BITS  # all mapped at once; a page costs nothing until it is written
    # This leaves room for one more batch, since no entry takes as many as MAX_LENGTH units.
    POOL_FULL = (1 << OFFSET_BITS) - BATCH_ROOM * MAX_LENGTH


# A word and its ids. The entry at offset 0 is all zeros, and stands for a missing word.
cdef struct Entry:
    Key key
    int32_t count
    int32_t first_id  # the other ids follow, and after them a long word's length and bytes


cdef struct WordCache:
    Hasher hasher
    uint64_t* pool
    Py_ssize_t pool_size
    uint32_t* index
    Py_ssize_t capacity, used
    uint64_t recent_words[1 << RECENT_BITS]  # each is a `short_key`, or 0
    uint32_t recent_offsets[1 << RECENT_BITS]


cdef inline Entry* entry_at(const WordCache* cache, uint32_t offset) noexcept nogil:
    return <Entry*>(cache.pool + (offset & OFFSET_MASK))


cdef inline void make_recent(WordCache* cache, Key key, uint32_t offset) noexcept nogil:
    """Note a short, cached word. Any other clears the first slot, which saves a branch."""
    cdef uint64_t length = key.high >> 56
    length *= (length <= MAX_SHORT) & (offset != 0)
    cdef uint64_t word = short_key(&cache.hasher, <const uint8_t*>&key.low, length)
    cache.recent_words[recent_slot(word)] = word
    cache.recent_offsets[recent_slot(word)] = offset & OFFSET_MASK


cdef inline uint32_t* home(const WordCache* cache, uint64_t hashed) noexcept nogil:
    return cache.index + (hashed & (cache.capacity - 1))


cdef inline uint32_t* candidate(
    const WordCache* cache, uint32_t* slot, uint64_t hashed
) noexcept nogil:
    """Search from `slot` on, for the first slot that is unused or agrees with the hash."""
    while neither_zero(slot[0], (slot[0] ^ <uint32_t>(hashed >> 32)) >> OFFSET_BITS):
        slot = next_slot(cache, slot)
    return slot


cdef inline uint32_t* next_slot(const WordCache* cache, uint32_t* slot) noexcept nogil:
    return home(cache, slot + 1 - cache.index)


cdef inline uint32_t* find(
    const WordCache* cache, uint32_t* slot, uint64_t hashed, Key key, const Word* word
) noexcept nogil:
    """Search from `slot` on, for the word's slot or else an unused one, which holds 0."""
    cdef const Entry* entry
    cdef const int32_t* after_ids
    while True:
        slot = candidate(cache, slot, hashed)
        entry = entry_at(cache, slot[0])
        if entry.key.low == key.low and entry.key.high == key.high:
            after_ids = &entry.first_id + entry.count
            if not is_long(key) or (
                after_ids[0] == word.length and memcmp(after_ids + 1, word.text, word.length) == 0
            ):
                return slot
        elif slot[0] == 0:
            return slot
        slot = next_slot(cache, slot)


cdef inline void remember(
    WordCache* cache, uint32_t* slot, uint64_t hashed, Key key, const Word* word
) noexcept nogil:
    """Cache a word of up to MAX_LENGTH bytes, in an unused slot.

    This reads at least four ids from `word.ids`, even if the word has fewer.
    """
    cdef Entry* entry = entry_at(cache, cache.pool_size)
    cdef int32_t* ids = &entry.first_id
    entry.key, entry.count = key, word.count
    memcpy(ids, word.ids, 4 * sizeof(int32_t))
    if word.count > 4:
        memcpy(ids, word.ids, word.count * sizeof(int32_t))
    if is_long(key):
        ids[word.count] = word.length
        memcpy(ids + word.count + 1, word.text, word.length)
    slot[0] = <uint32_t>(hashed >> 32) & ~OFFSET_MASK | cache.pool_size
    cache.pool_size += units_of(entry)
    cache.used += 1


cdef inline Py_ssize_t units_of(const Entry* entry) noexcept nogil:
    cdef Py_ssize_t size = sizeof(Key) + 4 * (1 + entry.count)
    if is_long(entry.key):
        size += 4 + (&entry.first_id)[entry.count]
    return (size + 7) // 8


cdef inline int make_room(WordCache* cache, Py_ssize_t words) except -1 nogil:
    """Make room for up to BATCH_ROOM words. No slot or entry then moves until the next call."""
    if cache.pool_size > POOL_FULL or (cache.used + words) * 5 > MAX_SLOTS * 3:
        memset(cache.index, 0, cache.capacity * sizeof(uint32_t))
        memset(cache.recent_words, 0, sizeof(cache.recent_words))
        cache.used, cache.pool_size = 0, sizeof(Entry) // 8
    elif (cache.used + words) * 4 > cache.capacity and cache.capacity < MAX_SLOTS:
        grow(cache, 4 * cache.capacity)
    return 0


cdef inline int grow(WordCache* cache, Py_ssize_t capacity) except -1 nogil:
    cdef uint32_t* slot = <uint32_t*>new_hash_table(capacity * sizeof(uint32_t))
    cdef Py_ssize_t offset = sizeof(Entry) // 8
    cdef uint64_t hashed
    free_hash_table(cache.index, cache.capacity * sizeof(uint32_t))
    cache.index, cache.capacity = slot, capacity
    while offset < cache.pool_size:
        hashed = hash_key(&cache.hasher, entry_at(cache, offset).key)
        slot = home(cache, hashed)
        while slot[0]:
            slot = next_slot(cache, slot)
        slot[0] = <uint32_t>(hashed >> 32) & ~OFFSET_MASK | offset
        offset += units_of(entry_at(cache, offset))
    return 0


cdef inline int start_cache(WordCache* cache) except -1 nogil:
    cache.pool, cache.pool_size = <uint64_t*>new_table(POOL_BYTES), sizeof(Entry) // 8
    return grow(cache, FIRST_SLOTS)


cdef inline void free_cache(WordCache* cache) noexcept nogil:
    free_hash_table(cache.index, cache.capacity * sizeof(uint32_t))
    free_table(cache.pool, POOL_BYTES)
