"""Finds, for each token, how many more tokens the words would take without it.

A word's *path* is its segmentation, and the shortest has the fewest tokens. With the tokens `abc`,
`ab`, `cd` and the single letters, the word `abcd` has two shortest paths: `abc d` and `ab cd`. So
without `abc` it would lose nothing. The word `abc` would lose one token.

Every path has exactly one token over each byte. So the shortest path that avoids a token at one
place is the best of those through the *other* tokens over that token's first byte. One pass from
each end gives the length of the best path through any token. Each place is judged alone, as if the
token were still there at its other places in the word.
"""

import numpy as np

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport free

from tokkit._kernels.common.native cimport no_token_for, reserve
from tokkit._kernels.common.trie cimport Node, Trie, child
from tokkit._kernels.common.word_keys cimport check_offsets


cdef struct Edge:  # a token at a place
    int32_t token, start, end


cdef struct Place:
    int32_t before, after  # the fewest tokens that spell the word up to here, and from here on
    int32_t token, end  # the first token of the shortest path from here
    int32_t next_start  # the first place from here on at which the word's own path starts a token
    int32_t detour  # if it starts one here, the length of the shortest path without that token


cdef struct Work:
    Place* places
    Edge* edges
    Py_ssize_t places_capacity, edges_capacity, edge_count


def add_losses(
    Trie trie not None,
    const uint8_t[::1] data not None,
    offsets not None,
    const int64_t[::1] counts not None,
    int64_t[:, ::1] totals not None,
):
    """Add to each token's row of `totals` its loss, and how often the shortest paths use it."""
    cdef const int64_t[::1] bounds = np.array(offsets)
    check_offsets(bounds, data.shape[0])
    if counts.shape[0] != bounds.shape[0] - 1 or data.shape[0] >= INT32_MAX // 2:
        raise ValueError("each word needs a count, and the words must be under 1 GiB in all")
    if totals.shape[0] != trie.lengths.shape[0] or totals.shape[1] != 2:
        raise ValueError("totals must have a row of two numbers for each token")
    # The sums are unsigned, so that an overflow is defined.
    cdef uint64_t* sums = <uint64_t*>&totals[0, 0]
    cdef Work work = Work(NULL, NULL, 0, 0, 0)
    cdef Py_ssize_t i, length
    try:
        with nogil:
            for i in range(counts.shape[0]):
                length = bounds[i + 1] - bounds[i]
                from_the_end(trie.nodes, trie.longest, &data[bounds[i]], length, &work)
                from_the_start(length, &work)
                add_path(length, counts[i], work.places, sums)
    finally:
        free(work.places)
        free(work.edges)


cdef int from_the_end(
    const Node* nodes, Py_ssize_t longest, const uint8_t* word, Py_ssize_t length, Work* work
) except -1 nogil:
    """List the word's edges, from its end, and find the shortest path from each place."""
    work.places = <Place*>reserve(work.places, &work.places_capacity, length + 1, sizeof(Place))
    cdef Place* places = work.places
    cdef Py_ssize_t size = 0
    cdef int32_t start, end, node, token
    places[length] = Place(INT32_MAX, 0, -1, length, length, INT32_MAX)
    for start in range(length - 1, -1, -1):
        work.edges = <Edge*>reserve(
            work.edges, &work.edges_capacity, size + longest + 1, sizeof(Edge)
        )
        node, end = child(nodes, 0, word[start]), start + 1
        if nodes[node].token < 0:
            no_token_for(word[start])
        places[start] = Place(INT32_MAX, INT32_MAX, -1, 0, 0, INT32_MAX)
        while node:
            token = nodes[node].token
            if token >= 0:
                work.edges[size] = Edge(token, start, end)
                size += 1
                if places[end].after < places[start].after:  # of equal paths, the longer token
                    places[start].after = places[end].after + 1
                    places[start].token, places[start].end = token, end
            node = child(nodes, node, word[end]) if end < length else 0
            end += 1
    work.edge_count = size
    return 0


cdef void from_the_start(Py_ssize_t length, Work* work) noexcept nogil:
    """Find the shortest path up to each place, and each detour."""
    cdef Place* places = work.places
    cdef Py_ssize_t i
    cdef int32_t at, through, start = 0
    cdef Edge edge
    for at in range(length):
        places[at].next_start = start
        if at == start:
            start = places[at].end
    places[0].before = 0
    for i in range(work.edge_count - 1, -1, -1):
        edge = work.edges[i]
        places[edge.end].before = min(places[edge.end].before, places[edge.start].before + 1)
        through = places[edge.start].before + 1 + places[edge.end].after
        at = places[edge.start].next_start
        while at < edge.end:
            if at != edge.start or edge.end != places[at].end:
                places[at].detour = min(places[at].detour, through)
            at = places[at].end


cdef void add_path(
    Py_ssize_t length, uint64_t count, const Place* places, uint64_t* sums
) noexcept nogil:
    cdef Py_ssize_t at = 0
    cdef uint64_t* row
    while at < length:
        row = sums + 2 * places[at].token
        if places[at].detour != INT32_MAX:  # A single byte may have none.
            row[0] += count * (places[at].detour - places[0].after)
        row[1] += count
        at = places[at].end
