"""What an earlier tokkit stored must keep its meaning. `stored` may grow, but never change."""

import json
import os
import pickle
import shutil
from itertools import islice
from pathlib import Path

import pytest
import reference
import tokenizers
from samples import BYTES, END
from sentencepiece import SentencePieceProcessor
from shard_readers import contents

from tokkit import GPT2_PATTERN, DataError, Tokenizer, WordCounts, unigram
from tokkit._model import AddedToken, Model
from tokkit.data import ShardLoader, Shards, write_shards

STORED = Path(__file__).parent / "stored"
DOCUMENTS = ["abcdefghijklm", "nopqrstuvwxyz"]
TOK = Tokenizer(BYTES, [], [END])
JOBS = {
    "shards-v1": {"shard_tokens": 20, "end_token": None, "tok": Tokenizer(BYTES, [])},
    "llmc-v1": {"format": "llmc", "tok": TOK},
    "megatron-v1": {"format": "megatron", "validation": 0.5, "seed": 2, "tok": TOK},
}


@pytest.mark.parametrize("name", ["bpe-v1.json", "pairs-v1.json"])
def test_bpe(name):
    tok = Tokenizer.load(STORED / name)
    assert tok.vocab == BYTES | {256: END.encode(), 257: b"ow", 258: b"low"}
    assert tok.merges == [(b"o", b"w"), (b"l", b"ow")]
    assert (tok.pattern, tok.normalize, tok.special_tokens) == (r"\w+|\W", ("crlf",), {END: 256})
    assert tok.encode(f"low lower\r\n{END}") == [258, 32, 258, 101, 114, 10, 256]


def test_unigram():
    path = STORED / "unigram-v1.json"
    tok, theirs = Tokenizer.load(path), tokenizers.Tokenizer.from_file(str(path))
    scores = [score for _, score in json.loads(path.read_bytes())["model"]["vocab"]]
    assert tok.scores == dict(enumerate(scores))
    assert tok.vocab.items() > BYTES.items()
    assert all(tok.decode([id]) == theirs.decode([id]) for id in range(256, 319))
    assert (tok.normalize, tok.special_tokens) == (("crlf", "nfc"), {END: 319})
    text = f"(self, size: int) -> bytes:\r\n        return e\u0301{END}"
    ids = [274, 256, 278, 293, 277, 305, 58, 300, 32, 195, 169, 319]
    assert tok.encode(text) == theirs.encode(text).ids == ids
    assert unigram.filter(tok, 258).vocab[256] == b" -> "  # it was required


@pytest.mark.parametrize("name", ["pieces-bpe-v1", "pieces-unigram-v1"])
def test_sentencepiece_models(name):
    judge = SentencePieceProcessor(model_file=str(STORED / f"{name}.model"))
    text = "the  lowest ｏther, é"
    for suffix in ".model", ".json":
        tok = Tokenizer.load(STORED / f"{name}{suffix}")
        assert tok.encode(text) == judge.encode(text)
        assert tok.decode(tok.encode(text)) == judge.decode(judge.encode(text))


@pytest.mark.parametrize("name", ["wordpiece-v1.json", "wordpiece-v1.txt"])
def test_wordpiece(name):
    ids = Tokenizer.load(STORED / name).encode("the lowest, x", add_special_tokens=True)
    assert ids == [2, 5, 6, 9, 13, 1, 3]


@pytest.mark.parametrize("scores", [None, dict.fromkeys(BYTES, -1.0)])
def test_a_tokenizer_that_was_pickled_with_a_flat_model(scores):
    model, tok = Model.__new__(Model), Tokenizer.__new__(Tokenizer)
    vars(model).update(vocab=BYTES, merges=[], pattern=None, added=(AddedToken(END, 256),))
    vars(model).update(normalize=("crlf",), whole_words=False, post_processor=None)
    vars(model).update(scores=scores, keep=frozenset())
    tok._model = model
    tok = pickle.loads(pickle.dumps(tok))
    assert (tok.encode(f"a\r\n{END}"), tok.scores) == ([97, 10, 256], scores)


@pytest.mark.parametrize("name", ["words-v1.counts", "words-v2.counts"])
def test_word_counts(name):
    counts = WordCounts.load(STORED / name)
    assert dict(counts) == {b" low": 2, b"low": 1}
    assert (counts.pattern, counts.normalize, counts.special_tokens) == (GPT2_PATTERN, (), (END,))


@pytest.mark.parametrize("name", JOBS)
def test_shards_load_and_count_as_the_same_job(name, tmp_path):
    manifest = json.loads((STORED / name / "manifest.json").read_bytes())
    expected = {"shards-v1": {"train": "abcdefghijklmnopqrstuvwxyz"}}
    expected["llmc-v1"] = {"train": "abcdefghijklm\u0100nopqrstuvwxyz\u0100"}
    expected["megatron-v1"] = {"train": "abcdefghijklm\u0100", "val": "nopqrstuvwxyz\u0100"}
    for split, text in expected[name].items():
        [(x, y)] = ShardLoader(STORED / name, 1, len(text) - 1, split=split)
        assert [*x[0], y[0, -1]] == list(map(ord, text))
    shutil.copytree(STORED / name, tmp_path / name)
    assert write_shards(iter(DOCUMENTS), folder=tmp_path / name, **JOBS[name]) == manifest
    assert contents(tmp_path / name) == contents(STORED / name)


def fingerprint(path, folder):
    return write_shards(iter("a"), Tokenizer.load(path), folder, end_token=None)["tokenizer"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("bpe-v1.json", "2948d2848c23eb828b865986240b9987f42c8935c46e4ddf1cd69192c5532339"),
        ("pairs-v1.json", "2948d2848c23eb828b865986240b9987f42c8935c46e4ddf1cd69192c5532339"),
        ("unigram-v1.json", "6d7d1c8c5eda7639d0770ba43c66e436b2bc79ef5c892998db16e02e0f3fa9e9"),
    ],
)
def test_a_tokenizer_keeps_the_fingerprint_that_manifests_hold(name, expected, tmp_path):
    assert fingerprint(STORED / name, tmp_path) == expected


@pytest.mark.parametrize(
    ("normalizes", "expected"),
    [
        (True, "b0a20e98e9251aca960400fc89cd00ba33fa8871952ccc20f1d06ffdb504428f"),
        (False, "ea0bcabd0b3663cb4c299f9b1ce81c19858b902f80955f1fa3c9ae171c8c079f"),
    ],
)
def test_so_does_a_tokenizer_with_every_flag_set(normalizes, expected, tmp_path):
    document = json.loads((STORED / "bpe-v1.json").read_bytes())
    document["model"]["ignore_merges"] = True
    flags = {"special": False, "lstrip": True, "rstrip": True, "normalized": True}
    document["added_tokens"][0] |= flags
    if not normalizes:
        document["normalizer"] = None
    (tmp_path / "t.json").write_text(json.dumps(document))
    assert fingerprint(tmp_path / "t.json", tmp_path / "out") == expected


def test_an_unfinished_run_is_resumed(tmp_path):
    folder = shutil.copytree(STORED / "unfinished-v1", tmp_path / "out")
    with pytest.raises(DataError, match="the inputs changed"):
        write_shards(iter(DOCUMENTS[::-1]), folder=folder, **JOBS["shards-v1"])
    write_shards(iter(DOCUMENTS), folder=folder, **JOBS["shards-v1"])
    assert contents(folder) == contents(STORED / "shards-v1")


@pytest.mark.parametrize(
    ("name", "pattern", "normalize"),
    [("cuts-gpt2-v1", "gpt2", ["nfd"]), ("cuts-custom-v1", r"\w+|\W", [])],
)
def test_a_job_of_version_1_keeps_its_own_cuts(name, pattern, normalize, tmp_path):
    source = tmp_path / "long.txt"
    source.write_bytes(("it's a\n  list: [1,22]; 한 글 x'y " * 2).encode())
    os.utime(source, ns=(10**18, 10**18))
    tok = Tokenizer(BYTES, [], pattern=pattern, normalize=normalize)
    job = {"corpus": source, "tok": tok, "end_token": None, "shard_tokens": 14}
    folder = shutil.copytree(STORED / name, tmp_path / "old")
    for shard in folder.glob("*.bin"):
        shard.unlink()
    old = write_shards(folder=folder, **job)
    assert contents(folder) == contents(STORED / name)
    new = write_shards(folder=tmp_path / "new", **job)
    assert (new["version"], new["tokens"]) == (2, old["tokens"])
    assert new["shards"] != old["shards"]


def test_a_job_of_version_1_still_reads_a_readme_and_a_csv_as_text(tmp_path):
    files = {"README.md": "Read me.", "a.jsonl": '{"text": "A"}\n', "b.csv": "id,text\n1,B\n"}
    (data := tmp_path / "data").mkdir()
    for name, text in files.items():
        (data / name).write_bytes(text.encode())
        os.utime(data / name, ns=(10**18, 10**18))
    folder = shutil.copytree(STORED / "dataset-v1", tmp_path / "old")
    for shard in folder.glob("*.bin"):
        shard.unlink()
    assert write_shards(data, TOK, folder)["documents"]["train"] == 3
    assert contents(folder) == contents(STORED / "dataset-v1")
    assert write_shards(data, TOK, tmp_path / "new")["tokens"]["train"] == len("A.B.")


def test_a_job_of_version_2_keeps_its_cuts_too(tmp_path):
    source = tmp_path / "long.txt"
    source.write_bytes(("it's a\n  list: [1,22]; 한 글 x'y " * 2).encode())
    os.utime(source, ns=(10**18, 10**18))
    tok = Tokenizer(BYTES, [], normalize=["nfd"])
    folder = shutil.copytree(STORED / "cuts-gpt2-v2", tmp_path / "old")
    for shard in folder.glob("*.bin"):
        shard.unlink()
    write_shards(source, tok, folder, end_token=None, shard_tokens=14)
    assert contents(folder) == contents(STORED / "cuts-gpt2-v2")


@pytest.mark.parametrize("name", ["ampersands-v1.json", "ampersands-pairs-v1.json"])
def test_ampersands_in_a_stored_pattern_stay_plain_characters(name, tmp_path):
    Tokenizer.load(STORED / name).save(tmp_path / "again.json")
    for tok in Tokenizer.load(STORED / name), Tokenizer.load(tmp_path / "again.json"):
        assert (tok.pattern, tok.encode("a&b a&")) == ("[a&&b]+", [257, 32, 256])
    assert WordCounts.load(STORED / "ampersands-v1.counts").pattern == "[a&&b]+"


@pytest.mark.parametrize("name", ["nanochat", "qwen35", "tekken"])
def test_a_pattern_that_has_since_been_given_a_name_keeps_its_text(name):
    """A fingerprint holds the text, and earlier releases stored these as they were published."""
    published = reference.PATTERNS[name]
    for pattern in name, published:
        assert Tokenizer(BYTES, [], pattern=pattern).pattern == published


def test_shards_and_a_loader_state_of_version_2():
    documents = [[*text.encode(), 256] for text in DOCUMENTS]
    shards = Shards(STORED / "shards-v2")
    assert ([ids.tolist() for ids in shards], shards.token_bytes.sum()) == (documents, 256)
    state = json.loads((STORED / "loader-state-v2.json").read_bytes())
    loader = ShardLoader({STORED / "shards-v2": 2, STORED / "llmc-v1": 1}, 2, 3, packing="best_fit")
    loader.load_state_dict(state)
    assert loader.state_dict() == state
    assert [TOK.decode(row) for x, _ in islice(loader, 2) for row in x] == [
        "z<|endoftext|><|endoftext|>",
        "nop",
        "def",
        "m<|endoftext|><|endoftext|>",
    ]


def test_loader_state():
    state = json.loads((STORED / "loader-state-v1.json").read_bytes())
    loader = ShardLoader(STORED / "shards-v1", 2, 3)
    loader.load_state_dict(state)
    assert loader.state_dict() == state
    assert [bytes(row) for row in next(iter(loader))[0].tolist()] == [b"def", b"stu"]
    with pytest.raises(ValueError, match="a later tokkit"):
        loader.load_state_dict({"version": 3})


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("bpe-v1.json", Tokenizer.load),
        ("pairs-v1.json", Tokenizer.load),
        ("unigram-v1.json", Tokenizer.load),
        ("words-v1.counts", WordCounts.load),
        ("shards-v1/manifest.json", lambda path: ShardLoader(path.parent, 1, 1)),
        ("unfinished-v1/.job.json", lambda path: write_shards(iter(DOCUMENTS), TOK, path.parent)),
    ],
)
def test_a_later_version_is_refused(name, load, tmp_path):
    path = shutil.copytree(STORED, tmp_path / "stored") / name
    data = path.read_bytes()
    later = data.replace(b'"version": 1', b'"version": 3').replace(b'"version":1', b'"version":3')
    path.write_bytes(data.replace(b"{", b'{"version": 2,', 1) if "pairs" in name else later)
    with pytest.raises(DataError, match="a later tokkit"):
        load(path)
