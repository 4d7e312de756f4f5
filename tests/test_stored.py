"""What an earlier tokkit stored must keep its meaning. `stored` may grow, but never change."""

import json
import shutil
from itertools import islice
from pathlib import Path
from unicodedata import normalize

import pytest
import reference
import tokenizers
from samples import BYTES, END
from sentencepiece import SentencePieceProcessor
from shard_readers import contents

from tokkit import GPT2_PATTERN, DataError, Tokenizer, WordCounts, unigram
from tokkit.data import ShardLoader, Shards, write_shards

STORED = Path(__file__).parent / "stored"
DOCUMENTS = ["abcdefghijklm", "nopqrstuvwxyz"]
TOK = Tokenizer(BYTES, [], [END])
CUT = "it's a\n  list: [1,22]; 한 글 x'y " * 2
SPLITS = "train", "val"


@pytest.mark.parametrize("name", ["bpe-v1.json", "pairs-v1.json"])
def test_bpe(name):
    tok = Tokenizer.load(STORED / name)
    assert tok.vocab == BYTES | {256: END.encode(), 257: b"ow", 258: b"low"}
    assert tok.merges == [(b"o", b"w"), (b"l", b"ow")]
    assert (tok.pattern, tok.normalize, tok.special_tokens) == (r"\w+|\W", ("crlf",), {END: 256})
    assert tok.encode(f"low lower\r\n{END}") == [258, 32, 258, 101, 114, 10, 256]


def test_a_settings_file():
    tok = Tokenizer.load(STORED / "settings-v1.json")
    assert (tok("a").input_ids, tok.settings["chat_template"]) == ([257, 97], "{{ bos_token }}")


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


def test_a_token_may_have_been_cut_out_of_a_file_with_scores(tmp_path):
    file = json.loads((STORED / "pieces-bpe-v1.json").read_bytes())
    vocab, merges = file["model"]["vocab"], file["model"]["merges"]
    del vocab[gone := max(vocab, key=vocab.get)]
    merges[:] = [pair for pair in merges if gone not in (*pair, "".join(pair))]
    (path := tmp_path / "edited.json").write_text(json.dumps(file))
    text = "the lowest " + gone
    assert (
        Tokenizer.load(path).encode(text)
        == tokenizers.Tokenizer.from_file(str(path)).encode(text).ids
    )


def test_gguf():
    tok = Tokenizer.load(STORED / "bpe-v1.gguf")
    assert tok("low in vitro").input_ids == [258, 32, 259, 256]
    assert tok.render_chat([{"role": "user", "content": "Hi"}]) == END


@pytest.mark.parametrize("name", ["wordpiece-v1.json", "wordpiece-v1.txt"])
def test_wordpiece(name):
    ids = Tokenizer.load(STORED / name).encode("the lowest, x", add_special_tokens=True)
    assert ids == [2, 5, 6, 9, 13, 1, 3]


@pytest.mark.parametrize("name", ["words-v1.counts", "words-v2.counts"])
def test_word_counts(name):
    counts = WordCounts.load(STORED / name)
    assert dict(counts) == {b" low": 2, b"low": 1}
    assert (counts.pattern, counts.normalize, counts.special_tokens) == (GPT2_PATTERN, (), (END,))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("shards-v1", {"train": "abcdefghijklmnopqrstuvwxyz"}),
        ("llmc-v1", {"train": "abcdefghijklm\u0100nopqrstuvwxyz\u0100"}),
        ("megatron-v1", {"train": "abcdefghijklm\u0100", "val": "nopqrstuvwxyz\u0100"}),
        ("megatron-int32-v2", {"train": "abcdefghijklm\uffdb", "val": "nopqrstuvwxyz\uffdb"}),
        ("dataset-v1", {"train": "Read me.\u0100A\u0100id,text\n1,B\n\u0100"}),
        ("cuts-custom-v1", {"train": CUT.encode().decode("latin-1")}),
        ("cuts-gpt2-v1", {"train": normalize("NFD", CUT).encode().decode("latin-1")}),
        ("cuts-gpt2-v2", {"train": normalize("NFD", CUT).encode().decode("latin-1")}),
    ],
)
def test_shards_load(name, expected, cli):
    for split, text in expected.items():
        [(x, y)] = ShardLoader(STORED / name, 1, len(text) - 1, split=split)
        assert [*x[0], y[0, -1]] == list(map(ord, text))
    assert b"match their checksums" in cli("inspect", STORED / name, "--verify").out


@pytest.mark.parametrize("name", [path.name for path in STORED.glob("*-v[12]") if path.is_dir()])
def test_a_folder_of_an_earlier_version_is_never_written_to(name, tmp_path):
    folder = shutil.copytree(STORED / name, tmp_path / name)
    advice = (
        "Finish its job with that tokkit" if "unfinished" in name else "Use the folder as it is"
    )
    with pytest.raises(DataError, match=f"version {name[-1]}.*{advice}, or name a new folder"):
        write_shards(iter(DOCUMENTS), TOK, folder)
    assert contents(folder) == contents(STORED / name)


def test_shards_of_version_3_keep_their_splits(tmp_path, block_size):
    texts = [f"text {n}" for n in range(8)]
    found = [[TOK.decode(ids[:-1]) for ids in Shards(STORED / "shards-v3", s)] for s in SPLITS]
    assert sorted(found[0] + found[1]) == texts
    assert Shards(STORED / "shards-v3", "val").text_bytes == 6 * len(found[1]) > 0
    block_size(20)
    write_shards(iter(texts), TOK, tmp_path, format="megatron", validation=0.4, shard_tokens=40)
    assert contents(tmp_path) == contents(STORED / "shards-v3")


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


def test_a_state_of_a_validation_loader_that_dropped_its_last_rows():
    loader = ShardLoader(STORED / "megatron-v1", 2, 3, split="val")
    assert len(loader) == 3
    loader.load_state_dict(json.loads((STORED / "loader-state-val-v1.json").read_bytes()))
    assert [[bytes(row) for row in x.tolist()] for x, _ in loader] == [[b"nop", b"tuv"]]


def test_chats():
    shards = Shards(STORED / "chats-v3")
    assert [TOK.decode(ids) for ids in shards] == [
        f"user:Hi{END}assistant:{a}{END}" for a in ("Yes", "No")
    ]
    assert [TOK.decode(ids[shards.mask(n)]) for n, ids in enumerate(shards)] == [
        f"Yes{END}",
        f"No{END}",
    ]
    [(_, y)] = ShardLoader(STORED / "chats-v3", 1, 64)
    assert TOK.decode(y[y != -100]) == f"Yes{END}No{END}"


def test_loader_state():
    state = json.loads((STORED / "loader-state-v1.json").read_bytes())
    loader = ShardLoader(STORED / "shards-v1", 2, 3)
    loader.load_state_dict(state)
    assert {key: loader.state_dict()[key] for key in state} == state | {"version": 2}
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
    later = data.replace(b'"version": 1', b'"version": 4').replace(b'"version":1', b'"version":4')
    path.write_bytes(data.replace(b"{", b'{"version": 2,', 1) if "pairs" in name else later)
    with pytest.raises(DataError, match="a later tokkit"):
        load(path)
