# The pair index: the count and the position list of each pair that could merge soon.
#
# Most pairs are too rare ever to merge, so the index has a *floor*:
#
# - Every pair whose count reaches the floor, and that is allowed to merge, is in the index with
#   its exact count. Any other pair may be missing.
# - A pair's count never rises. So a pair below the floor can't be the commonest for as long as
#   any pair reaches the floor, and it is safe to forget.
# - When the index holds too many pairs for its *budget*, the floor rises. When no pair reaches the
#   floor any more, the floor drops to `min_count`, and all pairs are indexed again.
#
# The floor and the budget therefore change what training costs, and never its result.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from tokkit._kernels.common.native cimport prefetch
from tokkit._kernels.common.pair_table cimport (
    Pair, PairTable, clear_pairs, find, free_pairs, home, insert, max_pairs, pair_key, rebuild,
    remove,
)
from tokkit._kernels.merge.position_pool cimport (
    PositionPool, clear_pool, scratch_of, free_pool, new_list, start_pool,
)
from tokkit._kernels.merge.token_table cimport Token, TokenTable


cdef struct PairIndex:
    PairTable table
    PositionPool pool
    int64_t floor
    Py_ssize_t budget  # how many pairs to keep when the floor rises
    # A pair is allowed to merge if it is this common, and its token would have at most these bytes.
    int64_t min_count, max_length
    const TokenTable* tokens


# A pair on its way into the index. Its occurrences are first added up in `count` and `size`. Then
# `add_pair` decides whether to keep it, and `record` is called with each of its positions.
#
# Where threads divide the occurrences, each task has a `NewPair` of its own, and the first task's
# stands for all. `add_from_task` comes before `add_pair`, and `place_task` after it. Between the
# two, another task's `cursor` counts from the start of the pair's list.
cdef struct NewPair:
    int64_t count  # the sum of the occurrences' weights
    uint32_t cursor  # where `record` writes next: a scratch entry, if the pair is not kept
    uint32_t size  # the number of occurrences; after `add_pair`, the cursor's step, 1 or 0


cdef inline int start_index(PairIndex* index, Py_ssize_t slots, Py_ssize_t table_limit) except -1:
    """Allocate an empty index for a word array of so many slots."""
    start_pool(&index.pool, slots)
    index.table.limit = table_limit
    return rebuild(&index.table, 16 if slots > 1 << 16 else 4)


cdef inline void free_index(PairIndex* index) noexcept nogil:
    free_pairs(&index.table)
    free_pool(&index.pool)


cdef inline bint is_worth_keeping(
    const PairIndex* index, int32_t left, int32_t right, int64_t count
) noexcept nogil:
    cdef const Token* tokens = index.tokens.by_id
    return (
        count >= index.floor
        and (left | right) >= 0  # neither is EMPTY
        and tokens[left].length + tokens[right].length <= index.max_length
    )


cdef inline int add_pair(
    PairIndex* index, int32_t left, int32_t right, NewPair* new_pair
) except -1 nogil:
    """Index a new pair if it is worth keeping, and return whether it is."""
    cdef Pair* pair
    if not is_worth_keeping(index, left, right, new_pair.count):
        new_pair.size = 0
        return False
    pair = insert(&index.table, pair_key(left, right))
    pair.count, pair.size = new_pair.count, new_pair.size
    pair.start = new_list(&index.pool, pair.size)
    new_pair.cursor, new_pair.size = pair.start, 1
    return True


cdef inline void add_from_task(NewPair* first, NewPair* other) noexcept nogil:
    """Call this for the tasks from left to right, so that the list will be in order."""
    other.cursor = first.size
    first.size += other.size
    add_wrapping(&first.count, other.count)


cdef inline void place_task(const NewPair* first, NewPair* other, Py_ssize_t task) noexcept nogil:
    """Point the other task's cursor at its own entries of the pair's list."""
    other.cursor = first.cursor + other.cursor if first.size else scratch_of(task)
    other.size = first.size


cdef inline void add_wrapping(int64_t* count, int64_t weight) noexcept nogil:
    """The count of a pair with EMPTY can overflow. It is never used, so it may wrap round."""
    count[0] = <uint64_t>count[0] + <uint64_t>weight


cdef inline void record(NewPair* new_pair, int32_t* positions, int32_t position) noexcept nogil:
    """Append to the pair's list. A pair that was not kept writes to a scratch entry."""
    cdef uint32_t cursor = new_pair.cursor
    new_pair.cursor = cursor + new_pair.size
    positions[cursor] = position


cdef inline void subtract(
    PairIndex* index, int32_t left, int32_t right, int64_t count
) noexcept nogil:
    """Lower a pair's count. Nothing happens if the pair is missing or retired."""
    cdef Pair* pair = find(&index.table, pair_key(left, right))
    pair.count -= count * (pair.start != 0)


cdef inline void retire(Pair* pair) noexcept nogil:
    """Mark a pair as out of the running. It leaves the table when the floor next rises."""
    pair.start = pair.count = 0


cdef inline void prefetch_pair(const PairIndex* index, int32_t left, int32_t right) noexcept nogil:
    prefetch(home(&index.table, pair_key(left, right)))


cdef inline void prefetch_new_pair(
    const PairIndex* index, int32_t left, int32_t right, int64_t count
) noexcept nogil:
    """A pair below the floor will need no slot, so it prefetches the first one, with no branch."""
    prefetch(home(&index.table, pair_key(left, right) * (count >= index.floor)))


cdef inline bint is_over_budget(const PairIndex* index) noexcept nogil:
    """Raising the floor costs a pass over the table, so the index may grow to twice its budget."""
    return index.table.used > 2 * index.budget


cdef inline int raise_floor(PairIndex* index) except -1 nogil:
    """Keep about `budget` pairs, the commonest, and forget the others."""
    forget_rare_pairs(index)
    if index.table.used > index.budget:
        with gil:
            index.floor = floor_for_budget(index)
        forget_rare_pairs(index)
        index.budget = max(index.budget, index.table.used)  # more stay if they all tie
    return 0


cdef inline int forget_rare_pairs(PairIndex* index) except -1 nogil:
    cdef PairTable* table = &index.table
    cdef Py_ssize_t i
    for i in range(table.capacity):
        if table.slots[i].key != 0 and table.slots[i].count < index.floor:
            remove(table, &table.slots[i])
    return rebuild(table, table.bits)


cdef inline int64_t floor_for_budget(const PairIndex* index) except -1:
    """The lowest floor that at most `budget` pairs reach, but no more than the greatest count."""
    import numpy as np  # a .pxd file can import only inside a function

    cdef Py_ssize_t i, capacity = index.table.capacity
    counts_array = np.empty(capacity, np.int64)
    cdef int64_t[::1] counts = counts_array
    for i in range(capacity):
        counts[i] = index.table.slots[i].count
    counts_array.sort()
    return min(counts[capacity - 1 - index.budget] + 1, counts[capacity - 1])


cdef inline void lower_floor(PairIndex* index) noexcept nogil:
    """Empty the index, so that a scan can fill it again from the lowest floor.

    The budget doubles, if the table has the room, so that the next scan is further off.
    """
    index.floor = index.min_count
    index.budget = max(index.budget, min(2 * index.budget, max_pairs(&index.table) // 2))
    clear_pairs(&index.table)
    clear_pool(&index.pool)
