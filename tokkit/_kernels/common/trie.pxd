# The trie's nodes, and the step from one to the next, for the kernels that search it.

from libc.stdint cimport int32_t, uint8_t


cdef struct Node:
    int32_t base  # the child for a byte is at base + byte, if that node's parent is this one
    int32_t parent
    int32_t token  # the id of the token that ends here, or -1


cdef class Trie:
    cdef Node* nodes  # the root is node 0
    cdef Py_ssize_t capacity
    cdef Py_ssize_t first_free, top  # the nodes between these two are partly in use
    cdef int32_t[::1] lengths  # each token's length in bytes
    cdef Py_ssize_t longest

    cdef int build(self, const uint8_t* data, int32_t[::1] starts, int32_t[::1] order) except -1
    cdef Py_ssize_t find_base(self, const uint8_t* labels, int count) except -1
    cdef int grow(self, Py_ssize_t size) except -1


cdef inline int32_t child(const Node* nodes, int32_t node, uint8_t byte) noexcept nogil:
    """Return the node one byte further on, or 0 if no token continues with that byte."""
    cdef int32_t index = nodes[node].base + byte
    return index if nodes[index].parent == node else 0
