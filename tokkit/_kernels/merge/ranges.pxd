# Runs the two passes of one merge on several threads, with the result that one thread would give.
#
# 1. `run_on_positions` splits the pair's positions into ranges that don't overlap, and each thread
#    joins the pair in one range. The neighbours that they counted are then added up.
# 2. The caller gives each new pair its list, on one thread.
# 3. `run_on_joins` tells each range where its entries of those lists start, and each thread writes
#    its own. The ranges go from left to right, so every list comes out in order.
#
# A short list is one range, and the calling thread does it alone.

from libc.stdint cimport int32_t
from libc.stdlib cimport free

from tokkit._kernels.common.native cimport reserve
from tokkit._kernels.merge.neighbours cimport Neighbours, free_neighbours, start_neighbours
from tokkit._kernels.merge.pair_index cimport add_from_task, place_task
from tokkit._kernels.merge.team cimport MAX_TEAM, Team, run_tasks, working_size


# One position where the merge has joined its pair, and the tokens on either side.
cdef struct Join:
    int32_t at
    int32_t before
    int32_t after


# A range of a pair's positions, and what the merge has found there.
cdef struct Range:
    const int32_t* positions
    Py_ssize_t size
    Neighbours before, after
    Join* joins  # from left to right
    Py_ssize_t join_count, joins_capacity
    char padding[128]  # No two threads write to the same cache line.


ctypedef void (*RangeFunction)(const void* merge, Range* own) noexcept nogil


cdef struct Ranges:
    Range each[MAX_TEAM]
    Py_ssize_t count  # how many the current merge has
    Py_ssize_t min_size  # A list is split only if each range gets this many positions.
    Py_ssize_t ids
    Team* team
    RangeFunction function  # the pass that is running, and its argument
    const void* merge


cdef inline int start_ranges(
    Ranges* ranges, Team* team, Py_ssize_t min_size, Py_ssize_t max_tokens
) except -1:
    cdef Py_ssize_t task
    ranges.team, ranges.min_size, ranges.ids = team, min_size, max_tokens + 1
    for task in range(team.size):
        start_neighbours(&ranges.each[task].before, ranges.ids)
        start_neighbours(&ranges.each[task].after, ranges.ids)
    return 0


cdef inline void free_ranges(Ranges* ranges) noexcept nogil:
    cdef Py_ssize_t task
    for task in range(MAX_TEAM):
        free_neighbours(&ranges.each[task].before, ranges.ids)
        free_neighbours(&ranges.each[task].after, ranges.ids)
        free(ranges.each[task].joins)


cdef inline Range* run_on_positions(
    Ranges* ranges,
    RangeFunction function,
    const void* merge,
    const int32_t* positions,
    Py_ssize_t size,
    Py_ssize_t width,
) except NULL nogil:
    """Run the first pass. Return the first range, whose neighbours are now those of all ranges."""
    cdef Range* first = &ranges.each[0]
    cdef Py_ssize_t task
    split_positions(ranges, positions, size, width)
    ranges.function, ranges.merge = function, merge
    run_tasks(ranges.team, run_range, ranges, ranges.count)
    for task in range(1, ranges.count):
        add_neighbours(&first.before, &ranges.each[task].before)
        add_neighbours(&first.after, &ranges.each[task].after)
    return first


cdef inline void run_on_joins(Ranges* ranges, RangeFunction function) noexcept nogil:
    """Run the second pass, on the ranges and the merge of the first."""
    cdef Py_ssize_t task
    for task in range(1, ranges.count):
        place_neighbours(&ranges.each[0].before, &ranges.each[task].before, task)
        place_neighbours(&ranges.each[0].after, &ranges.each[task].after, task)
    ranges.function = function
    run_tasks(ranges.team, run_range, ranges, ranges.count)


cdef inline void run_range(void* job, Py_ssize_t task) noexcept nogil:
    cdef Ranges* ranges = <Ranges*>job
    ranges.function(ranges.merge, &ranges.each[task])


cdef inline int split_positions(
    Ranges* ranges, const int32_t* positions, Py_ssize_t size, Py_ssize_t width
) except -1 nogil:
    """A join writes `width` slots, and reads one more on each side.

    So a range starts only at a position that is more than `width` after the one before, and no
    thread sees another's work.
    """
    cdef Py_ssize_t most = max(min(size // ranges.min_size, working_size(ranges.team)), 1)
    cdef Py_ssize_t start = 0, end, joins
    cdef Range* own
    ranges.count = 0
    while start < size:
        own = &ranges.each[ranges.count]
        ranges.count += 1
        end = max(size * ranges.count // most, start + 1)
        while end < size and positions[end] - positions[end - 1] <= width:
            end += 1
        own.positions, own.size = positions + start, end - start
        joins = min(own.size, (positions[end - 1] - positions[start]) // width + 1)
        own.joins = <Join*>reserve(own.joins, &own.joins_capacity, joins, sizeof(Join))
        start = end
    return 0


cdef inline void add_neighbours(Neighbours* first, Neighbours* other) noexcept nogil:
    cdef int32_t token
    for token in other.seen[:other.seen_count]:
        first.seen[first.seen_count] = token
        first.seen_count += first.pairs[token].size == 0
        add_from_task(&first.pairs[token], &other.pairs[token])


cdef inline void place_neighbours(
    const Neighbours* first, Neighbours* other, Py_ssize_t task
) noexcept nogil:
    cdef int32_t token
    for token in other.seen[:other.seen_count]:
        place_task(&first.pairs[token], &other.pairs[token], task)
