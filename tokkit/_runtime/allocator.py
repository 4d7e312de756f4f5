"""Tunes malloc for work that allocates and frees large temporary arrays again and again."""

import functools

import numpy as np


@functools.cache
def keep_freed_memory() -> None:
    """Stop glibc from giving the memory of each block's temporary arrays back to the system.

    The next block would have to get that memory again through page faults, which cost more than
    splitting the block does. glibc adapts: once it has seen a large buffer freed, it keeps up to
    twice that size for reuse. So we allocate such a buffer and free it. Nothing is written to the
    buffer, so it takes no physical memory.
    """
    np.empty(16 << 20, np.uint8)
