"""What is saved of every family opens with the same ids, in tokkit and in the other tools."""

import json
import pickle
import shutil
import warnings

import pytest
from families.families import (
    HUB,
    JSON_FILES,
    MODEL_FILES,
    assert_judged_alike,
    beside,
    generated,
    ids_in_tokenizers_1,
    judge_of,
    judged_ids,
    open_judge,
    ours,
    path_of,
)
from judges import TRANSFORMERS
from samples import python_sources, slow_if_large
from sentencepiece import sentencepiece_model_pb2

from tokkit import DataError, Tokenizer

TEXTS = generated(200, 7)
# No rule of sentencepiece's that tokenizers lacks has a part in these.
PLAIN = [
    "Hello, wörld!",
    "two  spaces\nand a line",
    "日本語 and ქართული",
    *python_sources(1)[0].split("\n")[:20],
]


def ids_in_transformers(folder, texts):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder)(texts)["input_ids"]


@pytest.mark.parametrize("name", slow_if_large(JSON_FILES))
def test_a_tokenizer_json_comes_back_whole(name, tmp_path):
    tok, path = ours(name), tmp_path / "saved.json"
    loaded = assert_judged_alike(tok, path, TEXTS)
    assert loaded._model == tok._model
    saved, original = open_judge(path), judge_of(name)
    for text in TEXTS:
        new, old = saved.encode(text, text), original.encode(text, text)
        assert (new.ids, new.type_ids, new.offsets) == (old.ids, old.type_ids, old.offsets)
        assert saved.decode(new.ids) == original.decode(old.ids)
    if (expected := ids_in_tokenizers_1(path_of(name), TEXTS)) is not None:
        assert ids_in_tokenizers_1(path, TEXTS) == expected


@pytest.mark.parametrize("name", slow_if_large(MODEL_FILES))
def test_a_model_file_comes_back_whole(name, tmp_path):
    tok, path = ours(name), tmp_path / "saved.model"
    assert assert_judged_alike(tok, path, TEXTS)._model == tok._model
    saved, original = open_judge(path), judge_of(name)
    assert saved.encode(TEXTS) == (ids := original.encode(TEXTS))
    assert saved.decode(ids) == original.decode(ids)
    for role in "unk_id", "bos_id", "eos_id", "pad_id":
        assert getattr(saved, role)() == getattr(original, role)()


@pytest.mark.parametrize("name", slow_if_large(MODEL_FILES))
def test_a_model_file_survives_a_tokenizer_json(name, tmp_path):
    tok, path = ours(name), tmp_path / "saved.json"
    if name in ("mistral-v1.model", "small-plain.model"):
        tok.save(path)
        judge = open_judge(path)
        assert all(judged_ids(judge, text) == tok.encode(text, special="match") for text in TEXTS)
    else:
        with pytest.raises(ValueError, match=r"lacks some of .*allow_differences"):
            tok.save(path)
        tok.save(path, allow_differences=True)
    assert Tokenizer.load(path)._model == tok._model
    if not tok.added_tokens:
        assert [judged_ids(open_judge(path), text) for text in PLAIN] == judge_of(name).encode(
            PLAIN
        )


@pytest.mark.parametrize("name", slow_if_large(["bert", "bert-multilingual"]))
def test_a_vocab_txt_is_the_same_tokenizer(name, tmp_path):
    for file in "vocab.txt", "tokenizer_config.json":
        shutil.copy(beside(name, file), tmp_path)
    tok, published = Tokenizer.load(tmp_path), Tokenizer.load(HUB[name])
    assert tok(TEXTS, TEXTS[::-1]) == published(TEXTS, TEXTS[::-1])
    published.save(folder := tmp_path / "saved", "wordpiece")
    assert (folder / "vocab.txt").read_bytes() == (tmp_path / "vocab.txt").read_bytes()
    for ask in TRANSFORMERS:
        assert ask(ids_in_transformers, folder, TEXTS) == tok(TEXTS)["input_ids"]


@pytest.mark.parametrize("damage", ["bom", "crlf", "no final newline"])
def test_a_vocab_txt_as_an_editor_saves_it(damage, tmp_path):
    data = (clean := beside("bert", "vocab.txt")).read_bytes()
    variants = {"bom": b"\xef\xbb\xbf" + data, "crlf": data.replace(b"\n", b"\r\n")}
    (tmp_path / "vocab.txt").write_bytes(variants.get(damage, data[:-1]))
    if damage not in variants:  # Only the model's size tells such a file from one that is cut off.
        with pytest.raises(DataError, match="no line end, so it may be cut off"):
            Tokenizer.load(tmp_path / "vocab.txt")
        (tmp_path / "config.json").write_text('{"vocab_size": 30522}')
    assert Tokenizer.load(tmp_path / "vocab.txt").vocab == Tokenizer.load(clean).vocab


@pytest.mark.parametrize("name", ["mistral-v1-json", "llama2", "gemma", "albert", "clip"])
def test_transformers_opens_a_saved_folder(name, tmp_path):
    ours(name).save(tmp_path)
    for ask in TRANSFORMERS:
        assert ask(ids_in_transformers, tmp_path, TEXTS) == ours(name)(TEXTS)["input_ids"]


@pytest.mark.parametrize("legacy", [True, False])
def test_a_folder_with_only_a_model_file_follows_its_class(legacy, tmp_path):
    shutil.copy(path_of("mistral-v1.model"), tmp_path / "tokenizer.model")
    config = {"tokenizer_class": "LlamaTokenizer", "legacy": legacy, "add_bos_token": True}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    texts = [*(text for text in PLAIN if text[:1] != " "), "a</s>b"]
    expected = TRANSFORMERS[0](ids_in_transformers, tmp_path, texts)
    assert Tokenizer.load(tmp_path)(texts)["input_ids"] == expected


def test_a_folder_in_sentencepieces_format_keeps_the_template(tmp_path):
    tok = ours("mistral-v1.model").with_settings(add_bos_token=True, chat_template="{{ 1 }}")
    with warnings.catch_warnings(action="error"):
        tok.save(tmp_path, "sentencepiece")
    loaded = Tokenizer.load(tmp_path)
    assert loaded.settings == tok.settings and loaded(TEXTS) == tok(TEXTS)


@pytest.mark.parametrize("name", ["t5", "bert", "small-bpe.model"])
def test_pickling(name):
    assert pickle.loads(pickle.dumps(ours(name)))(TEXTS) == ours(name)(TEXTS)


@pytest.mark.parametrize(
    ("name", "format", "reason"),
    [
        ("llama2", "tiktoken", "not byte-level"),
        ("bert", "gpt2", "not byte-level"),
        ("t5", "tokengeex", "not byte-level"),
        ("clip", "pairs", "not byte-level"),
        ("bert", "sentencepiece", "huggingface"),
        ("olmo", "sentencepiece", "huggingface"),
        ("mistral-v1-json", "sentencepiece", "dummy prefix"),
        ("llama2", "sentencepiece", "never find the token <0x41>"),
        ("llama2", "wordpiece", "huggingface"),
    ],
)
def test_a_format_refuses_what_it_cannot_hold(name, format, reason, tmp_path):
    with pytest.raises(ValueError, match=reason):
        ours(name).save(tmp_path / "out", format)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("section", "field", "value", "reason"),
    [
        ("trainer_spec", "model_type", 3, "whole words"),
        ("trainer_spec", "treat_whitespace_as_suffix", True, "treat_whitespace_as_suffix"),
        ("normalizer_spec", "escape_whitespaces", False, "escape_whitespaces"),
        ("denormalizer_spec", "precompiled_charsmap", b"x", "denormalizer"),
        ("normalizer_spec", "precompiled_charsmap", b"\xff" * 9, "table"),
    ],
)
def test_a_model_file_is_refused_by_name(section, field, value, reason, tmp_path):
    message = sentencepiece_model_pb2.ModelProto.FromString(path_of("small-bpe.model").read_bytes())
    setattr(getattr(message, section), field, value)
    (tmp_path / "x.model").write_bytes(message.SerializeToString())
    with pytest.raises(DataError, match=f"x.model.*{reason}"):
        Tokenizer.load(tmp_path / "x.model")


def test_a_model_file_that_is_cut_off_is_refused(tmp_path):
    data = path_of("small-plain.model").read_bytes()
    for size in range(0, len(data), 97):
        (tmp_path / "x.model").write_bytes(data[:size])
        with pytest.raises(DataError, match=r"x\.model"):
            Tokenizer.load(tmp_path / "x.model")
