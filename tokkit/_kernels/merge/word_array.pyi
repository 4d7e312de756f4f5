import numpy as np
from numpy.typing import NDArray

SMALL_COUNTS: int
EMPTY_SLOT: int
ROW_SLOTS: int
MAX_SLOTS: int

def measure_buckets(
    offsets: NDArray[np.int64],
    counts: NDArray[np.int64],
    large_counts: NDArray[np.int64],
    max_length: int,
) -> tuple[NDArray[np.int64], NDArray[np.int64]]: ...
def fill_buckets(
    data: NDArray[np.uint8] | NDArray[np.int32],
    offsets: NDArray[np.int64],
    counts: NDArray[np.int64],
    large_counts: NDArray[np.int64],
    least_count: int,
    cursors: NDArray[np.int64],
    symbols: NDArray[np.int32],
) -> None: ...
