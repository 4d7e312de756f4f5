"""A few inputs for each fuzz target, to keep it working; and faults of the kinds they seek."""

import importlib
import random
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tokkit import Corpus, DataError
from tokkit._kernels.common.trie import Trie
from tokkit._kernels.unigram.lattice import Lattice
from tokkit._kernels.unigram.substring_finder import Text
from tokkit.data import ShardLoader

ROOT = Path(__file__).parents[1]
SHARDS = ROOT / "tests/stored/shards-v1"


@pytest.mark.skipif(not (ROOT / "fuzz").exists(), reason="needs a checkout")
@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("name", "runs"),
    [
        ("loaders", 150),
        ("splitters", 15),
        ("patterns", 40),
        pytest.param("kernels", 100, marks=pytest.mark.sanitized),
    ],
)
def test_a_target_finds_nothing(name, runs, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    target, rng = importlib.import_module(f"fuzz.{name}"), random.Random(0)
    for _ in range(runs):
        target.check(target.Choices(rng.randbytes(30)))


def test_an_encoding_that_spells_a_lone_surrogate(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"a+2AA-b")
    assert list(Corpus(tmp_path / "a.txt", encoding="utf-7")) == ["a\ufffdb"]


def test_a_manifest_of_an_unknown_format(tmp_path):
    manifest = shutil.copytree(SHARDS, tmp_path / "shards") / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"raw"', '"war"'))
    with pytest.raises(DataError, match=r"manifest\.json is damaged.*format"):
        ShardLoader(manifest.parent, 2, 3)


def test_a_state_that_is_no_dict():
    with pytest.raises(TypeError, match="state must be a dict"):
        ShardLoader(SHARDS, 2, 3).load_state_dict("state.json")


def test_parquet_with_two_columns_of_one_name(tmp_path):
    pq.write_table(pa.table([["a"], ["b"]], ["text", "text"]), tmp_path / "a.parquet")
    with pytest.raises(DataError, match="several columns named 'text'"):
        list(Corpus(tmp_path / "a.parquet"))


def test_parquet_with_a_wrong_checksum(tmp_path):
    path = tmp_path / "a.parquet"
    pq.write_table(
        pa.table({"text": ["right"]}), path, compression="none", write_page_checksum=True
    )
    path.write_bytes(path.read_bytes().replace(b"right", b"wrong"))
    with pytest.raises(DataError, match=r"a\.parquet is cut off, damaged"):
        list(Corpus(path))


def test_parquet_with_fewer_rows_than_it_says(tmp_path):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"text": ["a"] * 50}), path)
    path.write_bytes(path.read_bytes().replace(b"\x16\x64", b"\x16\x66"))  # 50 and 51, in Thrift
    with pytest.raises(DataError, match=r"a\.parquet is cut off, damaged"):
        list(Corpus(path))


@pytest.mark.parametrize("count", [-1, 2**62])
def test_counts_whose_sums_would_overflow(count):
    words = np.frombuffer(b"aa", np.uint8), np.array([0, 2]), np.array([count])
    with pytest.raises(ValueError, match="62 bits"):
        Text(*words)
    with pytest.raises(ValueError, match="62 bits"):
        Lattice(Trie([b"a"]), np.ones(1), 1.0).add_expected(*words, np.zeros(1, np.int64))
