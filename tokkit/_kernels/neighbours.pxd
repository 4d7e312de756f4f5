# What one share of a merge finds on either side of the pairs that it joins.
#
# A merge may join its pair a million times, but it meets far fewer distinct neighbours. So it adds
# them up in plain arrays, by id, and then visits the pair index only once for each.
#
# Between merges, every tally is zero and no token is marked as seen.

from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free

from tokkit._kernels.native cimport free_table, new_table, new_zeros, reserve
from tokkit._kernels.pair_index cimport Tally, add_share, place_share


# One position where the merge has joined its pair, and the tokens on either side.
cdef struct Join:
    int32_t at
    int32_t before
    int32_t after


# The neighbours on one side of the new token.
cdef struct Side:
    Tally* tallies  # of each token's pair with the new token, by id, from EMPTY on
    int32_t* seen  # the ids whose tallies are in use
    Py_ssize_t seen_count


# One thread's stretch of a pair's list, and what the thread has found there.
cdef struct Share:
    const int32_t* positions
    Py_ssize_t size
    Side before, after
    Py_ssize_t ids  # how many tallies a side has
    Join* joins  # from left to right
    Py_ssize_t join_count, joins_capacity
    char padding[128]  # No two shares write to the same cache line.


cdef inline int start_share(Share* share, Py_ssize_t max_tokens) except -1:
    share.ids = max_tokens + 1
    start_side(&share.before, share.ids)
    return start_side(&share.after, share.ids)


cdef inline int start_side(Side* side, Py_ssize_t ids) except -1:
    side.tallies = <Tally*>new_table(ids * sizeof(Tally)) + 1
    side.seen = <int32_t*>new_zeros(ids + 1, sizeof(int32_t))  # `meet` writes one past the last
    return 0


cdef inline void free_share(Share* share) noexcept nogil:
    free_side(&share.before, share.ids)
    free_side(&share.after, share.ids)
    free(share.joins)


cdef inline void free_side(Side* side, Py_ssize_t ids) noexcept nogil:
    if side.tallies != NULL:
        free_table(side.tallies - 1, ids * sizeof(Tally))
    free(side.seen)


cdef inline Py_ssize_t divide_list(
    Share* shares, Py_ssize_t most, const int32_t* positions, Py_ssize_t size, Py_ssize_t width
) except -1 nogil:
    """Divide a pair's list into at most so many shares, and return how many there are.

    A join writes `width` slots, and reads one more on each side. So a share starts only at a
    position that is more than `width` after the one before, and no share sees another's work.
    """
    cdef Py_ssize_t count = 0, start = 0, end, joins
    cdef Share* share
    while start < size:
        share = &shares[count]
        count += 1
        end = max(size * count // most, start + 1)
        while end < size and positions[end] - positions[end - 1] <= width:
            end += 1
        share.positions, share.size = positions + start, end - start
        joins = min(share.size, (positions[end - 1] - positions[start]) // width + 1)
        share.joins = <Join*>reserve(share.joins, &share.joins_capacity, joins, sizeof(Join))
        start = end
    return count


cdef inline void meet(Side* side, int32_t token, int64_t weight) noexcept nogil:
    """Tally one occurrence of a neighbour.

    To save a branch, the id is always written to `seen`, but it only stays there if it is new.
    """
    cdef Tally* tally = &side.tallies[token]
    side.seen[side.seen_count] = token
    side.seen_count += tally.size == 0
    tally.size += 1
    tally.count += weight


cdef inline void add_side(Side* first, Side* other) noexcept nogil:
    """Add another share's tallies to those of the first share."""
    cdef int32_t token
    for token in other.seen[:other.seen_count]:
        first.seen[first.seen_count] = token
        first.seen_count += first.tallies[token].size == 0
        add_share(&first.tallies[token], &other.tallies[token])


cdef inline void place_side(const Side* first, Side* other, Py_ssize_t share) noexcept nogil:
    """Tell another share where its positions go, once the new pairs have their lists."""
    cdef int32_t token
    for token in other.seen[:other.seen_count]:
        place_share(&first.tallies[token], &other.tallies[token], share)


cdef inline void clear_side(Side* side) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(side.seen_count):
        side.tallies[side.seen[i]] = Tally(0, 0, 0)
    side.seen_count = 0
