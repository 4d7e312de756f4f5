"""`Lender`: gives each thread an object of its own while it works on a task."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Lender(Generic[Item]):
    """Lends each running task an object of its own, such as a word table or a cache.

    An object is made only when none is idle, so there are never more objects than threads.
    """

    def __init__(self, make: Callable[[], Item]) -> None:
        self._make = make
        self._idle: list[Item] = []
        self.made: list[Item] = []

    @contextmanager
    def borrowed(self) -> Iterator[Item]:
        try:
            item = self._idle.pop()
        except IndexError:
            self.made.append(item := self._make())
        try:
            yield item
        finally:
            self._idle.append(item)

    def take_all(self) -> list[Item]:
        items, self.made, self._idle = self.made, [], []
        return items
