"""`max_memory`. That the estimates hold is shown by `bench/scale.py`."""

import itertools
import random
import re

import pytest
import reference

from tokkit import DataError, bpe, count_words, unigram
from tokkit._runtime import memory

RNG = random.Random(0)
WORDS = ["".join(RNG.choices("abcdefgh", k=40)) for _ in range(400)]
DOCUMENTS = [word for index, word in enumerate(WORDS) for _ in range(1 + index % 4)]


@pytest.fixture
def room(monkeypatch):
    """Call it with the number of words that merging is to have room for."""
    return lambda words: monkeypatch.setattr(
        memory.Budget, "room", lambda self, cost: words * (41 * cost.per_byte + cost.per_word)
    )


@pytest.mark.parametrize("workers", [1, 3])
def test_the_rarest_words_are_left_out_and_named(room, workers, block_size):
    block_size(1000)
    room(250)
    message = "fewer than 3 times are left out: 200 of 400 distinct words, 30.0% of the text"
    with pytest.warns(UserWarning, match=re.escape(message)):
        tok = bpe.train(iter(DOCUMENTS), 300, max_memory="1GB", max_workers=workers)
    kept = {word: n for word, n in reference.count_words(DOCUMENTS).items() if n >= 3}
    assert tok.merges == reference.learn_merges(kept, 44)


def test_without_the_option_nothing_is_left_out(room):
    room(250)
    with pytest.raises(MemoryError, match=r"this machine's memory.*fraction.*max_memory"):
        bpe.train(iter(DOCUMENTS), 300)


def test_a_budget_that_would_leave_no_word_is_an_error(room):
    room(50)
    with pytest.raises(MemoryError, match=r"max_memory \(1,000 MB\)"):
        bpe.train(iter(DOCUMENTS), 300, max_memory=10**9)


@pytest.mark.parametrize("given", [True, False])
def test_counting_stops_early(given, monkeypatch):
    def endless():
        while True:
            yield (
                RNG.randbytes(100_000)
                .hex(" ", 8)
                .translate(str.maketrans("0123456789", "ghijklmnop"))
            )

    monkeypatch.setattr(memory, "machine_memory", lambda: 300 * 10**6)
    with pytest.raises(MemoryError, match=r"counting has reached .* \(300 MB\).*--fraction"):
        count_words(endless(), max_memory="300MB" if given else None)


def test_mining_stops_early():
    numbers = (" ".join(map(str, range(n, n + 50_000))) for n in itertools.count(0, 50_000))
    with pytest.raises(MemoryError, match=r"mining has reached .* \(300 MB\).*--fraction"):
        unigram.mine(numbers, r"\d+", max_memory="300MB")


def test_one_huge_word_is_refused_while_it_is_read(tmp_path):
    (tmp_path / "dna.txt").write_bytes(b"ACGT" * 20_000_000)
    with pytest.raises(DataError, match=r"in one piece.*allow more memory"):
        bpe.train(tmp_path / "dna.txt", 300, max_memory=3e8)


def test_sizes():
    sizes = {"4GB": 4 * 10**9, "1.5 g": 15 * 10**8, "512MiB": 2**29, "400000000": 4 * 10**8}
    assert {text: memory.Budget.of(text).limit for text in sizes} == sizes
    for wrong in "lots", "4", 10**6:
        with pytest.raises(ValueError, match="max_memory must be"):
            memory.Budget.of(wrong)
