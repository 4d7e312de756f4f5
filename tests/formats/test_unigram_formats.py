"""Unigram files, with tokenizers and TokenGeeX as the judges."""

import json
import random

import pytest
import tokenizers
from samples import END, python_sources, random_text

from tokkit import Corpus, DataError, Tokenizer, bpe, unigram
from tokkit._model import BYTES as ALPHABET

_rng = random.Random(1)
NASTY = [random_text(_rng, 40) for _ in range(300)]
TRAINING = Corpus.from_texts(python_sources(4) + NASTY[:150])
UNSEEN = [*python_sources(8)[4:], *NASTY[150:], f"a{END}<|é|> b{END}", "", " " * 999, "\r\r\n\n"]


def in_tokengeex(path):
    return pytest.importorskip("tokengeex").Tokenizer.from_file(str(path))


def train(size=900, **options):
    return unigram.train(TRAINING, size, **{"special_tokens": [END, "<|é|>"]} | options)


def assert_same_ids(tok, encode):
    for text in UNSEEN:
        assert tok.encode(text) == encode(text), ascii(text[:200])


def judge(path):
    theirs = tokenizers.Tokenizer.from_file(str(path))
    return lambda text: theirs.encode(text, add_special_tokens=False).ids


def tokengeex_file(path, **changes):
    vocab = [{"value": chr(byte), "score": -5.0} for byte in range(128)]
    document = {"version": "2.0", "special_tokens": [], "processors": [], "vocab": vocab}
    path.write_text(json.dumps(document | changes))
    return path


@pytest.mark.parametrize("normalize", [[], ["crlf", "nfc"]])
@pytest.mark.parametrize("pattern", ["code", "gpt2", "o200k", r"\S+", None])
def test_tokenizers_gives_our_ids(tmp_path, pattern, normalize):
    tok = train(pattern=pattern, normalize=normalize, required=["qq"], max_workers=1)
    tok.save(tmp_path / "t.json")
    assert_same_ids(tok, judge(tmp_path / "t.json"))
    assert Tokenizer.load(tmp_path / "t.json")._model == tok._model


def test_tokenizers_never_makes_a_special_token_out_of_ordinary_text(tmp_path):
    tok = train(pattern=None, normalize=["nfkc"], special_tokens=[END, "Ġzq"])
    tok.save(tmp_path / "t.json")
    text = "＜|endoftext|＞ zq"
    assert judge(tmp_path / "t.json")(text) == tok.encode(text)
    assert max(tok.encode(text)) < 898


@pytest.fixture(scope="module")
def their_document():
    theirs = tokenizers.Tokenizer(tokenizers.models.Unigram())
    theirs.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = tokenizers.trainers.UnigramTrainer(
        vocab_size=900,
        special_tokens=["<unk>", END],
        unk_token="<unk>",
        initial_alphabet=theirs.pre_tokenizer.alphabet(),
        show_progress=False,
    )
    theirs.train_from_iterator(python_sources(4), trainer)
    return theirs.to_str()


def test_a_model_that_tokenizers_trained_loads_saves_and_prunes(tmp_path, their_document):
    (tmp_path / "theirs.json").write_bytes(their_document.encode())
    tok = Tokenizer.load(tmp_path / "theirs.json")
    assert tok.special_tokens == {"<unk>": 0, END: 1}
    assert_same_ids(tok, judge(tmp_path / "theirs.json"))
    tok.save(tmp_path / "again.json")
    assert_same_ids(tok, judge(tmp_path / "again.json"))
    assert unigram.prune(tok, TRAINING, 500).special_tokens == {"<unk>": 498, END: 499}


def test_added_tokens_that_their_viterbi_could_reach_are_refused(tmp_path, their_document):
    document = json.loads(their_document)
    document["pre_tokenizer"]["use_regex"] = False
    for changes, message in [
        ({"normalizer": {"type": "NFKC"}}, "a Unigram token for other text"),
        ({"added_tokens": []}, "unknown token"),
    ]:
        (tmp_path / "t.json").write_text(json.dumps(document | changes))
        with pytest.raises(DataError, match=message):
            Tokenizer.load(tmp_path / "t.json")


@pytest.mark.parametrize("seed", range(8))
def test_ties_that_rounding_errors_decide_go_as_in_both_tools(tmp_path, seed):
    rng = random.Random(seed)
    scores = {"a" * length: -5 - rng.random() for length in range(1, 9)}
    vocab = [{"value": value, "score": score} for value, score in scores.items()]
    path = tokengeex_file(tmp_path / "g.json", vocab=vocab)
    tok, theirs = Tokenizer.load(path), in_tokengeex(path)
    tok.save(tmp_path / "t.json")
    encode = judge(tmp_path / "t.json")
    for text in ("a" * length for length in range(200)):
        assert tok.encode(text) == theirs.encode(text, 0.0) == encode(text)


@pytest.mark.parametrize("normalize", [[], ["crlf", "nfc"], ["nfkd"]])
def test_tokengeex_gives_our_ids_and_its_files_load(tmp_path, normalize):
    tok = train(pattern=None, normalize=normalize, required=["qq"])
    if differs := "nfkd" in normalize:
        with pytest.raises(ValueError, match="normalize recent characters"):
            tok.save(tmp_path / "ours", "tokengeex")
    tok.save(tmp_path / "ours", "tokengeex", allow_differences=differs)
    theirs = in_tokengeex(tmp_path / "ours" / "tokengeex.json")
    assert Tokenizer.load(tmp_path / "ours").encode("㋿") == theirs.encode("㋿", 0.0)
    assert_same_ids(tok, lambda text: theirs.encode(text, 0.0))
    theirs.save(str(tmp_path / "theirs.json"))
    for path in tmp_path / "ours", tmp_path / "theirs.json":
        assert Tokenizer.load(path)._model == tok._model


def test_a_missing_byte_is_an_error_until_a_stage_adds_it(tmp_path):
    tok = Tokenizer.load(tokengeex_file(tmp_path / "g.json"))
    with pytest.raises(ValueError, match="no token for byte 0xc3"):
        tok.encode("é")
    assert unigram.prune(tok, TRAINING, 256).encode("é") == [0xC3, 0xA9]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": "1.0"}, "version '1.0'"),
        ({"processors": [{"type": "capcode"}]}, "capcode"),
        ({"special_tokens": ["<a>", "<a><a>"]}, "list the longer first"),
        ({"vocab": [{"value": "!", "score": -1, "encoded": True}]}, "base64"),
        ({"vocab": [{"value": "a"}]}, "score"),
        ({"vocab": [{"value": "a", "score": -1e300}]}, "score of token 0"),
        ({"vocab": [{"value": "a", "score": -1}] * 2}, "same bytes"),
    ],
)
def test_a_tokengeex_file_that_we_cannot_follow_is_refused(tmp_path, changes, message):
    with pytest.raises(DataError, match=f"g.json.*{message}"):
        Tokenizer.load(tokengeex_file(tmp_path / "g.json", **changes))


@pytest.mark.parametrize(
    ("format", "options", "message"),
    [
        ("tiktoken", {}, "a Unigram model"),
        ("gpt2", {}, "a Unigram model"),
        ("pairs", {}, "a Unigram model"),
        ("tokengeex", {}, "the pattern 'code'"),
        ("tokengeex", {"pattern": None, "special_tokens": ['<"a">']}, "JSON escapes"),
        ("tokengeex", {"pattern": None, "special_tokens": ["<a>", "<a>b"]}, "longer first"),
        ("huggingface", {"special_tokens": [ALPHABET.name_of(b" ")]}, "can't be told from"),
    ],
)
def test_a_format_that_would_change_ids_refuses(tmp_path, format, options, message):
    with pytest.raises(ValueError, match=message):
        train(260, **options).save(tmp_path / "out", format)
    assert not list(tmp_path.iterdir())


def test_gaps_in_the_ids_and_bpe_are_refused(tmp_path):
    gapped = Tokenizer.load(tokengeex_file(tmp_path / "g.json"), special_tokens={END: 200})
    for format in "huggingface", "tokengeex":
        with pytest.raises(ValueError, match="no gaps"):
            gapped.save(tmp_path / "out", format)
    with pytest.raises(ValueError, match="a BPE model"):
        bpe.train(TRAINING, 260, pattern=None).save(tmp_path / "out", "tokengeex")
