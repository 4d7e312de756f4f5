from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from tokkit._kernels.common.trie import Trie

@final
class Lattice:
    def __new__(
        cls,
        trie: Trie,
        probabilities: NDArray[np.float64],
        scale: float,
        dropout: float = 0,
        seed: int = 0,
    ) -> Self: ...
    def add_expected(
        self,
        data: NDArray[np.uint8],
        offsets: NDArray[np.int64],
        counts: NDArray[np.int64],
        expected: NDArray[np.int64],
    ) -> float: ...
