"""Tunes malloc for work that allocates and frees large temporary arrays again and again."""

import functools
import os
import sys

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


def override_malloc_settings() -> None:
    """Keep freed memory even if the variable below stops glibc from adapting.

    This overrules the user for the whole process, so it is only for workers that we started.
    """
    keep_freed_memory()
    if sys.platform == "linux" and "MALLOC_TRIM_THRESHOLD_" in os.environ:
        import ctypes

        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            mallopt(-3, 16 << 20)  # M_MMAP_THRESHOLD
            mallopt(-1, 32 << 20)  # M_TRIM_THRESHOLD
