"""Segments a word by BPE: join the pair of lowest rank, the leftmost first, until none is left.

After each join, two new pairs must be looked up before the next join can be chosen. A single word
would spend that time waiting for memory. So several short words take turns, each in a *lane*: a
lane prefetches its two pairs, and reads them after the other lanes have had their turn.

A longer word is cut into *parts* that fit in lanes, where that changes nothing. A part that is
still too long, or a word under dropout, is segmented alone, and keeps its pairs in a `MinTree`.
"""

import numpy as np

from tokkit._runtime.randomness import fresh_seed

cimport cython
from libc.stdint cimport INT32_MAX, UINT64_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

from tokkit._kernels.common.dropout cimport Dropout, should_drop
from tokkit._kernels.encode.encoder cimport Scratch, Segmenter, Word
from tokkit._kernels.common.min_tree cimport (
    MinTree, build_tree, least_key, refresh, replace_key, tree_size,
)
from tokkit._kernels.common.native cimport (
    GOLDEN_RATIO, free_table, in_huge_pages, likely, mix, neither_zero, new_table, no_token_for,
    prefetch, reserve,
)
from tokkit._kernels.common.pair_table cimport pair_key
from tokkit._kernels.common.word_keys cimport Hasher, Key, hash_key, is_long, make_key, seed_hasher


cdef enum:
    LANES = 32
    LANE_SIZE = 32
    LANE_BYTES = LANE_SIZE - 2  # the longest part that fits in a lane
    NO_RANK = (1 << 26) - 1  # above every rank, but small enough for a lane's 32-bit keys
    NO_TOKEN = -1
    SEAM_BITS = 20  # `seam_filter` has 2**SEAM_BITS bits


cdef struct Merge:
    int32_t rank  # NO_RANK if the pair doesn't merge
    int32_t joined


cdef struct Slot:
    uint64_t pair  # 0 if unused
    Merge merge


# A slot of the table of whole words. It holds the key, so most look-ups read nothing else.
cdef struct WholeWord:
    Key key  # all zeros if unused
    int32_t token


# The tables of fixed size. They share one allocation with the merges' slots and filter, so that
# all of them lie on huge pages.
cdef struct ByteTables:
    Merge merges[65536]  # the merge of each pair of single bytes
    # A merge's *seam* is the last two bytes of its left token and the first two of its right. A
    # token of one byte gives only that byte, so seams come in four shapes (see `seam_bit`).
    uint8_t seam_shapes[65536]  # by the two middle bytes: a bit for each shape that occurs
    uint8_t seam_filter[1 << SEAM_BITS - 3]  # each seam sets the bit that its hash picks


# A pair that is being looked up, and the index of its left token.
cdef struct Lookup:
    uint64_t pair
    uint64_t hashed
    Py_ssize_t at


# The tokens of a part, as a linked list. A token sits at the index of its first byte, and all
# other indices hold NO_TOKEN. The bytes start at index 1, so every token has two neighbours.
cdef struct Lane:
    int32_t keys[LANE_SIZE]  # rank * LANE_SIZE + index, for the pair that starts there
    int32_t joined[LANE_SIZE]  # what that pair would become
    int32_t ids[LANE_SIZE]
    uint8_t next[LANE_SIZE]
    uint8_t previous[LANE_SIZE]
    Lookup lookups[2]
    int32_t* result
    Py_ssize_t length


# The same linked list for a part of any length. Here the bytes start at index 0.
cdef struct Chain:
    uint64_t* keys  # rank << 32 | index, for the pair that starts there; UINT64_MAX for none
    int32_t* joined  # what that pair would become
    int32_t* next
    int32_t* previous


@cython.final
cdef class BpeSegmenter(Segmenter):
    """The bytes of id i are `data[offsets[i]:offsets[i + 1]]`. `merges` has rows of ids
    `(left, right, joined)`, by rank. With `whole_words`, a word that is a token stays whole.

    `ranks` may give each merge its rank, so that some share one. Dropout then never skips rank 0.
    """

    cdef Hasher hasher
    cdef const uint8_t[::1] data
    cdef const int64_t[::1] offsets
    cdef int32_t[256] byte_ids
    cdef ByteTables* by_bytes
    cdef size_t allocated  # the size of the memory that starts at `by_bytes`
    cdef Slot* slots  # a hash table of the merges; slots[-1] is always unused
    cdef Lane empty_lane
    cdef Py_ssize_t capacity
    # This has four bits for each slot, and each merge sets the bit that its hash picks. Most pairs
    # don't merge, and the filter is small enough to say so from the processor's cache.
    cdef uint8_t* merge_filter
    cdef WholeWord* whole_words  # a hash table of the tokens, or NULL
    cdef Py_ssize_t whole_capacity
    cdef uint64_t first_droppable  # the lowest rank that dropout may skip

    def __cinit__(
        self, data not None, offsets not None, merges not None, bint whole_words, ranks=None
    ):
        # The arrays are copied, so that nobody can change them after they are checked.
        self.data, self.offsets = np.array(data), np.array(offsets)
        lengths = np.diff(self.offsets)
        if not len(offsets) or offsets[0] or offsets[len(lengths)] != len(data) or (
            np.min(lengths, initial=0) < 0
        ):
            raise ValueError("offsets must run from 0 to the length of the data")
        if merges.shape[1:] != (3,) or len(merges) >= NO_RANK or len(merges) and (
            np.min(merges) < 0 or np.max(merges) >= len(lengths) or not lengths[merges].all()
        ):
            raise ValueError("each merge must be three ids of tokens")
        self.first_droppable = ranks is not None
        ranks = np.arange(len(merges), dtype=np.int32) if ranks is None else np.array(ranks)
        if len(ranks) != len(merges) or not ((ranks >= 0) & (ranks < NO_RANK)).all():
            raise ValueError("each merge needs a rank")
        seed_hasher(&self.hasher, fresh_seed(), fresh_seed())
        self.index_merges(merges, ranks)
        if whole_words:
            self.index_tokens()

    def __dealloc__(self):
        free_table(self.by_bytes, self.allocated)
        free_table(self.whole_words, self.whole_capacity * sizeof(WholeWord))

    cdef int index_tokens(self) except -1:
        cdef Py_ssize_t i, length
        cdef const uint8_t* token
        cdef Key key
        cdef WholeWord* slot
        self.whole_capacity = table_size(self.offsets.shape[0] - 1)
        self.whole_words = <WholeWord*>new_table(self.whole_capacity * sizeof(WholeWord))
        for i in range(self.offsets.shape[0] - 1):
            token, length = &self.data[self.offsets[i]], self.offsets[i + 1] - self.offsets[i]
            if length:
                key = make_key(&self.hasher, token, length, token + length)
                slot = self.find_whole_word(key, token, length)
                slot.key, slot.token = key, i
        return 0

    cdef int index_merges(self, const int32_t[:, ::1] merges, const int32_t[::1] ranks) except -1:
        cdef Py_ssize_t i
        cdef int32_t left, right
        cdef uint64_t pair
        self.capacity = table_size(merges.shape[0])
        self.allocated = in_huge_pages(
            sizeof(ByteTables) + (self.capacity + 1) * sizeof(Slot) + self.capacity // 2
        )
        self.by_bytes = <ByteTables*>new_table(self.allocated)
        self.slots = <Slot*>(self.by_bytes + 1) + 1
        self.merge_filter = <uint8_t*>(self.slots + self.capacity)
        for i in range(-1, self.capacity):
            self.slots[i].merge.rank = NO_RANK
        for i in range(merges.shape[0]):
            left, right = merges[i, 0], merges[i, 1]
            pair = pair_key(left, right)
            (<Slot*>self.probe(self.slots + (self.hash(pair) >> 2), pair))[0] = Slot(
                pair, Merge(ranks[i], merges[i, 2])
            )
            pair = self.hash(pair)
            self.merge_filter[pair >> 3] |= 1 << (pair & 7)
            self.add_seam(left, right)
        for i in range(256):
            self.byte_ids[i] = NO_TOKEN
        for i in range(self.offsets.shape[0] - 1):
            if self.offsets[i + 1] - self.offsets[i] == 1:
                self.byte_ids[self.data[self.offsets[i]]] = i
        for i in range(65536):
            pair = pair_key(self.byte_ids[i >> 8], self.byte_ids[i & 255])
            self.by_bytes.merges[i] = self.merge_of(pair)
        for i in range(LANE_SIZE):
            self.empty_lane.keys[i] = INT32_MAX
            self.empty_lane.next[i], self.empty_lane.previous[i] = i + 1, i - 1
        return 0

    cdef void add_seam(self, int32_t left, int32_t right) noexcept:
        cdef const uint8_t* last = &self.data[self.offsets[left + 1] - 1]
        cdef const uint8_t* first = &self.data[self.offsets[right]]
        cdef bint long_left = self.offsets[left + 1] - self.offsets[left] > 1
        cdef bint long_right = self.offsets[right + 1] - self.offsets[right] > 1
        cdef int shape = long_left + 2 * long_right
        cdef uint64_t bit = seam_bit(last, first, shape)
        self.by_bytes.seam_shapes[last[0] << 8 | first[0]] |= 1 << shape
        self.by_bytes.seam_filter[bit >> 3] |= 1 << (bit & 7)

    cdef Py_ssize_t segment(
        self, const uint8_t* word, Py_ssize_t length, int32_t* ids, Scratch* scratch
    ) except -1 nogil:
        cdef Word alone = Word(word, length, ids, 0)
        self.segment_many(&alone, 1, scratch)
        return alone.count

    cdef int segment_many(self, Word* words, Py_ssize_t count, Scratch* scratch) except -1 nogil:
        cdef Lane[LANES] lanes
        cdef Py_ssize_t i, start, end, busy = 0
        cdef bint sampling = scratch.dropout.probability != 0
        cdef Word* word
        for i in range((count + LANES - 1) // LANES):
            start, end = i * LANES, min((i + 1) * LANES, count)
            self.keep_whole_words(words + start, end - start, &scratch.dropout)
        for i in range(count):
            word = &words[i]
            start = 0
            while start < word.length and not word.count:
                # Dropout needs the whole word, since each join gives all other pairs a new chance.
                end = word.length if sampling else self.part_end(word, start)
                if sampling or end - start > LANE_BYTES:
                    self.join_by_tree(word.text + start, end - start, word.ids + start, scratch)
                else:
                    self.fill_lane(&lanes[busy], word.text + start, end - start, word.ids + start)
                    busy += 1
                    if busy == LANES:
                        self.join_in_lanes(lanes, busy)
                        busy = 0
                start = end
        self.join_in_lanes(lanes, busy)
        for i in range(count):
            if not words[i].count:
                compact_ids(&words[i])
        return 0

    cdef inline void keep_whole_words(
        self, Word* words, Py_ssize_t count, Dropout* dropout
    ) noexcept nogil:
        """Of up to LANES words, give one id to each that stays whole, and none to the others."""
        cdef Key[LANES] keys
        cdef const WholeWord* slot
        cdef Py_ssize_t i
        cdef Word* word
        for i in range(count):
            word = &words[i]
            word.count = 0
            if self.whole_words != NULL:
                keys[i] = make_key(&self.hasher, word.text, word.length, word.text + word.length)
                slot = self.whole_words + self.whole_word_home(keys[i])
                prefetch(slot)
                prefetch(slot + 2)
        for i in range(count if self.whole_words != NULL else 0):
            word = &words[i]
            if not should_drop(dropout):
                slot = self.find_whole_word(keys[i], word.text, word.length)
                word.ids[0], word.count = slot.token, slot.key.high != 0

    cdef inline Py_ssize_t part_end(self, const Word* word, Py_ssize_t start) noexcept nogil:
        """Find the end of the longest part that fits in a lane, or else of the shortest part.

        A word can be cut where no merge has its seam, because no token will span that place.
        """
        cdef Py_ssize_t end = start + LANE_BYTES
        if likely(end >= word.length):
            return word.length
        while end > start and self.may_join(word, end):
            end -= 1
        if end == start:
            end += LANE_BYTES
            while end < word.length and self.may_join(word, end):
                end += 1
        return end

    cdef inline bint may_join(self, const Word* word, Py_ssize_t at) noexcept nogil:
        """Whether some merge may have its seam just before the byte `at`, inside the word."""
        cdef const uint8_t* last = word.text + at - 1
        cdef int shape, shapes = self.by_bytes.seam_shapes[last[0] << 8 | last[1]]
        cdef int without_room = (at < 2) + 2 * (at + 2 > word.length)
        cdef uint64_t bit
        for shape in range(4):
            if shapes >> shape & 1 and not shape & without_room:
                bit = seam_bit(last, last + 1, shape)
                if self.by_bytes.seam_filter[bit >> 3] >> (bit & 7) & 1:
                    return True
        return False

    cdef inline int32_t id_of_byte(self, uint8_t byte) except -1 nogil:
        if not likely(self.byte_ids[byte] != NO_TOKEN):
            no_token_for(byte)
        return self.byte_ids[byte]

    cdef inline int fill_lane(
        self, Lane* lane, const uint8_t* part, Py_ssize_t length, int32_t* result
    ) except -1 nogil:
        cdef Py_ssize_t at
        memcpy(lane.keys, self.empty_lane.keys, sizeof(lane.keys))
        memcpy(lane.next, self.empty_lane.next, sizeof(lane.next))
        memcpy(lane.previous, self.empty_lane.previous, sizeof(lane.previous))
        lane.ids[0] = lane.ids[length + 1] = NO_TOKEN
        lane.result, lane.length = result, length
        for at in range(1, length):
            lane.ids[at] = self.id_of_byte(part[at - 1])
            set_in_lane(lane, at, self.by_bytes.merges[part[at - 1] << 8 | part[at]])
        lane.ids[length] = self.id_of_byte(part[length - 1])
        return 0

    cdef void join_in_lanes(self, Lane* lanes, Py_ssize_t count) noexcept nogil:
        cdef Lane* busy[LANES]
        cdef Lane* lane
        cdef Lookup lookup
        cdef const Slot* slot
        cdef Py_ssize_t i, turns
        cdef uint32_t best, at, used, before, after
        for i in range(count):
            busy[i] = &lanes[i]
        while count:
            turns, count = count, 0
            for i in range(turns):
                lane = busy[i]
                best = least_of_16(lane.keys)
                if lane.length > 16:
                    best = min(best, least_of_16(lane.keys + 16))
                if best // LANE_SIZE == NO_RANK:
                    memcpy(lane.result, lane.ids + 1, lane.length * sizeof(int32_t))
                    continue
                at = best % LANE_SIZE
                before, used = lane.previous[at], lane.next[at]
                after = lane.next[at] = lane.next[used]
                lane.previous[after] = at
                lane.ids[at], lane.ids[used], lane.keys[used] = lane.joined[at], NO_TOKEN, INT32_MAX
                self.plan_lookup(&lane.lookups[0], lane.ids[before], lane.ids[at], before)
                self.plan_lookup(&lane.lookups[1], lane.ids[at], lane.ids[after], at)
                busy[count] = lane
                count += 1
            for lane in busy[:count]:
                for lookup in lane.lookups[:2]:
                    slot = self.probe(self.first_slot(lookup.hashed), lookup.pair)
                    set_in_lane(lane, lookup.at, slot.merge)

    cdef int join_by_tree(
        self, const uint8_t* part, Py_ssize_t length, int32_t* ids, Scratch* scratch
    ) except -1 nogil:
        cdef Py_ssize_t room = length + 1
        cdef Chain chain
        cdef MinTree tree
        cdef Py_ssize_t nodes = tree_size(room)
        cdef Py_ssize_t dropped = room if scratch.dropout.probability else 0
        cdef int32_t at, used, before, after
        cdef uint64_t best
        if length >= INT32_MAX:
            with gil:
                raise OverflowError("a word must be shorter than 2 GiB")
        scratch.memory = <uint8_t*>reserve(
            scratch.memory, &scratch.capacity, 8 * (nodes + dropped) + 12 * room, 1
        )
        chain.keys = <uint64_t*>scratch.memory
        chain.next = <int32_t*>(chain.keys + nodes + dropped)
        chain.previous, chain.joined = chain.next + room, chain.next + 2 * room
        for at in range(length):
            ids[at] = self.id_of_byte(part[at])
            chain.next[at], chain.previous[at] = at + 1, at - 1
        for at in range(length - 1):
            set_merge(&chain, at, self.by_bytes.merges[part[at] << 8 | part[at + 1]])
        chain.keys[length - 1] = UINT64_MAX
        build_tree(&tree, chain.keys, length)

        while True:
            best = least_key(&tree)
            if best >> 32 >= self.first_droppable:
                best = best_key_after_dropout(&tree, &scratch.dropout, chain.keys + nodes)
            if best >> 32 >= NO_RANK:
                return 0
            at = <int32_t>best
            before, used = chain.previous[at], chain.next[at]
            after = chain.next[used]
            ids[at], ids[used] = chain.joined[at], NO_TOKEN
            chain.keys[at] = chain.keys[used] = UINT64_MAX
            chain.next[at], chain.previous[after] = after, at
            if before >= 0:
                set_merge(&chain, before, self.merge_of(pair_key(ids[before], ids[at])))
            if after < length:
                set_merge(&chain, at, self.merge_of(pair_key(ids[at], ids[after])))
            refresh(&tree, max(before, 0), at, used)

    cdef inline uint64_t hash(self, uint64_t pair) noexcept nogil:
        return mix(pair ^ self.hasher.seed.low, GOLDEN_RATIO) & (4 * self.capacity - 1)

    cdef inline void plan_lookup(
        self, Lookup* lookup, int32_t left, int32_t right, Py_ssize_t at
    ) noexcept nogil:
        """Prefetch the pair's slot along with its bit of the filter, so as to wait only once."""
        lookup.pair, lookup.at = pair_key(left, right), at
        lookup.hashed = self.hash(lookup.pair)
        prefetch(&self.merge_filter[lookup.hashed >> 3])
        prefetch(self.slots + (lookup.hashed >> 2))

    cdef inline const Slot* first_slot(self, uint64_t hashed) noexcept nogil:
        """Where the search starts. A pair that the filter rules out gets the unused slots[-1]."""
        cdef uint64_t may_merge = self.merge_filter[hashed >> 3] >> (hashed & 7) & 1
        return self.slots - 1 + ((hashed >> 2) + 1) * may_merge

    cdef inline const Slot* probe(self, const Slot* slot, uint64_t pair) noexcept nogil:
        """Search from `slot` on, for the pair's slot or else an unused one."""
        while neither_zero(slot.pair, slot.pair ^ pair):
            slot += 1
            if slot == self.slots + self.capacity:
                slot = self.slots
        return slot

    cdef inline Merge merge_of(self, uint64_t pair) noexcept nogil:
        return self.probe(self.first_slot(self.hash(pair)), pair).merge

    cdef inline Py_ssize_t whole_word_home(self, Key key) noexcept nogil:
        return hash_key(&self.hasher, key) & (self.whole_capacity - 1)

    cdef inline WholeWord* find_whole_word(
        self, Key key, const uint8_t* word, Py_ssize_t length
    ) noexcept nogil:
        """Return the word's slot, or else an unused one."""
        cdef Py_ssize_t at = self.whole_word_home(key)
        cdef WholeWord* slot
        while True:
            slot = self.whole_words + at
            if slot.key.high == 0:
                return slot
            if slot.key.low == key.low and slot.key.high == key.high and (
                not is_long(key)
                or self.offsets[slot.token + 1] - self.offsets[slot.token] == length
                and memcmp(&self.data[self.offsets[slot.token]], word, length) == 0
            ):
                return slot
            at = (at + 1) & (self.whole_capacity - 1)


cdef inline uint64_t seam_bit(const uint8_t* last, const uint8_t* first, int shape) noexcept nogil:
    """Hash the seam between the last byte of one token and the first of the next.

    Bit 0 of `shape` is set if the seam has two bytes on the left, and bit 1 if on the right.
    """
    cdef uint64_t left = last[0] << 8 | ((last - 1)[0] if shape & 1 else 0)
    cdef uint64_t right = first[0] << 8 | (first[1] if shape & 2 else 0)
    return (left << 18 | right << 2 | shape) * GOLDEN_RATIO >> 64 - SEAM_BITS


cdef Py_ssize_t table_size(Py_ssize_t entries) noexcept:
    """Return a power of two that leaves a table less than half full."""
    cdef Py_ssize_t size = 16
    while size <= 2 * entries:
        size *= 2
    return size


cdef inline void set_in_lane(Lane* lane, Py_ssize_t at, Merge merge) noexcept nogil:
    lane.keys[at], lane.joined[at] = merge.rank * LANE_SIZE + at, merge.joined


cdef inline uint32_t least_of_16(const int32_t* keys) noexcept nogil:
    cdef int32_t key, least = INT32_MAX
    for key in keys[:16]:
        least = min(least, key)
    return least


cdef inline void compact_ids(Word* word) noexcept nogil:
    """Move the ids together, over the entries that hold NO_TOKEN."""
    cdef Py_ssize_t count = 0
    cdef int32_t token
    for token in word.ids[:word.length]:
        word.ids[count] = token
        count += token != NO_TOKEN
    word.count = count


cdef inline void set_merge(Chain* chain, int32_t index, Merge merge) noexcept nogil:
    chain.keys[index], chain.joined[index] = <uint64_t>merge.rank << 32 | index, merge.joined


cdef inline uint64_t best_key_after_dropout(
    MinTree* tree, Dropout* dropout, uint64_t* dropped
) noexcept nogil:
    """Return the least key that dropout does not skip. The skipped keys stay in the tree."""
    cdef Py_ssize_t count = 0
    cdef uint64_t other, key = least_key(tree)
    while key >> 32 < NO_RANK and should_drop(dropout):
        dropped[count] = key
        count += 1
        replace_key(tree, <int32_t>key, UINT64_MAX)
        key = least_key(tree)
    for other in dropped[:count]:
        replace_key(tree, <int32_t>other, other)
    return key
