"""Where shards end, against a naive oracle that sees every document whole."""

import hashlib
import os
import random
from itertools import compress, count, groupby, islice

import numpy as np
import pytest
import shard_readers

from tokkit.data._folder import Folder
from tokkit.data._manifest import Job
from tokkit.data._write.shard_writer import write_unit

END = None  # marks the end of a document in a list of ids


@pytest.fixture(autouse=True)
def no_fsync(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)


def job_of(format, capacity):
    return Job(3, format, "uint16", 1000, None, capacity, 0.0, 0, "", "")


def ids_of(items):
    return [item for item in items if item is not END]


def naive_shards(documents, capacity):
    """Each shard as a list of documents. Every document but an unfinished one ends with END."""
    shards = [[]]
    for document in documents:
        used = sum(len(ids_of(earlier)) for earlier in shards[-1])
        if used + len(ids_of(document)) > capacity:
            shards.append([])
        while len(ids_of(document)) > capacity:
            shards[-1:] = [[document[:capacity]], []]
            document = document[capacity:]
        shards[-1].append(document)
    return [shard for shard in shards if any(map(ids_of, shard))]


def random_documents(rng, capacity):
    lengths = [0, 0, 1, 2, capacity - 1, capacity, capacity + 1, 2 * capacity, 3 * capacity + 1]
    ids = count()
    documents = [[*islice(ids, rng.choice(lengths)), END] for _ in range(rng.randrange(8))]
    unfinished = [*islice(ids, rng.choice(lengths))]
    return [*documents, unfinished] if unfinished and rng.random() < 0.3 else documents


def divided_at_random(rng, split, documents):
    items = [item for document in documents for item in document]
    while items:
        size = rng.choice([0, 1, 2, 5, 100])
        some, items = items[:size], items[size:]
        ends = [len(ids_of(some[:at])) for at, item in enumerate(some) if item is END]
        yield split, np.array(ids_of(some), np.uint16), np.array(ends, np.int64)


@pytest.mark.parametrize("validation", [0.0, 0.4])
@pytest.mark.parametrize("format", ["raw", "llmc", "megatron"])
def test_shards_end_where_the_oracle_says(format, validation, tmp_path):
    rng = random.Random(1)
    for unit in range(100):
        capacity = rng.choice([1, 2, 3, 7])
        documents = random_documents(rng, capacity)
        splits = ["val" if rng.random() < validation else "train" for _ in documents]
        divided, expected = [], []
        for split, run in groupby(zip(splits, documents, strict=True), lambda each: each[0]):
            divided += divided_at_random(rng, split, [document for _, document in run])
        records = write_unit(job_of(format, capacity), Folder.at(tmp_path), unit, divided)

        for split in "train", "val":
            own = list(compress(documents, (each == split for each in splits)))
            shards = naive_shards(own, capacity)
            expected += [(f"{split}-{unit:08}-{n:06}.bin", shard) for n, shard in enumerate(shards)]

        for record, (name, shard) in zip(records, expected, strict=True):
            path, items = tmp_path / name, [item for document in shard for item in document]
            assert (record.file, record.tokens) == (name, len(ids_of(items)))
            assert record.documents == items.count(END)
            assert record.sha256 == hashlib.sha256(path.read_bytes()).hexdigest()
            if format == "megatron":
                assert shard_readers.megatron(path) == [ids_of(document) for document in shard]
            elif format == "llmc":
                assert shard_readers.llmc(path) == ids_of(items)
            else:
                assert shard_readers.raw(path, "<u2") == ids_of(items)


def test_a_failure_leaves_only_finished_shards(tmp_path):
    def failing():
        yield "train", np.arange(7, dtype=np.uint16), np.array([3, 6])
        raise OSError("the input broke off")

    with pytest.raises(OSError, match="broke off"):
        write_unit(job_of("raw", 4), Folder.at(tmp_path), 0, failing())
    assert sorted(os.listdir(tmp_path)) == [f"train-00000000-000000.{s}" for s in ("bin", "ends")]
