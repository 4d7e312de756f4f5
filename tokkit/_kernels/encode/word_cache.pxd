# Remembers the ids of the words that an encoder has seen, in bounded memory.
#
# A word's hash picks a bucket of two entries, which is one line of the processor's cache. A new
# word takes the second entry, unless the first is unused. It moves to the first when it is seen
# again. So words that occur once only replace each other, and however many of them there are, the
# common words stay. Forgetting a word costs time, and never changes an id.
#
# Most words have their bytes and their ids in the entry itself. The others keep them in `pool`.

from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from tokkit._kernels.common.native cimport free_table, new_table
from tokkit._kernels.common.word_keys cimport BATCH_ROOM, Hasher, Key, hash_key, is_long
from tokkit._kernels.encode.encoder cimport Word


cdef enum:
    MAX_LENGTH = 1024  # a longer word is not cached
    INLINE_IDS = 4
    # The highest four bits of an entry's key are free, unless its word is long. They hold the
    # number of ids, or else POOLED. A long word's key has that bit set too.
    COUNT_SHIFT = 60
    POOLED = 8
    FIRST_BUCKETS = 1 << 13
    MAX_BUCKETS = 1 << 19
    # The table and the pool are each mapped at once. A page costs nothing until it is written.
    POOL_SIZE = 1 << 23
    POOL_FULL = POOL_SIZE - BATCH_ROOM * 2 * MAX_LENGTH  # This leaves room for one more batch.


cdef struct Entry:
    Key key  # all zeros if unused
    # The ids. For a pooled word: their offset in the pool, their number, and the word's length.
    # In the pool, a long word's bytes follow its ids.
    int32_t ids[INLINE_IDS]


cdef struct WordCache:
    Hasher hasher
    Entry* entries
    Py_ssize_t buckets, added  # `added` counts the words that have been remembered
    int32_t* pool
    Py_ssize_t pool_size


cdef inline Entry* bucket_of(const WordCache* cache, Key key) noexcept nogil:
    return cache.entries + 2 * (hash_key(&cache.hasher, key) & (cache.buckets - 1))


cdef inline Key key_of(const Entry* entry) noexcept nogil:
    cdef Key key = entry.key
    key.high &= ~(<uint64_t>(0 if is_long(key) else 15) << COUNT_SHIFT)
    return key


cdef inline bint has_key(const Entry* entry, Key key) noexcept nogil:
    return (entry.key.low == key.low) & (key_of(entry).high == key.high)


cdef inline bint is_pooled(const Entry* entry) noexcept nogil:
    return entry.key.high >> COUNT_SHIFT >= POOLED


cdef inline uint64_t inline_count(const Entry* entry, Key key) noexcept nogil:
    """The number of ids if the entry holds the key and the ids, and else more than INLINE_IDS.

    Where the keys agree, only the count is left of their difference, so this needs no branch.
    """
    cdef uint64_t high = entry.key.high ^ key.high
    return high >> COUNT_SHIFT | POOLED * ((entry.key.low ^ key.low | high << 4) != 0)


cdef inline bint promote(Entry* bucket, Key key) noexcept nogil:
    """Return whether the bucket has the key. If so, it is now in the first entry."""
    if has_key(bucket + 1, key):
        bucket[0], bucket[1] = bucket[1], bucket[0]
    return has_key(bucket, key)


cdef inline bint is_entry_of(
    const WordCache* cache, const Entry* entry, const Word* word
) noexcept nogil:
    """A long word's key is only a hash, so its bytes must be compared too."""
    return not is_long(entry.key) or (
        entry.ids[2] == word.length
        and memcmp(cache.pool + entry.ids[0] + entry.ids[1], word.text, word.length) == 0
    )


cdef inline void remember(
    WordCache* cache, Entry* bucket, Key key, const Word* word
) noexcept nogil:
    """Cache a word of up to MAX_LENGTH bytes. This reads at least INLINE_IDS of its ids."""
    cdef Entry* entry = bucket + (bucket.key.high != 0 and not has_key(bucket, key))
    cdef int32_t* pooled = cache.pool + cache.pool_size
    entry.key = key
    cache.added += 1
    if word.count <= INLINE_IDS and not is_long(key):
        entry.key.high |= <uint64_t>word.count << COUNT_SHIFT
        memcpy(entry.ids, word.ids, sizeof(entry.ids))
        return
    entry.key.high |= <uint64_t>POOLED << COUNT_SHIFT
    entry.ids[0], entry.ids[1], entry.ids[2] = cache.pool_size, word.count, word.length
    memcpy(pooled, word.ids, word.count * sizeof(int32_t))
    cache.pool_size += word.count
    if is_long(key):
        memcpy(pooled + word.count, word.text, word.length)
        cache.pool_size += (word.length + 3) // 4


cdef inline void make_room(WordCache* cache) noexcept nogil:
    """Make room for a batch of words. No bucket or pooled id then moves until the next call."""
    cdef Py_ssize_t i
    if cache.pool_size > POOL_FULL:
        for i in range(2 * cache.buckets):
            if is_pooled(&cache.entries[i]):
                memset(&cache.entries[i], 0, sizeof(Entry))
        cache.pool_size = 0
    if cache.added > 2 * cache.buckets and cache.buckets < MAX_BUCKETS:
        double_buckets(cache)


cdef inline void double_buckets(WordCache* cache) noexcept nogil:
    """Each word stays in its bucket, or moves to the same place in the table's new half."""
    cdef Entry[2] old
    cdef Entry* bucket
    cdef Py_ssize_t i, half = cache.buckets
    cdef int way
    cache.buckets *= 2
    for i in range(half):
        memcpy(old, cache.entries + 2 * i, sizeof(old))
        memset(cache.entries + 2 * i, 0, sizeof(old))
        memset(cache.entries + 2 * (half + i), 0, sizeof(old))
        for way in range(2):
            if old[way].key.high:
                bucket = bucket_of(cache, key_of(&old[way]))
                bucket[bucket.key.high != 0] = old[way]


cdef inline int start_cache(WordCache* cache) except -1 nogil:
    cache.entries = <Entry*>new_table(2 * MAX_BUCKETS * sizeof(Entry))
    cache.pool = <int32_t*>new_table(POOL_SIZE * sizeof(int32_t))
    cache.buckets = FIRST_BUCKETS
    cache.entries.key.high = 0  # See `new_hash_table` for why a page is written before it is read.
    return 0


cdef inline void free_cache(WordCache* cache) noexcept nogil:
    free_table(cache.entries, 2 * MAX_BUCKETS * sizeof(Entry))
    free_table(cache.pool, POOL_SIZE * sizeof(int32_t))
