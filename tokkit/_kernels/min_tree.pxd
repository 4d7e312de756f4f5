# The least of many keys that change: a tree in which each node is the least of its children.
#
# A long word's joins of one rank go from left to right, so the paths that they touch are mostly in
# the processor's cache. A heap's would not be.

from libc.stdint cimport UINT64_MAX, int32_t, uint64_t


cdef enum:
    FAN = 8  # children of a node: one cache line
    LEVELS = 12  # enough for 2**31 keys


cdef struct Tree:
    uint64_t* levels[LEVELS]  # the keys themselves are the lowest
    int height


cdef inline Py_ssize_t tree_size(Py_ssize_t keys) noexcept nogil:
    return keys + keys // (FAN - 1) + LEVELS * FAN


cdef inline uint64_t least_child(const uint64_t* keys) noexcept nogil:
    cdef uint64_t key, least = UINT64_MAX
    for key in keys[:FAN]:
        least = min(least, key)
    return least


cdef inline uint64_t least_key(const Tree* tree) noexcept nogil:
    return tree.levels[tree.height][0]


cdef inline void build_tree(Tree* tree, uint64_t* keys, Py_ssize_t size) noexcept nogil:
    """`keys` has room for `tree_size(size)`."""
    cdef uint64_t* level = keys
    cdef Py_ssize_t at
    tree.levels[0], tree.height = level, 0
    while size > 1:
        while size % FAN:
            level[size] = UINT64_MAX
            size += 1
        for at in range(size // FAN):
            level[size + at] = least_child(level + FAN * at)
        level, size = level + size, size // FAN
        tree.height += 1
        tree.levels[tree.height] = level


cdef inline void refresh(Tree* tree, size_t left, size_t middle, size_t right) noexcept nogil:
    """The nodes above three keys that have changed, whose paths soon meet."""
    cdef int height
    cdef const uint64_t* below
    cdef uint64_t* level
    for height in range(tree.height):
        below, level = tree.levels[height], tree.levels[height + 1]
        left, middle, right = left // FAN, middle // FAN, right // FAN
        level[middle] = least_child(below + FAN * middle)
        if left != middle:
            level[left] = least_child(below + FAN * left)
        if right != middle:
            level[right] = least_child(below + FAN * right)


cdef inline void replace_key(Tree* tree, int32_t index, uint64_t key) noexcept nogil:
    tree.levels[0][index] = key
    refresh(tree, index, index, index)
