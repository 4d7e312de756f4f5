"""Tunes malloc for a stream of large temporary arrays."""

import functools
import os
import sys

import numpy as np


@functools.cache
def keep_freed_memory() -> None:
    """Stop glibc from giving each block's temporary arrays back to the system.

    They would return as page faults, which cost more than the splitting does. Once glibc has seen
    a buffer freed, it keeps up to twice that size for reuse. This one is never touched.
    """
    np.empty(16 << 20, np.uint8)
    # Dask starts its workers with this variable, which stops glibc from adapting so.
    if sys.platform == "linux" and "MALLOC_TRIM_THRESHOLD_" in os.environ:
        import ctypes

        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            mallopt(-3, 16 << 20)  # M_MMAP_THRESHOLD
            mallopt(-1, 32 << 20)  # M_TRIM_THRESHOLD
