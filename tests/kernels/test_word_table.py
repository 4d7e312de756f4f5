"""The kernel that counts words."""

import random
from collections import Counter
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given

from tokkit._kernels.count.word_table import MAX_RANGES, WordTable

from .inputs import DATA, NO_IDS, ONE, REFUSALS, arrays, texts_with_starts

pytestmark = pytest.mark.sanitized


def as_dict(table):
    data, offsets, counts = table.words()
    return {data[a:b].tobytes(): n for (a, b), n in zip(pairwise(offsets), counts, strict=True)}


@given(texts_with_starts())
def test_any_bytes_with_any_starts(case):
    text, starts, words = case
    table = WordTable()
    table.add_text(text, starts)
    assert as_dict(table) == Counter(word for word in words if word[0] < 0xF8)


def test_a_table_grows_and_tells_similar_words_apart():
    rng = random.Random(0)
    words = [bytes(rng.choices(b"a\0", k=rng.randint(1, 40))) for _ in range(60_000)]
    table = WordTable()
    table.add_words(*arrays(words), np.full(len(words), 3))
    assert as_dict(table) == {word: 3 * count for word, count in Counter(words).items()}
    assert table.distinct_bytes == sum(map(len, set(words)))
    other = WordTable()
    other.add_text(b"a" * 200, np.full(4, 2**64 - 1, np.uint64))
    other.take_from(table)
    assert as_dict(other) == Counter(words * 3 + [b"a"] * 200)


@pytest.mark.parametrize("ranges", [1, 2, 64, MAX_RANGES])
def test_tables_with_one_seed_have_the_same_ranges(ranges):
    """The tables differ in size, and the smaller is so full that many words have been moved on."""
    rng = random.Random(ranges)
    words = [rng.randbytes(rng.choice([3, 20])) for _ in range(30_000)]
    tables = [WordTable(seed=ranges), WordTable(seed=ranges)]
    for table, some in zip(tables, [words, words[:10_000]], strict=True):
        table.add_words(*arrays(some), np.ones(len(some), np.int64))
    sums = [WordTable() for _ in range(min(ranges, 3))]
    for number, table in product(range(ranges), tables):
        sums[number % len(sums)].take_from(table, number, ranges)
    found = [each for table in sums for each in as_dict(table).items()]
    assert sorted(found) == sorted(Counter(words + words[:10_000]).items())


def test_a_count_that_overflows_is_an_error():
    with pytest.raises(OverflowError, match="64 bits"):
        WordTable().add_words(*arrays([b"a", b"a"]), np.array([2**62, 2**62]))


MISUSES = {
    "too few starts": lambda: WordTable().add_text(b"a" * 65, np.zeros(1, np.uint64)),
    "three ranges": lambda: WordTable().take_from(WordTable(), 0, 3),
    "a range too many": lambda: WordTable().take_from(WordTable(), 2, 2),
    "no text": lambda: WordTable().add_text(None, np.zeros(1, np.uint64)),
    "wrong dtype": lambda: WordTable().add_text(b"a", np.zeros(8, np.uint8)),
    "offsets past the data": lambda: WordTable().add_words(DATA, np.array([0, 9]), ONE),
    "offsets that fall": lambda: WordTable().add_words(DATA, np.array([0, 9, 3]), np.array([1, 1])),
    "no offsets": lambda: WordTable().add_words(DATA, NO_IDS, NO_IDS),
    "too few counts": lambda: WordTable().add_words(DATA, np.array([0, 1, 3]), ONE),
    "a negative count": lambda: WordTable().add_words(DATA, np.array([0, 3]), -ONE),
}


@pytest.mark.parametrize("name", MISUSES)
def test_misuse_is_an_exception_and_not_a_crash(name):
    with pytest.raises(REFUSALS):
        MISUSES[name]()
