"""Laying words out for merging."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tokkit._kernels.merge.word_array import ROW_SLOTS, SMALL_COUNTS, fill_buckets, measure_buckets
from tokkit.bpe._word_array import EncodedWords, WordArrayBuilder

from .inputs import DATA, NO_IDS, ONE, REFUSALS, arrays

pytestmark = pytest.mark.sanitized

WORDS = st.builds(bytes.__mul__, st.binary(min_size=1, max_size=3), st.sampled_from([1, 21, 70]))
COUNTS = st.sampled_from([1, 2, 3, SMALL_COUNTS - 1, SMALL_COUNTS, SMALL_COUNTS + 1, 2**50])


def read_back(symbols, weights):
    """Each word with its weight, in order. All slots of a word must have the same weight."""
    assert len(symbols) == len(weights) * ROW_SLOTS and symbols[0] == symbols[-1] == -1
    found, start = [], 0
    for at in np.flatnonzero(symbols == -1):
        if at > start:
            [weight] = set(weights.repeat(ROW_SLOTS)[start:at].tolist())
            found.append((bytes(symbols[start:at].tolist()), weight))
        start = at + 1
    return found


@given(st.dictionaries(WORDS, COUNTS), st.integers(1, 5), COUNTS, st.integers(0, 9))
def test_words_with_pairs_lie_by_rising_count(counts, threads, least, rank):
    words = EncodedWords(*arrays(list(counts)), np.array(list(counts.values()), np.int64))
    kept = [(word, n) for word, n in counts.items() if len(word) > 1 and n >= least]
    layout = WordArrayBuilder(words, threads, max_length=30)
    assert read_back(*layout.arrays(least)) == sorted(kept, key=lambda each: each[1])
    assert layout.slots(least) == sum(len(word) + 1 for word, _ in kept)
    by_rank = Counter({word: n for word, n in kept if len(word) <= 30}).most_common()
    expected = by_rank[rank - 1][1] if 0 < rank <= len(by_rank) else 1
    assert layout.count_at_rank(rank, least) == expected


def fill(offsets=(0, 3), cursor=1, buckets=SMALL_COUNTS, slots=5):
    cursors = np.full(buckets, cursor)
    fill_buckets(DATA, np.array(offsets), ONE, NO_IDS, 1, cursors, np.zeros(slots, np.int32))


MISUSES = {
    "too few offsets": lambda: measure_buckets(ONE, ONE, NO_IDS, 9),
    "offsets that fall": lambda: measure_buckets(np.array([3, 0]), ONE, NO_IDS, 9),
    "a count without a bucket": lambda: measure_buckets(np.array([0, 3]), ONE << 20, ONE, 9),
    "offsets past the data": lambda: fill(offsets=(0, 4), slots=9),
    "too few cursors": lambda: fill(buckets=1),
    "a negative cursor": lambda: fill(cursor=-1),
    "too few slots": lambda: fill(slots=4),
}


@pytest.mark.parametrize("name", MISUSES)
def test_misuse_is_an_exception_and_not_a_crash(name):
    fill()
    with pytest.raises(REFUSALS):
        MISUSES[name]()
