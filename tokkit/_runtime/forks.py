"""Keeps cached properties, locks and imports on first use working in a child of `fork`.

The child has only the thread that forked. A lock that any other thread held stays held for ever.
"""

import os
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from functools import cached_property as cached_property  # noqa: TID251
else:

    class cached_property:
        """Before Python 3.12, the one in functools holds a lock that all instances share.

        Without it, two threads may both compute the value. They then both get the first result.
        """

        def __init__(self, compute: Callable[[Any], Any]) -> None:
            self._compute, self.__doc__ = compute, compute.__doc__

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            return vars(instance).setdefault(self._compute.__name__, self._compute(instance))


class LockPerProcess:
    """Use it only around work that a child may safely do again from its start."""

    def __init__(self) -> None:
        self._locks: dict[int, threading.Lock] = {}

    def __call__(self) -> threading.Lock:
        return self._locks.setdefault(os.getpid(), threading.Lock())


def _forget_unfinished_imports() -> None:
    """Let the child import afresh each module that another thread was importing.

    A tokenizer's first call imports several modules, and Python has a lock for each. It offers no
    public way to those locks, so this does nothing if they have moved.
    """
    locks = getattr(sys.modules.get("_frozen_importlib"), "_module_locks", {})
    for name, reference in list(locks.items()):
        if getattr(reference(), "owner", None) not in (None, threading.get_ident()):
            del locks[name]
            if getattr(getattr(sys.modules.get(name), "__spec__", None), "_initializing", False):
                del sys.modules[name]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_unfinished_imports)
