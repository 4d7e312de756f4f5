from typing import Self, final

import numpy as np
from numpy.typing import NDArray

@final
class Text:
    def __new__(
        cls, data: NDArray[np.uint8], offsets: NDArray[np.int64], counts: NDArray[np.int64]
    ) -> Self: ...

@final
class SubstringFinder:
    def __new__(cls, text: Text, byte: int, max_length: int, discount_enclosed: bool) -> Self: ...
    @property
    def finished(self) -> bool: ...
    def step(self, floor: int) -> NDArray[np.int64]: ...
