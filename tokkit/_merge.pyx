"""Learns BPE merges over a flat int32 array of words, with a lazy-deletion max-heap.

Take the words `her`, `she`, `hen` and `per`, once each. They lie in one array, with EMPTY (shown
as a dot) between them. The first merge joins (h, e) into a new token, shown as X:

    position  0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16
    before    .  h  e  r  .  s  h  e  .  h  e  n  .  p  e  r  .
    after     .  X  X  r  .  s  X  X  .  X  X  n  .  p  e  r  .

1. The heap's top entry is (h, e), with a count of 3. The pair's position list is [1, 6, 9].
2. The merge visits only those positions. It writes X there, and counts the neighbours.
3. The old pairs (e, r), (s, h) and (e, n) each lose 1. The new pairs (X, r), (s, X) and (X, n)
   each get a count of 1, a position list and a heap entry.
4. Nothing else is updated. The list of (e, r) is still [2, 14], and its heap entry still says 2.
5. That stale entry is now at the top. The index says 1, so the entry is corrected and sinks, and
   (s, X) wins the tie for the second merge. A merge of (e, r) would skip position 2.

Why this is right, and why a merge costs only its own occurrences:

- A merge creates only pairs that contain the new token. So a pair's list is written once, from
  left to right, and afterwards its count can only fall.
- The heap therefore needs only one entry for a pair, and that entry is never too low. If the top
  entry is current, it is the true maximum.
- A list may hold positions where its pair no longer stands, so each is checked when it is used.

This file has the main loop, the lazy deletion and the merge of one pair. Each data structure has a
`.pxd` file in `_kernels/merge/`, which starts with its invariants. `Merger`'s fields name them.
Threads change no result, and you can read this file as if there were one: `ranges.pxd` runs the
loops over a long list on several.
"""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.stdint cimport INT32_MAX, int32_t, int64_t

from tokkit._kernels.common.native cimport likely, prefetch
from tokkit._kernels.merge.neighbours cimport Neighbours, clear_neighbours, count_neighbour
from tokkit._kernels.merge.pair_heap cimport (
    HeapEntry, PairHeap, free_heap, push, remove_top, replace_top,
)
from tokkit._kernels.merge.pair_index cimport (
    NewPair, PairIndex, add_pair, free_index, is_over_budget, lower_floor, prefetch_new_pair,
    prefetch_pair, raise_floor, record, retire, start_index, subtract,
)
from tokkit._kernels.merge.pair_scan cimport (
    PairScan, continue_scan, free_grids, is_scanning, restart_scan, start_scan,
)
from tokkit._kernels.common.pair_table cimport Pair, find, left_of, pair_key, right_of
from tokkit._kernels.merge.position_pool cimport reuse_list
from tokkit._kernels.merge.ranges cimport (
    Join, Range, Ranges, free_ranges, run_on_joins, run_on_positions, start_ranges,
)
from tokkit._kernels.merge.team cimport MAX_TEAM, Team, dismiss, help_until_dismissed
from tokkit._kernels.merge.token_table cimport (
    TokenTable, add_joined, add_token, bytes_of, free_tokens, start_tokens,
)
from tokkit._kernels.merge.word_array cimport (
    EMPTY, ROW_BITS, WordArray, add_width, free_widths, prefetch_neighbours, start_widths,
    weight_at,
)


cdef enum:
    WORK_PER_STEP = 1 << 22  # slots or positions, which take under a tenth of a second
    MERGES_PER_STEP = 4096
    LOOK_AHEAD = 32  # how many positions lie between a prefetch and its use
    FILTER_BATCH = 32  # how many positions are checked before the first of them is joined

MAX_THREADS = MAX_TEAM


# What the two passes of one merge need to know.
cdef struct Merge:
    int32_t left, right, new
    const WordArray* words
    int32_t* pool  # the position lists


@cython.final
cdef class Merger:
    """Merges the commonest pair, up to `merges` times. Call `step` until `finished`.

    - `symbols` and `weights` come from `bpe/_word_array.py`, and now belong to the merger.
    - `vocab` has the bytes of each id so far. New tokens take the next ids.
    - A pair never merges if it is rarer than `min_count`, if its token would be longer than
      `max_length` bytes, or if `refuses` returns true for those bytes.
    - A tie goes to the greatest `(left bytes, right bytes)`. If `ranks` gives a rank for each of
      the `vocab`, it goes to the lowest ranks instead.
    - `chosen_merges` is how often the caller will call `join`, with pairs that it chooses.
    - `floor` and `pair_budget` change only the cost: see `_kernels/merge/pair_index.pxd`. The
      table of pairs may take up to `table_limit` bytes.
    - Up to `threads` threads share a merge, if each gets `min_range` positions. That too changes
      only the cost. One thread calls `step`, and the others `help`.
    """

    cdef WordArray words  # word_array.pxd: the words, as the tokens that they are made of now
    cdef TokenTable tokens  # token_table.pxd: each token's bytes
    cdef PairIndex index  # pair_index.pxd: each pair's count and position list
    cdef PairScan scan  # pair_scan.pxd: fills the index from the words
    cdef PairHeap heap  # pair_heap.pxd: one entry for each pair in the running
    cdef Ranges ranges  # ranges.pxd: the current merge's positions, and the neighbours found there
    cdef Team team  # team.pxd: the threads
    cdef object refuses  # or None, which can be checked without the GIL
    cdef tuple arrays  # keeps alive the numpy arrays that `words` points into
    cdef readonly bint finished

    def __cinit__(
        self,
        int32_t[::1] symbols not None,
        const int64_t[::1] weights not None,
        list vocab not None,
        Py_ssize_t merges,
        *,
        int64_t min_count,
        int64_t max_length,
        int64_t floor,
        Py_ssize_t pair_budget,
        Py_ssize_t table_limit=PY_SSIZE_T_MAX,
        ranks=None,
        refuses=None,
        int32_t chosen_merges=0,
        Py_ssize_t threads=1,
        Py_ssize_t min_range=1,
    ):
        cdef Py_ssize_t size = symbols.shape[0]
        cdef Py_ssize_t greatest_id = check_words(symbols, weights, len(vocab))
        if merges < 0 or min_count < 1 or pair_budget < 1:
            raise ValueError("merges must be 0 or more, and min_count and pair_budget 1 or more")
        if not 1 <= threads <= MAX_TEAM or min_range < 1:
            raise ValueError(f"threads must be 1 to {MAX_THREADS}, and min_range 1 or more")
        # Each merge of `step` leaves one token less, so there can't be more of them than slots.
        cdef Py_ssize_t max_tokens = len(vocab) + min(merges, max(size, chosen_merges))
        if max_tokens >= INT32_MAX:
            raise OverflowError("token ids must fit in 32 bits")

        self.arrays, self.refuses = (symbols, weights), refuses
        self.words.symbols, self.words.weights, self.words.size = &symbols[0], &weights[0], size
        self.words.light_row = np.argmax(np.not_equal(weights, weights[0])) - 1
        start_widths(&self.words, len(vocab), max_tokens)

        start_tokens(&self.tokens, max_tokens, ranks is not None)
        add_first_tokens(&self.tokens, vocab, ranks)
        self.index.tokens = self.heap.tokens = &self.tokens

        self.index.min_count, self.index.max_length = min_count, max_length
        self.index.floor = max(floor, min_count)
        self.index.budget = min(pair_budget, 4 * size)  # there can never be that many pairs
        start_index(&self.index, size, table_limit)

        self.team.size = threads
        start_scan(&self.scan, &self.words, &self.index, &self.team, greatest_id + 1)
        start_ranges(&self.ranges, &self.team, min_range, max_tokens)

    def __dealloc__(self):
        free_widths(&self.words)
        free_tokens(&self.tokens)
        free_index(&self.index)
        free_grids(&self.scan)
        free_heap(&self.heap)
        free_ranges(&self.ranges)

    # The main loop.

    def step(self):
        """Work for a moment, and return the new merges as int64 rows `(left, right, count)`."""
        merges_array = np.empty((MERGES_PER_STEP, 3), np.int64)
        cdef int64_t[:, ::1] merges = merges_array
        cdef Py_ssize_t done = 0
        cdef bint finished = False
        if self.finished:
            return merges_array[:0]
        self.finished = True  # it stays so if an error leaves the lists half written
        with nogil:
            if is_scanning(&self.scan):
                continue_scan(&self.scan, &self.words, &self.index, WORK_PER_STEP)
                if not is_scanning(&self.scan):
                    self.fill_heap()
            else:
                done = self.merge_some(merges, &finished)
        self.finished = finished
        return merges_array[:done]

    cdef Py_ssize_t merge_some(self, int64_t[:, ::1] merges, bint* finished) except -1 nogil:
        """Do one step's worth of merges, write them to `merges`, and return how many there are."""
        cdef Py_ssize_t done = 0, work = 0
        cdef HeapEntry best
        while work < WORK_PER_STEP and done < MERGES_PER_STEP:
            if self.tokens.count == self.tokens.max_count:
                finished[0] = True
                break
            if is_over_budget(&self.index):
                raise_floor(&self.index)
                self.fill_heap()
            if not self.pop_best(&best):
                if self.index.floor == self.index.min_count:
                    finished[0] = True
                else:  # the best pair is now one of those that the index has forgotten
                    lower_floor(&self.index)
                    restart_scan(&self.scan)
                break
            work += self.merge(best.left, best.right)
            merges[done, 0], merges[done, 1], merges[done, 2] = best.left, best.right, best.count
            done += 1
        return done

    # Choosing the pair.

    cdef int fill_heap(self) except -1 nogil:
        """Start the heap afresh, with an entry for each pair in the index."""
        cdef Pair pair
        self.heap.size = 0
        for pair in self.index.table.slots[:self.index.table.capacity]:
            if pair.key != 0:
                push(&self.heap, HeapEntry(pair.count, left_of(pair.key), right_of(pair.key)))
        return 0

    cdef int pop_best(self, HeapEntry* best) except -1 nogil:
        """Take the pair that merges next off the heap. Return False if no pair reaches the floor.

        This is the lazy deletion: an entry is compared with the index only when it gets to the top.
        """
        cdef Pair* pair
        cdef HeapEntry runner_up
        while self.heap.size:
            best[0] = self.heap.entries[0]
            for runner_up in self.heap.entries[1:min(self.heap.size, 7)]:
                prefetch_pair(&self.index, runner_up.left, runner_up.right)
            pair = find(&self.index.table, pair_key(best.left, best.right))
            prefetch(self.index.pool.positions + pair.start)
            if self.index.floor <= pair.count < best.count:  # stale, but still in the running
                replace_top(&self.heap, HeapEntry(pair.count, best.left, best.right))
                continue
            remove_top(&self.heap)
            if pair.count >= self.index.floor and not self.is_refused(best.left, best.right):
                return True
            retire(pair)
        return False

    cdef int is_refused(self, int32_t left, int32_t right) except -1 nogil:
        if self.refuses is None:
            return False
        with gil:
            return bool(self.refuses(bytes_of(&self.tokens, left) + bytes_of(&self.tokens, right)))

    # Merging one pair.

    cdef Py_ssize_t merge(self, int32_t left, int32_t right) except -1 nogil:
        """Join the pair wherever it stands, and return how many positions that had to check."""
        cdef int32_t new = add_joined(&self.tokens, left, right)
        cdef Pair* pair = find(&self.index.table, pair_key(left, right))
        cdef Py_ssize_t start = pair.start, size = pair.size
        cdef Merge merge = Merge(left, right, new, &self.words, self.index.pool.positions)
        retire(pair)
        add_width(&self.words, left, right, new)
        cdef Range* found = run_on_positions(
            &self.ranges, join_all, &merge, merge.pool + start, size, self.words.widths[new]
        )
        reuse_list(&self.index.pool, start, size)
        self.update_counts(left, right, new, found.before, found.after)
        run_on_joins(&self.ranges, list_new_pairs)
        return size

    cdef int update_counts(
        self, int32_t left, int32_t right, int32_t new, Neighbours before, Neighbours after
    ) except -1 nogil:
        """Move each neighbour's count from its old pair to its pair with the new token."""
        cdef PairIndex* index = &self.index
        cdef int32_t token
        for token in after.seen[:after.seen_count]:
            prefetch_pair(index, right, token)
            prefetch_new_pair(index, new, token, after.pairs[token].count)
        for token in before.seen[:before.seen_count]:
            prefetch_pair(index, token, left)
            prefetch_new_pair(index, token, new, before.pairs[token].count)

        for token in after.seen[:after.seen_count]:
            subtract(index, right, token, after.pairs[token].count)
        for token in before.seen[:before.seen_count]:
            subtract(index, token, left, before.pairs[token].count)

        # When `abab` becomes `XX`, the first join counts a pair (X, a) that does not last. There
        # is one such for each (X, X). Its position goes into the list, stale from the start.
        after.pairs[left].count -= before.pairs[new].count

        # One side goes first, so that all its lists fit in the merged pair's. The pool's size
        # relies on that.
        for token in after.seen[:after.seen_count]:
            self.add_new_pair(new, token, &after.pairs[token])
        for token in before.seen[:before.seen_count]:
            self.add_new_pair(token, new, &before.pairs[token])
        return 0

    cdef inline int add_new_pair(self, int32_t left, int32_t right, NewPair* pair) except -1 nogil:
        if add_pair(&self.index, left, right, pair):
            push(&self.heap, HeapEntry(pair.count, left, right))
        return 0

    # In place of `step`, a caller may choose the merges. For that, `floor` and `min_count` must be
    # 1 and `pair_budget` ample, so that the index has every pair.

    def take_best(self):
        """The pair that would merge next, as `(left, right, count)`, or None. Join it next."""
        cdef HeapEntry best
        self.index_every_pair()
        return (best.left, best.right, best.count) if self.pop_best(&best) else None

    def join(self, int32_t left, int32_t right):
        """Merge this pair, which need not occur. Return how many tokens that saves in the text."""
        cdef int64_t saved = 0
        cdef Py_ssize_t task
        cdef Join join
        self.index_every_pair()
        if not (0 <= min(left, right) and max(left, right) < self.tokens.count) or not (
            self.tokens.by_id[left].length and self.tokens.by_id[right].length
        ):
            raise ValueError("left and right must be ids of tokens")
        if self.tokens.count == self.tokens.max_count:
            raise ValueError("all the merges have been made")
        self.finished = True  # as in `step`
        if find(&self.index.table, pair_key(left, right)).start:
            self.merge(left, right)
            for task in range(self.ranges.count):
                for join in self.ranges.each[task].joins[:self.ranges.each[task].join_count]:
                    saved += weight_at(&self.words, join.at)[0]
        else:
            add_width(&self.words, left, right, add_joined(&self.tokens, left, right))
        self.finished = False
        return saved

    cdef int index_every_pair(self) except -1:
        while is_scanning(&self.scan) and not self.finished:
            self.step()
            PyErr_CheckSignals()
        if self.finished or self.index.floor != 1:
            raise ValueError("the merger has finished, or has forgotten some pairs")
        return 0

    # The other threads.

    def help(self, Py_ssize_t number):
        """Take tasks from the team until `dismiss` is called. The helpers' numbers start at 1."""
        if not 0 < number < self.team.size:
            raise ValueError("a helper's number must be above 0, and below threads")
        with nogil:
            help_until_dismissed(&self.team, number)

    @property
    def threads(self):
        return self.team.size

    def dismiss(self):
        dismiss(&self.team)


# The two passes of a merge, over one range of its positions.

cdef void join_all(const void* job, Range* own) noexcept nogil:
    """Write the new token wherever the pair still stands, and count its neighbours."""
    cdef const Merge* merge = <Merge*>job
    # These are copies, so that the compiler can keep their fields in registers.
    cdef int32_t left = merge.left, right = merge.right, new = merge.new
    cdef const int32_t* positions = own.positions
    cdef Py_ssize_t size = own.size
    cdef WordArray words = merge.words[0]
    cdef Neighbours before = own.before, after = own.after
    cdef Join* joins = own.joins
    cdef int32_t* symbols = words.symbols
    cdef Py_ssize_t left_width = words.widths[left], width = words.widths[new]
    cdef Py_ssize_t i, at, checked = 0, found_count, join_count = 0
    cdef int32_t[FILTER_BATCH] found
    cdef int64_t weight
    cdef Join join
    for i in range(0, 4 * LOOK_AHEAD, 16):
        prefetch(positions + i)
    for i in range(min(size, <Py_ssize_t>LOOK_AHEAD)):
        prefetch_neighbours(symbols + positions[i], width)

    while checked < size:
        # The processor can't guess which positions are stale, and each wrong guess is slow. So
        # a batch is first filtered without a branch: every position is written to `found`, but
        # the count moves past it only if the pair still stands there.
        found_count = 0
        for i in range(checked, min(checked + FILTER_BATCH, size)):
            prefetch(positions + i + 4 * LOOK_AHEAD)
            prefetch_neighbours(symbols + positions[min(i + LOOK_AHEAD, size - 1)], width)
            at = found[found_count] = positions[i]
            prefetch(weight_at(&words, at))
            found_count += (symbols[at] == left) & (symbols[at + left_width] == right)
        checked += FILTER_BATCH

        for at in found[:found_count]:
            if not likely(symbols[at] == left):  # in `aaa`, the first join has used this `a`
                continue
            symbols[at + left_width] = EMPTY  # the right token no longer starts here
            symbols[at] = symbols[at + width - 1] = new
            join = Join(at, symbols[at - 1], symbols[at + width])
            joins[join_count] = join
            join_count += 1
            weight = weight_at(&words, at)[0]
            count_neighbour(&before, join.before, weight)
            count_neighbour(&after, join.after, weight)
    own.before, own.after = before, after
    own.join_count = join_count


cdef void list_new_pairs(const void* job, Range* own) noexcept nogil:
    """Write the position lists of the new pairs, and clear the counts for the next merge."""
    cdef const Merge* merge = <Merge*>job
    cdef NewPair* before = own.before.pairs
    cdef NewPair* after = own.after.pairs
    cdef const int32_t* widths = merge.words.widths
    cdef int32_t* pool = merge.pool
    cdef Join join
    for join in own.joins[:own.join_count]:
        record(before + join.before, pool, join.at - widths[join.before])
        record(after + join.after, pool, join.at)
    clear_neighbours(&own.before)
    clear_neighbours(&own.after)


cdef Py_ssize_t check_words(
    int32_t[::1] symbols, const int64_t[::1] weights, Py_ssize_t tokens
) except? -1:
    """Refuse a word array that is not safe to merge, and return the greatest id in it."""
    cdef Py_ssize_t size = symbols.shape[0]
    if not 0 < size <= INT32_MAX or size != weights.shape[0] << ROW_BITS:
        raise ValueError("there must be one weight for each row of symbols")
    if symbols[0] != EMPTY or symbols[size - 1] != EMPTY:
        raise ValueError("the symbols must start and end with -1")
    greatest_id = int(np.max(symbols))
    if np.min(symbols) < EMPTY or greatest_id >= tokens:
        raise ValueError("each symbol must be -1 or an index into vocab")
    if np.min(weights) < 0:
        raise ValueError("a weight can't be negative")
    # No pair's count may overflow. The first test is a quick upper bound for the second.
    floats = np.asarray(weights, np.float64)
    if floats.sum() * (1 << ROW_BITS) >= 2.0 ** 62:
        if (np.reshape(symbols, (len(floats), -1)) != EMPTY).sum(1) @ floats >= 2.0 ** 62:
            raise OverflowError("the counts are too large: the text would have over 2**62 bytes")
    return greatest_id


cdef int add_first_tokens(TokenTable* tokens, list vocab, ranks) except -1:
    cdef bytes data
    for token, data in enumerate(vocab):
        if data is None:
            raise TypeError("a token must be bytes")
        add_token(tokens, data, len(data), 0 if ranks is None else ranks[token])
    return 0
