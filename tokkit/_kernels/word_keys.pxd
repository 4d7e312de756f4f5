# How the kernels walk over a block's words and turn each into a hash key.
#
# Python has decided where words start: bit i of `starts` is set if one starts at byte i.

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from tokkit._kernels.native cimport GOLDEN_RATIO, likely, lowest_bit, mix


cdef enum:
    BATCH = 1024  # words that are hashed and prefetched before the first is looked up
    BATCH_ROOM = BATCH + 66  # a batch runs on to the end of a 64-bit stretch of `starts`
    SHORT = 7  # the longest word that fits in one number with its length
    RECENT_BITS = 13  # each kernel has a direct-mapped cache of 2**RECENT_BITS such words
    INLINE = 15  # the longest word that fits in a key
    LONG = 255  # stands for the length in the key of a longer word
    # Bytes that UTF-8 never uses mark what is not text. See _block.py.
    FIRST_GAP_BYTE = 0xF8
    DOCUMENT_END = 0xFF


# A word of up to INLINE bytes is its own key: its bytes, zeros, and its length in the last byte.
# A long word's key has a hash in `low`. No key has high == 0, which marks an empty slot.
cdef struct Key:
    uint64_t low
    uint64_t high


cdef struct Hasher:
    Key seed
    Key masks[INLINE + 1]  # masks[n] keeps the first n of 16 bytes
    uint64_t lifts[SHORT + 2]  # multiplying by lifts[n] moves the first n of 8 bytes to the end


cdef struct Walk:
    const uint64_t* starts
    Py_ssize_t size  # of the text
    Py_ssize_t stretch  # the next element of `starts` to read
    Py_ssize_t count  # words in this batch; word i is text[edges[i]:edges[i + 1]]
    int64_t edges[BATCH_ROOM]


cdef inline void seed_hasher(Hasher* hasher, uint64_t low, uint64_t high) noexcept nogil:
    cdef int length, i
    hasher.seed = Key(low, high)
    for length in range(INLINE + 1):
        for i in range(16):
            (<uint8_t*>&hasher.masks[length])[i] = 255 if i < length else 0
    for length in range(SHORT + 2):
        hasher.lifts[length] = <uint64_t>1 << 64 - 8 * length if 0 < length <= SHORT else 0


cdef inline uint64_t hash_key(const Hasher* hasher, Key key) noexcept nogil:
    return mix(key.low ^ hasher.seed.low, key.high ^ hasher.seed.high)


cdef inline uint64_t short_key(
    const Hasher* hasher, const uint8_t* word, uint64_t length
) noexcept nogil:
    """Its length, zeros, and its bytes; or SHORT + 1, given that length. It reads 8 bytes."""
    cdef uint64_t text
    memcpy(&text, word, 8)
    return text * hasher.lifts[length] + length


cdef inline Py_ssize_t recent_slot(uint64_t short_key) noexcept nogil:
    return (short_key * GOLDEN_RATIO) >> (64 - RECENT_BITS)


cdef inline bint is_long(Key key) noexcept nogil:
    return key.high >> 56 == LONG


cdef inline Key long_key(
    const Hasher* hasher, const uint8_t* word, Py_ssize_t length
) noexcept nogil:
    cdef Key piece
    cdef uint64_t state = length
    cdef Py_ssize_t at = 0
    while at < length:
        memcpy(&piece, word + min(at, length - 16), 16)
        piece.high ^= state
        state = hash_key(hasher, piece)
        at += 16
    return Key(state, <uint64_t>LONG << 56)


cdef inline Key make_key(
    const Hasher* hasher, const uint8_t* word, Py_ssize_t length, const uint8_t* end
) noexcept nogil:
    """The key of a word of one byte or more. Memory may be read up to `end`."""
    cdef uint64_t low, high
    cdef Key last
    if not likely(length <= INLINE):
        return long_key(hasher, word, length)
    if likely(end - word >= 16):
        memcpy(&low, word, 8)
        memcpy(&high, word + 8, 8)
    else:
        last = Key(0, 0)
        memcpy(&last, word, length)
        low, high = last.low, last.high
    return Key(
        low & hasher.masks[length].low,
        (high & hasher.masks[length].high) | (<uint64_t>length << 56),
    )


cdef inline int check_starts(Py_ssize_t size, const uint64_t[::1] starts) except -1:
    if starts.shape[0] * 64 < size:
        raise ValueError("starts must have a bit for each byte of the text")
    return 0


cdef inline int start_walk(Walk* walk, Py_ssize_t size, const uint64_t[::1] starts) except -1:
    check_starts(size, starts)
    walk.starts = &starts[0]
    walk.size = size
    walk.stretch = 0
    walk.count = 0
    walk.edges[0] = 0
    return 0


cdef inline bint next_batch(Walk* walk) noexcept nogil:
    """Move on to the next words, if any are left. No word is empty, whatever the bits are."""
    cdef int64_t* edges = walk.edges
    cdef Py_ssize_t count = 0, base = walk.stretch * 64, size = walk.size
    cdef uint64_t bits
    edges[0] = edges[walk.count]
    while count < BATCH and base < size:
        bits = walk.starts[base >> 6]
        if base == 0:
            bits &= ~<uint64_t>1
        if size - base < 64:
            bits &= (<uint64_t>1 << (size - base)) - 1
        while bits:
            count += 1
            edges[count] = base + lowest_bit(bits)
            bits &= bits - 1
        base += 64
    if base >= size and edges[count] < size:
        count += 1
        edges[count] = size
    walk.stretch = base >> 6
    walk.count = count
    return count > 0


cdef inline int check_offsets(const int64_t[::1] offsets, Py_ssize_t size) except -1:
    """Refuse offsets that don't cut `size` items into words of one item or more."""
    cdef Py_ssize_t i, count = offsets.shape[0] - 1
    if count < 0 or offsets[0] != 0 or offsets[count] != size:
        raise ValueError("offsets must run from 0 to the length of the data")
    for i in range(count):
        if offsets[i] >= offsets[i + 1]:
            raise ValueError("offsets must increase")
    return 0
