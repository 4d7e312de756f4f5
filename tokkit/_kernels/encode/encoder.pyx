"""Turns words into ids. A bounded cache answers most words, and a segmenter works out the rest.

Text is encoded in batches of words, a step at a time, so that no step waits for memory:

1. Each word is hashed, and its bucket of the cache is prefetched.
2. Most words are in the bucket's first entry, with their ids. A loop without a branch copies those
   ids to `found`, and notes where each other word, a *miss*, belongs among them.
3. The misses are looked up in full, and those that are new go to the segmenter together.
4. The ids of the misses and the runs of `found` between them are written out in order.
"""

import numpy as np

from tokkit._runtime.randomness import fresh_seed

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject
from cpython.ref cimport Py_XINCREF
from cpython.unicode cimport PyUnicode_AsUTF8String, PyUnicode_GetLength
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from tokkit._kernels.common.dropout cimport Dropout, scramble
from tokkit._kernels.common.native cimport HAS_GIL, checked, likely, new_table, prefetch, reserve
from tokkit._kernels.common.word_keys cimport (
    BATCH_ROOM, BREAK, DOCUMENT_END, FIRST_GAP_BYTE, Key, WordBatch, check_starts, inline_key,
    make_key, next_batch, start_batches, seed_hasher,
)
from tokkit._kernels.encode.word_cache cimport (
    COUNT_SHIFT, INLINE_IDS, MAX_LENGTH, Entry, WordCache, bucket_of, free_cache, inline_count,
    is_entry_of, is_pooled, make_room, promote, remember, start_cache,
)


cdef extern from "Python.h":
    object PyList_New(Py_ssize_t size)
    PyObject* new_int "PyLong_FromLong"(long value) except NULL
    int PyList_SetItem(object items, Py_ssize_t index, PyObject* stolen) except -1
    object PyTuple_New(Py_ssize_t size)
    int PyTuple_SetItem(object items, Py_ssize_t index, PyObject* stolen) except -1
    void PyObject_GC_UnTrack(void* item)


cdef enum:
    SLACK = 8  # this many ids are copied at once, even if a word has fewer
    INTS_AT_ONCE = 64  # how many of the shared ints are prefetched together
    SHARED_INTS = 1 << 18  # the ids below this are in `shared_ints`


cdef uint64_t EACH_BYTE = 0x0101010101010101  # the lowest bit of each byte
cdef uint64_t GATHER = 0x0102040810204080  # multiplying by it moves those bits to the highest byte


cdef struct Probe:
    Key key
    Entry* bucket


cdef enum Kind:
    CACHED
    NEW
    UNCACHEABLE  # a gap, a word that looks like one, or a very long word


cdef struct Miss:
    Kind kind
    Word word
    Entry entry  # a copy, since another word of the batch may replace a cached one


# Where a miss belongs.
cdef struct Place:
    int32_t number  # which word of the batch it is
    int32_t found  # how many of the found ids come before it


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


cdef inline PyObject* shared_int(int32_t number) except NULL:
    """Return a new reference."""
    if not likely(HAS_GIL and 0 <= number < SHARED_INTS):
        return new_int(number)
    if not likely(shared_ints[number] != NULL):
        shared_ints[number] = new_int(number)
    Py_XINCREF(shared_ints[number])
    return shared_ints[number]


cdef list as_list(const int32_t* ids, Py_ssize_t size):
    cdef object items = PyList_New(size)
    cdef Py_ssize_t i
    cdef int32_t token
    for i in range(size):
        if i % INTS_AT_ONCE == 0:
            for token in ids[i:min(i + INTS_AT_ONCE, size)]:
                prefetch(shared_ints[token & SHARED_INTS - 1])
        PyList_SetItem(items, i, shared_int(ids[i]))
    return items


def list_of_ids(const int32_t[::1] ids not None):
    """The same as `ids.tolist()`, but faster."""
    return as_list(&ids[0], ids.shape[0])


# Short texts have the same spans again and again, so those are shared too.
cdef enum:
    SHARED_STARTS = 2048
    SHARED_LENGTHS = 16
cdef list shared_spans = [None] * (SHARED_STARTS * SHARED_LENGTHS)


cdef inline object new_span(int32_t start, int32_t end):
    span = PyTuple_New(2)
    PyObject_GC_UnTrack(<void*>span)  # Ints make no cycles, so the collector needn't visit it.
    PyTuple_SetItem(span, 0, shared_int(start))
    PyTuple_SetItem(span, 1, shared_int(end))
    return span


cdef inline object shared_span(int32_t start, int32_t end):
    if not (HAS_GIL and 0 <= start < SHARED_STARTS and start <= end < start + SHARED_LENGTHS):
        return new_span(start, end)
    cdef Py_ssize_t place = start * SHARED_LENGTHS + (end - start)
    span = shared_spans[place]
    if span is None:
        span = shared_spans[place] = new_span(start, end)
    return span


def list_of_spans(const int32_t[::1] starts not None, const int32_t[::1] ends not None):
    """The same as `list(zip(starts.tolist(), ends.tolist()))`, but faster."""
    cdef list spans = []
    cdef Py_ssize_t i
    if starts.shape[0] != ends.shape[0]:
        raise ValueError("there must be as many ends as starts")
    for i in range(starts.shape[0]):
        spans.append(shared_span(starts[i], ends[i]))
    return spans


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


cdef inline Py_ssize_t copy_ids(
    int32_t* ids, const int32_t* source, Py_ssize_t count
) noexcept nogil:
    """This may read and write SLACK ids, even if there are fewer."""
    memcpy(ids, source, SLACK * sizeof(int32_t))
    if count > SLACK:
        memcpy(ids, source, count * sizeof(int32_t))
    return count


cdef inline void set_bit(uint64_t* bits, Py_ssize_t index) noexcept nogil:
    bits[index >> 6] |= <uint64_t>1 << (index & 63)


cdef check_flags(bytes starts, Py_ssize_t characters, Py_ssize_t step):
    if step != 1 and step != 8 or len(starts) <= characters * step // 8:
        raise ValueError("starts must have 1 or 8 bits for each character and for the end")


cdef uint64_t* new_room(Py_ssize_t length, int32_t** ids, uint8_t** text) except NULL:
    """Allocate a mask, ids and text for so many bytes together. Release the mask with `free`."""
    cdef Py_ssize_t elements = length // 64 + 1
    cdef uint64_t* bits = <uint64_t*>checked(malloc(8 * elements + 4 * (length + SLACK) + length))
    ids[0] = <int32_t*>(bits + elements)
    text[0] = <uint8_t*>(ids[0] + length + SLACK)
    return bits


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
    cdef Probe probes[BATCH_ROOM]
    cdef int32_t found[BATCH_ROOM * INLINE_IDS + SLACK]
    cdef Place places[BATCH_ROOM]  # the last one stands for the end of the batch
    cdef Miss misses[BATCH_ROOM + 1]  # `copy_ids` reads past an entry
    cdef Word new_words[BATCH_ROOM]
    cdef int32_t* new_ids
    cdef Py_ssize_t new_ids_capacity

    def __cinit__(self, Segmenter segmenter not None):
        self.segmenter = segmenter
        seed_hasher(&self.cache.hasher, fresh_seed(), fresh_seed())
        start_cache(&self.cache)

    def __dealloc__(self):
        free_cache(&self.cache)
        free(self.ends)
        free(self.new_ids)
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
        check_starts(text.shape[0], starts)
        ids_array = np.empty(text.shape[0] + SLACK, np.int32)
        cdef int32_t[::1] ids = ids_array
        cdef Gaps gaps = Gaps(&token_ids[0], &token_ids[0] + token_ids.shape[0], end_id)
        cdef Py_ssize_t size, i
        self.ends_size = 0
        with nogil:
            size = self.encode_all(&text[0], text.shape[0], &starts[0], &gaps, &ids[0])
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
        cdef list items = [item.encode() if type(item) is str else item for item in words]
        cdef Py_ssize_t length = 0, at = 0
        cdef bytes word
        for word in items:
            length += len(word)
        cdef int32_t* ids
        cdef uint8_t* text
        cdef uint64_t* bits = new_room(length, &ids, &text)
        try:
            memset(bits, 0, 8 * (length // 64 + 1))
            for word in items:
                set_bit(bits, at)
                memcpy(text + at, <char*>word, len(word))
                at += len(word)
            with cython.critical_section(self):
                length = self.encode_all(text, length, bits, NULL, ids)
            return as_list(ids, length)
        finally:
            free(bits)

    @cython.binding(False)
    def encode_string(self, str text not None, bytes starts not None, Py_ssize_t step):
        """Return the ids of a string, as a list. Threads may share an encoder for this too.

        Bit `i * step` of `starts` is set if a word starts at character i. A step is 1 or 8.
        """
        cdef Py_ssize_t characters = PyUnicode_GetLength(text)
        check_flags(starts, characters, step)
        cdef bytes data = PyUnicode_AsUTF8String(text)
        cdef Py_ssize_t length = len(data)
        cdef int32_t* ids
        cdef uint8_t* unused
        cdef uint64_t* bits = new_room(length, &ids, &unused)
        try:
            starts_by_byte(data, length, starts, characters, step, bits)
            with cython.critical_section(self):
                length = self.encode_all(data, length, bits, NULL, ids)
            return as_list(ids, length)
        finally:
            free(bits)

    @cython.binding(False)
    def encode_strings(self, list texts not None, bytes starts not None, Py_ssize_t step):
        """Return a list of ids for each string.

        `starts` is as for `encode_string`, for all the strings with one more character after each.
        """
        cdef Py_ssize_t i, length = 0, characters = 0, at = 0
        cdef list encoded = [], results = []
        cdef bytes data
        for item in texts:
            data = PyUnicode_AsUTF8String(item)
            encoded.append(data)
            length += len(data) + 1
            characters += PyUnicode_GetLength(item) + 1
        check_flags(starts, characters, step)
        cdef Gaps gaps = Gaps(NULL, NULL, -1)
        cdef int32_t* ids
        cdef uint8_t* text
        cdef uint64_t* bits = new_room(length, &ids, &text)
        cdef int64_t* ends = NULL
        try:
            for data in encoded:
                memcpy(text + at, <char*>data, len(data))
                at += len(data) + 1
                text[at - 1] = DOCUMENT_END
            starts_by_byte(text, length, starts, characters, step, bits)
            at = 0
            for data in encoded:
                set_bit(bits, at)
                at += len(data) + 1
                set_bit(bits, at - 1)
            with cython.critical_section(self):
                self.ends_size = 0
                self.encode_all(text, length, bits, &gaps, ids)
                # Making a list may run Python code, and so let another thread use the encoder.
                ends, self.ends, self.ends_capacity = self.ends, NULL, 0
            at = 0
            for i in range(len(encoded)):
                results.append(as_list(ids + at, ends[i] - at))
                at = ends[i]
            return results
        finally:
            free(bits)
            free(ends)

    cdef Py_ssize_t encode_all(
        self, const uint8_t* text, Py_ssize_t length, const uint64_t* starts, Gaps* gaps,
        int32_t* ids
    ) except -1 nogil:
        """Return the number of ids. If `gaps` is NULL, no word is a gap, whatever its bytes are."""
        cdef WordBatch batch
        cdef Py_ssize_t size = 0, missed
        start_batches(&batch, length, starts)
        while next_batch(&batch):
            make_room(&self.cache)
            missed = self.copy_found(&batch, self.prefetch_buckets(text, &batch))
            self.segmenter.segment_many(
                self.new_words, self.look_up_misses(text, &batch, missed), &self.scratch
            )
            size = self.write_out(missed, gaps, ids, size)
        return size

    cdef Py_ssize_t prefetch_buckets(
        self, const uint8_t* text, const WordBatch* batch
    ) noexcept nogil:
        """Fill in the probes, and return how many. Those of the text's last words are left out."""
        cdef WordCache cache = self.cache  # No store can change a copy, so it stays in registers.
        cdef const int64_t* edges = &batch.edges[0]
        cdef Probe* probes = self.probes
        cdef Py_ssize_t i, readable = batch.count
        cdef Key key
        while readable and edges[readable - 1] + 16 > batch.size:
            readable -= 1
        for i in range(readable):
            key = inline_key(&cache.hasher, text + edges[i], edges[i + 1] - edges[i])
            probes[i].key, probes[i].bucket = key, bucket_of(&cache, key)
            prefetch(probes[i].bucket)
        return readable

    cdef Py_ssize_t copy_found(self, const WordBatch* batch, Py_ssize_t probed) noexcept nogil:
        """Fill in `found` and `places`, and return the number of misses."""
        cdef const Probe* probes = self.probes
        cdef Place* places = self.places
        cdef int32_t* found = self.found
        cdef Py_ssize_t i, size = 0, missed = 0
        cdef uint64_t count, is_missed
        for i in range(probed):
            count = inline_count(probes[i].bucket, probes[i].key)
            memcpy(found + size, probes[i].bucket.ids, INLINE_IDS * sizeof(int32_t))
            places[missed] = Place(i, size)
            is_missed = count > INLINE_IDS
            missed += is_missed
            size += count & is_missed - 1
        for i in range(probed, batch.count + 1):
            places[missed] = Place(i, size)
            missed += 1
        return missed - 1

    cdef Py_ssize_t look_up_misses(
        self, const uint8_t* text, const WordBatch* batch, Py_ssize_t missed
    ) except -1 nogil:
        """Fill in `misses` and `new_words`, and return how many words are new."""
        cdef WordCache* cache = &self.cache
        cdef Py_ssize_t i, number, new = 0, room = 0
        cdef Probe* probe
        cdef Miss* miss
        for i in range(missed):
            miss, probe, number = &self.misses[i], &self.probes[i], self.places[i].number
            miss.word.text = text + batch.edges[number]
            miss.word.length = batch.edges[number + 1] - batch.edges[number]
            if not likely(miss.word.length <= MAX_LENGTH and miss.word.text[0] < FIRST_GAP_BYTE):
                miss.kind = UNCACHEABLE
                continue
            miss.kind = NEW
            room += miss.word.length
            probe.key = make_key(&cache.hasher, miss.word.text, miss.word.length, text + batch.size)
            probe.bucket = bucket_of(cache, probe.key)
            prefetch(probe.bucket)
        for i in range(missed):
            miss, probe = &self.misses[i], &self.probes[i]
            if miss.kind == NEW and promote(probe.bucket, probe.key):
                miss.kind, miss.entry = CACHED, probe.bucket[0]
                prefetch(cache.pool + miss.entry.ids[0] * is_pooled(&miss.entry))
        self.new_ids = <int32_t*>reserve(self.new_ids, &self.new_ids_capacity, room + SLACK, 4)
        room = 0
        for i in range(missed):
            miss = &self.misses[i]
            if miss.kind == CACHED and not is_entry_of(cache, &miss.entry, &miss.word):
                miss.kind = NEW
            self.new_words[new] = Word(miss.word.text, miss.word.length, self.new_ids + room, 0)
            room += miss.word.length * (miss.kind == NEW)
            new += miss.kind == NEW
        return new

    cdef Py_ssize_t write_out(
        self, Py_ssize_t missed, Gaps* gaps, int32_t* ids, Py_ssize_t size
    ) except -1 nogil:
        """Write the batch's ids after the first `size`, and cache its new words."""
        cdef const Word* new = self.new_words
        cdef const Entry* entry
        cdef const Word* word
        cdef Py_ssize_t i, done = 0
        for i in range(missed):
            size += copy_ids(ids + size, self.found + done, self.places[i].found - done)
            done, entry, word = self.places[i].found, &self.misses[i].entry, &self.misses[i].word
            if self.misses[i].kind == NEW:
                size += copy_ids(ids + size, new.ids, new.count)
                remember(&self.cache, self.probes[i].bucket, self.probes[i].key, new)
                new += 1
            elif self.misses[i].kind == CACHED and is_pooled(entry):
                size += copy_ids(ids + size, self.cache.pool + entry.ids[0], entry.ids[1])
            elif self.misses[i].kind == CACHED:
                size += copy_ids(ids + size, entry.ids, entry.key.high >> COUNT_SHIFT)
            elif gaps != NULL and word.text[0] >= FIRST_GAP_BYTE:
                size = self.write_gap(word.text[0], gaps, ids, size)
            else:
                size += self.segmenter.segment(word.text, word.length, ids + size, &self.scratch)
        return size + copy_ids(ids + size, self.found + done, self.places[missed].found - done)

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
