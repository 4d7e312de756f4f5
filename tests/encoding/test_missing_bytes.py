"""The error for a byte that has no token says where the byte is."""

import json
from pathlib import Path

import pytest
from samples import BYTES

from tokkit import Tokenizer, data

pytestmark = pytest.mark.sanitized


def lacking(byte, more=(), **options):
    vocab = {id: token for id, token in BYTES.items() if id != byte} | dict(more)
    return Tokenizer(vocab, [], {"<#>": 300}, **options)


@pytest.mark.parametrize("repeats", [1, 1_000, 10_000])
def test_in_one_text(repeats):
    """The `#` in the special token is no fault."""
    tok, before = lacking(ord("#")), "é<#> ab" * repeats + " c"
    text = before + "#d #"
    calls = [tok.encode, tok.count, tok.spans, lambda text: tok.truncate(text, 10**6)]
    for call in [*calls, lambda text: tok.encode(text, dropout=0.1)]:
        with pytest.raises(
            ValueError, match=f"0x23, at character {len(before):,} of the .* c#d #'"
        ):
            call(text)
    for call in tok.encode, tok.count, lambda text: list(tok.encode_iterable([text[:3], text[3:]])):
        with pytest.raises(ValueError, match=f"0x23, at byte {len(before.encode()):,} of the text"):
            call(text.encode())


def test_in_bytes_that_are_not_utf8():
    with pytest.raises(ValueError, match="0xff, at byte 2 of the text"):
        lacking(0xFF).encode(b"ab\xff")


def test_a_byte_that_a_longer_token_covers_is_passed_over():
    tok = lacking(ord("x"), {256: b"ox"}, ignore_merges=True)
    with pytest.raises(ValueError, match="at character 5 "):
        tok.encode("ox fox")


def test_a_byte_that_a_normalizer_makes():
    tok = lacking(0xC3, normalize=["crlf", "nfc"])
    with pytest.raises(ValueError, match="0xc3, at character 6 "):
        tok.encode("\r\n\r\n ae\u0301")
    with pytest.raises(ValueError, match="0xc3, at byte 6 of document 1 "):
        tok.encode_batch(["a\r\n", "\r\n\r\n ae\u0301"])


@pytest.mark.parametrize("size", [100, 1 << 20])
@pytest.mark.parametrize("workers", [1, 3])
def test_in_a_batch(size, workers, block_size):
    block_size(size)
    before = "é<#> ab" * 200
    texts = ["one <#>", "", "two " * 300] * 5 + [before + "#", "#"]
    where = f"at byte {len(before.encode()):,} of document 15 "
    for given in texts, iter(texts):
        with pytest.raises(ValueError, match=where):
            lacking(ord("#")).encode_batch(given, max_workers=workers)


@pytest.mark.parametrize("size", [16, 1 << 20])
def test_in_files(size, cli, block_size):
    block_size(size)
    lacking(ord("#")).save("tokenizer.json")
    texts = ["one", "two\n", "é\n" * 100 + "#"]
    Path("a.txt").write_bytes("<sep>".join(texts).encode())
    Path("a.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in texts))
    assert "at byte 300 of document 2 " in cli("encode", "a.txt", "--separator", "<sep>").err
    assert "at byte 300 of document 2 " in cli("encode", "a.jsonl").err


def test_shards_show_the_text_around_it(tmp_path):
    with pytest.raises(ValueError, match="0x23, in 'track #5'"):
        data.write_shards(iter(["a", "track #5"]), lacking(ord("#")), tmp_path, end_token=None)
