"""Sharding text without separators, and sharding when something goes wrong."""

import gzip
import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from corpus_files import put, tar, write
from samples import BYTES, END
from shard_readers import contents

from tokkit import Corpus, DataError, Tokenizer, WordCounts, count_words
from tokkit.data import ShardLoader, write_shards
from tokkit.data._write import text_files

TOK = Tokenizer(BYTES, [], [END, "<|im_end|>"])
STORED = Path(__file__).parent.parent / "stored"
LINES = [f"{n} {'é ' * random.Random(n).randrange(30)}\n" for n in range(20_000)]
TEXT = "".join(LINES)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def documents(folder, split):
    paths = sorted(Path(folder).glob(f"{split}*.bin"))
    ids = np.concatenate([np.fromfile(path, np.uint16) for path in paths])
    return TOK.decode(ids).split(END)[:-1]


@pytest.mark.parametrize(
    ("name", "pack"),
    [("input.txt", bytes), ("a.txt.gz", gzip.compress), ("a.tar", lambda data: tar({"a": data}))],
)
@pytest.mark.parametrize("head", [1 << 22, 1000], ids=["known size", "long"])
def test_a_tenth_of_a_text_without_separators_is_held_out(name, pack, head, monkeypatch):
    monkeypatch.setattr(text_files, "_HEAD", head)
    monkeypatch.setattr(text_files, "_LONGEST_RANGE", 5000)
    monkeypatch.setattr(text_files, "_LONG_FILE", 500_000)
    write_shards(put(name, pack(TEXT.encode())), TOK, "out", validation=0.1)
    train, val = documents("out", "train"), documents("out", "val")
    assert 0.09 < len("".join(val)) / len(TEXT) < 0.11
    assert "".join(a + b for a, b in zip(train, [*val, ""][: len(train)], strict=True)) == TEXT
    assert all(text.endswith("\n") for text in train + val)


@pytest.mark.slow
@pytest.mark.parametrize("text", [TEXT[:30_000], TEXT[:30_000].replace("\n", "é")], ids=["a", "b"])
@pytest.mark.parametrize("validation", [0.02, 0.5, 0.97])
def test_the_held_out_ranges_do_not_depend_on_blocks(text, validation, block_size, monkeypatch):
    monkeypatch.setattr(text_files, "_LONGEST_RANGE", 300)
    monkeypatch.setattr(text_files, "_REACH", 40)
    options = {"validation": validation, "shard_tokens": 9000, "format": "megatron"}
    manifest = write_shards(put("a.txt", text), TOK, "large", **options)
    tokens, count = manifest["tokens"], manifest["documents"]
    assert sum(tokens.values()) - sum(count.values()) == len(text.encode())
    assert (tokens["val"] - count["val"]) / len(text.encode()) == pytest.approx(
        validation, abs=0.02
    )
    block_size(23)
    write_shards("a.txt", TOK, "small", max_workers=3, **options)
    assert contents("small") == contents("large")


def test_no_held_out_range_cuts_a_special_token(block_size, monkeypatch):
    monkeypatch.setattr(text_files, "_LONGEST_RANGE", 300)
    write_shards(put("a.txt", "a<|im_end|><" * 2000), TOK, "large", validation=0.1, special="match")
    texts = documents("large", "train") + documents("large", "val")
    assert len(texts) > 10 and sum(text.count("<|im_end|>") for text in texts) == 2000
    block_size(23)
    write_shards("a.txt", TOK, "small", validation=0.1, special="match")
    assert contents("small") == contents("large")


def test_each_of_many_compressed_files_is_held_out_whole():
    files = {f"{n}.txt": "".join(LINES[200 * n : 200 * n + 200]).encode() for n in range(100)}
    for name, data in files.items():
        put(f"books/{name}.gz", gzip.compress(data))
    for source in "books", put("a.tgz", gzip.compress(tar(files))):
        manifest = write_shards(source, TOK, f"{source}-out", validation=0.1)
        assert sum(manifest["documents"].values()) == 100


def test_each_of_many_files_is_held_out_whole():
    texts = ["".join(LINES[start : start + 200]) for start in range(0, 20_000, 200)]
    for number, text in enumerate(texts):
        put(f"books/{number}.txt", text)
    write_shards("books", TOK, "out", validation=0.2)
    assert sorted(documents("out", "train") + documents("out", "val")) == sorted(texts)


def test_a_sample_takes_the_stretches_that_training_takes():
    corpus = Corpus(put("input.txt", TEXT), fraction=0.5)
    write_shards(corpus, TOK, "out")
    assert documents("out", "train") == list(corpus)
    assert 0.25 < len("".join(corpus)) / len(TEXT) < 0.75


def test_a_rendered_chat(cli):
    TOK.save("tokenizer.json")
    write("a.jsonl", ["hi<|im_end|>"] * 3)
    assert "--on-special match" in cli("shard", "a.jsonl", "-o", "ids").err
    assert "special" not in cli("shard", "a.jsonl", "-o", "ids", "--on-special", "match").err
    assert np.fromfile("ids/train-00000000-000000.bin", "u2").tolist() == [104, 105, 257, 256] * 3
    assert "special changed" in cli("shard", "a.jsonl", "-o", "ids").err
    assert "in 'hi<|im_end|>'" in cli("shard", "a.jsonl", "--on-special", "raise").err


def test_shards_that_are_too_short_for_llm_c():
    with pytest.warns(UserWarning, match=r"only 4 tokens.*batch size of at most 3 tokens"):
        write_shards(iter(["abc"]), TOK, "out", format="llmc")


def test_an_input_that_grows_after_it_was_read():
    def grow(text):
        put("a.txt", "one more")
        return text

    corpus = Corpus([put("a.txt", "one"), Corpus.from_texts(["two"], clean=grow)])
    with pytest.raises(DataError, match=r"a\.txt had 3 bytes"):
        write_shards(corpus, TOK, "out")
    assert not Path("out/manifest.json").exists()


def test_a_changed_input_is_named_on_resuming():
    for name in "a", "b", "c":
        put(f"in/{name}.txt", name)
    write_shards("in", TOK, "out")
    put("in/b.txt", "longer")
    with pytest.raises(DataError, match=r"inputs changed \(in.b\.txt is new, or has another size"):
        write_shards("in", TOK, "out")


def with_one_digit_changed(data, end=None):
    for digit in re.finditer(rb"\d", data[:end]):
        for new in b"1", b"7":
            if digit[0] != new:
                yield data[: digit.start()] + new + data[digit.end() :]


def test_no_digit_of_a_manifest_can_change_unseen():
    write_shards(put("a.txt", "one two three"), TOK, "out", shard_tokens=5)
    for damaged in with_one_digit_changed(Path("out/manifest.json").read_bytes()):
        put("out/manifest.json", damaged)
        before = contents("out")
        for use in (
            lambda: write_shards("a.txt", TOK, "out", shard_tokens=5),
            lambda: ShardLoader("out", 1, 1),
        ):
            with pytest.raises(DataError, match=r"manifest\.json"):
                use()
        assert contents("out") == before


def test_a_manifest_may_be_saved_with_other_spacing():
    manifest = write_shards(iter(["abc"]), TOK, "out")
    put("out/manifest.json", json.dumps(manifest, indent=4).replace("\n", "\r\n"))
    assert write_shards(iter(["abc"]), TOK, "out") == manifest


def test_a_separator_that_comes_only_after_a_long_first_document(monkeypatch):
    monkeypatch.setattr(text_files, "_HEAD", 1000)
    with pytest.raises(DataError, match=r"not in its first 1,000 bytes.*--separator"):
        write_shards(put("a.txt", f"{TEXT}{END}more"), TOK, "out", validation=0.1)


def test_no_digit_of_a_counts_file_can_change_unseen():
    count_words(iter(["a 12"]), pattern="cl100k", special_tokens=["<0>"]).save("w.counts")
    data = Path("w.counts").read_bytes()
    for damaged in with_one_digit_changed(data, data.index(b"}\n")):
        with pytest.raises(DataError, match=r"w\.counts"):
            WordCounts.load(put("w.counts", damaged))


@pytest.mark.parametrize("folder", ["data/sub/../out", "link/out"])
def test_the_output_folder_may_be_spelt_in_any_way(folder):
    write("data/sub/a.jsonl", ["one", "two"])
    put("data/README.md", "About")
    os.symlink("data", "link")
    first = write_shards("data", TOK, folder, shard_tokens=2)
    assert write_shards("data", TOK, folder, shard_tokens=2) == first
    assert list(Corpus("data")) == ["one", "two"]


@pytest.mark.parametrize("folder", ["out", "memory://busy"])
def test_a_second_job_is_refused_and_the_first_finishes(folder, block_size):
    block_size(10)

    def texts():
        yield from ["a first document"] * 50
        with pytest.raises(DataError, match="another job"):
            write_shards(iter(["b"]), TOK, folder, seed=1)
        yield "the last"

    manifest = write_shards(texts(), TOK, folder, shard_tokens=40, max_workers=1)
    assert manifest["documents"]["train"] == 51


@pytest.mark.skipif(sys.platform == "win32", reason="needs setrlimit")
def test_many_loaders_over_many_shards_keep_few_files_open(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    write_shards(iter(["abcdefgh" * 1500]), TOK, "out", shard_tokens=8, end_token=None)
    script = """if True:
        import resource, tokkit.data
        from tokkit.data import ShardLoader
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        loaders = [ShardLoader("out", 10, 8) for _ in range(5)]
        print({bytes(row) for loader in loaders for x, _ in loader for row in x.tolist()})
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("{b'abcdefgh'}\n", "")
