"""Tables and batches in memory, and keys that name several fields or nested ones."""

import csv
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
import reference
from corpus_files import DOCUMENTS, put
from samples import BYTES

import tokkit
from tokkit import Corpus, DataError


def dataset(columns):
    return pytest.importorskip("datasets").Dataset.from_dict(columns)


TABLES = {
    "pandas": pd.DataFrame,
    "polars": lambda columns: pytest.importorskip("polars").DataFrame(columns),
    "table": pa.table,
    "batch": pa.RecordBatch.from_pydict,
    "dataset": dataset,
    "numpy dataset": lambda columns: dataset(columns).with_format("numpy"),
    "iterable": lambda columns: dataset(columns).to_iterable_dataset(),
}
EACH_TABLE = pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)


def stored(name, save):
    def make(columns):
        save(pa.table(columns), name)
        return name

    return make


FILES = {
    "parquet": stored("a.parquet", pq.write_table),
    "feather": stored("a.feather", pyarrow.feather.write_feather),
    "jsonl": stored(
        "a.jsonl", lambda t, name: put(name, "\n".join(map(json.dumps, t.to_pylist())))
    ),
    "json": stored("a.json", lambda table, name: put(name, json.dumps(table.to_pylist()))),
}
EACH_SOURCE = pytest.mark.parametrize("make", (TABLES | FILES).values(), ids=TABLES | FILES)


@EACH_TABLE
def test_a_table_goes_wherever_a_corpus_does(make):
    documents = [text.replace("\0", "") for text in DOCUMENTS] * 2  # numpy drops a final NUL.
    table = make({"id": list(range(len(documents))), "text": documents})
    assert list(Corpus(table)) == list(Corpus.from_texts(table)) == documents
    assert list(Corpus([table, table], skip_first=397)) == documents[-1:] * 2
    assert dict(tokkit.count_words(table)) == reference.count_words(documents)
    tok = tokkit.Tokenizer(BYTES, [])
    manifest = tokkit.data.write_shards(table, tok, "out", end_token=None)
    assert manifest["tokens"]["train"] == len("".join(documents).encode())
    splitter = tokkit.data.TextSplitter(tokenizer=tok)
    rows = [
        [x.tolist() for x, _ in tokkit.data.batch_sampler(each, splitter)]
        for each in (table, documents)
    ]
    assert rows[0] == rows[1]
    with pytest.raises(TypeError, match="give its column"):
        tok.encode_batch(table)


@EACH_SOURCE
def test_several_keys_and_nested_ones(make):
    meta = [{"body": "b", "c": "nested", "d": {"e": "deep"}}]
    source = make({"title": ["a"], "meta": meta, "meta.c": ["own"]})
    keys = ["title", "meta.body", "meta.c", "meta.d.e"]
    assert list(Corpus(source, text_key=keys)) == ["a\n\nb\n\nown\n\ndeep"]
    assert list(Corpus(source, text_key="meta.body")) == ["b"]
    for key in "text", "meta.none", "title.x", "meta":
        with pytest.raises(DataError, match=rf"'{key}'.*its (keys|columns): .*text_key="):
            list(Corpus(source, text_key=key))


@EACH_SOURCE
def test_a_missing_value(make):
    source = make({"text": ["a", None, "c"]})
    with pytest.raises(DataError, match="has null under 'text'"):
        list(Corpus(source))
    with pytest.warns(UserWarning, match="skipped 1 bad record"):
        assert list(Corpus(source, on_bad="skip")) == ["a", "c"]


def test_batches():
    columns = {"id": [1, 2], "text": ["a", "b"]}
    batches = [
        ["a", "b"],
        {"text": ("a", "b")},
        np.array(["a", "b"]),
        pa.array(["a", "b"]),
        columns,
    ]
    batches += [pd.Series(["a", "b"]), pd.DataFrame(columns), pa.table(columns)]
    batches += [[{"text": "a"}, {"text": "b"}], "a", {"text": "b", "tags": ["x"]}]
    assert list(Corpus.from_texts(batches)) == ["a", "b"] * 10
    assert dict(tokkit.count_words(iter(batches))) == {b"a": 10, b"b": 10}
    assert dict(tokkit.count_words(pa.chunked_array([["a"], ["a"]]))) == {b"a": 2}


def test_rows_are_never_taken_for_batches():
    frame = pd.DataFrame({"id": ["1", "2"], "text": ["a", "b"]})
    for rows in frame.itertuples(), (row for _, row in frame.iterrows()):
        assert list(Corpus.from_texts(rows)) == ["a", "b"]
    for rows in frame.values, csv.reader(["1,a"]), {"1": "a"}.items(), frame.iterrows():
        with pytest.raises((TypeError, DataError), match="each row as a dict"):
            list(Corpus.from_texts(rows))
    with pytest.raises(DataError, match="text_key needs a record"):
        list(Corpus.from_texts([["1", "a"]], text_key="text"))
    with pytest.raises(TypeError, match="from_texts"):
        Corpus(frame["text"])


def test_a_wrong_nested_key_is_told_the_keys_inside():
    with pytest.raises(DataError, match=r"its keys: 'id', 'meta\.body'"):
        list(Corpus.from_texts([{"id": 1, "meta": {"body": "a"}}], text_key="meta.bdy"))


def test_a_batch_to_encode_keeps_one_row_for_each_item():
    with pytest.raises(DataError, match="of type list"):
        tokkit.Tokenizer(BYTES, []).encode_batch([["a", "b"]])


def test_a_dict_of_tables_asks_for_a_choice():
    for use in Corpus, Corpus.from_texts, tokkit.count_words:
        with pytest.raises(TypeError, match=r"choose one.*'train'"):
            use({"train": pa.table({"text": ["a"]})})


def test_the_flag_can_be_repeated(cli):
    put("a.jsonl", '{"title": "a", "body": "b"}')
    cli("count", "a.jsonl", "--text-key", "title", "--text-key", "body", "-o", "w.counts")
    assert dict(tokkit.WordCounts.load("w.counts")) == {b"a": 1, b"\n": 2, b"b": 1}
