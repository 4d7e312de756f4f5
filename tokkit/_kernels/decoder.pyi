from collections.abc import Iterable
from typing import Self, SupportsIndex, final

@final
class Decoder:
    def __new__(cls, tokens: dict[int, bytes]) -> Self: ...
    def decode(self, ids: Iterable[SupportsIndex]) -> bytes: ...
