"""Keeps Python's cycle collector from running while a tokenizer's merges are built."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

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
