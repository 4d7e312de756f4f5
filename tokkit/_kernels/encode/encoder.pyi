from typing import Self, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

@disjoint_base
class Segmenter: ...

@final
class Sampler:
    def __new__(cls, segmenter: Segmenter, dropout: float, seed: int) -> Self: ...
    def encode_words(self, words: list[str] | list[bytes]) -> list[int]: ...

@final
class Encoder:
    def __new__(cls, segmenter: Segmenter) -> Self: ...
    def encode_block(
        self,
        text: bytes | bytearray,
        starts: NDArray[np.uint64],
        token_ids: NDArray[np.int64],
        end_id: int = -1,
    ) -> tuple[NDArray[np.int32], NDArray[np.int64]]: ...
    def encode_words(self, words: list[str] | list[bytes]) -> list[int]: ...
    def encode_string(self, text: str, starts: bytes, step: int) -> list[int]: ...

def list_of_ids(ids: NDArray[np.int32]) -> list[int]: ...
