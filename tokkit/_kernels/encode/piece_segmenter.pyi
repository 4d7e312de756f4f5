from collections.abc import Sequence
from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from tokkit._kernels.encode.encoder import Segmenter

@final
class PieceSegmenter(Segmenter):
    def __new__(
        cls,
        inner: Segmenter,
        lengths: NDArray[np.int32],
        first_placeholder: int,
        byte_ids: NDArray[np.int32],
        *,
        unknown: int,
        fuse_unknown: bool,
        of_bytes: bool,
        skip_spaces: bool,
        mark_end: bool,
        aliases: Sequence[int] = (),
    ) -> Self: ...

@final
class LengthSegmenter(Segmenter):
    def __new__(cls, pieces: PieceSegmenter) -> Self: ...
