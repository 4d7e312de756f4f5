"""Extending and shrinking a tokenizer, and superwords."""

import json
import random
from pathlib import Path

import pytest
import reference
import tokenizers
from hypothesis import given
from hypothesis import strategies as st
from samples import BYTES, END, REAL, corpus_sample, hub_file, python_sources

from tokkit import Corpus, Tokenizer, bpe, count_words
from tokkit._pretokenize.patterns.named import SUPERWORD
from tokkit.bpe import _merging

pytestmark = [
    pytest.mark.filterwarnings("ignore:no (pair|superword) is left"),
    pytest.mark.sanitized,
]

DOCUMENTS = st.lists(st.text("aab c", max_size=30), max_size=10).filter(any)
RULES = st.fixed_dictionaries(
    {},
    optional={
        "ties": st.just("huggingface"),
        "min_frequency": st.integers(1, 3),
        "max_token_length": st.integers(2, 6),
    },
)
TEXT = python_sources(6)


@given(DOCUMENTS, DOCUMENTS, st.integers(0, 8), st.integers(0, 30), RULES)
def test_extend_equals_a_naive_continuation(first, second, old, new, rules):
    trained = bpe.train(iter(first), 256 + old)
    # Tokens that no merge makes, as other people's vocabularies have.
    stray = [text for text in (b"ab", b" c", b"aaa") if text not in trained.vocab.values()]
    tok = Tokenizer(trained.vocab | dict(enumerate(stray, trained.vocab_size)), trained.merges)
    extended = bpe.extend(tok, iter(second), new, **rules)
    counts = reference.count_words(second)
    expected = reference.learn_merges(counts, new, **rules, start=tok.merges, taken=stray)
    assert extended.merges == expected
    assert tok.vocab.items() <= extended.vocab.items()
    assert len(set(extended.vocab.values())) == extended.vocab_size


@given(DOCUMENTS, st.integers(0, 15), st.integers(0, 15), RULES, st.data())
def test_extend_and_shrink_agree_with_training(documents, n, m, rules, data):
    place = data.draw(st.sampled_from(["first", "after_bytes", "last"]))

    def trained(size):
        return bpe.train(iter(documents), size, special_tokens=["c c"], specials_at=place, **rules)

    small, large = trained(257 + n), trained(257 + n + m)
    assert bpe.shrink(large, small.vocab_size)._model == small._model
    if place != "last":
        assert bpe.extend(small, iter(documents), m, **rules)._model == large._model


@pytest.mark.parametrize("seed", range(12))
def test_forgetting_rare_pairs_changes_no_merge(seed, monkeypatch):
    """With room for only a few pairs, the floor rises and the index is rebuilt again and again."""
    monkeypatch.setattr(_merging, "_pair_budget", lambda wanted: 1 + seed)
    rng = random.Random(seed)
    documents = ["".join(rng.choices("aaabbcde", k=rng.randint(1, 80))) for _ in range(8)] * 2
    documents += documents[:3] * 5
    rules = {"min_frequency": rng.choice([1, 3]), "max_token_length": rng.choice([None, 7])}
    expected = reference.learn_merges(reference.count_words(documents, None), 150, **rules)
    assert bpe.train(iter(documents), 406, pattern=None, **rules).merges == expected


@pytest.mark.parametrize("name", [REAL[0], REAL[1], REAL[4]])
def test_extending_a_real_tokenizer(name, tmp_path):
    pytest.importorskip("transformers")
    from transformers import AutoTokenizer

    tok = Tokenizer.load(hub_file(name))
    texts = [*TEXT, "Съешь ещё этих мягких булок, \x04 да выпей чаю. " * 50]
    extended = bpe.extend(tok, iter(texts), 300)
    parts = bpe.old_ids(extended, tok)
    assert list(parts) == list(range(tok.vocab_size, tok.vocab_size + 300))
    assert len(set(extended.vocab.values())) == extended.vocab_size
    whole = Tokenizer(extended.vocab, extended.merges, pattern=None)
    for token, old in parts.items():
        assert whole.encode(extended.vocab[token]) == [token]
        assert tok.decode_bytes(old) == extended.vocab[token].replace(
            b"\x04", b"\x04" * (name != REAL[4])
        )
    extended.save(tmp_path)
    theirs = AutoTokenizer.from_pretrained(tmp_path)(texts, add_special_tokens=False)["input_ids"]
    assert theirs == list(map(extended.encode, texts))


def test_gpt2_extended_on_many_languages_saves_a_quarter():
    tok, documents = Tokenizer.load(hub_file(REAL[0])), corpus_sample("multi", 10_000_000)
    extended = bpe.extend(tok, (text for n, text in enumerate(documents) if n % 10), 5000)
    before, after = (len(t.encode_batch(documents[::10])[0]) for t in (tok, extended))
    assert after <= 0.75 * before


@given(DOCUMENTS, st.integers(0, 8), st.integers(0, 20), RULES)
def test_superwords_equal_the_naive_two_stages(documents, n, m, rules):
    tok = bpe.train(iter(documents), 256 + n + m, superword_from=256 + n, **rules)
    first = reference.learn_merges(reference.count_words(documents), n, **rules)
    phrases = reference.count_words(documents, SUPERWORD.text)
    assert tok.merges == reference.learn_merges(phrases, n + m - len(first), **rules, start=first)
    for size in range(min(256 + n, tok.vocab_size), tok.vocab_size, 7):
        direct = bpe.train(iter(documents), size, superword_from=256 + n, **rules)
        assert bpe.shrink(tok, size)._model == direct._model


@given(DOCUMENTS, st.integers(0, 8), st.sampled_from(["first", "after_bytes", "last"]))
def test_superwords_leave_the_special_tokens_their_ids(documents, n, place):
    specials = ["c", END]
    options = {"special_tokens": specials, "specials_at": place, "superword_from": 258 + n}
    tok = bpe.train(iter(documents), 270 + n, **options)
    first = reference.learn_merges(reference.count_words(documents, "gpt2", specials), n)
    phrases = reference.count_words(documents, SUPERWORD.text, specials)
    assert tok.merges == reference.learn_merges(phrases, 12 + n - len(first), start=first)
    tokens = [bytes([byte]) for byte in range(256)] + [left + right for left, right in tok.merges]
    at = {"first": 0, "after_bytes": 256, "last": len(tokens)}[place]
    assert tok.vocab == dict(enumerate([*tokens[:at], b"c", END.encode(), *tokens[at:]]))


def test_superwords_span_words_and_open_in_tokenizers(tmp_path):
    tok = bpe.train(Corpus.from_texts(TEXT), 2000, superword_from=1500, special_tokens=[END])
    chunks = [len(token.split()) for token in tok.vocab.values()]
    assert (max(chunks[:1500]), 1 < max(chunks[1500:]) <= 4) == (1, True)
    tok.save(tmp_path / "a.json")
    theirs = tokenizers.Tokenizer.from_file(str(tmp_path / "a.json"))
    for text in python_sources(12):
        assert theirs.encode(text).ids == tok.encode(text)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bpe.train(iter(TEXT), 300, superword_from=301), "at most vocab_size"),
        (lambda: bpe.train(iter(TEXT), 300, superword_from=100), "at least 256"),
        (lambda: bpe.train(count_words(iter(TEXT)), 300, superword_from=280), "need the text"),
        (lambda: bpe.shrink(bpe.train(iter(TEXT), 300), 301), "between 256 .* and 300"),
        (lambda: bpe.shrink(Tokenizer.load(hub_file(REAL[1])), 9000), "order of its merges"),
        (lambda: bpe.old_ids(*(bpe.train(iter([t]), 300) for t in TEXT[:2])), "not an extension"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_shrink_renumbers_the_merge_that_makes_a_special_token():
    vocab = BYTES | {256: b"ab", 258: b"abc"}
    tok = Tokenizer(vocab, [(b"a", b"b"), (b"ab", b"c")], {"abc": 258})
    assert bpe.shrink(tok, 258).encode("abc", special="text") == [257]


def test_the_commands(cli):
    Path("in.txt").write_bytes("".join(TEXT).encode())
    assert cli("train", "in.txt", "--vocab-size", "500,400", "--superword-from", 350).code == 0
    for size in 400, 500:
        expected = bpe.train("in.txt", size, superword_from=350)
        assert Tokenizer.load(f"tokenizer-{size}.json")._model == expected._model
    flags = "-t", "tokenizer-400.json", "--new-tokens", 100, "--old-ids", "old.json"
    assert cli("extend", "in.txt", *flags).code == 0
    assert Path("extended.json").read_bytes() == Path("tokenizer-500.json").read_bytes()
    assert list(json.loads(Path("old.json").read_bytes())) == list(map(str, range(400, 500)))
