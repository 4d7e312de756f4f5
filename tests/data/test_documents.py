"""Where shards say that their documents are, their begin and end tokens, and nanoGPT's files."""

import os
import random
import re
import shutil
from pathlib import Path

import fsspec
import numpy as np
import pytest
from corpus_files import put, write
from samples import BYTES, END, random_text
from shard_readers import contents

import tokkit
from tokkit import Corpus, DataError, Tokenizer
from tokkit.data import ShardLoader, Shards, _journal, write_shards

pytestmark = pytest.mark.filterwarnings("ignore:.*llm.c stops")
STORED = Path(__file__).parents[1] / "stored"
TOK = Tokenizer(BYTES, [], [END, "<s>"])
RNG = random.Random(0)
TEXTS = [random_text(RNG, RNG.choice([1, 3, 20, 150]), "ab c\né") for _ in range(60)]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def documents(folder, split="train"):
    return [ids.tolist() for ids in Shards(folder, split)]


@pytest.mark.parametrize("format", ["raw", "llmc", "megatron"])
@pytest.mark.parametrize("name", ["a.txt", "a.jsonl"])
@pytest.mark.parametrize(("begin", "end"), [("<s>", END), ("<s>", None), (None, None), (END, END)])
@pytest.mark.parametrize(("shard_tokens", "size"), [(40, 16), (10**6, 1 << 20)])
def test_documents_come_back(format, name, begin, end, shard_tokens, size, block_size):
    block_size(size)
    options = {"begin_token": begin, "end_token": end, "shard_tokens": shard_tokens}
    write_shards(Corpus(write(name, TEXTS), separator=END), TOK, "out", format=format, **options)
    expected = [TOK.encode((begin or "") + text + (end or "")) for text in TEXTS]
    shards = Shards("out")
    assert documents("out") == [shards[n].tolist() for n in range(len(shards))] == expected
    assert [ids.tolist() for ids in shards[-3::2]] == expected[-3::2]
    with pytest.raises(IndexError):
        shards[len(TEXTS)]


def test_a_document_longer_than_a_unit_and_empty_ones_get_one_begin_token(block_size):
    block_size(16)
    texts = ["", "ab " * 400, "", "", "c"]
    for number, source in enumerate([iter(texts), put("a.txt", END.join(texts))]):
        write_shards(source, TOK, f"{number}", begin_token="<s>", shard_tokens=10)
        assert documents(f"{number}") == [TOK.encode(f"<s>{text}{END}") for text in texts]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("end", [END, None])
def test_with_validation_no_part_of_a_long_document_joins_another(seed, end, block_size):
    block_size(16)
    texts = ["1", "ab " * 400, *"23456789"]
    corpus = Corpus(put("a.txt", END.join(texts)), separator=END)
    options = {"begin_token": "<s>", "end_token": end, "shard_tokens": 10}
    write_shards(corpus, TOK, "out", validation=0.4, seed=seed, **options)
    found = [TOK.decode(ids) for split in ("train", "val") for ids in Shards("out", split)]
    assert all(re.fullmatch(rf"<s>(\d|[ab ]*){re.escape(end or '')}", text) for text in found)
    assert sum(map(len, found)) - len(found) * len("<s>" + (end or "")) == len("".join(texts))


def test_a_separator_that_is_not_the_end_token():
    with pytest.warns(UserWarning, match="separates no documents.*--separator"):
        write_shards(write("a.txt", TEXTS), TOK, "out", end_token="<s>")


def test_an_end_token_inside_a_record_ends_no_document():
    write_shards(iter([f"a{END}b", "c"]), TOK, "out", special="match")
    assert documents("out") == [[97, 256, 98, 256], [99, 256]]


def test_the_usual_end_token():
    with_eos = Tokenizer(BYTES, []).with_settings(eos_token="</s>")
    both = with_eos.with_settings(pad_token=END)
    assert write_shards(iter("a"), with_eos, "1")["end_token_id"] == with_eos.token_to_id("</s>")
    assert write_shards(iter("a"), both, "2")["end_token_id"] == both.token_to_id(END)
    with pytest.raises(ValueError, match="the begin token '<x>' is not"):
        write_shards(iter("a"), both, "3", begin_token="<x>")


def test_token_bytes_add_up_to_the_text():
    tok = tokkit.bpe.train(iter(TEXTS), 300, special_tokens=[END, "<s>"])
    write_shards(write("a.jsonl", TEXTS), tok, "memory://bytes", begin_token="<s>")
    try:
        shards = Shards("memory://bytes")
        assert [shards.token_bytes[ids].sum() for ids in shards] == [len(t.encode()) for t in TEXTS]
    finally:
        fsspec.filesystem("memory").rm("/bytes", recursive=True)


def test_documents_of_version_1():
    first, second = ([*text, 256] for text in (b"abcdefghijklm", b"nopqrstuvwxyz"))
    assert documents(STORED / "llmc-v1") == [first, second]
    assert documents(STORED / "megatron-v1") + documents(STORED / "megatron-v1", "val") == [
        first,
        second,
    ]
    x, _ = ShardLoader(STORED / "llmc-v1", 2, 14, packing="best_fit", shuffle=False)[0]
    assert x.tolist() == [first, second]
    assert ShardLoader(STORED / "llmc-v1", 1, 20, boundaries=True)[0][3].tolist() == [0, 14, 20]
    with pytest.raises(DataError, match="doesn't record where its documents end"):
        len(Shards(STORED / "shards-v1"))
    with pytest.raises(DataError, match="doesn't say what its ids stand for"):
        _ = Shards(STORED / "llmc-v1").token_bytes


@pytest.mark.parametrize("name", ["train-00000000-000000.ends", "tokens.json"])
def test_a_missing_file_is_named_and_written_again(name):
    write_shards(source := write("a.jsonl", TEXTS), TOK, "out")
    before = contents("out")
    os.remove(f"out/{name}")
    with pytest.raises(DataError, match=f"{name} is missing or damaged"):
        _ = Shards("out")[0], Shards("out").token_bytes
    write_shards(source, TOK, "out")
    assert contents("out") == before


JOB = {"validation": 0.2, "shard_tokens": 100}


def test_nanogpt_has_the_ids_of_the_raw_shards():
    write_shards(source := write("in/a.jsonl", TEXTS), TOK, "raw", **JOB)
    manifest = write_shards("in", TOK, "in/out", format="nanogpt", **JOB)
    for split in "train", "val":
        ids = np.memmap(f"in/out/{split}.bin", np.uint16, "r")  # as nanoGPT's train.py reads it
        assert ids.tolist() == [id for each in documents("raw", split) for id in each]
        assert documents("in/out", split) == documents("raw", split)
    before = contents("in/out")
    assert (
        len(before) == 6 and write_shards("in", TOK, "in/out", format="nanogpt", **JOB) == manifest
    )
    assert list(Corpus("in")) == TEXTS
    os.remove("in/out/val.bin")
    write_shards(source, TOK, "in/out", format="nanogpt", **JOB)
    assert contents("in/out") == before


@pytest.mark.parametrize("step", ["_joined", "clear"])
def test_nanogpt_is_resumed_at_its_last_steps(step, monkeypatch):
    write_shards(source := write("a.jsonl", TEXTS), TOK, "whole", format="nanogpt", **JOB)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(_journal, step, lambda *_: 1 / 0)
        write_shards(source, TOK, "out", format="nanogpt", **JOB)
    write_shards(source, TOK, "out", format="nanogpt", **JOB)
    assert contents("out") == contents("whole")


def test_nanogpt_keeps_its_files_if_an_iterator_changes():
    write_shards(iter(TEXTS), TOK, "out", format="nanogpt", **JOB)
    before = contents("out")
    write_shards(iter(TEXTS), TOK, "out", format="nanogpt", **JOB)
    with pytest.raises(DataError, match="the inputs changed"):
        write_shards(iter(TEXTS[::-1]), TOK, "out", format="nanogpt", **JOB)
    assert contents("out") == before


def test_what_nanogpt_cannot_take():
    with pytest.raises(ValueError, match=r"needs a val\.bin"):
        write_shards(iter(TEXTS), TOK, "out", format="nanogpt")
    with pytest.raises(ValueError, match="uint16"):
        write_shards(
            iter(TEXTS), Tokenizer(BYTES, [], {END: 70_000}), "out", format="nanogpt", **JOB
        )
    with pytest.raises(DataError, match=r"val\.bin would be empty"):
        write_shards(iter(TEXTS), TOK, "out", format="nanogpt", validation=1e-9)
    put("out/train.bin", "the user's own")
    with pytest.raises(DataError, match=r"train\.bin would be replaced"):
        write_shards(iter(TEXTS), TOK, "out", format="nanogpt", **JOB)
    assert contents("out") == {"train.bin": b"the user's own"}


def test_inspect(cli):
    TOK.save("tokenizer.json")
    write("a.jsonl", ["one\x1b", "a longer one", "x" * 99])
    assert cli("shard", "a.jsonl", "--begin-token", "<s>").code == 0
    lines = cli("inspect", "shards", "--verify").out.decode().splitlines()
    assert {
        "begin token  <s>=257",
        "train        121 tokens, 3 documents, 1 shard",
        "lengths      least 6, 10% 6, median 14, 90% 14, 99% 14, most 101",
        rf"#0           <s>one\x1b{END}",
        "verified     all 3 files match their checksums",
    } <= set(lines)
    for name in "tokens.json", "train-00000000-000000.bin", "train-00000000-000000.ends":
        path = shutil.copytree("shards", Path(name + "-copy")) / name
        path.write_bytes(b"\x07" + path.read_bytes()[1:])
        result = cli("inspect", path.parent, "--verify")
        assert result.code == 1 and f"1 missing or damaged of 3 files: {name}." in result.err


@pytest.mark.parametrize("name", ["shards-v1", "llmc-v1", "megatron-v1"])
def test_inspect_version_1(cli, name):
    assert "version 1" in cli("inspect", STORED / name, "--verify").out.decode()
