"""The kernel that finds a rank file's merges, against the same search in Python."""

import random

import numpy as np
import pytest
import reference

from tokkit._kernels.rank_files.last_pairs import last_pairs

from .inputs import DATA, REFUSALS, arrays

pytestmark = pytest.mark.sanitized


@pytest.mark.parametrize("seed", range(100))
def test_any_tokens_in_any_order(seed):
    """Some tokens are empty or repeated, and some single bytes are missing."""
    rng = random.Random(seed)
    alphabet = rng.choice([b"a", b"ab", b"\0\xff", b"abcde"])
    tokens = [bytes([byte]) for byte in alphabet]
    for _ in range(rng.choice([0, 5, 150])):
        tokens.append((rng.choice(tokens) + rng.choice(tokens))[:200])
    tokens = [token for token in [*tokens, b""] if rng.random() < 0.95]
    if seed % 2:
        rng.shuffle(tokens)
    ids = {token: id for id, token in enumerate(tokens)}
    expected = [list(reference.last_pair(token, ids) or (-1, -1)) for token in tokens]
    assert last_pairs(*arrays(tokens)).tolist() == expected


def test_no_tokens():
    assert last_pairs(*arrays([])).shape == (0, 2)


@pytest.mark.parametrize("offsets", [[], [0], [1, 3], [0, 4], [0, 9, 3], [0, -(2**63), 3]])
def test_wrong_offsets_are_refused(offsets):
    with pytest.raises(REFUSALS):
        last_pairs(DATA, np.array(offsets, np.int64))
