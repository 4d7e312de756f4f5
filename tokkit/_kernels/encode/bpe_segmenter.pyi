from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from tokkit._kernels.encode.encoder import Segmenter

@final
class BpeSegmenter(Segmenter):
    def __new__(
        cls,
        data: NDArray[np.uint8],
        offsets: NDArray[np.int64],
        merges: NDArray[np.int32],
        whole_words: bool,
        ranks: NDArray[np.int32] | None = None,
    ) -> Self: ...
