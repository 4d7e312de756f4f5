"""Measures this process's peak resident memory, on the systems that report it."""

import re
import sys
from contextlib import suppress
from pathlib import Path


def reset_peak() -> None:
    """Start a new peak. Only Linux can: elsewhere it stays the highest since the process began."""
    with suppress(OSError), open("/proc/self/clear_refs", "r+b", buffering=0) as control:
        control.write(b"5")


def peak_bytes() -> int | None:
    with suppress(OSError):
        if found := re.search(rb"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_bytes()):
            return int(found[1]) * 1024
    if sys.platform == "win32":
        return None

    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
