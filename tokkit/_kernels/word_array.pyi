import numpy as np
from numpy.typing import NDArray

MAX_SLOTS: int

def lay_out(
    data: NDArray[np.uint8] | NDArray[np.int32],
    offsets: NDArray[np.int64],
    counts: NDArray[np.int64],
    order: NDArray[np.int64],
) -> tuple[NDArray[np.int32], NDArray[np.int64]]: ...
