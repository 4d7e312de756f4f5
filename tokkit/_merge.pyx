"""Learns BPE merges over a flat int32 array of words, with a lazy-deletion max-heap.

Why it is right, and why a merge costs only its own occurrences:

- The distinct words lie in one array with EMPTY between them. A token spans a fixed number of
  slots and has its id in the first and the last, so both neighbours are one step away.
- Each pair has a list of the positions where it has stood. An entry is checked when it is used:
  a slot that stops being the start of a token never holds that token's id again.
- A merge creates only pairs that contain the new token. So a pair's list is written once, left to
  right, and afterwards its count can only fall.
- The heap therefore needs one entry a pair, which is never too low. If the top entry is stale it
  is corrected and sinks; if it is current, it is the true maximum.
- For the same reason, a pair below `floor` can be forgotten for as long as any pair reaches it.
  Most pairs are rare, so the floor rises whenever too many are indexed. Should the heap run dry
  above `min_count`, all pairs are indexed afresh.
- All lists lie in one pool. A join adds at most two entries, and the merged pair's own list has
  room for one of them. There are fewer joins than slots, so two entries a slot are enough.
"""

import numpy as np

cimport cython
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memset

from tokkit._kernels.word_array cimport EMPTY, ROW_BITS
from tokkit._kernels.native cimport GOLDEN_RATIO, free_table, likely, mix, new_table, prefetch, reserve
from tokkit._kernels.pair_table cimport (
    Pair, PairTable, find, free_pairs, home, insert, left_of, pair_key, rebuild,
)
from tokkit._kernels.token_table cimport Spellings, Token, add_joined, add_token, bytes_of, token_wins


cdef enum:
    LOOK_AHEAD = 32  # list entries between a prefetch and its use
    SIFTED = 32  # list entries that are checked before the first is used
    WORK_PER_STEP = 1 << 22  # slots or occurrences; under a tenth of a second
    GROUPS = 64  # that the pairs fall into, by hash
    MAX_GRID_SIDE = 512  # tokens; the grid then takes 4 MB


cdef struct Entry:
    int64_t count
    int32_t left
    int32_t right


# One place where a merge has joined its pair, and the tokens on either side.
cdef struct Join:
    int32_t at
    int32_t before
    int32_t after


# What one merge has seen of one token, on one side of the new token. Once the new pair is made,
# `size` is 1 if it is kept. If not, `cursor` stays at the pool's first entry, which no list uses.
cdef struct Neighbour:
    int64_t weight
    uint32_t cursor  # where in the pool the new pair's next position goes
    uint32_t size


cdef struct Side:
    Neighbour* neighbours  # by token id, from EMPTY on; all zero between merges
    int32_t* seen
    Py_ssize_t seen_count


cdef check_total(symbols, weights):
    """So that no sum of weights overflows."""
    weights = np.asarray(weights, np.float64)
    if weights.sum() * (1 << ROW_BITS) >= 2.0 ** 62:  # only then is a closer look worth its time
        if (np.reshape(symbols, (len(weights), -1)) != EMPTY).sum(1) @ weights >= 2.0 ** 62:
            raise OverflowError("the counts are too large: the text would have over 2**62 bytes")


cdef inline void add_wrapping(int64_t* total, int64_t weight) noexcept nogil:
    """`check_total` leaves out the pairs with EMPTY, whose counts are never used."""
    total[0] = <uint64_t>total[0] + <uint64_t>weight


cdef inline Py_ssize_t group_of(uint64_t key) noexcept nogil:
    return mix(key, GOLDEN_RATIO) % GROUPS


cdef inline Entry entry_of(const Pair* pair) noexcept nogil:
    return Entry(pair.count, left_of(pair.key), <int32_t>pair.key)


cdef inline void drop(Pair* pair) noexcept nogil:
    pair.start = pair.count = 0


cdef inline void prefetch_around(const int32_t* token, Py_ssize_t width) noexcept nogil:
    prefetch(token - 1)
    prefetch(token + width)


cdef inline void meet(Side* side, int32_t token, int64_t weight) noexcept nogil:
    cdef Neighbour* neighbour = &side.neighbours[token]
    side.seen[side.seen_count] = token
    side.seen_count += neighbour.size == 0
    neighbour.size += 1
    neighbour.weight += weight


cdef inline void record(Neighbour* neighbour, int32_t* pool, int32_t position) noexcept nogil:
    cdef uint32_t cursor = neighbour.cursor
    neighbour.cursor = cursor + neighbour.size
    pool[cursor] = position


cdef inline void clear(Side* side) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(side.seen_count):
        side.neighbours[side.seen[i]] = Neighbour(0, 0, 0)
    side.seen_count = 0


@cython.final
cdef class Merger:
    """Merges the commonest pair, again and again. Call `step` until `finished`.

    `symbols` and `weights` come from `lay_out`, and belong to the merger from then on. A symbol
    is an index into `spellings`, and new tokens take the next indices. Ties go to the greatest
    `(left bytes, right bytes)` or, given a rank for each first token, to the lowest ranks.
    A pair whose bytes are in `taken` never merges. `floor` and `pair_budget` change only the cost.
    The table of pairs may take `table_limit` bytes.
    """

    cdef int32_t[::1] symbols
    cdef const int64_t[::1] weights
    cdef Py_ssize_t light_row  # the rows up to it have its weight, so theirs needn't be fetched
    cdef int64_t min_count, floor, max_length
    cdef bint has_taken, has_merged
    cdef frozenset taken

    cdef Spellings spellings
    cdef int32_t* widths  # by token id, from EMPTY on: the slots that it spans
    cdef Py_ssize_t token_limit

    cdef PairTable pairs
    cdef Py_ssize_t pair_budget, most_pairs
    cdef int32_t* pool
    cdef Py_ssize_t pool_size, pool_capacity
    cdef Py_ssize_t spare, spare_end  # what is left of the merged pair's list
    cdef Entry* heap
    cdef Py_ssize_t heap_size, heap_capacity
    cdef Join* joins
    cdef Py_ssize_t joins_capacity
    cdef Side before, after
    cdef list owned  # the arrays from `zeros`

    cdef Py_ssize_t counted, listed  # how far the two passes that index all pairs are
    cdef Neighbour* grid  # by left and right token, from EMPTY on; NULL once it is of no use
    cdef Py_ssize_t grid_side
    cdef Py_ssize_t first_group, groups  # that this pass counts
    cdef readonly bint finished

    def __cinit__(
        self,
        int32_t[::1] symbols not None,
        const int64_t[::1] weights not None,
        list spellings not None,
        Py_ssize_t merges,
        *,
        int64_t min_count,
        int64_t max_length,
        int64_t floor,
        Py_ssize_t pair_budget,
        Py_ssize_t table_limit=PY_SSIZE_T_MAX,
        ranks=None,
        frozenset taken not None=frozenset(),
    ):
        cdef Py_ssize_t size = symbols.shape[0], room
        cdef bytes spelling
        if not 0 < size <= INT32_MAX or size != weights.shape[0] << ROW_BITS:
            raise ValueError("there must be one weight for each row of symbols")
        if symbols[0] != EMPTY or symbols[size - 1] != EMPTY:
            raise ValueError("the symbols must start and end with -1")
        greatest = int(np.max(symbols))
        if np.min(symbols) < EMPTY or greatest >= len(spellings):
            raise ValueError("a symbol has no spelling")
        if merges < 0 or np.min(weights) < 0 or min_count < 1 or pair_budget < 1:
            raise ValueError("merges and weights can't be negative, nor other numbers below 1")
        check_total(symbols, weights)
        self.symbols, self.weights = symbols, weights
        self.light_row = np.argmax(np.not_equal(weights, weights[0])) - 1
        self.min_count, self.floor = min_count, max(floor, min_count)
        self.max_length, self.pairs.limit = max_length, table_limit
        self.pair_budget = min(pair_budget, 4 * size)  # more than there can ever be
        self.most_pairs, self.groups = table_limit // (4 * sizeof(Pair)), GROUPS
        self.spellings.by_rank, self.taken, self.has_taken = ranks is not None, taken, bool(taken)

        # Each merge uses up a slot, so there can't be more merges than slots.
        self.token_limit = len(spellings) + min(merges, size)
        if self.token_limit >= INT32_MAX:
            raise OverflowError("token ids must fit in 32 bits")
        room = self.token_limit + 2
        self.owned = []
        self.spellings.tokens = <Token*>self.zeros(room * sizeof(Token))
        self.widths = <int32_t*>self.zeros(room * sizeof(int32_t)) + 1
        self.widths[EMPTY] = 1
        self.before, self.after = self.new_side(room), self.new_side(room)
        self.pool_size, self.pool_capacity = 1, 2 * size + LOOK_AHEAD
        self.pool = <int32_t*>new_table(self.pool_capacity * sizeof(int32_t))
        rebuild(&self.pairs, 16 if size > 1 << 16 else 4)
        if (greatest + 2) ** 2 <= min(MAX_GRID_SIDE * MAX_GRID_SIDE, self.most_pairs):
            self.grid_side = greatest + 2
            self.grid = <Neighbour*>self.zeros(self.grid_side * self.grid_side * sizeof(Neighbour))
            self.grid += self.grid_side + 1
        for index, spelling in enumerate(spellings):
            if spelling is None:
                raise TypeError("a spelling must be bytes")
            rank = 0 if ranks is None else ranks[index]
            self.widths[add_token(&self.spellings, spelling, len(spelling), rank)] = 1

    cdef void* zeros(self, Py_ssize_t size) except NULL:
        cdef uint64_t[::1] memory = np.zeros(size // 8 + 1, np.uint64)
        self.owned.append(memory)
        return &memory[0]

    cdef Side new_side(self, Py_ssize_t room):
        cdef Neighbour* neighbours = <Neighbour*>self.zeros(room * sizeof(Neighbour))
        return Side(neighbours + 1, <int32_t*>self.zeros(room * sizeof(int32_t)), 0)

    def __dealloc__(self):
        free_pairs(&self.pairs)
        free_table(self.pool, self.pool_capacity * sizeof(int32_t))
        free(self.joins)
        free(self.heap)
        free(self.spellings.arena)

    def step(self):
        """Work for a moment. Returns the new merges, as int64 rows `(left, right, count)`."""
        merges_array = np.empty((4096, 3), np.int64)
        cdef int64_t[:, ::1] merges = merges_array
        cdef Py_ssize_t stop, done = 0, work = 0, last = self.symbols.shape[0] - 1
        cdef bint at_end = False
        cdef Entry best
        if self.finished:
            return merges_array[:0]
        self.finished = True  # and it stays so if an error leaves the lists half written
        with nogil:
            if self.counted < last:
                stop = min(self.counted + WORK_PER_STEP, last)
                if self.grid:
                    self.count_in_grid(stop)
                else:
                    self.count_pairs(stop)
            elif self.listed < last:
                stop = min(self.listed + WORK_PER_STEP, last)
                if self.grid:
                    self.list_from_grid(stop)
                else:
                    self.list_pairs(stop)
            else:
                while work < WORK_PER_STEP and done < merges.shape[0]:
                    at_end = self.spellings.count == self.token_limit
                    if at_end:
                        break
                    if self.pairs.used > 2 * self.pair_budget:
                        self.raise_floor()
                    if not self.pop_best(&best):
                        at_end = not self.lower_floor()
                        break
                    work += self.merge(best.left, best.right)
                    merges[done, 0], merges[done, 1] = best.left, best.right
                    merges[done, 2] = best.count
                    done += 1
        self.finished = at_end
        return merges_array[:done]

    # Indexing all pairs: one pass counts them, and a second lists where they are. At the start of
    # training the tokens are few, and a grid has a cell for each pair.

    cdef int count_in_grid(self, Py_ssize_t stop) except -1 nogil:
        cdef const int32_t* symbols = &self.symbols[0]
        cdef const int64_t* weights = &self.weights[0]
        cdef Neighbour* grid = self.grid
        cdef Neighbour* cell
        cdef Py_ssize_t at, left, right, side = self.grid_side
        for at in range(self.counted, stop):
            cell = grid + symbols[at] * side + symbols[at + 1]
            add_wrapping(&cell.weight, weights[at >> ROW_BITS])
            cell.size += 1
        self.counted = stop
        if stop == self.symbols.shape[0] - 1:
            for left in range(EMPTY, side - 1):
                for right in range(EMPTY, side - 1):
                    self.create(left, right, grid + left * side + right)
        return 0

    cdef void list_from_grid(self, Py_ssize_t stop) noexcept nogil:
        cdef const int32_t* symbols = &self.symbols[0]
        cdef Neighbour* grid = self.grid
        cdef Neighbour* cell
        cdef int32_t* pool = self.pool
        cdef Py_ssize_t at, side = self.grid_side
        for at in range(self.listed, stop):
            cell = grid + symbols[at] * side + symbols[at + 1]
            prefetch(pool + cell.cursor + 16)
            record(cell, pool, at)
        self.listed = stop
        if stop == self.symbols.shape[0] - 1:
            self.grid = NULL

    # Otherwise the table does it. If the pairs are too many even for that, each pass counts only
    # those of some groups, and keeps the commonest.

    cdef int count_pairs(self, Py_ssize_t stop) except -1 nogil:
        """Pairs with EMPTY are counted too, and dropped later: that is cheaper than a branch."""
        cdef const int32_t* symbols = &self.symbols[0]
        cdef const int64_t* weights = &self.weights[0]
        cdef Py_ssize_t at = self.counted, after
        cdef Pair* pair
        cdef uint64_t key
        while at < stop:
            after = self.next_token(at)
            key = pair_key(symbols[at], symbols[after])
            if self.is_being_counted(key):
                pair = find(&self.pairs, key)
                if not likely(pair.key != 0):
                    if self.pairs.used >= self.most_pairs and self.groups > 1:
                        self.groups //= 2
                        self.forget(0)
                        continue
                    pair = insert(&self.pairs, key)
                add_wrapping(&pair.count, weights[at >> ROW_BITS])
                pair.size += 1
            at = after
        self.counted = at
        return self.end_pass() if at == self.symbols.shape[0] - 1 else 0

    cdef inline bint is_being_counted(self, uint64_t key) noexcept nogil:
        return self.groups == GROUPS or 0 <= group_of(key) - self.first_group < self.groups

    cdef int end_pass(self) except -1 nogil:
        cdef Py_ssize_t i
        cdef Pair* pair
        for i in range(self.pairs.capacity):
            pair = &self.pairs.slots[i]
            if pair.key != 0 and not self.may_merge(entry_of(pair)):
                pair.count = 0
        self.raise_floor()
        self.first_group += self.groups
        if self.first_group < GROUPS:
            self.counted = 0
            return 0
        for i in range(self.pairs.capacity):
            pair = &self.pairs.slots[i]
            if pair.key != 0:
                self.enlist(pair)
                pair.size = 0
        return 0

    cdef void list_pairs(self, Py_ssize_t stop) noexcept nogil:
        cdef const int32_t* symbols = &self.symbols[0]
        cdef PairTable pairs = self.pairs
        cdef int32_t* pool = self.pool
        cdef Py_ssize_t at = self.listed, after
        cdef Pair* pair
        while at < stop:
            after = self.next_token(at)
            pair = find(&pairs, pair_key(symbols[at], symbols[after]))
            pool[pair.start + pair.size] = at
            prefetch(pool + pair.start + pair.size + 16)
            pair.size += pair.start != 0
            at = after
        self.listed = at

    cdef inline Py_ssize_t next_token(self, Py_ssize_t at) noexcept nogil:
        return at + self.widths[self.symbols[at]] if self.has_merged else at + 1

    # The floor.

    cdef int raise_floor(self) except -1 nogil:
        """Keep about `pair_budget` pairs, the commonest, and forget the others."""
        cdef Py_ssize_t kept = self.forget(self.floor)
        if kept > self.pair_budget:
            with gil:
                self.floor = self.floor_for_budget()
            kept = self.forget(self.floor)
            self.pair_budget = max(self.pair_budget, kept)  # if they all tie
        return 0

    cdef int64_t floor_for_budget(self) except -1:
        counts_array = np.empty(self.pairs.capacity, np.int64)
        cdef int64_t[::1] counts = counts_array
        cdef Py_ssize_t i
        for i in range(self.pairs.capacity):
            counts[i] = self.pairs.slots[i].count
        counts_array.sort()
        return min(counts[self.pairs.capacity - 1 - self.pair_budget] + 1, counts_array.max())

    cdef Py_ssize_t forget(self, int64_t floor) except -1 nogil:
        """Drop the pairs below `floor` or in later groups. Returns how many are left."""
        cdef Py_ssize_t i
        cdef Pair* pair
        self.heap_size = 0
        for i in range(self.pairs.capacity):
            pair = &self.pairs.slots[i]
            if pair.key == 0:
                continue
            if pair.count < floor or group_of(pair.key) >= self.first_group + self.groups:
                pair.key = 0
                self.pairs.used -= 1
            elif pair.start != 0:
                self.push(entry_of(pair))
        rebuild(&self.pairs, self.pairs.bits)
        return self.pairs.used

    cdef bint lower_floor(self) noexcept nogil:
        """When the heap is empty: start indexing again, unless no pair was left out."""
        if self.floor == self.min_count:
            return False
        self.floor = self.min_count
        self.pair_budget = max(self.pair_budget, min(2 * self.pair_budget, self.most_pairs // 2))
        memset(self.pairs.slots, 0, self.pairs.capacity * sizeof(Pair))
        self.pairs.used = self.counted = self.listed = self.first_group = self.spare_end = 0
        self.pool_size = 1
        return True

    # One merge.

    cdef Py_ssize_t merge(self, int32_t left, int32_t right) except -1 nogil:
        """Join the pair wherever it stands. Returns the length of its list."""
        cdef int32_t new = add_joined(&self.spellings, left, right)
        cdef Pair* pair = find(&self.pairs, pair_key(left, right))
        cdef Py_ssize_t listed = pair.size, most = min(listed, self.symbols.shape[0] // 2)
        self.joins = <Join*>reserve(self.joins, &self.joins_capacity, most, sizeof(Join))
        self.spare, self.spare_end = pair.start, pair.start + listed
        drop(pair)
        self.has_merged = True
        self.widths[new] = self.widths[left] + self.widths[right]
        cdef Py_ssize_t joined = self.replace(left, right, new, self.pool + self.spare, listed)
        self.recount(left, right, new)
        self.list_new_pairs(joined)
        return listed

    cdef Py_ssize_t replace(
        self, int32_t left, int32_t right, int32_t new, const int32_t* positions, Py_ssize_t size
    ) noexcept nogil:
        """Write the new token and tally its neighbours. Returns the number of joins."""
        cdef int32_t* symbols = &self.symbols[0]
        cdef const int64_t* weights = &self.weights[0]
        cdef Py_ssize_t left_width = self.widths[left], width = self.widths[new]
        cdef Py_ssize_t i, at, done = 0, current, joined = 0, light_row = self.light_row
        cdef int64_t weight
        cdef int32_t[SIFTED] found
        cdef Side before = self.before, after = self.after
        cdef Join* joins = self.joins
        cdef Join join
        for i in range(0, 4 * LOOK_AHEAD, 16):
            prefetch(positions + i)
        for i in range(min(size, <Py_ssize_t>LOOK_AHEAD)):
            prefetch_around(symbols + positions[i], width)
        while done < size:
            # No processor can guess which entries are stale, so they go first, without a branch.
            current = 0
            for i in range(done, min(done + SIFTED, size)):
                prefetch(positions + i + 4 * LOOK_AHEAD)
                prefetch_around(symbols + positions[min(i + LOOK_AHEAD, size - 1)], width)
                at = found[current] = positions[i]
                prefetch(weights + max(at >> ROW_BITS, light_row))
                current += (symbols[at] == left) & (symbols[at + left_width] == right)
            done += SIFTED
            for at in found[:current]:
                if not likely(symbols[at] == left):  # in `aaa`, the first join took this `a`
                    continue
                symbols[at + left_width] = EMPTY
                symbols[at] = symbols[at + width - 1] = new
                join = Join(at, symbols[at - 1], symbols[at + width])
                if not likely(join.before != new):  # in `abab`, it took the `a` that it saw
                    joins[joined - 1].after = EMPTY
                joins[joined] = join
                joined += 1
                weight = weights[max(at >> ROW_BITS, light_row)]
                meet(&before, join.before, weight)
                meet(&after, join.after, weight)
        self.before, self.after = before, after
        return joined

    cdef int recount(self, int32_t left, int32_t right, int32_t new) except -1 nogil:
        """Move each neighbour's weight from its old pair to its pair with the new token."""
        cdef Side before = self.before, after = self.after
        cdef int32_t token
        for token in after.seen[:after.seen_count]:
            self.expect(right, token, Entry(after.neighbours[token].weight, new, token))
        for token in before.seen[:before.seen_count]:
            self.expect(token, left, Entry(before.neighbours[token].weight, token, new))

        for token in after.seen[:after.seen_count]:
            self.reduce(right, token, after.neighbours[token].weight)
        for token in before.seen[:before.seen_count]:
            self.reduce(token, left, before.neighbours[token].weight)

        # In `abab`, the first join saw an `a` after it, which the second join then used up.
        after.neighbours[left].weight -= before.neighbours[new].weight
        after.neighbours[left].size -= before.neighbours[new].size

        # One side goes first, so that all its lists fit in the merged pair's, as the pool needs.
        for token in after.seen[:after.seen_count]:
            self.create(new, token, &after.neighbours[token])
        for token in before.seen[:before.seen_count]:
            self.create(token, new, &before.neighbours[token])
        return 0

    cdef void list_new_pairs(self, Py_ssize_t joined) noexcept nogil:
        cdef Neighbour* before = self.before.neighbours
        cdef Neighbour* after = self.after.neighbours
        cdef const int32_t* widths = self.widths
        cdef int32_t* pool = self.pool
        cdef Join join
        for join in self.joins[:joined]:
            record(before + join.before, pool, join.at - widths[join.before])
            record(after + join.after, pool, join.at)
        clear(&self.before)
        clear(&self.after)

    # Pairs.

    cdef inline bint may_merge(self, Entry pair) noexcept nogil:
        cdef const Token* tokens = self.spellings.tokens
        return (
            pair.count >= self.floor
            and (pair.left | pair.right) >= 0
            and tokens[pair.left].length + tokens[pair.right].length <= self.max_length
        )

    cdef inline int enlist(self, Pair* pair) except -1 nogil:
        """Give a counted pair room for its positions, and its entry in the heap."""
        if self.spare + pair.size <= self.spare_end:
            pair.start = self.spare
            self.spare += pair.size
        else:
            pair.start = self.pool_size
            self.pool_size += pair.size
        prefetch(self.pool + pair.start)
        return self.push(entry_of(pair))

    cdef inline void expect(self, int32_t left, int32_t right, Entry new) noexcept nogil:
        """Prefetch an old pair's slot, and a new pair's if it will be kept."""
        prefetch(home(&self.pairs, pair_key(left, right)))
        prefetch(home(&self.pairs, pair_key(new.left, new.right) * (new.count >= self.floor)))

    cdef inline int create(self, int32_t left, int32_t right, Neighbour* seen) except -1 nogil:
        """Index a pair if it is worth keeping, and make `seen` ready for `record`."""
        cdef Pair* pair
        if self.may_merge(Entry(seen.weight, left, right)):
            pair = insert(&self.pairs, pair_key(left, right))
            pair.count, pair.size = seen.weight, seen.size
            self.enlist(pair)
            seen.cursor = pair.start
        seen.size = seen.cursor != 0
        return 0

    cdef inline void reduce(self, int32_t left, int32_t right, int64_t weight) noexcept nogil:
        cdef Pair* pair = find(&self.pairs, pair_key(left, right))
        pair.count -= weight * (pair.start != 0)

    # The heap.

    cdef inline bint wins(self, Entry a, Entry b) noexcept nogil:
        if a.count != b.count:
            return a.count > b.count
        if a.left != b.left:
            return token_wins(&self.spellings, a.left, b.left)
        return token_wins(&self.spellings, a.right, b.right)

    cdef int push(self, Entry entry) except -1 nogil:
        self.heap = <Entry*>reserve(
            self.heap, &self.heap_capacity, self.heap_size + 1, sizeof(Entry)
        )
        cdef Py_ssize_t at = self.heap_size
        while at > 0 and self.wins(entry, self.heap[(at - 1) >> 1]):
            self.heap[at] = self.heap[(at - 1) >> 1]
            at = (at - 1) >> 1
        self.heap[at] = entry
        self.heap_size += 1
        return 0

    cdef void replace_top(self, Entry entry) noexcept nogil:
        cdef Py_ssize_t at = 0, child = 1
        while child < self.heap_size:
            prefetch(self.heap + 4 * child + 3)  # two levels below the children
            prefetch(self.heap + 4 * child + 7)
            if child + 1 < self.heap_size:
                child += self.wins(self.heap[child + 1], self.heap[child])
            if not self.wins(self.heap[child], entry):
                break
            self.heap[at] = self.heap[child]
            at, child = child, 2 * child + 1
        self.heap[at] = entry

    cdef int pop_best(self, Entry* best) except -1 nogil:
        """Take the pair that merges next off the heap, if there is one."""
        cdef Pair* pair
        cdef Entry next
        while self.heap_size:
            best[0] = self.heap[0]
            for next in self.heap[1:min(self.heap_size, 7)]:
                prefetch(home(&self.pairs, pair_key(next.left, next.right)))
            pair = find(&self.pairs, pair_key(best.left, best.right))
            prefetch(self.pool + pair.start)
            if self.floor <= pair.count < best.count:
                self.replace_top(Entry(pair.count, best.left, best.right))
                continue
            self.heap_size -= 1
            self.replace_top(self.heap[self.heap_size])
            if pair.count >= self.floor and not self.is_taken(best.left, best.right):
                return True
            drop(pair)
        return False

    cdef int is_taken(self, int32_t left, int32_t right) except -1 nogil:
        if not self.has_taken:
            return False
        with gil:
            return bytes_of(&self.spellings, left) + bytes_of(&self.spellings, right) in self.taken
