"""`Words`: distinct words and their counts, as the three arrays that the kernels take."""

from typing import NamedTuple

from tokkit._runtime.arrays import Bytes, Indices


class Words(NamedTuple):
    """Word i is `data[offsets[i]:offsets[i + 1]]`, and it occurs `counts[i]` times."""

    data: Bytes
    offsets: Indices
    counts: Indices
