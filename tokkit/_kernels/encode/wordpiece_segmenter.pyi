from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from tokkit._kernels.common.trie import Trie
from tokkit._kernels.encode.encoder import Segmenter

@final
class WordPieceSegmenter(Segmenter):
    def __new__(
        cls, trie: Trie, ids: NDArray[np.int32], unknown: int, max_characters: int
    ) -> Self: ...
