# The memory of all position lists. A pair's list says where in the word array the pair has stood.
#
# - A list's size is known before the list is written, and it never grows. So the lists simply lie
#   end to end, and the pool is allocated once.
# - Once a pair has been merged, its list is spare, and the new pairs' lists reuse that room.
# - Two entries for each slot of the word array are enough. The first lists take one entry a slot.
#   After that, a join adds at most two entries, and the spare list has room for one of them. There
#   are fewer joins than slots, because each join leaves one token less.
# - No list uses the first entries. Loops send the positions that they don't want there, to save a
#   branch. Each task of a job has such a scratch entry of its own, and that of task 0 is entry 0.

from libc.stdint cimport int32_t, uint32_t

from tokkit._kernels.common.native cimport free_table, new_table, prefetch
from tokkit._kernels.merge.team cimport MAX_TEAM


cdef struct PositionPool:
    int32_t* positions
    Py_ssize_t size, capacity
    Py_ssize_t spare, spare_end  # what is left of the list of the pair that was merged last


cdef inline uint32_t scratch_of(Py_ssize_t task) noexcept nogil:
    return 32 * task  # in another cache line than any other scratch entry


cdef inline int start_pool(PositionPool* pool, Py_ssize_t slots) except -1 nogil:
    pool.capacity = scratch_of(MAX_TEAM) + 2 * slots
    pool.positions = <int32_t*>new_table(pool.capacity * sizeof(int32_t))
    clear_pool(pool)
    return 0


cdef inline void free_pool(PositionPool* pool) noexcept nogil:
    free_table(pool.positions, pool.capacity * sizeof(int32_t))


cdef inline void clear_pool(PositionPool* pool) noexcept nogil:
    pool.size, pool.spare, pool.spare_end = scratch_of(MAX_TEAM), 0, 0


cdef inline uint32_t new_list(PositionPool* pool, uint32_t size) noexcept nogil:
    """Set room aside for a list, and return where the list starts."""
    cdef Py_ssize_t start
    if pool.spare + size <= pool.spare_end:
        start = pool.spare
        pool.spare += size
    else:
        start = pool.size
        pool.size += size
    prefetch(pool.positions + start)
    return start


cdef inline void reuse_list(PositionPool* pool, uint32_t start, uint32_t size) noexcept nogil:
    """Offer a list that is no longer needed to the next calls of `new_list`."""
    pool.spare, pool.spare_end = start, <Py_ssize_t>start + size
