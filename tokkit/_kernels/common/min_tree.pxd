# Finds the least of many keys that keep changing. Each node holds the least of its children.
#
# The BPE segmenter has a key for each pair of a long word. It joins the pairs of one rank from left
# to right, so the nodes that it touches are mostly in the processor's cache. In a heap they would
# not be.

from libc.stdint cimport UINT64_MAX, int32_t, uint64_t


cdef enum:
    FAN_OUT = 8  # the children of a node, which fill one cache line
    LEVELS = 12  # enough for 2**31 keys


cdef struct MinTree:
    uint64_t* levels[LEVELS]  # levels[0] holds the keys, and levels[height] the root
    int height


cdef inline Py_ssize_t tree_size(Py_ssize_t keys) noexcept nogil:
    return keys + keys // (FAN_OUT - 1) + LEVELS * FAN_OUT


cdef inline uint64_t least_child(const uint64_t* keys) noexcept nogil:
    cdef uint64_t key, least = UINT64_MAX
    for key in keys[:FAN_OUT]:
        least = min(least, key)
    return least


cdef inline uint64_t least_key(const MinTree* tree) noexcept nogil:
    return tree.levels[tree.height][0]


cdef inline void build_tree(MinTree* tree, uint64_t* keys, Py_ssize_t size) noexcept nogil:
    """Build the upper levels after the keys. `keys` must have room for `tree_size(size)`."""
    cdef uint64_t* level = keys
    cdef Py_ssize_t at
    tree.levels[0], tree.height = level, 0
    while size > 1:
        while size % FAN_OUT:
            level[size] = UINT64_MAX
            size += 1
        for at in range(size // FAN_OUT):
            level[size + at] = least_child(level + FAN_OUT * at)
        level, size = level + size, size // FAN_OUT
        tree.height += 1
        tree.levels[tree.height] = level


cdef inline void refresh(MinTree* tree, size_t left, size_t middle, size_t right) noexcept nogil:
    """Update the nodes above three changed keys. They are close, so their paths soon meet."""
    cdef int height
    cdef const uint64_t* below
    cdef uint64_t* level
    for height in range(tree.height):
        below, level = tree.levels[height], tree.levels[height + 1]
        left, middle, right = left // FAN_OUT, middle // FAN_OUT, right // FAN_OUT
        level[middle] = least_child(below + FAN_OUT * middle)
        if left != middle:
            level[left] = least_child(below + FAN_OUT * left)
        if right != middle:
            level[right] = least_child(below + FAN_OUT * right)


cdef inline void replace_key(MinTree* tree, int32_t index, uint64_t key) noexcept nogil:
    tree.levels[0][index] = key
    refresh(tree, index, index, index)
