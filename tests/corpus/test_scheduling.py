"""Large jobs on many cores run on processes, with the same result."""

import gzip
import json
import sys
from pathlib import Path

import pytest
import reference
from samples import BYTES, END, NEEDS_REGEX, random_document
from shard_readers import contents

from tokkit import Corpus, DataError, Tokenizer, count_words
from tokkit._corpus import scheduling
from tokkit._counts.counting import WordCounter
from tokkit._runtime.workers import Workers
from tokkit.data import write_shards
from tokkit.data._write import run

DOCUMENTS = [random_document(seed, seed % 60) for seed in range(1, 400)]


@pytest.fixture(autouse=True)
def small_is_large(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "_is_gil_enabled", lambda: True, raising=False)
    monkeypatch.setattr(scheduling, "MAX_THREADS", 1)
    monkeypatch.setattr(scheduling, "MAX_THREADS_WITH_PARSER", 1)
    monkeypatch.setattr(scheduling, "MIN_BYTES_FOR_PROCESSES", 1000)
    Path("a.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in DOCUMENTS))


def test_counts(block_size, monkeypatch):
    block_size(200)
    monkeypatch.delattr(WordCounter, "on_threads")
    assert count_words("a.jsonl", max_workers=2) == reference.count_words(DOCUMENTS)


def test_shards(monkeypatch):
    tok = Tokenizer(BYTES, [], [END])
    write_shards("a.jsonl", tok, "one", shard_tokens=500, max_workers=1)
    monkeypatch.delattr(run.Run, "_write_here")
    write_shards("a.jsonl", tok, "two", shard_tokens=500, max_workers=2)
    assert contents("one") == contents("two")


def test_what_processes_could_not_share_stays_on_threads():
    Path("a.txt").write_text("short")
    Path("a.jsonl.gz").write_bytes(gzip.compress(Path("a.jsonl").read_bytes()))
    for corpus in [
        Corpus("a.txt"),
        Corpus("a.jsonl.gz"),
        Corpus("a.jsonl", clean=str.strip),
        Corpus.from_texts(DOCUMENTS),
    ]:
        assert scheduling._processes_if_large(corpus, Workers(2)) == Workers(2)
    assert scheduling._processes_if_large(Corpus(["a.jsonl.gz", "a.jsonl"]), Workers(2)).independent


def test_a_parser_goes_to_processes_on_fewer_cores_than_plain_text(monkeypatch):
    monkeypatch.setattr(scheduling, "MAX_THREADS", 4)
    Path("a.txt").write_text("word " * 1000)
    for path, most in ("a.jsonl", 1), ("a.txt", 4):
        assert not scheduling._processes_if_large(Corpus(path), Workers(most)).processes
        assert scheduling._processes_if_large(Corpus(path), Workers(most + 1)).processes


def test_without_a_gil_the_workers_stay_threads(monkeypatch):
    monkeypatch.setattr(sys, "_is_gil_enabled", lambda: False)
    monkeypatch.delattr(WordCounter, "on_processes")
    for pattern in "gpt2", NEEDS_REGEX:
        counts = count_words("a.jsonl", pattern=pattern, max_workers=2)
        assert counts == reference.count_words(DOCUMENTS, pattern)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_descriptor_is_the_same_file_in_every_process(block_size):
    block_size(200)
    with open("a.jsonl", "rb") as file:
        corpus = Corpus(f"/dev/fd/{file.fileno()}", format="jsonl")
        assert count_words(corpus, max_workers=2) == reference.count_words(DOCUMENTS)


def test_a_file_that_is_shorter_where_it_is_read_is_an_error():
    corpus = Corpus("a.jsonl")
    Path("a.jsonl").write_text('{"text": "a"}\n')
    with pytest.raises(DataError, match=r"a\.jsonl had .* and has 14 where"):
        count_words(corpus, max_workers=1)
