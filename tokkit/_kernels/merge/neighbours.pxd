# The tokens that a merge finds on one side of the pairs that it joins.
#
# A merge may join its pair a million times, but it meets far fewer distinct neighbours. So it adds
# them up in plain arrays, by id, and then visits the pair index only once for each.
#
# Between merges, every count is zero and no token is marked as seen.

from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free

from tokkit._kernels.common.native cimport free_table, new_table, new_zeros
from tokkit._kernels.merge.pair_index cimport NewPair


cdef struct Neighbours:
    NewPair* pairs  # each token's pair with the new token, by id, from EMPTY on
    int32_t* seen  # the ids whose pairs are in use
    Py_ssize_t seen_count


cdef inline int start_neighbours(Neighbours* side, Py_ssize_t ids) except -1:
    side.pairs = <NewPair*>new_table(ids * sizeof(NewPair)) + 1
    side.seen = <int32_t*>new_zeros(ids + 1, sizeof(int32_t))  # one past the last is written too
    return 0


cdef inline void free_neighbours(Neighbours* side, Py_ssize_t ids) noexcept nogil:
    if side.pairs != NULL:
        free_table(side.pairs - 1, ids * sizeof(NewPair))
    free(side.seen)


cdef inline void count_neighbour(Neighbours* side, int32_t token, int64_t weight) noexcept nogil:
    """To save a branch, the id is always written to `seen`. It stays there only if it is new."""
    cdef NewPair* pair = &side.pairs[token]
    side.seen[side.seen_count] = token
    side.seen_count += pair.size == 0
    pair.size += 1
    pair.count += weight


cdef inline void clear_neighbours(Neighbours* side) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(side.seen_count):
        side.pairs[side.seen[i]] = NewPair(0, 0, 0)
    side.seen_count = 0
