"""What is past a limit is refused before it takes much memory or time. See docs/limits.md."""

import ast
import base64
import bz2
import ctypes
import gzip
import itertools
import json
import lzma
import multiprocessing
import os
import re
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from samples import NEEDS_MALLOC

from tokkit import Corpus, Tokenizer, WordCounts, bpe, count_words, unigram
from tokkit._counts.counts_file import SIGNATURE
from tokkit._counts.words import Words
from tokkit._model import TextPipeline
from tokkit._runtime import limits
from tokkit.bpe._word_array import EncodedWords, WordArrayBuilder
from tokkit.data import ShardLoader

if sys.platform != "linux":
    pytest.skip("needs RLIMIT_AS and /proc", allow_module_level=True)

from capped import MB, cap

TESTS = Path(__file__).parent
COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def outcome(call, *args, megabytes=200, seconds=5, **options):
    """The result or the error as a string, from a fork that is killed if it takes too long."""
    context = multiprocessing.get_context("fork")
    said = context.SimpleQueue()

    def child():
        with cap(megabytes, seconds):
            try:
                said.put(repr(call(*args, **options))[:1000])
            except Exception as error:
                said.put(f"{type(error).__name__}: {error}"[:1000])

    process = context.Process(target=child)
    process.start()
    process.join()
    assert process.exitcode == 0
    return said.get()


def in_a_fresh_process(expression, **variables):
    code = f"import sys; sys.path.append({str(TESTS)!r}); import capped; print(capped.{expression})"
    # Dask sets malloc's variables in the process that starts a cluster.
    inherited = {name: value for name, value in os.environ.items() if "MALLOC_" not in name}
    command = [sys.executable, "-X", "faulthandler", "-c", code]
    done = subprocess.run(command, capture_output=True, text=True, env=inherited | variables)
    assert done.returncode == 0, done.stderr
    return ast.literal_eval(done.stdout)


def pairs_file(**changes):
    vocab = {byte: chr(byte) for byte in range(256)}
    Path("t.json").write_text(json.dumps({"merges": {}, "vocab": vocab} | changes))
    return "t.json"


def read(path):
    return list(Corpus(path))


def test_more_distinct_bytes_than_int32_can_index():
    offsets, ones = np.arange(2049) * MB, np.ones(2048, np.int64)
    words = Words(np.broadcast_to(np.uint8(97), 2**31), offsets, ones)  # which take no memory
    counts = WordCounts._of(words, TextPipeline(None))
    said = outcome(bpe.train, counts, 300, pattern=None, max_memory="1TB")
    assert "2,147 MB (the most on any machine: 1,879 MB)" in said
    said = outcome(WordArrayBuilder(EncodedWords(*words)).arrays)
    assert "OverflowError: the distinct words need" in said


@pytest.mark.parametrize("train", [bpe.train, unigram.train])
def test_too_large_a_vocabulary(train):
    assert "at most 16,777,216" in outcome(train, itertools.repeat("a"), 2**24 + 1)


def test_too_large_an_id():
    said = outcome(Tokenizer.load, pairs_file(special_tokens={"<|e|>": 2**24}))
    assert "t.json: the id 16777216 is not between 0 and 16,777,215" in said


def test_too_large_a_tokenizer_file():
    with open("t.json", "wb") as file:
        file.truncate(1 << 33)
    assert "at most 268,435,456 bytes" in outcome(Tokenizer.load, "t.json", megabytes=400)


def test_merges_that_double_a_token():
    """Every format spells its tokens out, so none can be longer than the file."""
    path = pairs_file(merges={f"{token},{token}": token + 1 for token in range(255, 320)})
    assert "t.json: the tokens 255 and 255 don't spell 256" in outcome(Tokenizer.load, path)


def test_one_long_merge_in_many_spellings():
    merges = {" " * a + "0," + " " * b + "0": 1 for a in range(40) for b in range(40)}
    path = pairs_file(vocab={0: "a" * MB, 1: "aa" * MB}, merges=merges)
    assert "t.json: a pair of ids is listed twice" in outcome(Tokenizer.load, path)


def test_a_rank_file_of_long_tokens():
    tokens = [b"a" * length for length in [*(2**n for n in range(12)), *range(4050, 4097)]]
    lines = (b"%s %d\n" % (base64.b64encode(token), rank) for rank, token in enumerate(tokens))
    Path("t.tiktoken").write_bytes(b"".join(lines))
    assert "59 tokens" in outcome(Tokenizer.load, "t.tiktoken", pattern=None, special_tokens=[])


def test_too_long_a_token_in_a_rank_file():
    lines = (b"%s %d\n" % (base64.b64encode(b"a" * rank), rank) for rank in range(1, 4098))
    Path("t.tiktoken").write_bytes(b"".join(lines))
    said = outcome(Tokenizer.load, "t.tiktoken", pattern=None, special_tokens=[])
    assert "the token 4097 is over 4,096 bytes long" in said


@pytest.mark.parametrize(
    "pattern", ["[" + r"\x41" * 50, "[" * 100_000, r"\p{" * 100_000], ids=range(3)
)
def test_a_pattern_that_is_never_closed(pattern):
    document = json.loads((TESTS / "stored/bpe-v1.json").read_bytes())
    steps = [{"type": "Split", "pattern": {"Regex": pattern}}, document["pre_tokenizer"]]
    document["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps}
    Path("t.json").write_text(json.dumps(document))
    assert "t.json: the pattern uses" in outcome(Tokenizer.load, "t.json")


@pytest.mark.parametrize("pattern", ["a{1000000000}", "(?:" * 30 + "a" + ")+" * 30], ids=range(2))
def test_a_pattern_whose_repeats_would_be_written_out(pattern):
    said = outcome(Tokenizer.load, pairs_file(pattern=pattern))
    assert re.match("DataError: .*t.json.* over 262,144 characters", said)


def test_many_long_special_tokens():
    specials = {str(index).ljust(1024, "x"): 256 + index for index in range(600)}
    tokenizer = Tokenizer.load(pairs_file(special_tokens=specials))
    assert outcome(lambda: tokenizer.encode_batch(["a"])[0].tolist(), megabytes=300) == "[97]"


@pytest.mark.parametrize(
    ("name", "start", "load"),
    [
        ("t.json", b"", Tokenizer.load),
        ("c.jsonl", b"", read),
        ("c.json", b"[", read),
        ("w.counts", SIGNATURE, WordCounts.load),
        ("manifest.json", b"", lambda _: ShardLoader(".", 1, 1)),
    ],
    ids=["tokenizer", "lines", "array", "counts", "manifest"],
)
def test_deep_json(name, start, load):
    Path(name).write_bytes(start + b'{"a":' * MB + b"1" + b"}" * MB)
    assert re.match(f"DataError: .*{name}", outcome(load, name))


def write_archive(name, start):
    """Of 4 GiB of one letter."""
    compress = COMPRESSORS[name.rpartition(".")[2]]
    Path(name).write_bytes(compress(start) + compress(b"a" * MB) * 4096)
    return name


@pytest.mark.slow
@NEEDS_MALLOC
def test_an_archive_with_a_record_of_gigabytes():
    said = outcome(read, write_archive("c.jsonl.zst", b'"'), megabytes=1500, seconds=30)
    assert "c.jsonl.zst has over 1,073,741,824 bytes in one piece" in said


@pytest.mark.parametrize("name", ["c.txt.gz", "c.txt.bz2", "c.jsonl.xz", "c.json.zst"])
def test_no_archive_is_unpacked_far_past_the_limit(name, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BLOCK_SIZE", 4 * MB)
    said = outcome(count_words, write_archive(name, b'["'), max_workers=1)
    assert re.match(f"DataError: {name}.* over 4,194,304 bytes", said)


def test_word_counts_are_never_unpacked():
    said = outcome(WordCounts.load, write_archive("w.counts.gz", SIGNATURE))
    assert "not a file of word counts" in said


def test_parquet_with_one_long_value_in_every_row(monkeypatch):
    column = pa.DictionaryArray.from_arrays([0] * 4096, ["a" * 4 * MB])
    pq.write_table(pa.table({"text": column}), "c.parquet", compression="zstd", store_schema=False)
    monkeypatch.setattr(limits, "BLOCK_SIZE", MB // 8)
    documents = iter(Corpus("c.parquet"))
    assert outcome(lambda: len(next(documents)), megabytes=1500) == str(4 * MB)
    monkeypatch.setattr(limits, "MAX_BLOCK_SIZE", MB)
    said = outcome(next, documents, megabytes=1500)
    assert "c.parquet, row 1, has a record of over 1,048,576 bytes" in said


def test_a_failed_allocation_is_a_memory_error_in_every_kernel():
    # With this variable, glibc keeps no large freed buffer that could serve a later job.
    failed = in_a_fresh_process("kernels_that_run_out_of_memory()", MALLOC_MMAP_THRESHOLD_="65536")
    kernels = {path.stem for path in Path(limits.__file__).parents[1].rglob("*.pyi")}
    # These leave all their allocations to numpy and Python.
    assert set(failed) == kernels - {
        "fragment_cache",
        "packing",
        "word_array",
        "wordpiece_segmenter",
    }


@pytest.mark.skipif(not hasattr(ctypes.CDLL(None), "mallinfo2"), reason="needs glibc 2.33")
@NEEDS_MALLOC
@pytest.mark.slow
def test_a_thousand_cycles_leak_nothing():
    growth = in_a_fresh_process("usual_growth(cycles=100, stretches=10)", MALLOC_ARENA_MAX="1")
    allocated, mapped, objects, threads, files = growth
    assert allocated < 1600 and mapped < 100_000 and objects < 50, growth
    assert threads == files == 0


def repeated_gzip(head, unit, times, tail=b""):
    return gzip.compress(head) + gzip.compress(unit) * times + gzip.compress(tail)


def tar_header(size, kind=tarfile.REGTYPE):
    entry = tarfile.TarInfo("a.txt")
    entry.size, entry.type = size, kind
    return entry.tobuf(tarfile.GNU_FORMAT)


def words_in(path):
    return sum(count_words(path, max_workers=1).values())


@pytest.mark.slow
def test_a_huge_member_is_read_in_bounded_memory():
    unit = b" abcdefg" * (MB // 8)
    Path("a.tgz").write_bytes(repeated_gzip(tar_header(400 * MB), unit, 400, bytes(1024)))
    with (
        zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("a.txt", "w") as member,
    ):
        member.writelines([unit] * 400)
    for name in "a.tgz", "a.zip":
        assert outcome(words_in, name, seconds=30) == str(400 * MB // 8)


@pytest.mark.slow
def test_a_tar_of_a_million_members_is_read_in_bounded_memory():
    unit = (tar_header(1) + b"a".ljust(512, b"\0")) * 1000
    Path("a.tgz").write_bytes(repeated_gzip(b"", unit, 1000, bytes(1024)))
    assert outcome(words_in, "a.tgz", seconds=480) == "1000000"


def test_a_zip_of_a_million_members_is_refused_quickly():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.txt", "a")
    data = Path("a.zip").read_bytes()
    start, end = data.index(b"PK\1\2"), data.index(b"PK\5\6")
    listing = data[start:end] * 1_000_000
    closing = data[end : end + 12] + len(listing).to_bytes(4, "little") + data[end + 16 :]
    Path("a.zip").write_bytes(data[:start] + listing + closing)
    assert re.match(r"DataError: a\.zip has a list of members of over", outcome(words_in, "a.zip"))


def test_a_tar_with_a_huge_name_is_refused_quickly():
    head = tar_header(1000 * MB, tarfile.GNUTYPE_LONGNAME)
    Path("a.tgz").write_bytes(repeated_gzip(head, b"a" * MB, 1000))
    assert re.match(r"DataError: a\.tgz has a header of over", outcome(words_in, "a.tgz"))
