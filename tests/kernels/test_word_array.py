"""The kernel that lays words out for merging."""

import numpy as np
import pytest

from tokkit._kernels.word_array import lay_out

from .inputs import DATA, ONE, REFUSALS


def test_an_order_out_of_range_is_an_exception_and_not_a_crash():
    with pytest.raises(REFUSALS):
        lay_out(DATA, np.array([0, 3]), ONE, ONE)
