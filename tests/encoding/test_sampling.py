"""`encode(text, dropout=, seed=)`, for BPE and for Unigram."""

import math
from collections import Counter

import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from samples import END, python_sources, texts

from tokkit import Corpus, Tokenizer, bpe, unigram
from tokkit._model import Model, TextPipeline, Unigram

pytestmark = pytest.mark.sanitized

BYTES = reference.single_bytes(range(256))


@pytest.fixture(scope="module", params=[bpe, unigram], ids=["bpe", "unigram"])
def tok(request):
    return request.param.train(Corpus.from_texts(python_sources(4)), 900, special_tokens=[END])


def assert_drawn_from(odds, tok, text, dropout, draws=6000):
    samples = (tok.encode(text, dropout=dropout, seed=seed) for seed in range(draws))
    seen = Counter(tuple(tok.vocab[token] for token in ids) for ids in samples)
    assert seen.keys() <= odds.keys()
    for path, chance in odds.items():
        assert abs(seen[path] - draws * chance) <= 4 * math.sqrt(draws * chance) + 1, path


@pytest.mark.parametrize("dropout", [0.1, 0.6])
@pytest.mark.parametrize("word", ["abcab", "aaaaa", "ab-ab-bc"])
def test_bpe_samples_as_bpe_dropout_does(word, dropout):
    merges = [(b"b", b"c"), (b"a", b"b"), (b"a", b"a"), (b"a", b"bc"), (b"aa", b"aa")]
    tok = Tokenizer(dict(enumerate(BYTES + [a + b for a, b in merges])), merges, pattern=None)
    odds = reference.bpe_dropout_odds(reference.single_bytes(word.encode()), merges, dropout)
    assert_drawn_from(odds, tok, word, dropout)


@pytest.mark.parametrize("dropout", [0.1, 0.6])
@pytest.mark.parametrize("word", ["abcab", "aaaaa"])
def test_unigram_samples_by_overlooking_matches(word, dropout):
    scores = dict.fromkeys(BYTES, -4.0) | {b"ab": -3, b"bc": -2, b"abc": -5, b"aa": -3, b"aaaa": -4}
    algorithm = Unigram(dict(enumerate(map(float, scores.values()))))
    model = Model(dict(enumerate(scores)), algorithm, TextPipeline(None))
    odds = reference.viterbi_dropout_odds(word.encode(), scores, dropout)
    assert_drawn_from(odds, Tokenizer._of(model), word, dropout)


@given(st.one_of(texts().map(str.encode), st.binary()), st.floats(0, 1), st.integers(0, 2**70))
def test_samples_round_trip(tok, data, dropout, seed):
    assert tok.decode_bytes(tok.encode(data, dropout=dropout, seed=seed)) == data


def test_the_seed_decides_the_sample_and_plain_encoding_is_untouched(tok):
    text = python_sources(6)[-1][:20_000]
    first = tok.encode(text, dropout=0.1, seed=1)
    plain = tok.encode(text)
    assert first == tok.encode(text, dropout=0.1, seed=1) != tok.encode(text, dropout=0.1, seed=2)
    assert tok.encode(text, dropout=0.1) != tok.encode(text, dropout=0.1)
    assert len(plain) < len(first)
    assert plain == tok.encode(text, dropout=1e-12, seed=1) == tok.encode(text, dropout=0, seed=1)


def test_full_dropout_gives_bytes_and_spares_special_tokens(tok):
    ids = tok.encode(f"return{END}", dropout=1)
    assert [tok.vocab[token] for token in ids] == [*reference.single_bytes(b"return"), END.encode()]
    assert len(tok.encode(END, special="text", dropout=1)) == len(END)
    with pytest.raises(ValueError, match="special token"):
        tok.encode(END, special="raise", dropout=0.5)


def test_a_very_long_word(tok):
    text = " " * 300_000
    assert tok.decode(tok.encode(text, dropout=0.5, seed=0)) == text


@pytest.mark.parametrize(
    "options",
    [{"dropout": 1.5}, {"dropout": -0.1}, {"dropout": math.nan}, {"dropout": "0.1"}, {"seed": -1}],
)
def test_bad_options_are_named(tok, options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        tok.encode("text", **{"dropout": 0.1} | options)
