"""Keeps Ctrl-C away from code that must not stop halfway."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def ctrl_c_delayed() -> Iterator[None]:
    """Handle a Ctrl-C only when the `with` ends.

    Blocking the signal would not do. Any other thread, such as one of numpy's, then receives it,
    and Python still raises KeyboardInterrupt on the main thread.
    """
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    received: list[int] = []
    signal.signal(signal.SIGINT, lambda number, _: received.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if received:
            handler(signal.SIGINT, None)


@contextmanager
def ctrl_c_hidden_from_children() -> Iterator[None]:
    """Processes that start here have Ctrl-C blocked, so it can't make them print a traceback."""
    if sys.platform == "win32":
        yield
        return
    from multiprocessing import resource_tracker

    # Starting the resource tracker unblocks SIGINT, so it has to start before we block the signal.
    resource_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
