# The ids of the words that an encoder has seen. When it is full it is emptied.
#
# Entries lie in the order that they came, so the common words share few pages. Two small tables
# find them: `recent` is direct-mapped and knows some short words, and `index` knows all.

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from tokkit._kernels.encoder cimport Word
from tokkit._kernels.native cimport free_table, neither_zero, new_table
from tokkit._kernels.word_keys cimport (
    BATCH_ROOM, RECENT_BITS, SHORT, Hasher, Key, hash_key, is_long, recent_slot, short_key,
)


cdef enum:
    MAX_LENGTH = 1024  # of a word that is kept
    FIRST_SLOTS = 1 << 14
    MAX_SLOTS = 1 << 20
    # A place counts units of 8 bytes. In `index`, the bits above it are more of the word's hash.
    PLACE_BITS = 23
    PLACE_MASK = (1 << PLACE_BITS) - 1
    POOL_BYTES = 8 << PLACE_BITS  # are mapped at once, and cost nothing until they are written
    # Leaves room for a batch. The longest word's entry takes under a unit for each of its bytes.
    FULL = (1 << PLACE_BITS) - BATCH_ROOM * MAX_LENGTH


# The one at place 0 is all zeros, and stands for no word.
cdef struct Entry:
    Key key
    int32_t count
    int32_t first_id  # the others follow; and for a long word, its length and its bytes


cdef struct WordCache:
    Hasher hasher
    uint64_t* pool
    Py_ssize_t pool_size
    uint32_t* index
    Py_ssize_t capacity, used
    uint64_t recent_words[1 << RECENT_BITS]  # each a `short_key`, or 0
    uint32_t recent_places[1 << RECENT_BITS]


cdef inline Entry* entry_at(const WordCache* cache, uint32_t place) noexcept nogil:
    return <Entry*>(cache.pool + (place & PLACE_MASK))


cdef inline void make_recent(WordCache* cache, Key key, uint32_t place) noexcept nogil:
    """A longer word only clears the first slot, which is cheaper than a branch."""
    cdef uint64_t length = key.high >> 56
    length *= (length <= SHORT) & (place != 0)
    cdef uint64_t word = short_key(&cache.hasher, <const uint8_t*>&key.low, length)
    cache.recent_words[recent_slot(word)] = word
    cache.recent_places[recent_slot(word)] = place & PLACE_MASK


cdef inline uint32_t* home(const WordCache* cache, uint64_t hashed) noexcept nogil:
    return cache.index + (hashed & (cache.capacity - 1))


cdef inline uint32_t* candidate(
    const WordCache* cache, uint32_t* slot, uint64_t hashed
) noexcept nogil:
    """From `slot` on, the first that is unused or agrees with the hash."""
    while neither_zero(slot[0], (slot[0] ^ <uint32_t>(hashed >> 32)) >> PLACE_BITS):
        slot = next_slot(cache, slot)
    return slot


cdef inline uint32_t* next_slot(const WordCache* cache, uint32_t* slot) noexcept nogil:
    return home(cache, slot + 1 - cache.index)


cdef inline uint32_t* find(
    const WordCache* cache, uint32_t* slot, uint64_t hashed, Key key, const Word* word
) noexcept nogil:
    """From `slot` on: the word's slot, or an unused one, which holds 0."""
    cdef const Entry* entry
    cdef const int32_t* spelling
    while True:
        slot = candidate(cache, slot, hashed)
        entry = entry_at(cache, slot[0])
        if entry.key.low == key.low and entry.key.high == key.high:
            spelling = &entry.first_id + entry.count
            if not is_long(key) or (
                spelling[0] == word.length and memcmp(spelling + 1, word.text, word.length) == 0
            ):
                return slot
        elif slot[0] == 0:
            return slot
        slot = next_slot(cache, slot)


cdef inline void remember(
    WordCache* cache, uint32_t* slot, uint64_t hashed, Key key, const Word* word
) noexcept nogil:
    """Put a word of up to MAX_LENGTH bytes in an unused slot. Four ids can be read from it."""
    cdef Entry* entry = entry_at(cache, cache.pool_size)
    cdef int32_t* ids = &entry.first_id
    entry.key, entry.count = key, word.count
    memcpy(ids, word.ids, 4 * sizeof(int32_t))
    if word.count > 4:
        memcpy(ids, word.ids, word.count * sizeof(int32_t))
    if is_long(key):
        ids[word.count] = word.length
        memcpy(ids + word.count + 1, word.text, word.length)
    slot[0] = <uint32_t>(hashed >> 32) & ~PLACE_MASK | cache.pool_size
    cache.pool_size += units_of(entry)
    cache.used += 1


cdef inline Py_ssize_t units_of(const Entry* entry) noexcept nogil:
    cdef Py_ssize_t size = sizeof(Key) + 4 * (1 + entry.count)
    if is_long(entry.key):
        size += 4 + (&entry.first_id)[entry.count]
    return (size + 7) // 8


cdef inline int make_room(WordCache* cache, Py_ssize_t words) except -1 nogil:
    """For up to BATCH_ROOM words. Slots and entries stay where they are until the next call."""
    if cache.pool_size > FULL or (cache.used + words) * 5 > MAX_SLOTS * 3:
        memset(cache.index, 0, cache.capacity * sizeof(uint32_t))
        memset(cache.recent_words, 0, sizeof(cache.recent_words))
        cache.used, cache.pool_size = 0, sizeof(Entry) // 8
    elif (cache.used + words) * 4 > cache.capacity and cache.capacity < MAX_SLOTS:
        grow(cache, 4 * cache.capacity)
    return 0


cdef inline int grow(WordCache* cache, Py_ssize_t capacity) except -1 nogil:
    cdef uint32_t* slot = <uint32_t*>new_table(capacity * sizeof(uint32_t))
    cdef Py_ssize_t place = sizeof(Entry) // 8
    cdef uint64_t hashed
    free_table(cache.index, cache.capacity * sizeof(uint32_t))
    cache.index, cache.capacity = slot, capacity
    while place < cache.pool_size:
        hashed = hash_key(&cache.hasher, entry_at(cache, place).key)
        slot = home(cache, hashed)
        while slot[0]:
            slot = next_slot(cache, slot)
        slot[0] = <uint32_t>(hashed >> 32) & ~PLACE_MASK | place
        place += units_of(entry_at(cache, place))
    return 0


cdef inline int start_cache(WordCache* cache) except -1 nogil:
    cache.pool, cache.pool_size = <uint64_t*>new_table(POOL_BYTES), sizeof(Entry) // 8
    return grow(cache, FIRST_SLOTS)


cdef inline void free_cache(WordCache* cache) noexcept nogil:
    free_table(cache.index, cache.capacity * sizeof(uint32_t))
    free_table(cache.pool, POOL_BYTES)
