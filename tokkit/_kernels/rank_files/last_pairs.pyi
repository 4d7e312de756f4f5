import numpy as np
from numpy.typing import NDArray

def last_pairs(data: NDArray[np.uint8], offsets: NDArray[np.int64]) -> NDArray[np.int32]: ...
