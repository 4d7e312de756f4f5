from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from tokkit._kernels.encoder import Segmenter
from tokkit._kernels.trie import Trie

@final
class WordPieceSegmenter(Segmenter):
    def __new__(
        cls, trie: Trie, ids: NDArray[np.int32], unknown: int, max_characters: int
    ) -> Self: ...
