"""Saving, adding and weighting counts."""

from pathlib import Path

import pytest
import reference
from samples import END, python_sources

from tokkit import DataError, Tokenizer, WordCounts, bpe, count_words, train_bpe, unigram

A, B = python_sources()[:2], python_sources()[2:4]


def test_adding_and_weighting_equal_repeating_the_text():
    a, b = count_words(iter(A)), count_words(iter(B))
    assert a * 3 + b == sum([a, 2 * a, b]) == reference.count_words(A * 3 + B)
    assert bpe.train(a * 3 + b, 600).merges == bpe.train(iter(A * 3 + B), 600).merges
    assert list(a) == sorted(a)


def test_a_weight_that_is_not_whole():
    counts = count_words(iter(["a"] * 10 + ["bb"] + ["c"] * 2))
    assert counts * 2.0 == {b"a": 20, b"bb": 2, b"c": 4}
    for weight in 0.3, 1.5:
        with pytest.raises(ValueError, match=r"a whole number.*3 and 7"):
            counts * weight
    for weight, error in (0, ValueError), (float("nan"), ValueError), (2**61, OverflowError):
        with pytest.raises(error):
            counts * weight


def test_a_mismatch_is_refused():
    plain = count_words(iter(A))
    with pytest.raises(ValueError, match="pattern='gpt2', not None"):
        plain + count_words(iter(A), pattern=None)
    with pytest.raises(ValueError, match=r"normalize=\[\], not \['nfc'\]"):
        bpe.train(plain, 300, normalize=["nfc"])


@pytest.mark.parametrize("token", [END, "<s>", "§§", "[123456]"])
def test_counts_in_which_a_special_token_was_not_cut_out(token):
    for text in f"one{token}two", f"one. {token}.\n":
        with pytest.raises(ValueError, match="was not cut out"):
            bpe.train(count_words(iter([text]), pattern="cl100k"), 258, special_tokens=[token])
    trained = bpe.train(count_words(iter(["one two"])), 258, special_tokens=[token])
    assert trained.merges == bpe.train(iter(["one two"]), 258, special_tokens=[token]).merges


@pytest.mark.parametrize("documents", [A, [END]])
def test_save_and_load(documents, tmp_path, block_size):
    options = {"pattern": "o200k", "special_tokens": [END], "normalize": ["nfc"]}
    counts = count_words(iter(documents), **options)
    counts.save(tmp_path / "a.counts")
    loaded = WordCounts.load(tmp_path / "a.counts")
    assert loaded == counts
    assert (loaded.pattern, loaded.special_tokens, loaded.normalize) == (
        counts.pattern,
        (END,),
        ("nfc",),
    )
    block_size(100)
    count_words(iter(documents[::-1]), max_workers=3, **options).save(tmp_path / "b.counts")
    assert (tmp_path / "a.counts").read_bytes() == (tmp_path / "b.counts").read_bytes()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "cut off"),
        (lambda data: data[:40], "cut off"),
        (lambda data: data[:-1] + b"\0", "damaged"),
        (lambda data: data.replace(b'"words":', b'"words":9'), "damaged"),
        (lambda data: data.replace(b'"version":2', b'"version":3'), "later tokkit"),
        (lambda data: b"text", "not a file of word counts"),
    ],
)
def test_a_wrong_file(damage, message, tmp_path):
    count_words(iter(A)).save(path := tmp_path / "a.counts")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(DataError, match=rf"a\.counts .*{message}"):
        WordCounts.load(path)


def test_count_then_train_on_a_mixture(cli):
    for name, documents in ("a", A), ("b", B):
        text = END.join(documents).encode()
        assert cli("count", "-", "--special", END, "-o", f"{name}.counts", stdin=text).code == 0
    assert cli("train", "a:a.counts:3", "b.counts", "--vocab-size", 600, "-q").err == ""
    expected = bpe.train(iter(A * 3 + B), 600, special_tokens=[END])
    assert Tokenizer.load("tokenizer.json").vocab == expected.vocab
    assert "can't be mixed" in cli("train", "a.counts", "tokenizer.json").err


def test_commands_take_what_is_not_given_from_the_counts(cli):
    count_words(iter(A), pattern="o200k", special_tokens=[END]).save("a.counts")
    for command in ["train"], ["unigram", "train"], ["unigram", "generate", "-o", "tokenizer.json"]:
        assert cli(*command, "a.counts", "--vocab-size", 400).code == 0
        tok = Tokenizer.load("tokenizer.json")
        assert (repr(tok), list(tok.special_tokens)) == (
            "<Tokenizer: 400 tokens, pattern='o200k'>",
            [END],
        )
    assert "counted with pattern='o200k'" in cli("train", "a.counts", "--pattern", "gpt2").err
    assert "apply to text" in cli("count", "a.counts", "--pattern", "gpt2").err
    assert "needs the text" in cli("encode", "a.counts").err


def test_clean_tex_on_the_command_line(cli):
    cli("count", "-", "--clean", "tex", stdin=rb"a~b \cite{c}")
    assert WordCounts.load("words.counts") == {b"a": 1, b" b": 1}


@pytest.mark.parametrize("train", [bpe.train, unigram.train, unigram.generate])
def test_trainers_take_what_is_left_out_from_the_counts(train):
    options = {"pattern": "cl100k", "special_tokens": [END, "<s>"], "normalize": ["nfc"]}
    counts = count_words(iter(A), **options)
    tok, direct = train(counts, 400), train(iter(A), 400, **options)
    for name in "vocab", "pattern", "special_tokens", "normalize":
        assert getattr(tok, name) == getattr(direct, name)
    for none in (), [], None:
        assert train(counts, 400, special_tokens=none).special_tokens == {}
    with pytest.raises(ValueError, match=r"normalize=\['nfc'\], not \[\]"):
        train(counts, 400, normalize=())
    for default in "gpt2", "code":
        with pytest.raises(ValueError, match=f"pattern='cl100k', not '{default}'"):
            train(counts, 400, pattern=default)


def test_train_bpe_takes_what_is_left_out_from_the_counts():
    counts = count_words(iter(A), pattern="cl100k", special_tokens=[END], normalize=["nfc"])
    assert train_bpe(counts, 400) == train_bpe(iter(A), 400, [END], "cl100k", normalize=["nfc"])
    assert END.encode() not in train_bpe(counts, 400, [])[0].values()


def test_stored_counts_keep_their_reading_of_a_pattern():
    counts = WordCounts.load(Path(__file__).parents[1] / "stored" / "ampersands-v1.counts")
    assert bpe.train(counts, 256 + len(counts.special_tokens)).pattern == "[a&&b]+"
