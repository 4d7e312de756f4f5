import numpy as np
from numpy.typing import NDArray

from tokkit._kernels.common.trie import Trie

def add_losses(
    trie: Trie,
    data: NDArray[np.uint8],
    offsets: NDArray[np.int64],
    counts: NDArray[np.int64],
    totals: NDArray[np.int64],
) -> None: ...
