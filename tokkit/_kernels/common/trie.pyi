from typing import Self, final

@final
class Trie:
    def __new__(cls, tokens: list[bytes]) -> Self: ...
