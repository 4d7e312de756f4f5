"""Writing shards, resuming, and loading batches from them."""

import hashlib
import json
import os
import pickle
import random
import re
import subprocess
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import shard_readers
from hypothesis import given
from hypothesis import strategies as st
from samples import BYTES, END, NEEDS_REGEX, python_sources, random_document
from shard_readers import contents

from tokkit import Corpus, DataError, Tokenizer, bpe
from tokkit._runtime.randomness import permutation
from tokkit.data import ShardLoader, write_shards
from tokkit.data._folder import Folder

TOK = bpe.train(iter(python_sources(3)), 500, special_tokens=[END, "<s>"])
DOCUMENTS = [random_document(seed, seed % 60) for seed in range(1, 400)]
EXPECTED = [[*TOK.encode(text), 256] for text in DOCUMENTS]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_bytes("".join(text + END for text in DOCUMENTS).encode())
    Path("a.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in DOCUMENTS))


def read(folder, split="train"):
    """The ids of each shard, found by sorting the names."""
    manifest = json.loads(Path(folder, "manifest.json").read_bytes())
    paths = sorted(Path(folder).glob(f"{split}*.bin"))
    if manifest["format"] == "raw":
        return [shard_readers.raw(path, manifest["dtype"]) for path in paths]
    if manifest["format"] == "llmc":
        return list(map(shard_readers.llmc, paths))
    return [flat(shard_readers.megatron(path)) for path in paths]


def flat(lists):
    return [item for items in lists for item in items]


SOURCES, FORMATS = ["a.txt", "a.jsonl", "memory"], ["megatron", "llmc", "raw"]


@pytest.mark.parametrize(
    ("format", "source", "shard_tokens"),
    # Tiny shards make hundreds of files, so they get each format and each source just once.
    [*product(FORMATS, SOURCES, [1000, 10**8]), *zip(FORMATS, SOURCES, [40] * 3, strict=True)],
)
def test_shards_hold_every_document_in_order(format, source, shard_tokens, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    corpus = iter(DOCUMENTS) if source == "memory" else source
    manifest = write_shards(corpus, TOK, "out", format=format, shard_tokens=shard_tokens)
    shards = read("out")
    assert flat(shards) == flat(EXPECTED)
    assert [len(ids) for ids in shards] == [shard["tokens"] for shard in manifest["shards"]]
    assert max(map(len, shards)) <= shard_tokens
    assert manifest == json.loads(Path("out/manifest.json").read_bytes())
    assert manifest["documents"] == {"train": len(DOCUMENTS), "val": 0}
    assert not [name for name in os.listdir("out") if name.startswith(".")]
    for shard in manifest["shards"]:
        assert (
            hashlib.sha256(Path("out", shard["file"]).read_bytes()).hexdigest() == shard["sha256"]
        )
    if shard_tokens > max(map(len, EXPECTED)):
        assert all(ids[-1] == 256 for ids in shards)
        if format == "megatron":
            assert flat(map(shard_readers.megatron, sorted(Path("out").glob("*.bin")))) == EXPECTED


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["gpt2", r"\S+|\s+", NEEDS_REGEX])
@pytest.mark.parametrize("source", ["a.txt", "a.jsonl"])
def test_the_bytes_do_not_depend_on_workers_or_blocks(source, pattern, block_size):
    tok = Tokenizer(TOK.vocab, TOK.merges, TOK.special_tokens, pattern)
    options = {"shard_tokens": 700, "validation": 0.2, "format": "megatron"}
    write_shards(source, tok, "one", max_workers=1, **options)
    block_size(37)
    write_shards(source, tok, "three", max_workers=3, **options)
    assert contents("one") == contents("three")


def test_one_long_document_without_any_separator(block_size):
    block_size(500)
    Path("long.txt").write_bytes(python_sources()[0].encode())
    manifest = write_shards("long.txt", TOK, "out", shard_tokens=300)
    assert flat(read("out")) == [*TOK.encode(python_sources()[0]), 256]
    assert manifest["documents"]["train"] == 1
    with pytest.raises(DataError, match=r"split would be empty.*separator"):
        write_shards(iter(python_sources(1)), TOK, "split", validation=0.1)


@pytest.mark.parametrize("source", ["a.txt", "a.jsonl"])
def test_validation_takes_whole_documents_by_seed(source):
    def documents(seed, split):
        options = {"format": "megatron", "shard_tokens": 2000, "validation": 0.25, "seed": seed}
        write_shards(source, TOK, f"out{seed}", **options)
        return flat(map(shard_readers.megatron, sorted(Path(f"out{seed}").glob(f"{split}*.bin"))))

    assert sorted(documents(0, "train") + documents(0, "val")) == sorted(EXPECTED)
    assert 70 < len(documents(0, "val")) < 130
    assert documents(0, "val") != documents(1, "val")


@pytest.mark.parametrize("size", [4, 1000])
def test_special_tokens_in_a_document_are_text(size, block_size):
    block_size(size)
    text = f"some text{END}<s> and more of it"
    Path("b.txt").write_text(text)
    Path("b.jsonl").write_text(json.dumps({"text": text}))
    manifest = write_shards(Corpus(["b.txt", "b.jsonl", Corpus.from_texts([text])]), TOK, "out")
    expected = [[*TOK.encode(each, special="text"), 256] for each in (*text.split(END), text, text)]
    assert flat(read("out")) == flat(expected)
    assert size == 4 or manifest["special_tokens_as_text"] == 5  # A cut may divide such a token.


def test_the_end_token():
    write_shards(iter(["", "a", "", "b"]), TOK, "none", end_token=None, shard_tokens=1)
    write_shards(iter(["a", "b"]), TOK, "other", end_token="<s>")
    assert (read("none"), read("other")) == ([[97], [98]], [[97, 257, 98, 257]])
    with pytest.raises(ValueError, match=r"'</s>' is not among .*'<s>'"):
        write_shards("a.txt", TOK, "out", end_token="</s>")
    assert not os.path.exists("out")


@pytest.mark.parametrize(
    ("format", "end_id", "dtype"),
    [
        ("raw", 65_535, "uint16"),
        ("raw", 65_536, "uint32"),
        ("llmc", 70_000, "uint32"),
        ("megatron", 65_535, "uint16"),
        ("megatron", 65_536, "int32"),
    ],
)
def test_the_width_follows_the_largest_id(format, end_id, dtype):
    tok = Tokenizer(BYTES, [], {END: end_id})
    assert write_shards(iter(["ab"]), tok, "out", format=format)["dtype"] == dtype
    assert read("out") == [[97, 98, end_id]]
    assert ShardLoader("out", 1, 2)[0][1].tolist() == [[98, end_id]]


@pytest.mark.slow
def test_a_run_killed_at_random_moments_writes_the_same_bytes():
    TOK.save("tokenizer.json")
    Path("big.txt").write_bytes(END.join(python_sources()).encode())
    command = [sys.executable, "-m", "tokkit", "shard", "big.txt", "--format", "megatron", "-q"]
    command += ["--shard-tokens", "3000", "--validation", "0.3", "-o"]
    subprocess.run([*command, "whole"], check=True)
    rng, total = random.Random(0), len(os.listdir("whole"))
    os.mkdir("killed")
    for files in sorted(rng.sample(range(1, total // 2), 5)):
        with subprocess.Popen([*command, "killed"]) as job:
            while len(os.listdir("killed")) < files and job.poll() is None:
                time.sleep(0.001)
            time.sleep(rng.random() / 500)
            job.kill()
    assert "manifest.json" not in os.listdir("killed")
    first = min(Path("killed").glob("*.bin"))
    written = first.stat().st_mtime_ns
    subprocess.run([*command, "killed"], check=True)
    assert contents("killed") == contents("whole")
    assert first.stat().st_mtime_ns == written


@pytest.fixture
def disk_full_after(monkeypatch):
    def fill(files):
        left = iter(range(files))

        def fsync(_):
            if next(left, None) is None:
                raise OSError(28, "No space left on device")

        monkeypatch.setattr(os, "fsync", fsync)

    return fill


def test_a_full_disk_is_a_clear_error_and_can_be_resumed(cli, disk_full_after):
    TOK.save("tokenizer.json")
    command = "shard", "a.jsonl", "--shard-tokens", 1000, "-q", "-o"
    cli(*command, "whole")
    disk_full_after(8)
    done = cli(*command, "out")
    assert (done.code, done.err.count("\n")) == (1, 1)
    assert re.search(r"out.*: No space left on device", done.err)
    assert "run again" in done.err
    disk_full_after(1000)
    assert cli(*command, "out").code == 0
    assert contents("out") == contents("whole")


@pytest.mark.parametrize("finish", [False, True])
@pytest.mark.parametrize("source", ["file", "cleaned", "iterator"])
def test_only_the_same_job_resumes(source, finish, disk_full_after, block_size):
    block_size(1000)

    def run(folder="out", tok=TOK, suffix="", **options):
        if source == "iterator":
            corpus = (text + suffix for text in DOCUMENTS)
        else:
            corpus = Corpus(
                "a.jsonl", clean=(lambda t: t + suffix) if source == "cleaned" else None
            )
        return write_shards(corpus, tok, folder, **{"shard_tokens": 1000} | options)

    run("whole")
    if finish:
        run()
    else:
        disk_full_after(12)
        with pytest.raises(OSError, match="No space"):
            run()
        disk_full_after(1000)
    before = contents("out")
    with pytest.raises(DataError, match="the tokenizer changed"):
        run(tok=bpe.shrink(TOK, 499))
    with pytest.raises(DataError, match="shard_tokens changed"):
        run(shard_tokens=999)
    if source != "file":
        with pytest.raises(DataError, match="the inputs changed"):
            run(suffix="!")
    assert contents("out") == before

    if source == "file" or not finish:
        min(Path("out").glob("*.bin")).write_bytes(b"cut")
    run()
    assert contents("out") == contents("whole")
    if source == "file":
        os.utime("a.jsonl", (0, 0))
        with pytest.raises(DataError, match="the inputs changed"):
            run()


def test_resuming_writes_a_cut_index_again_and_keeps_the_rest():
    options = {"format": "megatron", "shard_tokens": 50}
    write_shards(Corpus("a.txt", fraction=0.1, separator=END), TOK, "out", **options)
    before, (first, *_, last) = contents("out"), sorted(Path("out").glob("*.idx"))
    written = last.stat().st_mtime_ns
    first.write_bytes(first.read_bytes()[:-1])
    write_shards(Corpus("a.txt", fraction=0.1, separator=END), TOK, "out", **options)
    assert (contents("out"), last.stat().st_mtime_ns) == (before, written)


def test_a_cleaner_that_changes_only_a_late_document_is_noticed():
    def run(word):
        corpus = Corpus("a.jsonl", clean=lambda text: word if text == DOCUMENTS[-1] else text)
        write_shards(corpus, TOK, "out", shard_tokens=1000)

    run("one")
    with pytest.raises(DataError, match="the inputs changed"):
        run("two")
    min(Path("out").glob("*.bin")).unlink()
    with pytest.raises(DataError, match="damaged shard"):
        run("two")


def test_an_errors_advice_can_be_followed_in_the_same_folder():
    with open("a.jsonl", "a") as file:
        file.write("{}\n")
    for options in {"text_key": "body"}, {}:
        with pytest.raises(DataError, match="has no key"):
            write_shards(Corpus("a.jsonl", **options), TOK, "out", shard_tokens=1000)
    with pytest.warns(UserWarning, match="skipped 1 bad"):
        write_shards(Corpus("a.jsonl", on_bad="skip"), TOK, "out", shard_tokens=1000)
    assert flat(read("out")) == flat(EXPECTED)


def test_shards_inside_the_corpus_folder():
    assert write_shards(".", TOK, "out") == write_shards(".", TOK, "out")


def test_only_the_run_that_holds_a_folder_writes_there():
    folder = Folder.at("out")
    with folder.held() as first:
        first.write("kept", b"")
    with folder.held(), pytest.raises(DataError, match="not this run's"):
        first.write("late", b"")
    assert os.listdir("out") == ["kept"]


def test_other_peoples_files_are_left_alone():
    Path("manifest.json").write_text("{}")
    with pytest.raises(DataError, match="not tokkit's"):
        write_shards("a.txt", TOK, ".")
    os.remove("manifest.json")
    write_shards("a.txt", TOK, ".")
    assert {"a.txt", "a.jsonl"} < set(os.listdir())


@pytest.fixture
def numbers():
    """Shards in which each token is its own position."""
    tok = Tokenizer({n: chr(0x4E00 + n).encode() for n in range(1000)}, [], pattern=None)
    vocab = {text.decode(): n for n, text in tok.vocab.items()}
    Path("n.txt").write_bytes("".join(vocab).encode())
    options = {"end_token": None, "shard_tokens": 100, "special": "match"}
    write_shards("n.txt", Tokenizer(tok.vocab, [], vocab), "n", **options)
    return "n"


def starts(batches):
    return [int(first) for x, _ in batches for first in x[:, 0]]


def test_a_loader_deals_out_every_row_once_an_epoch(numbers):
    loaders = [ShardLoader(numbers, 4, 7, rank=rank, world_size=3) for rank in range(3)]
    epochs = [[list(loader) for loader in loaders] for _ in range(2)]
    for ranks in epochs:
        assert [len(batches) for batches in ranks] == [len(loaders[0])] * 3 == [999 // 7 // 12] * 3
        rows = starts(flat(ranks))
        assert len(set(rows)) == len(rows)
        assert set(rows) < set(range(0, 993, 7))
        for x, y in flat(ranks):
            assert (x == x[:, :1] + np.arange(7)).all()
            assert (y == x + 1).all()
            assert (x.shape, x.dtype) == ((4, 7), np.int64)
    assert starts(epochs[0][0]) != starts(epochs[1][0])
    assert starts(ShardLoader(numbers, 4, 7)) != starts(ShardLoader(numbers, 4, 7, seed=1))


@pytest.mark.parametrize("stop", [0, 5, 34])
def test_a_loader_resumes_from_its_state(numbers, stop):
    loader = ShardLoader(numbers, 4, 7)
    for step, _ in enumerate(loader):
        if step == stop:
            state = json.loads(json.dumps(loader.state_dict()))
            break
    resumed = ShardLoader(numbers, 4, 7)
    resumed.load_state_dict(state)
    unbroken = ShardLoader(numbers, 4, 7)
    expected = starts([*unbroken, *unbroken, *unbroken])[4 * (stop + 1) :]
    assert starts([*resumed, *resumed])[:100] == expected[:100]
    with pytest.raises(ValueError, match="saved with seq_len=7, not 8"):
        ShardLoader(numbers, 4, 8).load_state_dict(state)


def test_a_loader_is_a_dataset_that_pickles_without_its_tokens(numbers):
    loader = ShardLoader(numbers, 4, 7)
    size = len(pickle.dumps(loader))
    loader.set_epoch(3)
    by_index = starts(loader[index] for index in range(len(loader)))
    assert len(pickle.dumps(loader)) < size + 1500
    assert starts(pickle.loads(pickle.dumps(loader))) == by_index
    with pytest.raises(IndexError):
        loader[len(loader)]


def test_a_loader_among_several_processes_needs_its_rank(numbers, monkeypatch):
    with pytest.raises(ValueError, match="2 processes, and each would get the same batches"):
        ShardLoader(numbers, 4, 7, world_size=2)
    monkeypatch.setenv("WORLD_SIZE", "2")
    for partly in {}, {"rank": 0}:
        with pytest.raises(ValueError, match=r"rank=int\(.*RANK.*world_size=int\(.*WORLD_SIZE"):
            ShardLoader(numbers, 4, 7, **partly)
    assert len(ShardLoader(numbers, 4, 7, rank=0, world_size=1)) == 35
    assert len(ShardLoader(numbers, 4, 7, rank=1, world_size=2)) == 17


@pytest.mark.parametrize("seq_len", [7, 5000])
def test_validation_serves_every_target_by_default(seq_len):
    write_shards("a.jsonl", TOK, "out", validation=0.2)
    targets = [id for _, y in ShardLoader("out", 8, seq_len, split="val") for id in y[y != -100]]
    assert sorted(targets) == sorted(flat(read("out", "val"))[1:])


def test_a_loader_refuses_what_it_cannot_serve(numbers):
    with pytest.raises(ValueError, match="the val split has 0 tokens"):
        ShardLoader(numbers, 1, 1, split="val")
    with pytest.raises(ValueError, match="less than world_size"):
        ShardLoader(numbers, 1, 1, rank=1)
    with pytest.raises(DataError, match=r"no manifest\.json"):
        ShardLoader(".", 1, 1)
    min(Path(numbers).glob("*.bin")).write_bytes(b"cut")
    with pytest.raises(DataError, match="not of the size in the manifest"):
        ShardLoader(numbers, 1, 1)


@given(st.integers(1, 3000), st.text(max_size=3))
def test_the_shuffle_is_a_permutation(size, key):
    assert sorted(permutation(key, size, np.arange(size))) == list(range(size))
