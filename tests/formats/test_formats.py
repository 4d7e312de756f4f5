"""Our files in other tools, their files in ours, and files that are wrong."""

import functools
import hashlib
import json
import os
import random
import subprocess
import sys
from itertools import pairwise

import pytest
import tokenizers
from samples import (
    ATOMS,
    BYTES,
    END,
    NAMED_PATTERNS,
    REAL,
    corpus_sample,
    data_folder,
    hub_file,
    python_sources,
    random_text,
    slow_after,
)

from tokkit import DataError, Tokenizer, bpe
from tokkit._encoding import streams
from tokkit._formats.dialects import checks
from tokkit._pretokenize.patterns.named import GPT2_LONE_DIGITS, NAMED

SPECIALS = [END, "<|é|>"]
PATTERNS = [*NAMED_PATTERNS, r"\p{L}+|[^\p{L}]", None]


def nasty(extra=(), count=300):
    rng = random.Random(0)
    return [random_text(rng, 20, ATOMS + [*extra] * 4) for _ in range(count)]


TEXTS = nasty(SPECIALS) + python_sources(3)


@functools.cache
def trained(pattern="gpt2", normalize=()):
    options = {"pattern": pattern, "special_tokens": SPECIALS, "normalize": normalize}
    return bpe.train(iter(TEXTS), 900, max_workers=1, **options)


def ours(tok, texts=TEXTS):
    """By both paths: one at a time, and in blocks."""
    ids, offsets = tok.encode_batch(texts, special="match")
    one_by_one = [tok.encode(text, special="match") for text in texts]
    assert [ids[a:b].tolist() for a, b in pairwise(offsets)] == one_by_one
    return one_by_one


def theirs(path, texts=TEXTS):
    other = tokenizers.Tokenizer.from_file(str(path))
    return [encoding.ids for encoding in other.encode_batch(texts, add_special_tokens=False)]


def in_tokenizers_1(path, texts=TEXTS):
    """The ids there. It also saves the file again, in its own layout, as `v2.json`."""
    script = (
        "import json, sys, tokenizers\n"
        "assert tokenizers.__version__.startswith('1.')\n"
        "tok = tokenizers.Tokenizer.from_file(sys.argv[1]); tok.save(sys.argv[2])\n"
        "encode = tok.compile().encode\n"
        "print(json.dumps([list(map(int, encode(text).ids)) for text in json.load(sys.stdin)]))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, path, path.with_name("v2.json")],
        input=json.dumps(texts),
        env=os.environ | {"PYTHONPATH": str(data_folder("TOKKIT_TOKENIZERS_1"))},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def in_tiktoken(path, pattern, special_tokens, monkeypatch, texts=TEXTS):
    import tiktoken.load

    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    other = tiktoken.Encoding(
        "ours",
        pat_str=pattern or r"[\s\S]+",
        mergeable_ranks=tiktoken.load.load_tiktoken_bpe(str(path)),
        special_tokens=special_tokens,
    )
    return [other.encode(text, allowed_special="all") for text in texts]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_tokenizers_transformers_and_tiktoken_give_our_ids(pattern, tmp_path, monkeypatch):
    pytest.importorskip("transformers")
    from transformers import AutoTokenizer

    tok = trained(pattern)
    expected = ours(tok)
    tok.save(tmp_path / "folder")
    assert theirs(tmp_path / "folder" / "tokenizer.json") == expected
    auto = AutoTokenizer.from_pretrained(tmp_path / "folder")
    assert auto(TEXTS)["input_ids"] == expected
    assert (auto.decode(expected[-1]), auto.eos_token) == (TEXTS[-1], END)
    tok.save(tmp_path / "a.tiktoken", "tiktoken")
    ids = in_tiktoken(tmp_path / "a.tiktoken", tok.pattern, tok.special_tokens, monkeypatch)
    assert ids == expected


@pytest.mark.parametrize(
    ("pattern", "normalize"),
    [(pattern, ()) for pattern in [*PATTERNS, GPT2_LONE_DIGITS.text, r"\w+|\W"]]
    + [("gpt2", ("crlf", "nfc"))],
)
def test_tokenizers_1_gives_our_ids_and_we_read_its_layout(pattern, normalize, tmp_path):
    tok = trained(pattern, normalize)
    tok.save(tmp_path / "a.json")
    assert in_tokenizers_1(tmp_path / "a.json") == theirs(tmp_path / "a.json") == ours(tok)
    assert json.loads((tmp_path / "v2.json").read_bytes())["version"] == "2.0"
    assert ours(Tokenizer.load(tmp_path / "v2.json")) == ours(tok)


@pytest.mark.parametrize("format", ["huggingface", "tiktoken", "gpt2", "pairs"])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_round_trips(pattern, format, tmp_path):
    tok = trained(pattern)
    told = {"pattern": pattern, "special_tokens": SPECIALS} if format == "tiktoken" else {}
    if differs := format == "gpt2" and pattern != "gpt2":
        told = {"pattern": pattern}
        with pytest.raises(ValueError, match="no place for the pattern"):
            tok.save(tmp_path / "saved", format)
    tok.save(tmp_path / "saved", format, allow_differences=differs)
    loaded = Tokenizer.load(tmp_path / "saved", **told)
    assert loaded._model == tok._model
    assert ours(loaded) == ours(tok)

    for path in (tmp_path / "saved").iterdir():  # as an editor on Windows would leave them
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert Tokenizer.load(tmp_path / "saved", **told)._model == tok._model


@pytest.mark.parametrize(
    "pattern",
    [
        r" ?\w+|[^\w\s]+",
        r"\b\w{1,2}|\W",
        r"^.|.$|\s+\Z",
        r"(?:a|\d){1,2}+|\p{N}{2}+",
        r"(?s).{1,3}",
        r"(?P<word>[\xe0-\xff]+)|[[&&]+",
        r"(?=[ s])",
        "|".join(rf"\p{{{name}}}+" for name in checks._PROPERTIES.split()[::-1]),
        r"(?i:s)+|(?<=a)\S",
    ],
)
def test_custom_patterns_split_the_same_in_tokenizers(pattern, tmp_path):
    merges = trained(None)
    tok = Tokenizer(merges.vocab, merges.merges, SPECIALS, pattern)
    tok.save(tmp_path / "a.json")
    assert theirs(tmp_path / "a.json") == ours(tok)
    assert Tokenizer.load(tmp_path / "a.json").pattern == pattern


@pytest.mark.parametrize("name", slow_after(2, REAL))
def test_real_tokenizers(name, tmp_path, block_size, monkeypatch):
    path, tok = hub_file(name), Tokenizer.load(name)
    added = [*tok.special_tokens, *tok.added_tokens]
    texts = [text for text in nasty(added[:3] + added[-3:], 1000) if encodable(tok, text)]
    texts += python_sources(5)
    expected = theirs(path, texts)
    assert len(texts) > 500
    assert ours(tok, texts) == expected
    tok.save(tmp_path / "again.json")
    assert theirs(tmp_path / "again.json", texts) == expected
    assert Tokenizer.load(tmp_path / "again.json")._model == tok._model

    monkeypatch.setattr(streams, "_READ_AHEAD", 3)
    assert [list(tok.encode_iterable(text)) for text in texts[:300]] == expected[:300]


def encodable(tok, text):
    """tokenizers drops a byte that has no token; we refuse it."""
    return set(text.encode()) <= single_bytes(tok)


@functools.cache
def single_bytes(tok):
    return {token[0] for token in tok.vocab.values() if len(token) == 1}


@pytest.fixture(scope="module")
def llama3_shaped(tmp_path_factory):
    """Split, then ByteLevel; ignore_merges; and every way to split a token as a merge."""
    path = tmp_path_factory.mktemp("llama3") / "tokenizer.json"
    trained("llama3").save(path)
    document = json.loads(path.read_bytes())
    vocab = document["model"]["vocab"] | {"Ġneverlearned": 900}
    merges = [
        (token[:at], token[at:])
        for token in vocab
        for at in range(1, len(token))
        if token[:at] in vocab and token[at:] in vocab and token not in SPECIALS
    ]
    other = tokenizers.Tokenizer(tokenizers.models.BPE(vocab, merges, ignore_merges=True))
    steps = tokenizers.pre_tokenizers
    other.pre_tokenizer = steps.Sequence(
        [
            steps.Split(tokenizers.Regex(NAMED["llama3"].text), "isolated"),
            steps.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    other.add_special_tokens([*SPECIALS, "<|eot_id|>"])
    other.add_tokens([tokenizers.AddedToken("<r>", rstrip=True, lstrip=True)])
    other.save(str(path))
    return path


def test_llama3s_shape(llama3_shaped, block_size):
    tok, texts = Tokenizer.load(llama3_shaped), nasty([" neverlearned", "<|eot_id|>", "<r>"])
    assert tok.encode(" neverlearned") == [900]
    assert ours(tok, texts) == theirs(llama3_shaped, texts)
    block_size(4)
    assert ours(tok, texts) == theirs(llama3_shaped, texts)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*REAL, "llama3"])
def test_real_tokenizers_on_real_text(name, llama3_shaped):
    path = llama3_shaped if name == "llama3" else hub_file(name)
    tok = Tokenizer.load(path)
    texts = []
    for corpus in "prose", "multi", "code":
        sample = (text[:20_000] for text in corpus_sample(corpus, 500_000))
        usable = [text for text in sample if encodable(tok, text)]
        assert usable
        texts += usable
    assert ours(tok, texts) == theirs(path, texts)


def test_gpt2_as_ranks_is_r50k_base(tmp_path, caplog):
    hub_file("gpt2")
    tok = Tokenizer.load("gpt2")
    tok.save(tmp_path / "a.tiktoken", "tiktoken")
    digest = hashlib.sha256((tmp_path / "a.tiktoken").read_bytes()).hexdigest()
    assert digest == "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930"
    assert "special_tokens={'<|endoftext|>': 50256}" in caplog.text
    loaded = Tokenizer.load(tmp_path / "a.tiktoken", pattern="gpt2", special_tokens=[END])
    assert (loaded.merges, loaded.vocab) == (tok.merges, tok.vocab)


@pytest.mark.parametrize("seed", range(20))
def test_any_rank_file_gives_tiktokens_ids(seed, tmp_path, monkeypatch):
    import base64

    rng = random.Random(seed)
    words = sorted({bytes(rng.choices(b"ab", k=rng.randint(2, 6))) for _ in range(30)})
    tokens = [*BYTES.values(), *rng.sample(words, len(words))]
    path = tmp_path / "a.tiktoken"
    path.write_bytes(b"".join(b"%s %d\n" % (base64.b64encode(t), n) for n, t in enumerate(tokens)))
    texts = ["".join(rng.choices("aabb ", k=rng.randint(1, 60))) for _ in range(200)]
    tok = Tokenizer.load(path, pattern=r"\S+|\s", special_tokens=[])
    assert ours(tok, texts) == in_tiktoken(path, tok.pattern, {}, monkeypatch, texts)


@pytest.mark.parametrize("name", ["google-bert/bert-base-uncased", "google-t5/t5-small"])
def test_a_pattern_is_refused_for_other_kinds_of_tokenizer(name):
    with pytest.raises(DataError, match="only for a byte-level tokenizer"):
        Tokenizer.load(hub_file(name), pattern="gpt2")


def split_on(expression, behavior="Isolated"):
    split = {"type": "Split", "pattern": {"Regex": expression}, "behavior": behavior}
    last = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False}
    return lambda d: d.update(pre_tokenizer={"type": "Sequence", "pretokenizers": [split, last]})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda d: d["model"]["vocab"].pop("Ġ"), "needs 'Ġ', which is not a token"),
        (lambda d: d["model"]["vocab"].update(zz=5), "both have the id 5"),
        (lambda d: d["model"]["vocab"].update(zz=-5), "the id -5"),
        (lambda d: d["model"]["vocab"].update(zz=2**40), "the id 1099511627776"),
        (lambda d: d["model"]["vocab"].update(zz="5"), "wrong type"),
        (lambda d: d["model"]["merges"].append("a b c"), "not a pair"),
        (lambda d: d["model"].pop("merges"), "lacks the key 'merges'"),
        (lambda d: d["model"].update(dropout=0.1), "dropout"),
        (lambda d: d["model"].update(end_of_word_suffix="</w>"), "end_of_word_suffix"),
        (lambda d: d["model"].update(tokkit={"version": 99}), "later tokkit"),
        (lambda d: d["added_tokens"][0].update(id=7), "tokenizers would give it 256"),
        (lambda d: d.update(added_tokens=None), "wrong type"),
        (lambda d: d["pre_tokenizer"].update(add_prefix_space="false"), "must be true or false"),
        (lambda d: d["model"].update(ignore_merges="no"), "must be true or false"),
        (lambda d: d.update(pre_tokenizer={"type": "UnicodeScripts"}), "UnicodeScripts"),
        (lambda d: d.update(pre_tokenizer=None), "ByteLevel"),
        (lambda d: d.update(normalizer={"type": "ByteLevel"}), "normalizer 'ByteLevel'"),
        (lambda d: d.update(truncation=5), "wrong type"),
        (lambda d: d.update(version="3.0"), "version '3.0'"),
        (split_on(r"\s*", "MergedWithNext"), "MergedWithNext"),
        (split_on(r"(\w)\1"), r"`\\1`"),
        (split_on(r"a\Kb"), r"`\\K`"),
    ],
)
def test_a_wrong_file_names_itself_and_its_fault(damage, message, tmp_path):
    trained().save(path := tmp_path / "wrong.json")
    document = json.loads(path.read_bytes())
    damage(document)
    path.write_text(json.dumps(document))
    with pytest.raises(DataError, match=rf"wrong\.json: .*{message}"):
        Tokenizer.load(path)


@pytest.mark.parametrize("format", ["huggingface", "pairs", "gpt2", "tiktoken"])
@pytest.mark.parametrize("share", [0, 0.31, 0.77])
def test_a_cut_off_file(format, share, tmp_path):
    trained().save(tmp_path, format)
    path = next(p for p in sorted(tmp_path.iterdir()) if p.name != "tokenizer_config.json")
    data = path.read_bytes()
    # Within a line, since a rank file that is cut at a line's end is a smaller vocabulary.
    path.write_bytes(data[: data.rfind(b"\n", 0, int(len(data) * share)) + 2] if share else b"")
    with pytest.raises(DataError, match="can't load"):
        Tokenizer.load(tmp_path, pattern="gpt2", special_tokens=SPECIALS)


def test_deep_nesting_is_refused(tmp_path):
    (tmp_path / "deep.json").write_text('{"a":' * 100_000)
    with pytest.raises(DataError, match="nested too deeply"):
        Tokenizer.load(tmp_path / "deep.json")


OUT_OF_ORDER = BYTES | {256: b"cd", 257: b"ab"}, [(b"a", b"b"), (b"c", b"d")]


@pytest.mark.parametrize(
    ("make", "format", "message"),
    [
        (lambda: trained("gpt2", ("nfc",)), "tiktoken", "normalizer nfc"),
        (lambda: trained("gpt2", ("nfc",)), "gpt2", "normalizer nfc"),
        (lambda: Tokenizer(*OUT_OF_ORDER), "tiktoken", "order of the ids"),
        (lambda: Tokenizer(*OUT_OF_ORDER), "pairs", "order of the ids"),
        (lambda: Tokenizer.load(hub_file(REAL[1])), "tiktoken", "can't save"),
        (lambda: Tokenizer.load(hub_file(REAL[2])), "pairs", "not special"),
        (lambda: Tokenizer(BYTES, [], ["§"]), "huggingface", "'§' can't be told"),
        (lambda: Tokenizer(BYTES, [], pattern=r"\X"), "huggingface", r"uses `\\X`"),
        *[
            (lambda p=p: Tokenizer(BYTES, [], pattern=p), "huggingface", "the pattern uses")
            for p in [
                r"(?i:\p{Lu}+)|.",
                "(?i:[a-z]+)",
                r"\p{Word}+",
                r"\p{IsLatin}",
                r"[\s-a]",
                "|a+",
            ]
        ],
        (trained, "onnx", "format must be one of"),
    ],
)
def test_save_refuses_what_a_format_cannot_hold(make, format, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        make().save(tmp_path / "saved", format)
    assert not list(tmp_path.iterdir())


def test_saving_into_a_models_folder_keeps_its_settings(tmp_path, caplog):
    folder = tmp_path / "model-v1.5"
    trained().save(folder)
    kept = {"chat_template": "{{ x }}", "eos_token": "<|é|>", "add_bos_token": False}
    (folder / "tokenizer_config.json").write_text(json.dumps(kept | {"pad_token": "<gone>"}))
    trained().save(folder)
    config = json.loads((folder / "tokenizer_config.json").read_bytes())
    assert kept.items() < config.items()
    assert "pad_token" not in config
    assert "pad_token is left out" in caplog.text


def test_a_rank_file_says_what_it_lacks(tmp_path):
    trained().save(tmp_path / "a.tiktoken", "tiktoken")
    with pytest.raises(DataError, match="no pattern and no special tokens"):
        Tokenizer.load(tmp_path / "a.tiktoken")


def test_bare_pairs_json_splits_nothing(tmp_path):
    vocab = {str(byte): chr(byte) for byte in range(256)} | {"256": "e ", "257": "e \xff"}
    document = {"merges": {"256,255": 257, "101,32": 256}, "vocab": vocab}
    (tmp_path / "a.json").write_text(json.dumps(document))
    assert Tokenizer.load(tmp_path / "a.json").encode(b"he \xffe ") == [104, 257, 256]
    (tmp_path / "a.json").write_text(json.dumps(document | {"merges": {"1,2": 256}}))
    with pytest.raises(DataError, match="1 and 2 don't spell 256"):
        Tokenizer.load(tmp_path / "a.json")


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "a.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space left on device: .*a\.json"):
        trained().save(tmp_path / "a.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
