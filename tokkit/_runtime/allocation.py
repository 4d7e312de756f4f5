"""Tunes malloc and Python's cycle collector for work that allocates a lot."""

import functools
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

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


_pausers: set[object] = set()


@contextmanager
def collector_paused() -> Iterator[None]:
    """Use this around short work that makes many tuples or lists, and waits for nothing.

    Every few hundred of those would start a collection, and some collections visit all objects of
    the process. They would find nothing, and take a fifth of the time of loading.
    """
    if not gc.isenabled():  # then whoever turned it off turns it on again
        yield
        return
    pauser = object()
    try:
        _pausers.add(pauser)
        gc.disable()
        yield
    finally:
        gc.enable()
        _pausers.discard(pauser)


def _resume_in_child() -> None:
    """A forked child lacks the thread that would have ended the pause."""
    if _pausers:
        _pausers.clear()
        gc.enable()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_resume_in_child)
