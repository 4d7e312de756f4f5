"""Mistral's tekken.json. mistral-common is the judge."""

import base64
import json
import random
from itertools import pairwise

import pytest
import tokenizers
from samples import ATOMS, BYTES, data_folder, python_sources, random_text

from tokkit import DataError, Tokenizer
from tokkit._pretokenize.patterns.named import NAMED

base = pytest.importorskip("mistral_common.tokens.tokenizers.base")
tekken = pytest.importorskip("mistral_common.tokens.tokenizers.tekken")

RNG = random.Random(0)
TEXTS = [random_text(RNG, 20, ATOMS + ["<s>", "[INST]", "<SPECIAL_22>"] * 4) for _ in range(400)]
TEXTS += python_sources(2)
NAMES = ["<unk>", "</s>", "<s>", "[THINK]", "[INST]"]


def small(version="v3", names=None, **config):
    """`ast` is made only as a whole word, and `  ` lies past the end of the vocabulary."""
    tokens = [*BYTES.values(), b"aa", b" a", b"aab", b"ast", "é".encode(), b"  "]
    sizes = {"default_vocab_size": 30 + len(tokens) - 1, "default_num_special_tokens": 30}
    document = {
        "config": {"pattern": NAMED["tekken"].text, "version": version, **sizes, **config},
        "vocab": [
            {"rank": rank, "token_bytes": base64.b64encode(token).decode(), "token_str": None}
            for rank, token in enumerate(tokens)
        ],
    }
    if names is not None:
        document["special_tokens"] = [
            {"rank": rank, "token_str": name, "is_control": rank != 3}
            for rank, name in enumerate(names)
        ]
    return document


def check(path, tmp_path):
    tok, theirs = Tokenizer.load(path), tekken.Tekkenizer.from_file(path)
    assert tok.vocab_size == theirs.n_words
    assert tok.special_tokens == {theirs.id_to_piece(id): id for id in theirs.special_ids}

    texts = [*TEXTS, "ast", "ast  ast"]
    expected = [theirs.encode(text, bos=False, eos=False) for text in texts]
    assert [tok.encode(text, special="text") for text in texts] == expected
    ids, offsets = tok.encode_batch(texts, special="text")
    assert [ids[a:b].tolist() for a, b in pairwise(offsets)] == expected

    assert list(map(tok.encode, texts)) == expected
    matched = [tok.encode(text, special="match") for text in texts]
    anything = [RNG.choices(range(min(tok.vocab_size, 1500)), k=9) for _ in range(200)]
    for ids in matched + anything:
        assert tok.decode(ids) == theirs.decode(ids, base.SpecialTokenPolicy.KEEP)
    for ids in matched:
        assert tok.decode(ids, skip_special_tokens=True) == theirs.decode(ids)

    tok.save(tmp_path / "saved.json")
    saved = tokenizers.Tokenizer.from_file(str(tmp_path / "saved.json"))
    assert [saved.encode(text).ids for text in texts] == [[theirs.bos_id, *ids] for ids in matched]
    assert saved.encode("a", "b").ids == theirs.encode("a", True, False) + theirs.encode(
        "b", True, False
    )


def test_the_roles_of_the_special_tokens():
    settings = Tokenizer.load(data_folder("TOKKIT_MODELS") / "tekken.json").settings
    assert [settings[f"{role}_token"] for role in ("bos", "eos")] == ["<s>", "</s>"]


def test_the_real_file(tmp_path):
    check(data_folder("TOKKIT_MODELS") / "tekken.json", tmp_path)


@pytest.mark.parametrize("names", [None, NAMES])
@pytest.mark.parametrize("version", base.TokenizerVersion.__members__)
def test_each_version(version, names, tmp_path):
    (path := tmp_path / "tekken.json").write_text(json.dumps(small(version, names)))
    try:
        tekken.Tekkenizer.from_file(path)
    except ValueError:
        with pytest.raises(DataError, match="must list its special_tokens"):
            Tokenizer.load(tmp_path)
    else:
        check(path, tmp_path)


def with_entry(key, **entry):
    document = small(names=NAMES)
    document[key][2] |= entry
    return document


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (small("v99"), "version 'v99' is not supported"),
        (small(pattern=r"\w+"), "is not a named one"),
        (small(pattern="gpt2"), "is not a named one"),
        (small(default_vocab_size=293), "default_vocab_size is 293"),
        (small(default_vocab_size=30), "default_vocab_size is 30"),
        (small(default_vocab_size="1"), "wrong type"),
        (small(default_num_special_tokens=19), "must be from 20"),
        (small(default_num_special_tokens=10**9), "to 100,000"),
        (with_entry("vocab", rank=3), "entry 2 of vocab has the rank 3"),
        (with_entry("vocab", token_bytes="é"), "rank 2 are not base64"),
        (with_entry("vocab", token_bytes="AA=="), "same bytes"),
        (with_entry("special_tokens", rank=7), "entry 2 of special_tokens"),
        (with_entry("special_tokens", token_str="<SPECIAL_9>"), "repeated"),
    ],
)
def test_a_wrong_file(document, message, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(document))
    with pytest.raises(DataError, match=rf"a\.json: .*{message}"):
        Tokenizer.load(tmp_path / "a.json")
