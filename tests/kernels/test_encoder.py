"""The kernel that turns words into ids, and its cache."""

import random
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tokkit import Tokenizer
from tokkit._kernels.encode.bpe_segmenter import BpeSegmenter
from tokkit._kernels.encode.encoder import Encoder, Segmenter, list_of_ids, list_of_spans
from tokkit._model import BYTES
from tokkit._pretokenize.blocks import BREAK, DOCUMENT_END
from tokkit._pretokenize.masks.bits import pack

from .inputs import NO_IDS, REFUSALS, arrays, texts_with_starts

pytestmark = pytest.mark.sanitized


def byte_encoder():
    return Encoder(BpeSegmenter(*arrays(BYTES.symbols), np.zeros((0, 3), np.int32), False))


@given(texts_with_starts())
@example((np.array([BREAK], np.uint8), np.zeros(1, np.uint64), [bytes([BREAK])]))
def test_any_bytes_with_any_starts(case):
    text, starts, words = case
    ids, ends = byte_encoder().encode_block(text, starts, np.full(len(text), 300), 301)
    gaps = dict.fromkeys(range(0xF8, 0xFF), (300,)) | {BREAK: (), DOCUMENT_END: (301,)}
    assert ids.tolist() == [token for word in words for token in gaps.get(word[0], word)]
    assert ends.tolist() == (np.flatnonzero(ids == 301) + 1).tolist()


@pytest.mark.parametrize(("length", "count"), [(4, 700_000), (6, 1_300_000), (100, 110_000)])
def test_the_word_cache_gives_the_same_ids_after_it_grows_and_overflows(length, count):
    """The first words have their ids in the table, and the others fill the pool."""
    data = np.random.default_rng(0).integers(97, 123, (count, length), np.uint8)
    words, encoder = [row.tobytes() for row in data], byte_encoder()
    text = data.tobytes() + data[:1000].tobytes()
    assert bytes(encoder.encode_words(words + words[:1000])) == text
    starts = pack(np.arange(len(text)) % length == 0)
    assert encoder.encode_block(text, starts, NO_IDS)[0].astype(np.uint8).tobytes() == text


@pytest.mark.parametrize("words", [1023, 1024, 1025, 2048, 4096])
def test_a_string_of_several_batches(words):
    text = "".join(random.Random(0).choices("abc", k=words))
    assert bytes(byte_encoder().encode_string(text, b"\1" * (words + 1), 8)) == text.encode()


@pytest.mark.parametrize("step", [1, 8])
@pytest.mark.parametrize("alphabet", ["ab", "a" * 30 + "é中😀", "aé中😀"])
def test_any_string_with_any_starts(alphabet, step):
    """With each word as a token, the ids show where the kernel took words to start."""
    rng = random.Random(step)
    for length in range(200):
        text = "".join(rng.choices(alphabet, k=length))
        starts = rng.randbytes(length * step // 8 + 1)
        edges = [at for at in range(1, length) if starts[at * step // 8] >> at * step % 8 & 1]
        words = [text[a:b].encode() for a, b in pairwise([0, *edges, length]) if a < b]
        tokens = list(dict.fromkeys([*BYTES.symbols, *words]))
        encoder = Encoder(BpeSegmenter(*arrays(tokens), np.zeros((0, 3), np.int32), True))
        assert [tokens[token] for token in encoder.encode_string(text, starts, step)] == words


@pytest.mark.parametrize("step", [1, 8])
def test_any_strings_with_any_starts(step):
    rng = random.Random(step)
    for count in range(60):
        texts = ["".join(rng.choices("abé中😀\0", k=rng.choice([0, 1, 9]))) for _ in range(count)]
        starts, words, first = rng.randbytes(sum(len(t) + 1 for t in texts) * step // 8 + 1), [], 0
        for text in texts:
            bits = [(first + at) * step for at in range(1, len(text))]
            edges = [at for at, bit in enumerate(bits, 1) if starts[bit // 8] >> bit % 8 & 1]
            words.append([text[a:b].encode() for a, b in pairwise([0, *edges, len(text)]) if a < b])
            first += len(text) + 1
        tokens = list(dict.fromkeys([*BYTES.symbols, *(word for each in words for word in each)]))
        encoder = Encoder(BpeSegmenter(*arrays(tokens), np.zeros((0, 3), np.int32), True))
        found = encoder.encode_strings(texts, starts, step)
        assert [[tokens[token] for token in ids] for ids in found] == words


def test_a_word_that_looks_like_a_gap_is_never_taken_for_one():
    encoder = byte_encoder()
    for _ in range(3):
        assert encoder.encode_words([b"\xff", b"a" * 20]) == [0xFF, *b"a" * 20]
        assert encoder.encode_strings(["a", "b" * 20], bytes(3), 1) == [[97], [98] * 20]


@given(st.lists(st.integers(-(2**31), 2**31 - 1) | st.integers(2**18 - 2, 2**18 + 2)))
def test_any_ids_become_a_list(ids):
    assert list_of_ids(np.array(ids, np.int32)) == ids
    starts, ends = np.array([ids, ids[::-1]], np.int32)
    assert list_of_spans(starts, ends) == list(zip(ids, ids[::-1], strict=True))


def test_spans_in_and_around_the_shared_table():
    spans = [(start, start + size) for start in range(-2, 2051) for size in range(-1, 18)] * 2
    assert list_of_spans(*np.array(spans, np.int32).T.copy()) == spans


def test_an_error_in_a_batch_leaves_the_cache_right():
    tok = Tokenizer({0: b"a", 1: b" ", 2: b"aa"}, [(b"a", b"a")])
    with pytest.raises(ValueError, match="no token for byte 0x62"):
        tok.encode_batch(["aaa aaaa b a" * 20])
    assert tok.encode_batch(["aaa aaaa a"] * 20)[0].tolist() == [2, 0, 1, 2, 2, 1, 0] * 20


MISUSES = {
    "too few token ids": lambda: byte_encoder().encode_block(
        b"\xfd", np.ones(1, np.uint64), NO_IDS
    ),
    "a word that is no string": lambda: byte_encoder().encode_words([1]),
    "too few flags": lambda: byte_encoder().encode_string("ab", b"ab", 8),
    "too few bits": lambda: byte_encoder().encode_string("a" * 8, b"a", 1),
    "too few bits for the gaps": lambda: byte_encoder().encode_strings(["a"] * 4, b"a", 1),
    "bytes among the strings": lambda: byte_encoder().encode_strings([b"a"], b"a", 1),
    "another step": lambda: byte_encoder().encode_string("ab", b"abc", -1),
    "a surrogate": lambda: byte_encoder().encode_string("\ud800", b"ab", 8),
    "no segmenter": lambda: Encoder(None),
    "an abstract segmenter": lambda: Encoder(Segmenter()).encode_words(["a"]),
}


@pytest.mark.parametrize("name", MISUSES)
def test_misuse_is_an_exception_and_not_a_crash(name):
    with pytest.raises(REFUSALS):
        MISUSES[name]()
