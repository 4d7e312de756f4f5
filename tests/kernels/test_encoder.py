"""The kernel that turns words into ids, and its cache."""

import random

import numpy as np
import pytest
from hypothesis import given

from tokkit import Tokenizer
from tokkit._kernels.bpe_segmenter import BpeSegmenter
from tokkit._kernels.encoder import Encoder, Segmenter
from tokkit._model import BYTES
from tokkit._pretokenize.bits import pack

from .inputs import NO_IDS, REFUSALS, arrays, texts_with_starts


def byte_encoder():
    return Encoder(BpeSegmenter(*arrays(BYTES.symbols), np.zeros((0, 3), np.int32), False))


@given(texts_with_starts())
def test_any_bytes_with_any_starts(case):
    text, starts, words = case
    ids, ends = byte_encoder().encode_text(text, starts, np.full(len(text), 300), 301)
    gaps = {0xFF: [301]} | dict.fromkeys(range(0xF8, 0xFF), (300,))
    assert ids.tolist() == [token for word in words for token in gaps.get(word[0], word)]
    assert ends.tolist() == (np.flatnonzero(ids == 301) + 1).tolist()


@pytest.mark.parametrize("length", [5, 100])
def test_the_word_cache_gives_the_same_ids_after_it_is_emptied(length):
    count = 700_000 if length == 5 else 110_000
    data = np.random.default_rng(0).integers(97, 123, (count, length), np.uint8)
    words, encoder = [row.tobytes() for row in data], byte_encoder()
    text = data.tobytes() + data[:1000].tobytes()
    assert bytes(encoder.encode_words(words + words[:1000])) == text
    starts = pack(np.arange(len(text)) % length == 0)
    assert encoder.encode_text(text, starts, NO_IDS)[0].astype(np.uint8).tobytes() == text


@pytest.mark.parametrize("words", [1023, 1024, 1025, 2048, 4096])
def test_a_line_of_several_batches(words):
    text = bytes(random.Random(0).choices(b"abc", k=words))
    assert bytes(byte_encoder().encode_line(text, b"\1" * words)) == text


def test_an_error_in_a_batch_leaves_the_cache_right():
    tok = Tokenizer({0: b"a", 1: b" ", 2: b"aa"}, [(b"a", b"a")])
    with pytest.raises(ValueError, match="no token for byte 0x62"):
        tok.encode_batch(["aaa aaaa b a" * 20])
    assert tok.encode_batch(["aaa aaaa a"] * 20)[0].tolist() == [2, 0, 1, 2, 2, 1, 0] * 20


MISUSES = {
    "too few token ids": lambda: byte_encoder().encode_text(b"\xfd", np.ones(1, np.uint64), NO_IDS),
    "a word that is no string": lambda: byte_encoder().encode_words([1]),
    "too few flags": lambda: byte_encoder().encode_line(b"ab", b"a"),
    "a long line": lambda: byte_encoder().encode_line(bytes(5000), bytes(5000)),
    "no segmenter": lambda: Encoder(None),
    "an abstract segmenter": lambda: Encoder(Segmenter()).encode_words(["a"]),
}


@pytest.mark.parametrize("name", MISUSES)
def test_misuse_is_an_exception_and_not_a_crash(name):
    with pytest.raises(REFUSALS):
        MISUSES[name]()
