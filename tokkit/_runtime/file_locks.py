"""Locks on files and folders, which tell a live writer from one that has been killed."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

if sys.platform != "win32":
    import fcntl


@contextmanager
def locked(path: str | os.PathLike[str]) -> Iterator[bool | None]:
    """Try to lock a file or a folder, without waiting.

    This gives True if we hold the lock, False if someone else does, and None if there are no locks
    here, as on Windows and some network file systems. A lock ends with its process.
    """
    with ExitStack() as stack:
        outcome = None
        if sys.platform != "win32":
            try:
                descriptor = os.open(path, os.O_RDONLY if os.path.isdir(path) else os.O_RDWR)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # Closing would not unlock it while a child of `fork` has the descriptor too.
                stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
                outcome = True
            except BlockingIOError:
                outcome = False
            except OSError:
                pass
        yield outcome
