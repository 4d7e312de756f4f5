from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from tokkit._kernels.common.trie import Trie
from tokkit._kernels.encode.encoder import Segmenter

@final
class UnigramSegmenter(Segmenter):
    def __new__(
        cls,
        trie: Trie,
        scores: NDArray[np.float64],
        float32: bool = False,
        of_characters: bool = False,
    ) -> Self: ...
    def segment_all(
        self, data: NDArray[np.uint8], offsets: NDArray[np.int64], in_parts: bool = False
    ) -> tuple[NDArray[np.int32], NDArray[np.int64]]: ...
