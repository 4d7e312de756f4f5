"""Tokens in the form that kernels take."""

from collections.abc import Collection
from io import BytesIO
from itertools import chain

import numpy as np

from tokkit._runtime.arrays import Bytes, Indices, as_array


def token_arrays(tokens: Collection[bytes]) -> tuple[Bytes, Indices]:
    """Return `(data, offsets)`, where token i is `data[offsets[i] : offsets[i + 1]]`."""
    data = BytesIO()
    data.writelines(tokens)  # `join` takes 80 bytes of memory for each token, and is slower
    offsets = np.fromiter(chain([0], map(len, tokens)), np.int64, len(tokens) + 1).cumsum()
    return as_array(data.getvalue()), offsets
