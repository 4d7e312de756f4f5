"""Turns the fuzzer's bytes into decisions."""

import io
import random
from collections.abc import Sequence
from typing import TypeVar

Item = TypeVar("Item")


class Choices:
    """When the bytes run out, each number is 0 and each pick is the first."""

    def __init__(self, data: bytes) -> None:
        self.take = io.BytesIO(data).read

    def padded(self) -> "Choices":
        """With random bytes after its own.

        The fuzzer sees no branches in C or numpy, so there it would settle for the shortest inputs.
        """
        data = self.take()
        return Choices(data + random.Random(data).randbytes(1024))

    def below(self, stop: int) -> int:
        return int.from_bytes(self.take(((stop - 1).bit_length() + 7) // 8)) % stop

    def one_in(self, times: int) -> bool:
        return self.below(times) == times - 1

    def pick(self, items: Sequence[Item]) -> Item:
        return items[self.below(len(items))]

    def some(self, items: Sequence[Item], most: int) -> list[Item]:
        return [self.pick(items) for _ in range(self.below(most + 1))]

    def blob(self, most: int) -> bytes:
        return self.take(self.below(most + 1))
