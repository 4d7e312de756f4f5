"""How many cores and how much memory this process may use, in a container too."""

import functools
import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_OWN_GROUPS, _ALL_GROUPS = "/proc/self/cgroup", "/sys/fs/cgroup"


def usable_cores() -> int:
    """The cores that this process may run on or, if it is lower, its CPU quota rounded up."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(cores or 1, _cpu_quota()))


def has_gil() -> bool:
    """A free-threaded Python has none, unless a module that it has imported asked for one."""
    return bool(getattr(sys, "_is_gil_enabled", lambda: True)())


def machine_memory() -> int:
    """The physical memory or, if it is lower, the limit of the container that we run in."""
    limits = [2**62]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    limits += (size for [size] in _limits("memory", ["memory.limit_in_bytes"], ["memory.max"]))
    return min(limits)


@functools.cache
def _cpu_quota() -> float:
    """loky knows quotas too, but only the outermost one, and importing it would slow each job."""
    quotas = _limits("cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"], ["cpu.max"])
    return min((time / period for time, period in quotas if time > 0), default=math.inf)


def _limits(controller: str, version_1: list[str], version_2: list[str]) -> Iterator[list[int]]:
    """The numbers in these files, for our control group and each one that encloses it.

    The two versions of control groups have different files. Only version 1 names its controllers.
    """
    with suppress(OSError):
        for line in Path(_OWN_GROUPS).read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and controller not in controllers.split(","):
                continue
            for enclosing in Path(group), *Path(group).parents:
                folder = Path(f"{_ALL_GROUPS}/{controller if controllers else ''}{enclosing}")
                with suppress(OSError, ValueError):  # The word "max" means that there is no limit.
                    names = version_1 if controllers else version_2
                    yield [int(n) for name in names for n in (folder / name).read_text().split()]
