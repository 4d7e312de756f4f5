"""Well-known rank files, and `to_tiktoken`. tiktoken is the judge."""

import base64
import codecs
import functools
import hashlib
import json
import random
import sys

import pytest
from reference import normalized
from samples import (
    ATOMS,
    BYTES,
    END,
    NAMED_PATTERNS,
    data_folder,
    hub_file,
    python_sources,
    random_text,
)

from tokkit import DataError, Tokenizer, bpe, unigram
from tokkit._formats.tiktoken import BY_SHA256
from tokkit._pretokenize.patterns.named import NAMED, pattern_for

tiktoken = pytest.importorskip("tiktoken")


def texts(specials=()):
    rng = random.Random(0)
    return [random_text(rng, 20, ATOMS + [*specials] * 4) for _ in range(300)] + python_sources(1)


def ranks_in(data):
    return {base64.b64decode(token): int(id) for token, id in map(bytes.split, data.splitlines())}


def assert_same_ids(tok, theirs):
    specials = sorted(theirs.special_tokens_set)
    for text in texts(specials[:: len(specials) // 8 + 1]):
        ids, given = tok.encode(text, special="match"), normalized(text, tok.normalize)
        # As in Qwen's tokenizer.json, normalizing can't join a special token to a mark after it.
        assert ids == theirs.encode(given.replace("|≯", "|>\u0338"), allowed_special="all")
        assert tok.encode(text, special="text") == theirs.encode_ordinary(given)
        assert tok.decode(ids) == theirs.decode(ids)


def digest(special_tokens):
    return hashlib.sha256(json.dumps(sorted(special_tokens.items())).encode()).hexdigest()[:16]


def real(name):
    return data_folder("TOKKIT_MODELS") / f"{name}.tiktoken"


@pytest.fixture(scope="module")
def r50k(tmp_path_factory):
    path = tmp_path_factory.mktemp("ranks") / "r50k.tiktoken"
    Tokenizer.load(hub_file("openai-community/gpt2")).save(path, "tiktoken")
    return path


def openais_facts(name, monkeypatch):
    """tiktoken's arguments for an encoding, with the file's hash in place of a download."""
    from tiktoken_ext import openai_public

    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda _, expected_hash: expected_hash)
    return openai_public.ENCODING_CONSTRUCTORS[name]()


@pytest.mark.parametrize("name", ["r50k_base", "p50k_base", "cl100k_base", "o200k_base"])
def test_the_facts_are_tiktokens(name, monkeypatch):
    facts = openais_facts(name, monkeypatch)
    known = BY_SHA256[facts["mergeable_ranks"]]
    assert known.pattern is pattern_for(facts["pat_str"])
    assert known.special_tokens() == facts["special_tokens"]


@pytest.mark.parametrize("name", ["r50k_base", "p50k_base", "cl100k_base"])
def test_openais_files(name, r50k, tmp_path, monkeypatch):
    """p50k adds runs of spaces to r50k, and Llama 3's file starts with all of cl100k."""
    data = r50k.read_bytes()
    if name == "p50k_base":
        data += b"".join(b"%s %d\n" % (base64.b64encode(b" " * n), 50255 + n) for n in range(2, 26))
    elif name == "cl100k_base":
        data = b"".join(real("llama3").read_bytes().splitlines(keepends=True)[:100_256])
    (tmp_path / "ranks").write_bytes(data)
    facts = openais_facts(name, monkeypatch) | {"mergeable_ranks": ranks_in(data)}
    assert_same_ids(Tokenizer.load(tmp_path / "ranks"), tiktoken.Encoding(**facts))


# The digests are of the special tokens that the code in llama-models and dashscope makes.
@pytest.mark.parametrize(
    ("name", "pattern", "specials"),
    [
        ("llama3", "llama3", "8660288f785f159b"),
        ("llama4", "o200k", "147f8341adc11778"),
        ("qwen", "qwen2", "2eb9f2f7c5d4e3db"),
    ],
)
def test_other_makers_files(name, pattern, specials, tmp_path):
    data = real(name).read_bytes()
    (tmp_path / "tokenizer.model").write_bytes(data)
    tok = Tokenizer.load(tmp_path)
    assert digest(tok.special_tokens) == specials
    assert tok.normalize == ("nfc",) * (name == "qwen")
    options = {"mergeable_ranks": ranks_in(data), "special_tokens": tok.special_tokens}
    assert_same_ids(tok, tiktoken.Encoding(name, pat_str=NAMED[pattern].text, **options))


def test_whispers_file_with_its_empty_token(tmp_path):
    from_json = Tokenizer.load(hub_file("openai/whisper-tiny"))
    vocab = {id: token for id, token in from_json.vocab.items() if id < 50_257}
    Tokenizer(vocab, from_json.merges).save(path := tmp_path / "a.tiktoken", "tiktoken")
    assert path.read_bytes().endswith(b"\n= 50256\n")
    with pytest.raises(DataError, match="large-v3"):
        Tokenizer.load(path)
    tok = Tokenizer.load(path, special_tokens=[END])
    assert tok.special_tokens == {END: 50257}
    options = {"mergeable_ranks": ranks_in(path.read_bytes()), "special_tokens": tok.special_tokens}
    theirs = tiktoken.Encoding("whisper", pat_str=NAMED["gpt2"].text, **options)
    assert_same_ids(tok, theirs)
    assert tok.decode([64, 50256]) == theirs.decode([64, 50256]) == "a"
    assert tok.to_tiktoken()._original.decode([64, 50256]) == "a"


@pytest.mark.parametrize(
    "change",
    [
        lambda data: codecs.BOM_UTF8 + data.replace(b"\n", b"\r\n"),
        lambda data: data[:-1],
        lambda data: data + b"\n",
    ],
)
def test_a_copy_from_an_editor_is_recognised(change, r50k, tmp_path):
    (tmp_path / "copy").write_bytes(change(r50k.read_bytes()))
    assert Tokenizer.load(tmp_path / "copy").encode(f"Hello{END}", special="match") == [
        15496,
        50256,
    ]


def test_a_file_with_other_tokens_is_not_recognised(r50k, tmp_path):
    (tmp_path / "copy").write_bytes(r50k.read_bytes().replace(b"IQ== 0\nIg== 1", b"Ig== 0\nIQ== 1"))
    for given in {}, {"pattern": "gpt2"}, {"special_tokens": []}:
        with pytest.raises(DataError, match=r"copy.*not a well-known one, so give both"):
            Tokenizer.load(tmp_path / "copy", **given)


def test_a_known_file_supplies_only_what_is_left_out(r50k, monkeypatch):
    def loaded(**given):
        tok = Tokenizer.load(r50k, **given)
        return tok.pattern, tok.special_tokens

    gpt2 = NAMED["gpt2"].text
    assert loaded(special_tokens=[]) == (gpt2, {})
    assert loaded(special_tokens=["<s>"]) == (gpt2, {"<s>": 50256})
    assert loaded(special_tokens={"<s>": 50300}) == (gpt2, {"<s>": 50300})
    assert loaded(pattern=None) == (None, {END: 50256})
    monkeypatch.delattr("tokkit._formats.tiktoken.recognise")  # With both, it is not hashed.
    assert loaded(pattern=None, special_tokens={}) == (None, {})


def test_the_commands_need_no_flags_for_a_known_file(cli, r50k):
    assert (
        cli("encode", "-t", r50k, "--text", f"Hello{END}", "--on-special", "match").out
        == b"15496 50256\n"
    )
    assert b"50256" not in cli("encode", "-t", r50k, "--text", END, "--special").out


def test_the_constructor_carries_ignore_merges():
    tok = Tokenizer.load(real("llama3"))
    parts = tok.vocab, tok.merges, tok.special_tokens, tok.pattern
    made = {left + right for left, right in tok.merges}
    whole = [t for id, t in tok.vocab.items() if id < 128_000 and len(t) > 1 and t not in made]
    words = [token.decode(errors="ignore") for token in whole]
    expected = list(map(tok.to_tiktoken()._original.encode_ordinary, words))
    assert list(map(Tokenizer(*parts, ignore_merges=tok.ignore_merges).encode, words)) == expected
    assert list(map(Tokenizer(*parts).encode, words)) != expected
    with pytest.raises(TypeError, match="ignore_merges must be True or False"):
        Tokenizer(BYTES, [], ignore_merges="no")


@functools.cache
def trained():
    return bpe.train(iter(texts()), 700, pattern=None, max_token_length=6, max_workers=1)


# The last three skip some text, which tiktoken would drop.
@pytest.mark.parametrize(
    "pattern",
    [*NAMED_PATTERNS, "kimi", None, r"\w+$|\w|\W", r"\p{L}{1,3}", r"(a)(b)?|(\s)+", "(?s)a."],
)
def test_to_tiktoken_gives_the_same_ids(pattern):
    tok = Tokenizer(trained().vocab, trained().merges, [END, "<|é|>"], pattern)
    theirs = tok.to_tiktoken()._original  # The accelerated one would be tokkit again.
    assert (type(theirs), theirs.n_vocab) == (tiktoken.Encoding, tok.vocab_size)
    assert_same_ids(tok, theirs)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: Tokenizer(BYTES, [], normalize=["nfc"]), "the normalizer nfc"),
        (lambda: Tokenizer(BYTES, [], pattern="deepseek3"), "not a chain"),
        (lambda: Tokenizer(BYTES, [], pattern=r"\s*|\S+"), "can match nothing"),
        (lambda: Tokenizer(BYTES, [], ["<s>", "<t>", "<s>>"]), "'<s>' out of '<s>>'"),
        (lambda: Tokenizer(BYTES | {256: b"ab"}, []), "order of the ids"),
        (lambda: Tokenizer(BYTES | {256: b"abc"}, []), "never make"),
        (lambda: unigram.train(iter(["low low low"]), 257), "Unigram"),
    ],
)
def test_to_tiktoken_refuses_what_would_give_other_ids(make, reason):
    with pytest.raises(ValueError, match=f"tiktoken can't give this tokenizer's ids: .*{reason}"):
        make().to_tiktoken()


def test_to_tiktoken_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "tiktoken", None)
    with pytest.raises(ImportError, match="pip install tiktoken"):
        Tokenizer(BYTES, []).to_tiktoken()
