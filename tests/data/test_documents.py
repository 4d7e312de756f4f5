"""Where shards say that their documents are, their begin and end tokens, and nanoGPT's files."""

import gzip
import itertools
import os
import random
import shutil
import zlib
from pathlib import Path

import fsspec
import numpy as np
import pytest
import shard_readers
from corpus_files import corpus_of, put, write
from samples import BYTES, END, data_folder, random_text, slow_after
from shard_readers import contents

import tokkit
from tokkit import Corpus, DataError, Tokenizer
from tokkit._runtime.randomness import uniform
from tokkit.data import ShardLoader, Shards, write_shards
from tokkit.data._write import journal, validation_split

pytestmark = pytest.mark.filterwarnings("ignore:.*llm.c stops")
STORED = Path(__file__).parents[1] / "stored"
TOK = Tokenizer(BYTES, [], [END, "<s>"])
RNG = random.Random(0)
TEXTS = [random_text(RNG, RNG.choice([1, 3, 20, 150]), "ab c\né") + "a" for _ in range(60)]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def documents(folder, split="train"):
    return [ids.tolist() for ids in Shards(folder, split)]


@pytest.mark.parametrize("format", slow_after(1, ["raw", "llmc", "megatron"]))
@pytest.mark.parametrize("name", ["a.txt", "a.jsonl"])
@pytest.mark.parametrize(("begin", "end"), [("<s>", END), ("<s>", None), (None, None), (END, END)])
@pytest.mark.parametrize(("shard_tokens", "size"), [(40, 16), (10**6, 1 << 20)])
def test_documents_come_back(format, name, begin, end, shard_tokens, size, block_size):
    block_size(size)
    options = {"begin_token": begin, "end_token": end, "shard_tokens": shard_tokens}
    write_shards(corpus_of(write(name, TEXTS)), TOK, "out", format=format, **options)
    expected = [TOK.encode((begin or "") + text + (end or "")) for text in TEXTS]
    shards = Shards("out")
    assert documents("out") == [shards[n].tolist() for n in range(len(shards))] == expected
    assert [ids.tolist() for ids in shards[-3::2]] == expected[-3::2]
    with pytest.raises(IndexError):
        shards[len(TEXTS)]


def test_a_document_longer_than_a_unit_gets_one_begin_token_and_empty_ones_none(block_size):
    block_size(16)
    texts = ["", "ab " * 400, "", "", "c"]
    for number, source in enumerate([iter(texts), put("a.txt", END.join(texts))]):
        write_shards(source, TOK, f"{number}", begin_token="<s>", shard_tokens=10)
        assert documents(f"{number}") == [TOK.encode(f"<s>{text}{END}") for text in texts if text]


def splits(folder, tok=TOK):
    return {
        split: [tok.decode(ids, skip_special_tokens=True) for ids in Shards(folder, split)]
        for split in ("train", "val")
    }


def is_held_out(text, seed, validation, hashed=1 << 16):
    return uniform(f"{seed} validation", [zlib.crc32(text.encode().strip()[:hashed])]) < validation


@pytest.mark.parametrize("seed", slow_after(1, range(3)))
@pytest.mark.parametrize("name", ["a.txt", "a.jsonl", "a.csv", "a.zip", "files", None])
@pytest.mark.parametrize(("shard_tokens", "size"), [(30, 16), (10**6, 1 << 20)])
def test_a_hash_of_its_text_chooses_a_documents_split(
    seed, name, shard_tokens, size, block_size, monkeypatch
):
    block_size(size)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    monkeypatch.setattr(validation_split, "HASHED", 50)
    texts = [*TEXTS[:25], "ab " * 400, "c" * 1000] * 2
    if name == "files":
        source = [put(f"{number:02}.py", text) for number, text in enumerate(texts)]
    else:
        source = write(name, texts) if name else iter(texts)
    options = {"begin_token": "<s>", "end_token": [END, None][seed % 2], "seed": seed}
    write_shards(source, TOK, "out", validation=0.4, shard_tokens=shard_tokens, **options)
    val = [text for text in texts if is_held_out(text, seed, 0.4, 50)]
    assert splits("out") == {"train": [text for text in texts if text not in val], "val": val}
    for split, own in splits("out").items():
        assert Shards("out", split).text_bytes == len("".join(own).encode())
        assert {ids[0] for ids in Shards("out", split)} == {257}


def test_neither_another_file_nor_another_tokenizer_moves_a_document():
    put("in/long.txt", "".join(f"line {n}\n" for n in range(100_000)))
    write("in/m.jsonl", TEXTS)
    write_shards("in", TOK, "one", validation=0.1)
    put("in/a.txt", END.join(f"new {n}" * 100 for n in range(5000)))
    other = tokkit.bpe.train(iter(TEXTS), 300, special_tokens=[END])
    write_shards("in", other, "two", validation=0.1, shard_tokens=200_000)
    after = splits("two", other)
    assert splits("one") == {k: [t for t in v if "new" not in t] for k, v in after.items()}


@pytest.mark.parametrize(("validation", "split"), [(1e-9, "val"), (1 - 1e-9, "train")])
def test_an_empty_split_is_an_error(validation, split):
    with pytest.raises(DataError, match=f"the {split} split would be empty, with 60 documents"):
        write_shards(iter(TEXTS), TOK, "out", validation=validation)
    assert os.listdir("out") == []


@pytest.mark.parametrize("special", ["auto", "text"])
@pytest.mark.parametrize(
    ("name", "text"),
    [("a.py", f'EOS = "{END}"\n' * 20), ("a.html", "<s>$20</s>"), ("a.md", f"{END}\n<s>")],
)
def test_a_file_that_mentions_a_special_token_is_one_document_of_text(name, text, special):
    write_shards(put(name, text), TOK, "out", special=special)
    assert documents("out") == [[*text.encode(), 256]]


@pytest.mark.parametrize("name", ["a.txt", "a.TXT.gz", "input"])
def test_endoftext_separates_a_text_file_for_any_tokenizer(name):
    tok, data = Tokenizer(BYTES, [], ["</s>"]), f"a</s>b{END}c{END}\n".encode()
    write_shards(
        put(name, gzip.compress(data) if "gz" in name else data), tok, "out", end_token="</s>"
    )
    assert documents("out") == [[*b"a</s>b", 256], [*b"c", 256]]


@pytest.mark.parametrize("text", ["<s>user: hi", "an answer<s>", "an answer<s>\n"])
@pytest.mark.parametrize("count", [2, 100])
@pytest.mark.parametrize("name", ["a.jsonl", "a.txt"])
def test_rendered_records_need_the_option(name, text, count):
    path = write(name, [text] * count)
    with pytest.raises(DataError, match=r"special tokens, such as '<s>'.*special=\"match\""):
        write_shards(path, TOK, "out")
    for special in "text", "match":
        write_shards(path, TOK, special, special=special)
        assert documents(special) == [[*TOK.encode(text, special=special), 256]] * count
        size = len(text) - 3 * (special == "match")
        assert Shards(special).text_bytes == count * size


def test_rendered_records_stop_the_job_early_wherever_they_start(block_size):
    block_size(100)
    texts = itertools.chain(["<s>stray", "plain"] * 50, itertools.repeat("<s>user: hi"))
    with pytest.raises(DataError, match="start or end with special tokens"):
        write_shards(texts, TOK, "out", shard_tokens=200)


@pytest.mark.parametrize("name", ["mistral-v1.model", "tekken.json", "llama3.tiktoken"])
def test_a_real_model_gets_its_bos_and_the_true_size_of_the_text(name):
    tok = Tokenizer.load(data_folder("TOKKIT_MODELS") / name)
    bos, eos = (tok.token_to_id(tok.settings[role]) for role in ("bos_token", "eos_token"))
    texts = ["Hello you", "é is"]
    write_shards([put("a.txt", END.join(texts)), put("b.html", "<s>$20</s>")], tok, "out")
    texts.append("<s>$20</s>")
    assert documents("out") == [[bos, *tok.encode(text, special="text"), eos] for text in texts]
    assert Shards("out").text_bytes == len("".join(texts).encode())


def test_the_begin_token_follows_the_template():
    named = TOK.with_settings(bos_token="<s>")
    for tok, expected in (named, None), (named.with_settings(add_bos_token=True), 257):
        assert write_shards(iter("a"), tok, f"{expected}").get("begin_token_id") == expected
    assert write_shards(iter("a"), tok, "out", begin_token=None).get("begin_token_id") is None


@pytest.mark.parametrize("format", ["megatron", "llmc"])
@pytest.mark.parametrize("seed", range(4))
def test_small_shards_are_joined(format, seed, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    rng = random.Random(seed)
    texts = [f"{n} " + "x" * rng.choice([1, 5, 40, 40, 330 * (seed % 2)]) for n in range(300)]
    source, options = write("a.jsonl", texts), {"validation": 0.1, "shard_tokens": 300}
    raw = write_shards(source, TOK, "raw", **options)
    manifest = write_shards(source, TOK, "out", format=format, **options)
    assert min(shard["tokens"] for shard in raw["shards"]) < 50
    assert all(75 <= shard["tokens"] <= 300 for shard in manifest["shards"])
    assert splits("out") == splits("raw")
    for split in "train", "val":
        paths = sorted(Path("out").glob(f"{split}*.bin"))
        if format == "llmc":
            ids = [id for path in paths for id in shard_readers.llmc(path)]
        else:
            ids = [id for path in paths for each in shard_readers.megatron(path) for id in each]
        assert ids == [id for each in documents("raw", split) for id in each]
    before = contents("out")
    os.remove(paths[0])
    assert write_shards(source, TOK, "out", format=format, **options) == manifest
    assert contents("out") == before


def test_a_job_that_is_killed_at_once_leaves_nothing_after_it_is_resumed():
    for name in "..run", "..job.json", ".train-00000000-000000.bin", ".manifest.json":
        put(f"out/{name}.0123abcd.partial", "")
    put("out/.run", "of the killed job")
    write_shards(iter(TEXTS), TOK, "out")
    assert not [name for name in os.listdir("out") if name.startswith(".")]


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
    with pytest.raises(DataError, match="doesn't record the size of its text"):
        _ = Shards(STORED / "shards-v2").text_bytes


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


@pytest.mark.parametrize("step", ["complete", "clear"])
def test_nanogpt_is_resumed_at_its_last_steps(step, monkeypatch):
    write_shards(source := write("a.jsonl", TEXTS), TOK, "whole", format="nanogpt", **JOB)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(journal, step, lambda *_: 1 / 0)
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
    with pytest.raises(DataError, match="val split would be empty"):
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


@pytest.mark.parametrize("size", [50_000, 200_000])
def test_blank_documents_do_not_change_the_validation_split(size, block_size):
    def held_out(gap):
        Path("a.txt").write_text("".join(f"document {n}{gap}" for n in range(12)))
        corpus = tokkit.Corpus("a.txt", separator="\n")
        write_shards(corpus, TOK, f"{len(gap)}", validation=0.5)
        return b"".join(path.read_bytes() for path in sorted(Path(f"{len(gap)}").glob("val*.bin")))

    block_size(size)
    assert held_out("\n" * 140_000) == held_out("\n") != b""


def test_a_failed_job_does_not_let_the_next_replace_a_file():
    Path("out").mkdir()
    Path("out/train.bin").write_text("mine")
    Path("a.jsonl").write_text("{}\n")
    with pytest.raises(DataError, match="no key"):
        write_shards("a.jsonl", TOK, "out")
    with pytest.raises(DataError, match="would be replaced"):
        write_shards("a.jsonl", TOK, "out", format="nanogpt", validation=0.5)
    assert Path("out/train.bin").read_text() == "mine"
