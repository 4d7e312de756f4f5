"""The merge kernel, called directly."""

import random
from contextlib import nullcontext

import numpy as np
import pytest
import reference

from tokkit._merge import MAX_THREADS, Merger
from tokkit._model import BYTES
from tokkit.bpe._merging import _helped
from tokkit.bpe._word_array import EncodedWords, WordArrayBuilder

from .inputs import REFUSALS, arrays

pytestmark = pytest.mark.sanitized


def lay_out(*words):
    return WordArrayBuilder(EncodedWords(*words)).arrays()


def merger(symbols, weights=(1,), **changes):
    padded = np.array([*symbols, *[symbols[-1]] * (64 - len(symbols))], np.int32)
    options = {"vocab": BYTES.symbols, "merges": 5, "min_count": 1, "max_length": 99}
    options |= {"floor": 1, "pair_budget": 9} | changes
    return Merger(padded, np.array(weights), **options)


def test_the_example_at_the_top_of_the_kernel():
    def merge(times):
        words = arrays([b"her", b"she", b"hen", b"per"])
        symbols, weights = lay_out(*words, np.ones(4, np.int64))
        options = {"min_count": 1, "max_length": 99, "floor": 1, "pair_budget": 99}
        kernel, merges = Merger(symbols, weights, BYTES.symbols, times, **options), []
        while not kernel.finished:
            merges += kernel.step().tolist()
        return "".join({-1: ".", 256: "X"}.get(i) or chr(i) for i in symbols[:17]), merges

    assert merge(0) == (".her.she.hen.per.", [])
    assert merge(1) == (".XXr.sXX.XXn.per.", [[ord("h"), ord("e"), 3]])
    assert merge(2)[1][1] == [ord("s"), 256, 1]


def test_weights_whose_sum_would_overflow_are_an_error():
    for limit in 1 << 14, 1 << 30:  # without and with the grid
        kernel = merger([-1, 100, 101, -1], (2**60,), table_limit=limit)
        assert [kernel.step().tolist() for _ in range(3)] == [[], [], [[100, 101, 2**60]]]
    with pytest.raises(OverflowError, match="too large"):
        merger([-1, 1, 2, 1, 2, -1], (2**60,))


def test_the_largest_options_overflow_nothing():
    largest = dict.fromkeys(["merges", "max_length", "pair_budget"], 2**63 - 1)
    kernel = merger([-1, 1, 2, -1], **largest)
    assert [kernel.step().tolist() for _ in range(3)] == [[], [], [[1, 2, 1]]]


@pytest.mark.parametrize("seed", range(10))
def test_pairs_that_would_overfill_the_table_are_counted_in_groups(seed):
    rng = random.Random(seed)
    counts = {bytes(rng.choices(range(97, 117), k=9)): rng.randint(1, 500) for _ in range(80)}
    weights = np.array(list(counts.values()))
    laid_out = lay_out(*arrays(list(counts)), weights)
    limits = {
        "min_count": 1,
        "max_length": 99,
        "floor": 1,
        "pair_budget": 8,
        "table_limit": 1 << 14,
    }
    kernel, tokens, merges = (
        Merger(*laid_out, BYTES.symbols, 100, **limits),
        BYTES.symbols.copy(),
        [],
    )
    while not kernel.finished:
        for left, right, _ in kernel.step():
            merges.append((tokens[left], tokens[right]))
            tokens.append(tokens[left] + tokens[right])
    assert merges == reference.learn_merges(counts, 100)


@pytest.mark.parametrize("has_helpers", [False, True])
@pytest.mark.parametrize("seed", range(40))
def test_a_merge_in_shares_is_the_same_merge(seed, has_helpers):
    """Few letters give runs such as `aaaa` and `abab`, in which neighbouring joins interact."""
    rng = random.Random(seed)
    units = rng.choice([["a"], ["a", "b"], ["a", "ab"], ["aa", "ab", "abc", "c"], list("abcdefg")])
    words = ("".join(rng.choices(units, k=rng.randint(1, 40))) for _ in range(rng.choice([1, 60])))
    counts = {word.encode(): rng.choice([1, 1, 2, 9]) for word in words}
    laid_out = lay_out(*arrays(list(counts)), np.array(list(counts.values())))
    options = {"min_count": 1, "max_length": 999, "floor": rng.choice([1, 5]), "pair_budget": 999}
    options |= {"threads": rng.choice([2, 3, MAX_THREADS]), "min_range": rng.choice([1, 1, 7])}
    kernel, tokens, merges = Merger(*laid_out, BYTES.symbols, 60, **options), [*BYTES.symbols], []
    with _helped(kernel) if has_helpers else nullcontext():
        while not kernel.finished:
            for left, right, _ in kernel.step():
                merges.append((tokens[left], tokens[right]))
                tokens.append(tokens[left] + tokens[right])
    assert merges == reference.learn_merges(counts, 60)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("first_id", [0, 1000], ids=["in a grid", "in the table"])
def test_pairs_are_indexed_over_several_steps(first_id, threads):
    rng = random.Random(0)
    counts = {bytes(rng.choices(b"abc", k=60)): 1 + index % 3 for index in range(20)}
    copies = 4000  # which fill 4.9 million slots
    (data, offsets), weights = arrays(list(counts) * copies), list(counts.values()) * copies
    laid_out = lay_out(data.astype(np.int32) + first_id, offsets, np.array(weights))
    tokens, merges = [b""] * first_id + BYTES.symbols, []
    options = {"min_count": 1, "max_length": 99, "floor": 1, "pair_budget": 999}
    kernel = Merger(*laid_out, tokens, 40, **options, threads=threads)
    with _helped(kernel):
        while not kernel.finished:
            for left, right, count in kernel.step():
                merges.append((tokens[left], tokens[right]))
                tokens.append(tokens[left] + tokens[right])
                assert count % copies == 0  # no place was missed, or seen twice
    assert merges == reference.learn_merges(counts, 40)


MISUSES = {
    "no sentinel": lambda: merger([1, 2]),
    "an unknown symbol": lambda: merger([-1, 256, -1]),
    "too many weights": lambda: merger([-1, 1, -1], (1, 1)),
    "a least count of zero": lambda: merger([-1, 1, -1], min_count=0),
    "no spelling": lambda: merger([-1, 1, -1], vocab=[None] * 256),
    "too few ranks": lambda: merger([-1, 1, -1], ranks=[0]),
    "too many threads": lambda: merger([-1, 1, -1], threads=MAX_THREADS + 1),
    "empty ranges": lambda: merger([-1, 1, -1], min_range=0),
    "a helper too many": lambda: merger([-1, 1, -1], threads=2).help(2),
}


@pytest.mark.parametrize("name", MISUSES)
def test_misuse_is_an_exception_and_not_a_crash(name):
    with pytest.raises(REFUSALS):
        MISUSES[name]()
