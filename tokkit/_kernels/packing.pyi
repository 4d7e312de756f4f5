import numpy as np
from numpy.typing import NDArray

def best_fit(lengths: NDArray[np.int64], capacity: int) -> NDArray[np.int32]: ...
