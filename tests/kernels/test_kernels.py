"""The kernels' own edges: what a caller in Python could hand them."""

import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st

from tokkit import Tokenizer
from tokkit._kernels.bpe_segmenter import BpeSegmenter
from tokkit._kernels.decoder import Decoder
from tokkit._kernels.encoder import Encoder, Segmenter
from tokkit._kernels.word_array import lay_out
from tokkit._kernels.word_table import WordTable
from tokkit._merge import Merger
from tokkit._model import BYTES
from tokkit._pretokenize.bits import pack

NO_IDS = np.zeros(0, np.int64)


def as_dict(table):
    data, offsets, counts = table.words()
    return {data[a:b].tobytes(): n for (a, b), n in zip(pairwise(offsets), counts, strict=True)}


def arrays(words):
    return np.frombuffer(b"".join(words), np.uint8), np.cumsum([0, *map(len, words)])


def exact(data):
    """A buffer with no slack after it, so that AddressSanitizer sees any read past the end."""
    return np.frombuffer(data, np.uint8).copy()


def byte_encoder():
    return Encoder(BpeSegmenter(*arrays(BYTES.symbols), np.zeros((0, 3), np.int32), False))


@given(
    st.binary(max_size=50),
    st.integers(1, 100),
    st.integers(0, 2**32),
    st.sampled_from([0, 0.05, 0.3, 0.5, 1]),
)
def test_any_bytes_with_any_starts(piece, times, seed, density):
    text = piece * times
    flags = np.random.default_rng(seed).random(-(-len(text) // 64) * 64) < density
    starts = np.packbits(flags, bitorder="little").view(np.uint64)
    edges = sorted({0, len(text), *np.flatnonzero(flags[: len(text)])})
    words = [text[a:b] for a, b in pairwise(edges)]
    table = WordTable()
    table.add_text(exact(text), starts)
    assert as_dict(table) == Counter(word for word in words if word[0] < 0xF8)

    ids, ends = byte_encoder().encode_text(exact(text), starts, np.full(len(text), 300), 301)
    gaps = {0xFF: [301]} | dict.fromkeys(range(0xF8, 0xFF), (300,))
    assert ids.tolist() == [token for word in words for token in gaps.get(word[0], word)]
    assert ends.tolist() == (np.flatnonzero(ids == 301) + 1).tolist()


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


@pytest.mark.parametrize("length", [5, 100])
def test_the_word_cache_gives_the_same_ids_after_it_is_emptied(length):
    count = 700_000 if length == 5 else 110_000
    data = np.random.default_rng(0).integers(97, 123, (count, length), np.uint8)
    words, encoder = [row.tobytes() for row in data], byte_encoder()
    text = data.tobytes() + data[:1000].tobytes()
    assert bytes(encoder.encode_words(words + words[:1000])) == text
    starts = pack(np.arange(len(text)) % length == 0)
    assert encoder.encode_text(text, starts, NO_IDS)[0].astype(np.uint8).tobytes() == text


@pytest.mark.parametrize("seed", range(12))
def test_words_of_all_lengths_are_segmented_together_as_each_is_alone(seed):
    rng = random.Random(seed)
    letters = b"abcdefgh"[: rng.randint(1, 8)]
    lengths = [*range(1, 70), 1023, 1024, 1025] + [rng.randint(1, 12) for _ in range(200)]
    words = [bytes(rng.choices(letters, k=length)) for length in lengths]
    merges = reference.learn_merges(Counter(words[:60]), rng.choice([3, 20, 80]))
    tokens = BYTES.symbols + [left + right for left, right in merges]
    rows = [[*map(tokens.index, pair), 256 + rank] for rank, pair in enumerate(merges)]
    segmenter = BpeSegmenter(*arrays(tokens), np.array(rows, np.int32), False)
    expected = {word: reference.apply_merges(word, merges) for word in words}

    words = rng.sample(words * 6, 6 * len(words))
    text, edges = arrays(words)
    starts = pack(np.isin(np.arange(len(text)), edges))
    ids, _ = Encoder(segmenter).encode_text(text.copy(), starts, NO_IDS)
    assert [tokens[i] for i in ids] == [token for word in words for token in expected[word]]
    assert Encoder(segmenter).encode_words(words) == ids.tolist()


def test_a_count_that_overflows_is_an_error():
    with pytest.raises(OverflowError, match="64 bits"):
        WordTable().add_words(*arrays([b"a", b"a"]), np.array([2**62, 2**62]))


def merger(symbols, weights=(1,), **changes):
    padded = np.array([*symbols, *[symbols[-1]] * (64 - len(symbols))], np.int32)
    options = {"spellings": BYTES.symbols, "merges": 5, "min_count": 1, "max_length": 99}
    options |= {"floor": 1, "pair_budget": 9} | changes
    return Merger(padded, np.array(weights), **options)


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


DATA, ONE = np.frombuffer(b"abc", np.uint8), np.array([1])
MISUSES = {
    "too few starts": lambda: WordTable().add_text(b"a" * 65, np.zeros(1, np.uint64)),
    "no text": lambda: WordTable().add_text(None, np.zeros(1, np.uint64)),
    "wrong dtype": lambda: WordTable().add_text(b"a", np.zeros(8, np.uint8)),
    "offsets past the data": lambda: WordTable().add_words(DATA, np.array([0, 9]), ONE),
    "offsets that fall": lambda: WordTable().add_words(DATA, np.array([0, 9, 3]), np.array([1, 1])),
    "no offsets": lambda: WordTable().add_words(DATA, NO_IDS, NO_IDS),
    "too few counts": lambda: WordTable().add_words(DATA, np.array([0, 1, 3]), ONE),
    "a negative count": lambda: WordTable().add_words(DATA, np.array([0, 3]), -ONE),
    "an order out of range": lambda: lay_out(DATA, np.array([0, 3]), ONE, ONE),
    "no sentinel": lambda: merger([1, 2]),
    "an unknown symbol": lambda: merger([-1, 256, -1]),
    "too many weights": lambda: merger([-1, 1, -1], (1, 1)),
    "a least count of zero": lambda: merger([-1, 1, -1], min_count=0),
    "no spelling": lambda: merger([-1, 1, -1], spellings=[None] * 256),
    "too few ranks": lambda: merger([-1, 1, -1], ranks=[0]),
    "a merge of unknown ids": lambda: BpeSegmenter(
        *arrays([b"a"]), np.array([[0, 0, 1]], np.int32), False
    ),
    "spellings past the data": lambda: BpeSegmenter(
        DATA, np.array([0, 9]), np.zeros((0, 3), np.int32), True
    ),
    "too few token ids": lambda: byte_encoder().encode_text(b"\xfd", np.ones(1, np.uint64), NO_IDS),
    "a word that is no string": lambda: byte_encoder().encode_words([1]),
    "too few flags": lambda: byte_encoder().encode_line(b"ab", b"a"),
    "a long line": lambda: byte_encoder().encode_line(bytes(5000), bytes(5000)),
    "no segmenter": lambda: Encoder(None),
    "an abstract segmenter": lambda: Encoder(Segmenter()).encode_words(["a"]),
    "a negative id": lambda: Decoder({-1: b"a"}),
}


@pytest.mark.parametrize("name", MISUSES)
def test_misuse_is_an_exception_and_not_a_crash(name):
    with pytest.raises((ValueError, TypeError, IndexError, NotImplementedError)):
        MISUSES[name]()


def test_long_tokens_are_decoded_whole():
    vocab = {length: bytes([length]) * length for length in range(1, 40)}
    ids = random.Random(0).choices(list(vocab), k=2000)
    for form in ids, np.array(ids, np.int32), np.array(ids, np.uint16), iter(ids):
        assert Tokenizer(vocab, []).decode_bytes(form) == b"".join(map(vocab.get, ids))


@pytest.mark.parametrize("seed", range(10))
def test_pairs_that_would_overfill_the_table_are_counted_in_groups(seed):
    rng = random.Random(seed)
    counts = {bytes(rng.choices(range(97, 117), k=9)): rng.randint(1, 500) for _ in range(80)}
    weights = np.array(list(counts.values()))
    laid_out = lay_out(*arrays(list(counts)), weights, weights.argsort())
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


@pytest.mark.parametrize("first_id", [0, 1000], ids=["in a grid", "in the table"])
def test_pairs_are_indexed_over_several_steps(first_id):
    rng = random.Random(0)
    counts = {bytes(rng.choices(b"abc", k=60)): 1 + index % 3 for index in range(20)}
    (data, offsets), copies = arrays(list(counts)), 4000  # which fill 4.9 million slots
    weights = np.array(list(counts.values()))
    order = weights.argsort().repeat(copies)
    laid_out = lay_out(data.astype(np.int32) + first_id, offsets, weights, order)
    tokens, merges = [b""] * first_id + BYTES.symbols, []
    kernel = Merger(*laid_out, tokens, 40, min_count=1, max_length=99, floor=1, pair_budget=999)
    while not kernel.finished:
        for left, right, count in kernel.step():
            merges.append((tokens[left], tokens[right]))
            tokens.append(tokens[left] + tokens[right])
            assert count % copies == 0  # no place was missed, or seen twice
    assert merges == reference.learn_merges(counts, 40)


@pytest.mark.parametrize("words", [1023, 1024, 1025, 2048, 4096])
def test_a_line_of_several_batches(words):
    text = bytes(random.Random(0).choices(b"abc", k=words))
    assert bytes(byte_encoder().encode_line(text, b"\1" * words)) == text


def test_an_error_in_a_batch_leaves_the_cache_right():
    tok = Tokenizer({0: b"a", 1: b" ", 2: b"aa"}, [(b"a", b"a")])
    with pytest.raises(ValueError, match="no token for byte 0x62"):
        tok.encode_batch(["aaa aaaa b a" * 20])
    assert tok.encode_batch(["aaa aaaa a"] * 20)[0].tolist() == [2, 0, 1, 2, 2, 1, 0] * 20
