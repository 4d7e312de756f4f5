"""Counts words in an open-addressing hash table, with no Python object per word.

A word takes one of three ways:

- Many words are one byte long. Those are counted in a plain array.
- Most others are short, and were seen a moment ago. Those are counted in a small direct-mapped
  cache, without a branch.
- The rest are queued for the large table, as are the words that the cache evicts. Their slots are
  prefetched at once, but used only after the next batch of text, so nothing waits for memory.
"""

import numpy as np

from tokkit._runtime.randomness import fresh_seed

cimport cython
from libc.stdint cimport INT64_MAX, int64_t, uint8_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcmp, memcpy

from tokkit._kernels.common.dropout cimport scramble
from tokkit._kernels.common.native cimport (
    free_hash_table, likely, lowest_bit, new_hash_table, prefetch, reserve,
)
from tokkit._kernels.common.word_keys cimport (
    BATCH, FIRST_GAP_BYTE, LONG_MARK, RECENT_BITS, Hasher, Key, check_offsets, check_starts,
    hash_key, is_long, make_key, recent_slot, seed_hasher, short_key,
)


# For a long word, the low 56 bits of key.high say where the arena holds its length and bytes.
cdef struct Slot:
    Key key
    int64_t count


cdef struct Queued:
    Key key
    Slot* home
    const uint8_t* word
    int64_t length
    int64_t count


cdef enum:
    # Text is read in windows of 56 bytes. A short word that starts in a window ends within 64
    # bytes, so one 64-bit number holds all the word starts that a window needs.
    WINDOW = 56
    WINDOWS = 36
    TEXT_BATCH = WINDOWS * WINDOW  # a batch has this many bytes, and so at most this many words
    LEAST_SLOTS = 1 << 14

MAX_RANGES = LEAST_SLOTS

cdef extern from *:
    const uint64_t LOW_56_BITS "(UINT64_MAX >> 8)"


cdef inline Py_ssize_t word_end(
    const uint64_t* starts, Py_ssize_t at, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t base = at - (at & 63)
    cdef uint64_t bits = starts[base >> 6] & (~<uint64_t>1 << (at & 63))
    while not bits:
        base += 64
        if base >= size:
            return size
        bits = starts[base >> 6]
    return min(base + lowest_bit(bits), size)


cdef inline uint64_t last_starts(
    const uint64_t* starts, Py_ssize_t first, Py_ssize_t size
) noexcept nogil:
    """Read the word starts of a window near the end of the text, one bit at a time."""
    cdef uint64_t bits = first == 0
    cdef Py_ssize_t at
    for at in range(first, min(first + WINDOW, size)):
        bits |= (starts[at >> 6] >> (at & 63) & 1) << (at - first)
    return bits


cdef inline Py_ssize_t full_slots(
    const Slot* slots, const uint8_t* arena, const Slot** found
) noexcept nogil:
    """Collect those of the next BATCH slots that hold a word, and return how many they are.

    The bytes of the long words are prefetched.
    """
    cdef Py_ssize_t i, count = 0
    for i in range(BATCH):
        found[count] = slots + i
        count += slots[i].key.high != 0
    for i in range(count):
        prefetch(arena + (found[i].key.high & LOW_56_BITS) * is_long(found[i].key))
    return count


cdef inline bint is_too_full(Py_ssize_t words, Py_ssize_t capacity) noexcept nogil:
    return words > capacity // 10 * 7


@cython.final
cdef class WordTable:
    """A count for each distinct word. One thread at a time may use a table.

    With `for_merging`, `add_text` may skip words of one byte, which hold no pair.

    The words lie in the order of their hashes, but for probing. So tables with the same `seed` have
    the same words in each *range* of hashes, and threads can add up the ranges side by side.
    """

    cdef Hasher hasher
    cdef bint for_merging
    cdef Slot* slots
    cdef Py_ssize_t capacity  # a power of two
    cdef int shift  # takes a hash to its home slot
    cdef uint8_t* arena  # the lengths and bytes of the long words
    cdef Py_ssize_t arena_size, arena_capacity
    cdef int64_t single_bytes[256]
    cdef uint64_t recent_words[1 << RECENT_BITS]  # each is a `short_key`
    cdef int64_t recent_counts[1 << RECENT_BITS]  # these are not yet in the large table
    cdef Queued queue[TEXT_BATCH]
    cdef Py_ssize_t queued
    cdef bint is_flushed  # whether the large table has all the counts
    cdef readonly Py_ssize_t distinct_words, distinct_bytes

    def __cinit__(self, bint for_merging=False, seed=None, Py_ssize_t words=0):
        """The table starts with room for so many `words`."""
        self.for_merging, self.is_flushed = for_merging, True
        # With a random seed, nobody can craft an input that collides.
        seed = fresh_seed() if seed is None else seed
        seed_hasher(&self.hasher, seed, scramble(seed))
        cdef Py_ssize_t capacity = LEAST_SLOTS
        while capacity < 1LL << 50 and is_too_full(words, capacity):
            capacity *= 2
        self.resize(capacity)

    def __dealloc__(self):
        free_hash_table(self.slots, self.capacity * sizeof(Slot))
        free(self.arena)

    def add_text(self, const uint8_t[::1] text not None, const uint64_t[::1] starts not None):
        """Count a block's words, given a set bit at the start of each. Gaps are left out."""
        cdef Py_ssize_t size = text.shape[0], first = 0
        check_starts(size, starts)
        self.is_flushed = False
        with nogil:
            for first in range((size + TEXT_BATCH - 1) // TEXT_BATCH):
                self.add_batch(&text[0], size, &starts[0], first * TEXT_BATCH)
            self.add_queued()

    def add_words(
        self,
        const uint8_t[::1] data not None,
        const int64_t[::1] offsets not None,
        const int64_t[::1] counts not None,
    ):
        """Add `counts[i]` to the word `data[offsets[i]:offsets[i + 1]]`, for each i."""
        cdef Py_ssize_t first = 0, total = counts.shape[0], i
        cdef const uint8_t* end = &data[0] + data.shape[0]
        check_offsets(offsets, data.shape[0])
        if offsets.shape[0] != total + 1 or np.min(counts, initial=1) < 1:
            raise ValueError("each word needs a count of 1 or more")
        with nogil:
            while first < total:
                self.start_queue(BATCH)
                for i in range(first, min(first + BATCH, total)):
                    self.enqueue_word(
                        &data[offsets[i]], offsets[i + 1] - offsets[i], end, counts[i]
                    )
                first += BATCH
            self.add_queued()

    def flush(self):
        """Move the counts of single bytes and recent words to the large table."""
        if not self.is_flushed:
            with nogil:
                self.add_recent()
            self.is_flushed = True

    def take_from(self, WordTable other not None, Py_ssize_t number=0, Py_ssize_t ranges=1):
        """Add one of so many ranges of another table. Once that is flushed, threads may share it.

        This table needs a seed of its own. With the other's, the words would pile up in one corner.
        """
        cdef Py_ssize_t first, stop, i
        cdef int64_t length
        cdef const uint8_t* word
        cdef const Slot* batch
        cdef const Slot* found[BATCH + 1]
        if other is self or not 0 <= number < ranges <= LEAST_SLOTS or ranges & (ranges - 1):
            raise ValueError("a table takes from another table, in a power of two of ranges")
        other.flush()
        # A word's range is given by the top bits of its hash, like its home slot. Probing may have
        # moved it on beyond the range's slots, but not beyond an unused one.
        cdef int shift = 63 - lowest_bit(ranges)
        first = other.capacity // ranges * number // BATCH * BATCH
        stop = other.capacity // ranges * (number + 1)
        while stop < first + other.capacity and other.slots[stop % other.capacity].key.high != 0:
            stop += 1
        with nogil:
            while first < stop:
                self.start_queue(BATCH)
                batch = other.slots + first % other.capacity
                for i in range(full_slots(batch, other.arena, found)):
                    if other.hash_in(found[i]) >> shift >> 1 == <uint64_t>number:
                        word = other.word_in(found[i], &length)
                        self.enqueue_word(word, length, word + max(length, 16), found[i].count)
                first += BATCH
            self.add_queued()

    def words(self):
        """Return all words as `(data, offsets, counts)`, in no particular order."""
        self.flush()
        data_array = np.empty(self.distinct_bytes + 16, np.uint8)
        offsets_array = np.zeros(self.distinct_words + 1, np.int64)
        counts_array = np.empty(self.distinct_words, np.int64)
        cdef uint8_t[::1] data = data_array
        cdef int64_t[::1] offsets = offsets_array, counts = counts_array
        cdef Py_ssize_t first, i, done = 0
        cdef int64_t length, size = 0
        cdef const uint8_t* word
        cdef const Slot* found[BATCH + 1]
        with nogil:
            for first in range(self.capacity // BATCH):
                for i in range(full_slots(self.slots + first * BATCH, self.arena, found)):
                    word = self.word_in(found[i], &length)
                    memcpy(&data[size], word, 16)
                    if length > 16:
                        memcpy(&data[size], word, length)
                    size += length
                    counts[done] = found[i].count
                    done += 1
                    offsets[done] = size
        return data_array[:size], offsets_array, counts_array

    cdef inline uint64_t hash_in(self, const Slot* slot) noexcept nogil:
        cdef Key key = slot.key
        key.high = <uint64_t>LONG_MARK << 56 if is_long(key) else key.high
        return hash_key(&self.hasher, key)

    cdef inline const uint8_t* word_in(self, const Slot* slot, int64_t* length) noexcept nogil:
        """Return the slot's word, and set its length. At least 16 bytes can be read there."""
        if not is_long(slot.key):
            length[0] = slot.key.high >> 56
            return <const uint8_t*>&slot.key
        memcpy(length, self.arena + (slot.key.high & LOW_56_BITS), 8)
        return self.arena + (slot.key.high & LOW_56_BITS) + 8

    cdef int add_recent(self) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(1 << RECENT_BITS):
            if i % (BATCH // 2) == 0:
                self.start_queue(BATCH)
            self.enqueue_short(self.recent_words[i], self.recent_counts[i])
            self.recent_counts[i] = 0
            if i < 256:
                self.enqueue_short(<uint64_t>i << 56 | 1, self.single_bytes[i])
                self.single_bytes[i] = 0
        return self.add_queued()

    cdef int add_batch(
        self, const uint8_t* text, Py_ssize_t size, const uint64_t* starts, Py_ssize_t first
    ) except -1 nogil:
        """Count the words that start in the TEXT_BATCH bytes from `first` on."""
        cdef uint64_t[TEXT_BATCH + 1] missed
        cdef uint64_t[WINDOWS] longer
        cdef Py_ssize_t i, at, length, windows = (min(size - first, TEXT_BATCH) - 1) // WINDOW + 1
        cdef const uint8_t* window
        cdef Py_ssize_t slot, misses = 0
        cdef uint64_t edges, near, singles, short, ends, word, hit
        for i in range(windows):
            at = first + i * WINDOW
            window = text + at
            if not likely(at + 64 <= size):  # too near the end to read ahead
                longer[i] = last_starts(starts, at, size)
                continue
            memcpy(&edges, <const uint8_t*>starts + at // 8, 8)
            edges |= at == 0
            # Divide the words by how far off the next start is: 1 byte (`singles`), up to 7
            # (`short`), or further (`longer`).
            near = edges >> 1 | edges >> 2
            near |= near >> 2
            near |= near >> 3
            short = edges & LOW_56_BITS
            singles, longer[i] = short & edges >> 1, short & ~near
            short ^= singles | longer[i]
            ends = (~edges + (short << 1)) & edges  # a carry runs from each start to the next
            while singles and not self.for_merging:
                self.single_bytes[window[lowest_bit(singles)]] += 1
                singles &= singles - 1
            while short:
                at = lowest_bit(short)
                length = lowest_bit(ends) - at
                short, ends = short & (short - 1), ends & (ends - 1)
                word = short_key(&self.hasher, window + at, length)
                slot = recent_slot(word)
                hit = self.recent_words[slot] == word
                self.recent_counts[slot] += hit
                missed[misses] = word
                misses += 1 - hit

        self.start_queue(TEXT_BATCH)
        for word in missed[:misses]:
            slot = recent_slot(word)
            if self.recent_words[slot] != word:
                self.enqueue_short(self.recent_words[slot], self.recent_counts[slot])
                self.recent_words[slot], self.recent_counts[slot] = word, 0
            self.recent_counts[slot] += 1
        for i in range(windows):
            while longer[i]:
                at = first + i * WINDOW + lowest_bit(longer[i])
                longer[i] &= longer[i] - 1
                if text[at] < FIRST_GAP_BYTE:
                    self.enqueue_word(text + at, word_end(starts, at, size) - at, text + size, 1)
        return 0

    cdef inline int start_queue(self, Py_ssize_t words) except -1 nogil:
        """Add the queued words, and make room for more: the table can't move while words wait."""
        self.add_queued()
        if is_too_full(self.distinct_words + words, self.capacity):
            self.resize(self.capacity * 2)
        return 0

    cdef inline void enqueue_short(self, uint64_t word, int64_t count) noexcept nogil:
        """Queue a word that is given as its `short_key`."""
        cdef uint64_t length = word & 7, text = word >> (-8 * length & 63)
        if likely(count != 0 and <uint8_t>text < FIRST_GAP_BYTE):
            self.enqueue(Key(text, length << 56), NULL, length, count)

    cdef inline void enqueue_word(
        self, const uint8_t* word, int64_t length, const uint8_t* end, int64_t count
    ) noexcept nogil:
        self.enqueue(make_key(&self.hasher, word, length, end), word, length, count)

    cdef inline void enqueue(
        self, Key key, const uint8_t* word, int64_t length, int64_t count
    ) noexcept nogil:
        cdef Slot* home = self.slots + (hash_key(&self.hasher, key) >> self.shift)
        prefetch(home)
        prefetch(&home[1].count)
        cdef Queued* new = &self.queue[self.queued]
        new.key, new.home, new.word, new.length, new.count = key, home, word, length, count
        self.queued += 1

    cdef int add_queued(self) except -1 nogil:
        cdef Py_ssize_t i, queued = self.queued
        cdef const Queued* new
        cdef Slot* slot
        self.queued = 0
        for i in range(queued):
            new = &self.queue[i]
            slot = new.home
            while slot.key.high != 0 and not self.holds(slot, new.key, new.word, new.length):
                slot += 1
                if slot == self.slots + self.capacity:
                    slot = self.slots
            if slot.key.high == 0:
                slot.key.high = self.store(new.word, new.length) if is_long(new.key) else 0
                slot.key = Key(new.key.low, new.key.high | slot.key.high)
                self.distinct_words += 1
                self.distinct_bytes += new.length
            if slot.count > INT64_MAX - new.count:
                with gil:
                    raise OverflowError("a word's count does not fit in 64 bits")
            slot.count += new.count
            # The commoner word gets the slot that is tried first. Every slot between the two is
            # full, so probing still finds the other.
            if slot.count > new.home.count:
                slot[0], new.home[0] = new.home[0], slot[0]
        return 0

    cdef inline bint holds(
        self, const Slot* slot, Key key, const uint8_t* word, int64_t length
    ) noexcept nogil:
        cdef const uint8_t* record
        if slot.key.low != key.low:
            return False
        if not (is_long(key) and is_long(slot.key)):
            return slot.key.high == key.high
        record = self.arena + (slot.key.high & LOW_56_BITS)
        return memcmp(record, &length, 8) == 0 and memcmp(record + 8, word, length) == 0

    cdef int64_t store(self, const uint8_t* word, int64_t length) except -1 nogil:
        """Copy a long word to the arena, and return its offset, which is never 0."""
        cdef int64_t offset = max(self.arena_size, 1)
        self.arena = <uint8_t*>reserve(self.arena, &self.arena_capacity, offset + 8 + length, 1)
        memcpy(self.arena + offset, &length, 8)
        memcpy(self.arena + offset + 8, word, length)
        self.arena_size = offset + 8 + length
        return offset

    cdef int resize(self, Py_ssize_t capacity) except -1 nogil:
        cdef Slot* slots = <Slot*>new_hash_table(capacity * sizeof(Slot))
        cdef Py_ssize_t old, at
        self.shift = 64 - lowest_bit(capacity)
        for old in range(self.capacity):
            if self.slots[old].key.high == 0:
                continue
            at = self.hash_in(self.slots + old) >> self.shift
            while slots[at].key.high != 0:
                at = (at + 1) & (capacity - 1)
            slots[at] = self.slots[old]
        free_hash_table(self.slots, self.capacity * sizeof(Slot))
        self.slots = slots
        self.capacity = capacity
        return 0
