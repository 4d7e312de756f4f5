"""Decoding batches and streams, skipping special tokens, and looking tokens up by name."""

import codecs
import random

import numpy as np
import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st
from samples import BYTES, REAL, hub_file

from tokkit import Tokenizer

pytestmark = pytest.mark.sanitized

TOK = Tokenizer(BYTES | {256: b"\x98\x80a\xf0\x9f", 258: b"=" * 40}, [], {"<s>": 259, "é" * 9: 260})
IDS = st.lists(st.sampled_from([*"a😀é".encode(), 0xED, 0xFF, 256, 258, 259, 260]))


def naive(ids, skip):
    return b"".join(TOK.vocab[id] for id in ids if not (skip and id in (259, 260)))


@given(IDS, st.booleans())
def test_every_way_out_equals_the_naive_decoder(ids, skip):
    text = naive(ids, skip).decode("utf-8", "replace")
    assert TOK.decode_bytes(ids, skip_special_tokens=skip) == naive(ids, skip)
    assert TOK.decode(ids, skip_special_tokens=skip) == text
    assert "".join(TOK.decode_stream(ids, skip_special_tokens=skip)) == text
    assert TOK.decode_batch([ids], skip_special_tokens=skip) == [text]


@given(IDS, st.booleans())
def test_a_decoder_gives_what_pythons_incremental_decoder_does(ids, skip):
    decoder = TOK.decoder(skip_special_tokens=skip)
    for _ in range(2):  # After a flush, it is as good as new.
        judge = codecs.getincrementaldecoder("utf-8")("replace")
        for id in ids:
            assert decoder.push(id) == judge.decode(naive([id], skip))
        assert decoder.flush() == judge.decode(b"", final=True)


def test_a_bad_id_leaves_a_decoder_as_it_was():
    decoder = TOK.decoder()
    assert decoder.push(np.int64(195)) == ""
    with pytest.raises(ValueError, match="the id 257 is not in"):
        decoder.push(257)
    with pytest.raises(TypeError):
        decoder.push([169])
    assert (TOK.decoder().flush(), decoder.push(169)) == ("", "é")


@pytest.mark.parametrize("texts", [[], [""], ["é<s>", "", "a" * 100, "😀"], ["a", "b"]])
def test_a_batch_comes_back_in_every_form(texts):
    ids, offsets = batch = TOK.encode_batch(texts)
    rows = list(map(TOK.encode, texts))
    assert TOK.decode_batch(batch) == TOK.decode_batch(ids, offsets) == texts
    assert TOK.decode_batch(ids.tolist(), offsets.tolist()) == texts
    assert TOK.decode_batch(ids, offsets[-2:]) == texts[-1:]
    for form in rows, tuple(rows), iter(rows), tuple(np.array(row, np.int32) for row in rows):
        assert TOK.decode_batch(form) == texts


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint16])
def test_a_batch_may_be_a_padded_array(dtype):
    batch = np.array([[97] * 99 + [259], [259] * 99 + [98]], dtype, order="F")
    assert TOK.decode_batch(batch, skip_special_tokens=True) == ["a" * 99, "b"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: TOK.decode_batch([97, 98]), "one text, use decode"),
        (lambda: TOK.decode_batch(np.array([97, 98])), "one text, use decode"),
        (lambda: TOK.decode_batch(np.zeros((1, 1, 1), int)), "a 2-D array"),
        (lambda: TOK.decode_batch(["text"]), "lists of ids"),
        (lambda: TOK.decode_batch(97), "lists of ids"),
        (lambda: TOK.decode_batch([[97], [257]]), "the id 257 is not in"),
        (lambda: TOK.decode_batch([97], [0, 2]), r"number of ids \(1\)"),
        (lambda: TOK.decode_batch([97], [-1, 1]), "from 0 to"),
        (lambda: TOK.decode_batch([97], np.array([1, 0], np.uint8)), "never fall"),
        (lambda: TOK.decode_batch([97], [0.0, 1.0]), "array of integers"),
        (lambda: TOK.decode_batch([[97]], True), "array of integers"),
        (lambda: TOK.decode_batch(np.zeros((1, 1), int), [0, 1]), "one flat list"),
        (lambda: TOK.token_to_id(b"a"), "must be a string"),
        (lambda: TOK.id_to_token(97.0), "must be an integer, not float"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_a_token_that_does_not_exist_is_none():
    assert [TOK.id_to_token(id) for id in (-1, 257, 261, 2**70)] == [None] * 4
    assert [TOK.token_to_id(name) for name in ("", " ", "ab", "中", "\ud800")] == [None] * 5
    assert (TOK.id_to_token(np.int32(32)), TOK.token_to_id("é" * 9)) == ("Ġ", 260)


@pytest.mark.parametrize("name", REAL)
def test_tokenizers_agrees(name):
    tok, judge = Tokenizer.load(hub_file(name)), tokenizers.Tokenizer.from_file(str(hub_file(name)))
    ids = range(tok.vocab_size + 1)
    assert list(map(tok.id_to_token, ids)) == list(map(judge.id_to_token, ids))
    vocab = judge.get_vocab()
    assert {token: tok.token_to_id(token) for token in vocab} == vocab

    rng = random.Random(0)
    added = [*tok.special_tokens.values(), *tok.added_tokens.values()]
    rows = [rng.sample(ids[:-1], 5) + rng.choices([*added, *range(256)], k=5) for _ in range(300)]
    for skip in False, True:
        expected = judge.decode_batch(rows, skip_special_tokens=skip)
        assert tok.decode_batch(rows, skip_special_tokens=skip) == expected


def test_decode_points_a_batch_to_decode_batch():
    tok = Tokenizer(BYTES, [])
    with pytest.raises(TypeError, match="use decode_batch"):
        tok.decode(tok.encode_batch(["ab", "c"]))
