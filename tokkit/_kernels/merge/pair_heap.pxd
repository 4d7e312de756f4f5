# A binary max-heap of pairs: `entries[0]` has the greatest count, and wins any tie.
#
# The heap is not told when a pair's count falls. `Merger.pop_best` corrects such stale entries.

from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free

from tokkit._kernels.common.native cimport prefetch, reserve
from tokkit._kernels.merge.token_table cimport TokenTable, token_wins


cdef struct HeapEntry:
    int64_t count
    int32_t left
    int32_t right


cdef struct PairHeap:
    HeapEntry* entries
    Py_ssize_t size, capacity
    const TokenTable* tokens  # which decide ties


cdef inline void free_heap(PairHeap* heap) noexcept nogil:
    free(heap.entries)


cdef inline bint wins(const PairHeap* heap, HeapEntry a, HeapEntry b) noexcept nogil:
    if a.count != b.count:
        return a.count > b.count
    if a.left != b.left:
        return token_wins(heap.tokens, a.left, b.left)
    return token_wins(heap.tokens, a.right, b.right)


cdef inline int push(PairHeap* heap, HeapEntry entry) except -1 nogil:
    cdef Py_ssize_t at = heap.size
    heap.entries = <HeapEntry*>reserve(heap.entries, &heap.capacity, at + 1, sizeof(HeapEntry))
    while at > 0 and wins(heap, entry, heap.entries[(at - 1) >> 1]):
        heap.entries[at] = heap.entries[(at - 1) >> 1]
        at = (at - 1) >> 1
    heap.entries[at] = entry
    heap.size += 1
    return 0


cdef inline void replace_top(PairHeap* heap, HeapEntry entry) noexcept nogil:
    """Overwrite the top entry, and let the new one sink to its place."""
    cdef HeapEntry* entries = heap.entries
    cdef Py_ssize_t at = 0, child = 1, size = heap.size
    while child < size:
        prefetch(entries + 4 * child + 3)  # two levels below the children
        prefetch(entries + 4 * child + 7)
        if child + 1 < size:
            child += wins(heap, entries[child + 1], entries[child])
        if not wins(heap, entries[child], entry):
            break
        entries[at] = entries[child]
        at, child = child, 2 * child + 1
    entries[at] = entry


cdef inline void remove_top(PairHeap* heap) noexcept nogil:
    heap.size -= 1
    replace_top(heap, heap.entries[heap.size])
