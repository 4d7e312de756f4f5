from collections.abc import Callable, Sequence
from typing import Self, final

import numpy as np
from numpy.typing import NDArray

MAX_THREADS: int

@final
class Merger:
    def __new__(
        cls,
        symbols: NDArray[np.int32],
        weights: NDArray[np.int64],
        vocab: list[bytes],
        merges: int,
        *,
        min_count: int,
        max_length: int,
        floor: int,
        pair_budget: int,
        table_limit: int = ...,
        ranks: Sequence[int] | None = None,
        refuses: Callable[[bytes], bool] | None = None,
        chosen_merges: int = 0,
        threads: int = 1,
        min_range: int = 1,
    ) -> Self: ...
    @property
    def finished(self) -> bool: ...
    @property
    def threads(self) -> int: ...
    def step(self) -> NDArray[np.int64]: ...
    def help(self, number: int) -> None: ...
    def dismiss(self) -> None: ...
    def take_best(self) -> tuple[int, int, int] | None: ...
    def join(self, left: int, right: int) -> int: ...
