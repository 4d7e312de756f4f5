# How the kernels read a block's words in batches, and turn each word into a hash key.
#
# Python has found the word starts: bit i of `starts` is set if a word starts at byte i.

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from tokkit._kernels.common.native cimport GOLDEN_RATIO, likely, lowest_bit, mix


cdef enum:
    BATCH = 1024  # how many words are hashed and prefetched before the first is looked up
    BATCH_ROOM = BATCH + 66  # a batch runs on to the end of a 64-bit element of `starts`
    MAX_SHORT = 7  # a *short* word fits in one 64-bit number, together with its length
    RECENT_BITS = 13  # a direct-mapped cache holds 2**RECENT_BITS recent short words
    MAX_INLINE = 15  # a word of more bytes is *long*, and does not fit in a key
    LONG_MARK = 255  # stands for the length in a long word's key
    # A gap is made of bytes that UTF-8 never uses, and marks a document's end, an added token or
    # a break. See _pretokenize/blocks.py.
    FIRST_GAP_BYTE = 0xF8
    BREAK = 0xFC
    DOCUMENT_END = 0xFF


# A word of up to MAX_INLINE bytes is its own key: its bytes, then zeros, then its length in the
# last byte. A long word's key has a hash in `low`. Only an unused slot has high == 0.
cdef struct Key:
    uint64_t low
    uint64_t high


cdef struct Hasher:
    Key seed
    Key masks[MAX_INLINE + 2]  # masks[n] keeps the first n of 16 bytes, or none of a long word
    uint64_t marks[MAX_INLINE + 2]  # marks[n] is the length as a key holds it, or 1 for a long word
    uint64_t shifts[MAX_SHORT + 2]  # times shifts[n], the first n of 8 bytes move to the end


# One batch of a block's words. `next_batch` moves it through the block.
cdef struct WordBatch:
    const uint64_t* starts
    Py_ssize_t size  # the length of the whole text
    Py_ssize_t next_element  # the index in `starts` where the next batch reads on
    Py_ssize_t count  # how many words this batch has; word i is text[edges[i]:edges[i + 1]]
    int64_t edges[BATCH_ROOM]


cdef inline void seed_hasher(Hasher* hasher, uint64_t low, uint64_t high) noexcept nogil:
    cdef int length, i
    hasher.seed = Key(low, high)
    for length in range(MAX_INLINE + 2):
        hasher.marks[length] = <uint64_t>length << 56 if length <= MAX_INLINE else 1
        for i in range(16):
            (<uint8_t*>&hasher.masks[length])[i] = 255 if i < length <= MAX_INLINE else 0
    for length in range(MAX_SHORT + 2):
        hasher.shifts[length] = <uint64_t>1 << 64 - 8 * length if 0 < length <= MAX_SHORT else 0


cdef inline uint64_t hash_key(const Hasher* hasher, Key key) noexcept nogil:
    return mix(key.low ^ hasher.seed.low, key.high ^ hasher.seed.high)


cdef inline uint64_t short_key(
    const Hasher* hasher, const uint8_t* word, uint64_t length
) noexcept nogil:
    """Pack a short word into one number: its length in the lowest byte, its bytes in the highest.

    This reads 8 bytes, however short the word is. A length of MAX_SHORT + 1 gives just that number,
    which is no word's key.
    """
    cdef uint64_t text
    memcpy(&text, word, 8)
    return text * hasher.shifts[length] + length


cdef inline Py_ssize_t recent_slot(uint64_t short_key) noexcept nogil:
    return (short_key * GOLDEN_RATIO) >> (64 - RECENT_BITS)


cdef inline bint is_long(Key key) noexcept nogil:
    return key.high >> 56 == LONG_MARK


cdef inline Key long_key(
    const Hasher* hasher, const uint8_t* word, Py_ssize_t length
) noexcept nogil:
    cdef Key part
    cdef uint64_t state = length
    cdef Py_ssize_t at = 0
    while at < length:
        memcpy(&part, word + min(at, length - 16), 16)
        part.high ^= state
        state = hash_key(hasher, part)
        at += 16
    return Key(state, <uint64_t>LONG_MARK << 56)


cdef inline Key inline_key(
    const Hasher* hasher, const uint8_t* word, Py_ssize_t length
) noexcept nogil:
    """The same as `make_key`, without a branch. This reads 16 bytes, however short the word is.

    Every long word gets one key that is no word's.
    """
    cdef uint64_t low, high, kept = min(length, MAX_INLINE + 1)
    memcpy(&low, word, 8)
    memcpy(&high, word + 8, 8)
    return Key(low & hasher.masks[kept].low, high & hasher.masks[kept].high | hasher.marks[kept])


cdef inline Key make_key(
    const Hasher* hasher, const uint8_t* word, Py_ssize_t length, const uint8_t* end
) noexcept nogil:
    """Make the key of a word of one byte or more. This may read past the word, up to `end`."""
    cdef uint64_t low, high
    cdef Key last
    if not likely(length <= MAX_INLINE):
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


cdef inline void start_batches(
    WordBatch* batch, Py_ssize_t size, const uint64_t* starts
) noexcept nogil:
    """`starts` must have a bit for each byte of the text."""
    batch.starts = starts
    batch.size = size
    batch.next_element = 0
    batch.count = 0
    batch.edges[0] = 0


cdef inline bint next_batch(WordBatch* batch) noexcept nogil:
    """Move on to the next words, if any are left. No word is empty, whatever the bits are."""
    cdef int64_t* edges = batch.edges
    cdef Py_ssize_t count = 0, base = batch.next_element * 64, size = batch.size
    cdef uint64_t bits
    edges[0] = edges[batch.count]
    while count < BATCH and base < size:
        bits = batch.starts[base >> 6]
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
    batch.next_element = base >> 6
    batch.count = count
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
