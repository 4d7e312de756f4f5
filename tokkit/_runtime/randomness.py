"""Seeded choices that are the same on every platform and with every version of numpy."""

import os

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tokkit._runtime.arrays import Indices


def fresh_seed() -> int:
    """A seed from the operating system, for a caller who gave none."""
    return int.from_bytes(os.urandom(8))


def uniform(key: str, positions: ArrayLike) -> NDArray[np.float64]:
    """A number in [0, 1) for each position, which depends only on the key and that position."""
    return np.asarray(_hash(key, positions) >> np.uint64(11), np.float64) / 2.0**53


def permutation(key: str, size: int, indices: ArrayLike) -> Indices:
    """Where a shuffle of `range(size)` takes `indices`, without building the whole shuffle.

    A Feistel network permutes the numbers below a power of four. Applying it again to whatever
    lands outside the range leaves a permutation of the range.
    """
    half = np.uint64(max((size - 1).bit_length() + 1, 4) // 2)
    mask = (np.uint64(1) << half) - np.uint64(1)
    places = np.array(indices, np.uint64)
    outside = np.arange(len(places))
    while len(outside):
        left, right = places[outside] >> half, places[outside] & mask
        for step in range(6):
            left, right = right, left ^ _hash(f"{key} {step}", right) & mask
        places[outside] = left << half | right
        outside = outside[places[outside] >= size]
    return places.astype(np.int64)


def _hash(key: str, positions: ArrayLike) -> NDArray[np.uint64]:
    """SplitMix64, seeded with the key."""
    import hashlib  # on first use, to keep `import tokkit` quick

    digest = hashlib.blake2b(key.encode("utf-8", "surrogatepass"), digest_size=8).digest()
    x: NDArray[np.uint64] = np.asarray(positions, np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    x += np.uint64(int.from_bytes(digest, "little"))
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        x ^= x >> np.uint64(shift)
        x *= np.uint64(factor)
    return x
