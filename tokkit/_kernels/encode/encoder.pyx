"""Turns words into ids. A bounded cache answers most words, and a segmenter works out the rest.

A block is encoded in batches of words, a step at a time, so that no step waits for memory:

1. Most words are short and were seen a moment ago. Those are found without a branch.
2. The others are looked up in the cache's index. What each look-up will read is prefetched.
3. The words that are new go to the segmenter together.
4. The ids are copied out in order.
"""

import numpy as np

from tokkit._runtime.randomness import fresh_seed

cimport cython
from cpython.bytes cimport PyBytes_AsStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject
from cpython.ref cimport Py_XINCREF
from cpython.unicode cimport PyUnicode_AsUTF8String, PyUnicode_GetLength
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from tokkit._kernels.common.dropout cimport Dropout, scramble
from tokkit._kernels.common.native cimport HAS_GIL, checked, likely, new_table, prefetch, reserve
from tokkit._kernels.encode.word_cache cimport (
    MAX_LENGTH, Entry, WordCache, candidate, entry_at, find, free_cache, home, make_recent,
    make_room, remember, start_cache,
)
from tokkit._kernels.common.word_keys cimport (
    BATCH_ROOM, BREAK, DOCUMENT_END, FIRST_GAP_BYTE, MAX_SHORT, Key, WordBatch, hash_key, make_key,
    next_batch, recent_slot, rewind_batch, seed_hasher, short_key, start_batches,
)


cdef extern from "Python.h":
    const char* PyUnicode_AsUTF8AndSize(object text, Py_ssize_t* size) except NULL
    object PyList_New(Py_ssize_t size)
    PyObject* new_int "PyLong_FromLong"(long value) except NULL
    int PyList_SetItem(object items, Py_ssize_t index, PyObject* stolen) except -1


cdef enum:
    SLACK = 8  # this many ids are copied at once, even if a word has fewer
    INTS_AT_ONCE = 64  # how many of the shared ints are prefetched together
    SHARED_INTS = 1 << 18  # the ids below this are in `shared_ints`


cdef uint64_t EACH_BYTE = 0x0101010101010101  # the lowest bit of each byte
cdef uint64_t GATHER = 0x0102040810204080  # multiplying by it moves those bits to the highest byte


# A word that is not among the recent ones.
cdef struct Miss:
    Key key
    uint64_t hashed
    uint32_t* slot  # the slot of the cache's index where the search goes on
    Py_ssize_t number  # which word of the batch it is


# The ids that a block's gaps become: the next of a list for an added token, and `end_id` for a
# document's end, unless that is -1.
cdef struct Gaps:
    const int64_t* next_id
    const int64_t* ids_end
    int32_t end_id


# The Python int of each id that has been returned. Making and freeing a new one for each token
# would take longer than finding the token. The GIL guards this table, so free-threaded Python,
# where threads would also contend for the ints' reference counts, does without it.
cdef PyObject** shared_ints = <PyObject**>new_table(SHARED_INTS * sizeof(PyObject*))


cdef list as_list(const int32_t* ids, Py_ssize_t size):
    cdef object items = PyList_New(size)
    cdef PyObject* item
    cdef Py_ssize_t i
    cdef int32_t token
    for i in range(size):
        if i % INTS_AT_ONCE == 0:
            for token in ids[i:min(i + INTS_AT_ONCE, size)]:
                prefetch(shared_ints[token & SHARED_INTS - 1])
        token = ids[i]
        if likely(HAS_GIL and 0 <= token < SHARED_INTS):
            if not likely(shared_ints[token] != NULL):
                shared_ints[token] = new_int(token)
            item = shared_ints[token]
            Py_XINCREF(item)
        else:
            item = new_int(token)
        PyList_SetItem(items, i, item)
    return items


def list_of_ids(const int32_t[::1] ids not None):
    """The same as `ids.tolist()`, but faster."""
    return as_list(&ids[0], ids.shape[0])


# `deposits[places][bits]` has the lowest of `bits`, in order, at the set bits of `places`. Both are
# four bits wide. For example, the places 1101 and the bits 0110 give 1100.
cdef uint8_t deposits[16][16]


cdef void fill_deposits() noexcept:
    cdef int places, bits, lowest
    for places in range(1, 16):
        lowest = places & -places
        for bits in range(16):
            deposits[places][bits] = lowest * (bits & 1) | deposits[places ^ lowest][bits >> 1]


fill_deposits()


cdef void starts_by_byte(
    const uint8_t* text, Py_ssize_t size, const uint8_t* flags, Py_ssize_t characters,
    Py_ssize_t step, uint64_t* starts
) noexcept nogil:
    """Copy bit `i * step` of `flags` to the bit of `starts` for character i's first byte."""
    cdef uint8_t* result = <uint8_t*>starts
    cdef Py_ssize_t i, done = 0, at = 0
    cdef uint64_t bits, eight, is_first, places, counts
    while at + 8 <= characters:  # Eight bytes are at most eight characters.
        bits, eight = eight_flags(flags, at * step, step), read_8(text + done)
        if not eight & EACH_BYTE << 7:
            at += 8
        else:
            is_first = (~eight >> 7 | eight >> 6) & EACH_BYTE  # Any other byte is 10xxxxxx.
            places = is_first * GATHER >> 56
            counts = is_first * EACH_BYTE  # Each byte counts the first bytes up to itself.
            bits = (
                deposits[places & 15][bits & 15]
                | deposits[places >> 4][bits >> (counts >> 24 & 7) & 15] << 4
            )
            at += counts >> 56
        result[done >> 3] = <uint8_t>bits
        done += 8
    memset(result + (done >> 3), 0, (size // 64 + 1) * 8 - (done >> 3))
    for i in range(done, size):
        is_first = text[i] & 0xC0 != 0x80
        result[i >> 3] |= (flags[at * step >> 3] >> (at * step & 7) & is_first) << (i & 7)
        at += is_first


cdef inline uint64_t eight_flags(
    const uint8_t* flags, Py_ssize_t at, Py_ssize_t step
) noexcept nogil:
    """Gather eight bits, `step` apart and from bit `at` on, in the lowest byte of the result."""
    if step == 1:
        return (flags[at >> 3] | flags[(at >> 3) + 1] << 8) >> (at & 7)
    return (read_8(flags + (at >> 3)) & EACH_BYTE) * GATHER >> 56


cdef inline uint64_t read_8(const uint8_t* data) noexcept nogil:
    cdef uint64_t number
    memcpy(&number, data, 8)
    return number


cdef inline Word word_at(
    const uint8_t* text, const WordBatch* batch, Py_ssize_t number, int32_t* room
) noexcept nogil:
    cdef int64_t start = batch.edges[number]
    return Word(text + start, batch.edges[number + 1] - start, room + start - batch.edges[0], 0)


cdef inline bint is_gap(const Word* word) noexcept nogil:
    return word.text[0] >= FIRST_GAP_BYTE


cdef inline Py_ssize_t copy_ids(const Entry* entry, int32_t* ids) noexcept nogil:
    cdef Py_ssize_t count = entry.count
    memcpy(ids, &entry.first_id, SLACK * sizeof(int32_t))
    if not likely(count <= SLACK):
        memcpy(ids, &entry.first_id, count * sizeof(int32_t))
    return count


cdef class Segmenter:
    """Cuts one word into tokens. It never changes, so any number of threads can share it."""

    cdef Py_ssize_t segment(
        self, const uint8_t* word, Py_ssize_t length, int32_t* ids, Scratch* scratch
    ) except -1 nogil:
        """Write a word's ids, at most one per byte, and return how many there are."""
        with gil:
            raise NotImplementedError

    cdef int segment_many(self, Word* words, Py_ssize_t count, Scratch* scratch) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(count):
            words[i].count = self.segment(words[i].text, words[i].length, words[i].ids, scratch)
        return 0


@cython.final
cdef class Sampler:
    """Encodes with dropout, and so with no cache. It keeps the GIL, so threads take turns."""

    cdef Segmenter segmenter
    cdef Scratch scratch

    def __cinit__(self, Segmenter segmenter not None, double dropout, uint64_t seed):
        self.segmenter = segmenter
        self.scratch.dropout = Dropout(scramble(seed), dropout)

    def __dealloc__(self):
        free(self.scratch.memory)

    def encode_words(self, list words not None):
        cdef int32_t* ids = NULL
        cdef Py_ssize_t size = 0, capacity = 0
        cdef bytes word
        try:
            for item in words:
                PyErr_CheckSignals()
                word = item.encode() if type(item) is str else item
                if word:
                    ids = <int32_t*>reserve(ids, &capacity, size + len(word), sizeof(int32_t))
                    size += self.segmenter.segment(word, len(word), ids + size, &self.scratch)
            return as_list(ids, size)
        finally:
            free(ids)


@cython.final
cdef class Encoder:
    """A segmenter with a cache of words. One thread at a time may use an encoder."""

    cdef Segmenter segmenter
    cdef Scratch scratch
    cdef WordCache cache
    cdef int64_t* ends  # the index in the block's ids where each document ends
    cdef Py_ssize_t ends_size, ends_capacity
    # The remaining fields serve one batch.
    cdef const Entry* entries[BATCH_ROOM]  # each word's entry in the cache
    cdef int32_t not_recent[BATCH_ROOM]  # the words' numbers, from which `misses` is made
    cdef Miss misses[BATCH_ROOM]
    cdef Word new_words[BATCH_ROOM]

    def __cinit__(self, Segmenter segmenter not None):
        self.segmenter = segmenter
        seed_hasher(&self.cache.hasher, fresh_seed(), fresh_seed())
        start_cache(&self.cache)

    def __dealloc__(self):
        free_cache(&self.cache)
        free(self.ends)
        free(self.scratch.memory)

    def encode_block(
        self,
        const uint8_t[::1] text not None,
        const uint64_t[::1] starts not None,
        const int64_t[::1] token_ids not None,
        int32_t end_id=-1,
    ):
        """Return a block's ids, and the index in them where each document ends.

        The gaps of added tokens become `token_ids`, in order. If `end_id` is given, it follows each
        document.
        """
        cdef WordBatch batch
        start_batches(&batch, text.shape[0], starts)
        ids_array = np.empty(batch.size + SLACK, np.int32)
        cdef int32_t[::1] ids = ids_array
        cdef Gaps gaps = Gaps(&token_ids[0], &token_ids[0] + token_ids.shape[0], end_id)
        cdef Py_ssize_t size = 0, i
        self.ends_size = 0
        with nogil:
            while next_batch(&batch):
                size = self.encode_word_batch(&text[0], &batch, &gaps, &ids[0], size)
        ends_array = np.empty(self.ends_size, np.int64)
        cdef int64_t[::1] ends = ends_array
        for i in range(self.ends_size):
            ends[i] = self.ends[i]
        return ids_array[:size], ends_array

    @cython.binding(False)  # A plain built-in method is quicker to call.
    def encode_words(self, list words not None):
        """Return the ids of words that are `str` or `bytes`, as a list.

        No Python code can run while this uses the cache, so threads may share one encoder for it.
        Where there is no GIL, the critical section makes them take turns.
        """
        cdef int32_t* ids = NULL
        cdef Py_ssize_t size = 0, capacity = 0, length
        cdef char* data
        try:
            for item in words:
                if type(item) is str:
                    data = <char*>PyUnicode_AsUTF8AndSize(item, &length)
                else:
                    PyBytes_AsStringAndSize(item, &data, &length)
                if length:
                    ids = <int32_t*>reserve(ids, &capacity, size + length + SLACK, sizeof(int32_t))
                    with cython.critical_section(self):
                        size += self.encode_word(Word(<uint8_t*>data, length, ids + size, 0))
            return as_list(ids, size)
        finally:
            free(ids)

    @cython.binding(False)
    def encode_string(self, str text not None, bytes starts not None, Py_ssize_t step):
        """Return the ids of a string, as a list. Threads may share an encoder for this too.

        Bit `i * step` of `starts` is set if a word starts at character i. A step is 1 or 8.
        """
        cdef Py_ssize_t characters = PyUnicode_GetLength(text)
        if step != 1 and step != 8 or len(starts) <= characters * step // 8:
            raise ValueError("starts must have 1 or 8 bits for each character and for the end")
        cdef bytes data = PyUnicode_AsUTF8String(text)
        cdef Py_ssize_t length = len(data), elements = length // 64 + 1, size = 0
        cdef uint64_t* bits = <uint64_t*>checked(malloc(8 * elements + 4 * (length + SLACK)))
        cdef int32_t* ids = <int32_t*>(bits + elements)
        cdef Gaps none = Gaps(NULL, NULL, -1)
        cdef WordBatch batch
        try:
            starts_by_byte(data, length, starts, characters, step, bits)
            rewind_batch(&batch, length, bits)
            with cython.critical_section(self):
                while next_batch(&batch):
                    size = self.encode_word_batch(data, &batch, &none, ids, size)
            return as_list(ids, size)
        finally:
            free(bits)

    cdef inline Py_ssize_t encode_word(self, Word word) except -1 nogil:
        cdef WordCache* cache = &self.cache
        make_room(cache, 1)
        cdef Key key = make_key(&cache.hasher, word.text, word.length, word.text + word.length)
        cdef uint64_t hashed = hash_key(&cache.hasher, key)
        cdef uint32_t* slot = find(cache, home(cache, hashed), hashed, key, &word)
        if slot[0]:
            return copy_ids(entry_at(cache, slot[0]), word.ids)
        self.segmenter.segment_many(&word, 1, &self.scratch)
        if word.length <= MAX_LENGTH:
            remember(cache, slot, hashed, key, &word)
        return word.count

    cdef Py_ssize_t encode_word_batch(
        self, const uint8_t* text, const WordBatch* batch, Gaps* gaps, int32_t* ids, Py_ssize_t size
    ) except -1 nogil:
        """Write the batch's ids after the first `size`, and return the new total."""
        make_room(&self.cache, batch.count)
        # No word has more ids than bytes, so the rest of `ids` has room to segment new words in.
        self.find_others(text, batch, self.find_recent(text, batch), ids + size)
        return self.write_out(text, batch, gaps, ids, size)

    cdef Py_ssize_t find_recent(self, const uint8_t* text, const WordBatch* batch) noexcept nogil:
        """Look the words up among the recent ones, and return how many were not there."""
        cdef const WordCache* cache = &self.cache
        cdef const uint64_t* pool = cache.pool
        cdef const int64_t* edges = &batch.edges[0]
        cdef Py_ssize_t i, length, missed = 0, readable = batch.count
        cdef const Entry* entry
        cdef uint64_t word, slot, is_missed
        while readable and edges[readable - 1] + 8 > batch.size:
            readable -= 1
        for i in range(readable):
            length = min(edges[i + 1] - edges[i], MAX_SHORT + 1)  # a longer word matches nothing
            word = short_key(&cache.hasher, text + edges[i], length)
            slot = recent_slot(word)
            is_missed = cache.recent_words[slot] != word
            entry = <const Entry*>(pool + (cache.recent_offsets[slot] & is_missed - 1))
            prefetch(&entry.first_id)
            self.entries[i], self.not_recent[missed] = entry, i
            missed += is_missed
        for i in range(readable, batch.count):
            self.not_recent[missed] = i
            missed += 1
        return missed

    cdef int find_others(
        self, const uint8_t* text, const WordBatch* batch, Py_ssize_t missed, int32_t* room
    ) except -1 nogil:
        """Look the missed words up in the cache's index, and segment and cache the new ones.

        Their ids are first written to `room`, which can hold one for each byte of the batch.
        """
        cdef WordCache* cache = &self.cache
        cdef Py_ssize_t i, new = 0
        cdef Miss* miss
        cdef Word word
        for i in range(missed):
            miss = &self.misses[i]
            miss.number = self.not_recent[i]
            word = word_at(text, batch, miss.number, room)
            miss.key = make_key(&cache.hasher, word.text, word.length, text + batch.size)
            miss.hashed = hash_key(&cache.hasher, miss.key)
            prefetch(home(cache, miss.hashed))
        for i in range(missed):
            miss = &self.misses[i]
            miss.slot = candidate(cache, home(cache, miss.hashed), miss.hashed)
            prefetch(entry_at(cache, miss.slot[0]))
            prefetch(&entry_at(cache, miss.slot[0]).first_id + SLACK - 1)
        for i in range(missed):
            miss = &self.misses[i]
            word = word_at(text, batch, miss.number, room)
            self.look_up(miss, &word)
            if not likely(miss.slot[0]) and word.length <= MAX_LENGTH and not is_gap(&word):
                self.misses[new], self.new_words[new] = miss[0], word
                new += 1
        self.segmenter.segment_many(self.new_words, new, &self.scratch)
        for i in range(new):
            miss = &self.misses[i]
            self.look_up(miss, &self.new_words[i])  # the batch may hold the word twice
            if not miss.slot[0]:
                remember(cache, miss.slot, miss.hashed, miss.key, &self.new_words[i])
                self.entries[miss.number] = entry_at(cache, miss.slot[0])
        return 0

    cdef inline void look_up(self, Miss* miss, const Word* word) noexcept nogil:
        miss.slot = find(&self.cache, miss.slot, miss.hashed, miss.key, word)
        self.entries[miss.number] = entry_at(&self.cache, miss.slot[0])
        make_recent(&self.cache, miss.key, miss.slot[0])

    cdef Py_ssize_t write_out(
        self, const uint8_t* text, const WordBatch* batch, Gaps* gaps, int32_t* ids, Py_ssize_t size
    ) except -1 nogil:
        """Copy out the ids. Gaps and words that are too long to cache have none in the cache."""
        cdef Py_ssize_t i
        cdef Word word
        for i in range(batch.count):
            if likely(self.entries[i].count > 0):
                size += copy_ids(self.entries[i], ids + size)
                continue
            word = word_at(text, batch, i, ids)
            if is_gap(&word):
                size = self.write_gap(word.text[0], gaps, ids, size)
            else:
                size += self.segmenter.segment(word.text, word.length, ids + size, &self.scratch)
        return size

    cdef Py_ssize_t write_gap(
        self, uint8_t kind, Gaps* gaps, int32_t* ids, Py_ssize_t size
    ) except -1 nogil:
        if kind == BREAK:
            return size
        if kind != DOCUMENT_END:
            if gaps.next_id == gaps.ids_end:
                with gil:
                    raise ValueError("the text has more added tokens than there are token_ids")
            ids[size] = gaps.next_id[0]
            gaps.next_id += 1
            return size + 1
        ids[size] = gaps.end_id
        size += gaps.end_id >= 0
        self.ends = <int64_t*>reserve(self.ends, &self.ends_capacity, self.ends_size + 1, 8)
        self.ends[self.ends_size] = size
        self.ends_size += 1
        return size
