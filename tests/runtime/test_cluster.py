"""A real Dask scheduler with two worker processes, and a real S3 server, all on loopback."""

import gzip
import json
import os
import signal
import time
from pathlib import Path

import pytest
import servers
from samples import END, NEEDS_REGEX, python_sources
from shard_readers import contents

from tokkit import Corpus, DataError, Tokenizer, bpe, count_words, unigram
from tokkit.data import ShardLoader, write_shards

pytestmark = pytest.mark.slow

DOCUMENTS = python_sources(20)
TOK = bpe.train(iter(DOCUMENTS[:3]), 500, special_tokens=[END])


@pytest.fixture(scope="module")
def cluster():
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 100}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
        Client(local) as client,
    ):
        yield client


@pytest.fixture
def client(cluster, block_size):
    block_size(5000)  # for many tasks
    cluster.wait_for_workers(2, timeout=60)
    return cluster


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = "".join(json.dumps({"text": text}) + "\n" for text in DOCUMENTS).encode()
    os.mkdir("in")
    Path("in/a.txt").write_bytes(END.join(DOCUMENTS).encode())
    Path("in/b.jsonl").write_bytes(lines)
    Path("in/c.jsonl.gz").write_bytes(gzip.compress(lines, 1))


@pytest.mark.parametrize("pattern", ["gpt2", r"\S+|\s+", NEEDS_REGEX])
def test_counts_are_those_of_a_local_run(client, pattern):
    options, seen = {"pattern": pattern, "special_tokens": [END]}, []
    count_words("in", max_workers=1, **options).save("local.counts")
    count_words("in", client=client, progress=seen.append, **options).save("cluster.counts")
    assert Path("cluster.counts").read_bytes() == Path("local.counts").read_bytes()
    assert (seen[-1].percent, seen[-1].documents, seen[-1].workers) == (100, 41, 2)
    assert any(0 < progress.percent < 100 for progress in seen)


def test_both_trainers(client):
    corpus = Corpus.from_texts(DOCUMENTS[:6])
    for train in bpe.train, unigram.train:
        assert train(corpus, 600, client=client)._model == train(corpus, 600)._model


def test_shards_are_those_of_a_local_run(client):
    options = {"format": "megatron", "shard_tokens": 25_000, "validation": 0.1}
    write_shards("in", TOK, "local", **options)
    write_shards("in", TOK, "cluster", client=client, **options)
    assert contents("cluster") == contents("local")


def test_the_client_opens_no_input_once_the_files_are_found(client, monkeypatch):
    corpus = Corpus("in")
    monkeypatch.setattr("tokkit._corpus.files.File.open", lambda file: pytest.fail(file.path))
    assert count_words(corpus, client=client)
    assert write_shards(corpus, TOK, "out", client=client, shard_tokens=20_000)["shards"]


def test_bad_input_is_the_same_error(client):
    with open("in/b.jsonl", "a") as file:
        file.write('{"body": "x"}\n')
    for run in count_words, lambda *a, **k: write_shards(*a, TOK, "out", **k):
        with pytest.raises(DataError, match="line 21") as local:
            run("in")
        with pytest.raises(DataError) as remote:
            run("in", client=client)
        assert str(remote.value) == str(local.value)


def test_a_folder_that_the_workers_do_not_share(client):
    with pytest.raises(DataError, match="doesn't share the folder"):
        write_shards("in", TOK, "memory://unshared", client=client)


def test_the_commands_take_a_scheduler(client, cli):
    scheduler = "--scheduler", client.scheduler.address, "-q"
    assert cli("train", "in", "--special", END, *scheduler).code == 0
    assert (
        Tokenizer.load("tokenizer.json").vocab == bpe.train("in", 2048, special_tokens=[END]).vocab
    )
    assert cli("unigram", "train", "in/a.txt", "-o", "unigram.json", *scheduler).code == 0
    assert cli("count", "in", *scheduler).code == cli("shard", "in", *scheduler).code == 0


@pytest.fixture
def bucket(monkeypatch):
    with servers.s3(monkeypatch) as server:
        yield server.system


def test_s3(client, bucket):
    def configure(settings):
        import fsspec

        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        fsspec.config.conf["s3"] = settings

    client.run(configure, bucket.storage_options)
    bucket.put("in", "bucket/in", recursive=True)
    options = {"format": "llmc", "shard_tokens": 100_000}
    local = write_shards("in", TOK, "local", **options)
    for name, where in ("here", {}), ("there", {"client": client}):
        remote = write_shards("s3://bucket/in", TOK, f"s3://bucket/{name}", **options, **where)
        assert remote["shards"] == local["shards"]
        bucket.invalidate_cache()
        stored = {path.rpartition("/")[2]: bucket.cat(path) for path in bucket.ls(f"bucket/{name}")}
        assert stored | {"manifest.json": b""} == contents("local") | {"manifest.json": b""}
    for ours, theirs in zip(
        *(ShardLoader(at, 4, 64)[3] for at in ("local", "s3://bucket/there")), strict=True
    ):
        assert (ours == theirs).all()


# Last, since with distributed 2024.8 the cluster can stay a worker short afterwards.
@pytest.mark.parametrize("job", ["counts", "shards"])
def test_a_worker_killed_in_mid_job(client, job):
    victim = next(iter(client.run(os.getpid).values()))
    killed = []

    def kill(progress):
        if progress.done and not (killed or progress.finished):
            killed.append(os.kill(victim, getattr(signal, "SIGKILL", signal.SIGTERM)))

    corpus = Corpus("in", separator=END, clean=lambda text: time.sleep(0.01) or text)
    for name, options in ("local", {}), ("cluster", {"client": client, "progress": kill}):
        if job == "counts":
            count_words(corpus, **options).save(f"{name}/words.counts")
        else:
            write_shards(corpus, TOK, name, shard_tokens=20_000, **options)
    assert killed
    assert contents("cluster") == contents("local")
