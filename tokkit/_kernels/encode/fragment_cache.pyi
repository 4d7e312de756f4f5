from collections.abc import Callable
from typing import Self, final

@final
class FragmentCache:
    def __new__(
        cls,
        tokens: dict[str, tuple[int]],
        encode_new: Callable[[list[str]], list[list[int]]],
        max_bytes: int,
    ) -> Self: ...
    def encode(self, parts: list[str]) -> list[int]: ...
