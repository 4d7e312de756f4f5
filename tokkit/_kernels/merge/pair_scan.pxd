# The scan, which fills an empty pair index from the word array, a step at a time.
#
# One pass counts the pairs, which gives each list its size. A second pass writes the lists, from
# left to right. The index is of no use until both have ended. There are two ways to count:
#
# - At the start of training the tokens are few, so a *grid* has a count for every possible pair,
#   and nothing needs hashing. Each thread of the team takes a range of the array, with its own
#   grid.
# - Otherwise the pairs are counted in the index's own table. If they are too many for it, they are
#   divided by hash into *groups*. Each counting pass then takes only some of the groups, and keeps
#   only the commonest pairs, which leaves room for the next pass.
#
# Both ways count the pairs with EMPTY too, and drop them later: that is cheaper than a branch.

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free

from tokkit._kernels.common.native cimport GOLDEN_RATIO, likely, mix, new_zeros, prefetch
from tokkit._kernels.merge.pair_index cimport (
    NewPair, PairIndex, add_from_task, add_pair, add_wrapping, is_worth_keeping, place_task,
    raise_floor, record,
)
from tokkit._kernels.common.pair_table cimport (
    Pair, PairTable, find, insert, left_of, max_pairs, pair_key, rebuild, remove, right_of,
)
from tokkit._kernels.merge.position_pool cimport new_list
from tokkit._kernels.merge.team cimport Team, run_tasks
from tokkit._kernels.merge.word_array cimport EMPTY, ROW_BITS, WordArray, next_token


cdef enum:
    GROUPS = 64
    MAX_GRID_SIDE = 512  # the grid then takes 4 MB


cdef struct PairScan:
    Py_ssize_t counted, listed  # the positions that the two passes have reached
    Py_ssize_t end  # the last slot of the word array, where no pair starts
    Team* team
    NewPair* grids  # one for each task, or NULL if the table does the counting
    Py_ssize_t grid_side
    Py_ssize_t first_group, groups  # which groups this counting pass takes


# One step of a pass with the grids. Each task goes from `start / end` to `stop / end` of its way.
cdef struct GridStep:
    const PairScan* scan
    const WordArray* words
    int32_t* positions
    Py_ssize_t start, stop


cdef inline int start_scan(
    PairScan* scan, const WordArray* words, const PairIndex* index, Team* team, Py_ssize_t ids
) except -1:
    cdef Py_ssize_t side = ids + 1  # with EMPTY
    scan.end, scan.groups, scan.team = words.size - 1, GROUPS, team
    if side <= MAX_GRID_SIDE and side * side <= max_pairs(&index.table):
        scan.grids = <NewPair*>new_zeros(team.size * side * side, sizeof(NewPair))
        scan.grid_side = side
    return 0


cdef inline void restart_scan(PairScan* scan) noexcept nogil:
    scan.counted = scan.listed = scan.first_group = 0


cdef inline void free_grids(PairScan* scan) noexcept nogil:
    free(scan.grids)
    scan.grids = NULL


cdef inline bint is_scanning(const PairScan* scan) noexcept nogil:
    return scan.listed < scan.end


cdef inline int continue_scan(
    PairScan* scan, const WordArray* words, PairIndex* index, Py_ssize_t slots
) except -1 nogil:
    """Take the current pass about `slots` further."""
    cdef bint counting = scan.counted < scan.end
    cdef Py_ssize_t start = scan.counted if counting else scan.listed
    cdef Py_ssize_t stop = min(start + slots, scan.end)
    cdef GridStep step = GridStep(scan, words, index.pool.positions, start, stop)
    if counting and scan.grids:
        run_tasks(scan.team, count_in_grid, &step, scan.team.size)
        scan.counted = stop
        if stop == scan.end:
            index_grids(scan, index)
    elif counting:
        count_in_table(scan, words, &index.table, stop)
        if scan.counted == scan.end:
            end_counting_pass(scan, index)
    elif scan.grids:
        run_tasks(scan.team, list_from_grid, &step, scan.team.size)
        scan.listed = stop
        if stop == scan.end:
            free_grids(scan)  # they have no room for the tokens that a later scan will meet
    else:
        list_from_table(scan, words, index, stop)
    return 0


# With the grids. Nothing has been merged yet, so each token spans one slot.

cdef inline NewPair* grid_origin(const PairScan* scan, Py_ssize_t task) noexcept nogil:
    """The count of a pair is `left * grid_side + right` further on, even if an id is EMPTY."""
    return scan.grids + (task * scan.grid_side + 1) * scan.grid_side + 1


cdef inline Py_ssize_t slot_of(
    const PairScan* scan, Py_ssize_t task, Py_ssize_t progress
) noexcept nogil:
    return (task * scan.end + progress) // scan.team.size


cdef inline void count_in_grid(void* job, Py_ssize_t task) noexcept nogil:
    cdef GridStep step = (<GridStep*>job)[0]
    cdef const int32_t* symbols = step.words.symbols
    cdef const int64_t* weights = step.words.weights
    cdef NewPair* origin = grid_origin(step.scan, task)
    cdef NewPair* new_pair
    cdef Py_ssize_t at, side = step.scan.grid_side
    for at in range(slot_of(step.scan, task, step.start), slot_of(step.scan, task, step.stop)):
        new_pair = origin + symbols[at] * side + symbols[at + 1]
        add_wrapping(&new_pair.count, weights[at >> ROW_BITS])
        new_pair.size += 1


cdef inline int index_grids(PairScan* scan, PairIndex* index) except -1 nogil:
    cdef Py_ssize_t left, right, task, side = scan.grid_side
    cdef NewPair* new_pair
    for left in range(EMPTY, side - 1):
        for right in range(EMPTY, side - 1):
            new_pair = grid_origin(scan, 0) + left * side + right
            for task in range(1, scan.team.size):
                add_from_task(new_pair, new_pair + task * side * side)
            add_pair(index, left, right, new_pair)
            for task in range(1, scan.team.size):
                place_task(new_pair, new_pair + task * side * side, task)
    return 0


cdef inline void list_from_grid(void* job, Py_ssize_t task) noexcept nogil:
    cdef GridStep step = (<GridStep*>job)[0]
    cdef const int32_t* symbols = step.words.symbols
    cdef NewPair* origin = grid_origin(step.scan, task)
    cdef NewPair* new_pair
    cdef Py_ssize_t at, side = step.scan.grid_side
    for at in range(slot_of(step.scan, task, step.start), slot_of(step.scan, task, step.stop)):
        new_pair = origin + symbols[at] * side + symbols[at + 1]
        prefetch(step.positions + new_pair.cursor + 16)
        record(new_pair, step.positions, at)


# With the table.

cdef inline Py_ssize_t group_of(uint64_t key) noexcept nogil:
    return mix(key, GOLDEN_RATIO) % GROUPS


cdef inline int count_in_table(
    PairScan* scan, const WordArray* words, PairTable* table, Py_ssize_t stop
) except -1 nogil:
    cdef const int32_t* symbols = words.symbols
    cdef const int64_t* weights = words.weights
    cdef Py_ssize_t at = scan.counted, after
    cdef Pair* pair
    cdef uint64_t key
    while at < stop:
        after = next_token(words, at)
        key = pair_key(symbols[at], symbols[after])
        if scan.groups == GROUPS or 0 <= group_of(key) - scan.first_group < scan.groups:
            pair = find(table, key)
            if not likely(pair.key != 0):
                if table.used >= max_pairs(table) and scan.groups > 1:
                    halve_groups(scan, table)
                    continue  # this pair's group may be one of those that now have to wait
                pair = insert(table, key)
            add_wrapping(&pair.count, weights[at >> ROW_BITS])
            pair.size += 1
        at = after
    scan.counted = at
    return 0


cdef inline int halve_groups(PairScan* scan, PairTable* table) except -1 nogil:
    """Make room in the table, by leaving half of this pass's groups to a later pass."""
    cdef Py_ssize_t i
    cdef Pair* pair
    scan.groups //= 2
    for i in range(table.capacity):
        pair = &table.slots[i]
        if pair.key != 0 and group_of(pair.key) >= scan.first_group + scan.groups:
            remove(table, pair)
    return rebuild(table, table.bits)


cdef inline int end_counting_pass(PairScan* scan, PairIndex* index) except -1 nogil:
    """Keep the commonest pairs. Then go on to the next groups, or set room aside for the lists."""
    cdef Py_ssize_t i
    cdef Pair* pair
    for i in range(index.table.capacity):
        pair = &index.table.slots[i]
        if pair.key != 0 and not is_worth_keeping(
            index, left_of(pair.key), right_of(pair.key), pair.count
        ):
            pair.count = 0  # which is below any floor
    raise_floor(index)
    scan.first_group += scan.groups
    if scan.first_group < GROUPS:
        scan.counted = 0
        return 0
    for i in range(index.table.capacity):
        pair = &index.table.slots[i]
        if pair.key != 0:
            pair.start = new_list(&index.pool, pair.size)
            pair.size = 0  # it grows back as the list is written
    return 0


cdef inline void list_from_table(
    PairScan* scan, const WordArray* words, PairIndex* index, Py_ssize_t stop
) noexcept nogil:
    """A pair that was not kept finds an all-zero slot, and so writes to the pool's entry 0."""
    cdef const int32_t* symbols = words.symbols
    cdef PairTable table = index.table
    cdef int32_t* positions = index.pool.positions
    cdef Py_ssize_t at = scan.listed, after
    cdef Pair* pair
    while at < stop:
        after = next_token(words, at)
        pair = find(&table, pair_key(symbols[at], symbols[after]))
        positions[pair.start + pair.size] = at
        prefetch(positions + pair.start + pair.size + 16)
        pair.size += pair.start != 0
        at = after
    scan.listed = at
