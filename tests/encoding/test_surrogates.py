"""A surrogate pair is the character that it stands for, by every way in."""

import json
import random
from itertools import pairwise

import pytest
import reference
import tiktoken
from samples import BYTES

from tokkit import Corpus, Tokenizer, bpe, count_words

pytestmark = pytest.mark.sanitized

HIGH, LOW = "\ud83d", "\udc4d"
ATOMS = [HIGH, LOW, HIGH + LOW, "\ud800", "\udbff", "\udc00", "\udfff", *"a é👍\ufeff", "<s>"]


def characters(text):
    """Each character that the text stands for, with its start and its end."""
    found, at = [], 0
    while at < len(text):
        code, following = ord(text[at]), ord(text[at + 1 : at + 2] or " ")
        if 0xD800 <= code < 0xDC00 <= following < 0xE000:
            found.append((chr(0x10000 + (code - 0xD800 << 10) + following - 0xDC00), at, at + 2))
        else:
            found.append(("\ufffd" if 0xD800 <= code < 0xE000 else text[at], at, at + 1))
        at = found[-1][2]
    return found


def meant(text):
    return "".join(character for character, _, _ in characters(text))


def texts(count):
    rng = random.Random(0)
    return ["".join(rng.choices(ATOMS, k=rng.randrange(12))) for _ in range(count)]


def test_the_ids_are_those_of_tiktoken():
    ranks = {token: id for id, token in BYTES.items()}
    theirs = tiktoken.Encoding("bytes", pat_str="(?s).", mergeable_ranks=ranks, special_tokens={})
    tok, some = Tokenizer(BYTES, []), [*texts(300), "".join(texts(1000))]
    expected = [theirs.encode(text) for text in some]
    assert [tok.encode(text) for text in some] == expected
    assert [tok.encode(text, dropout=0.5) for text in some] == expected
    ids, offsets = tok.encode_batch(some)
    assert [ids[start:end].tolist() for start, end in pairwise(offsets)] == expected


def test_chunks_may_end_anywhere():
    tok = Tokenizer(BYTES, [], ["<s>"])
    for text in texts(100):
        expected = tok.encode(meant(text))
        assert list(tok.encode_iterable(text)) == expected
        for at in range(len(text)):
            assert list(tok.encode_iterable([text[:at], "", b"", text[at:]])) == expected
    assert tok.decode(tok.encode_iterable([HIGH, b"a", LOW])) == "\ufffda\ufffd"


def test_spans_index_the_string_as_it_was_given():
    tok = Tokenizer(BYTES, [])
    for text in texts(300):
        expected = [(start, end) for one, start, end in characters(text) for _ in one.encode()]
        assert tok.spans(text) == expected


def test_a_pair_can_be_a_special_token_or_be_normalized():
    tok = Tokenizer(BYTES, [], ["👍"], normalize=["nfkc"])
    text = "\ud835\udc00" + HIGH + LOW + "b"  # The first pair is a bold A.
    assert tok.encode(text) == [65, 256, 98]
    assert tok.spans(text) == [(0, 2), (2, 4), (4, 5)]


@pytest.mark.parametrize("size", [16, 1 << 20])
def test_training(size, block_size):
    block_size(size)
    documents = [*texts(50), "".join(texts(100))]
    expected = [meant(text) for text in documents]
    assert dict(count_words(iter(documents)).items()) == reference.count_words(expected)
    assert bpe.train(iter(documents), 270).merges == bpe.train(iter(expected), 270).merges


def test_corpora(tmp_path):
    documents = [text for text in texts(50) if text]
    (path := tmp_path / "a.jsonl").write_text("\n".join(json.dumps({"text": t}) for t in documents))
    assert list(Corpus(path)) == list(Corpus.from_texts(documents)) == [*map(meant, documents)]
    assert list(Corpus.from_texts(["a"], clean=lambda text: text + HIGH + LOW)) == ["a👍"]


@pytest.mark.parametrize("size", [4, 7, 1 << 20])
def test_an_encoding_that_spells_the_halves_one_by_one(size, tmp_path, block_size):
    block_size(size)
    (path := tmp_path / "a.txt").write_bytes(b"+2D0-+3E0- " * 50 + b"+2D0-")
    assert list(Corpus(path, encoding="utf-7")) == ["👍 " * 50 + "\ufffd"]
