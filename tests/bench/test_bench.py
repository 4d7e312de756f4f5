"""`tokkit bench` and the comparisons in bench/, on small inputs. Nothing here judges a time."""

import gzip
import json
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from samples import END, NEEDS_MALLOC, data_folder, python_sources

import tokkit
from tokkit import _bench
from tokkit._bench import PHASES, standard_library

pytestmark = pytest.mark.slow

TOKENIZERS_1 = "tokenizers-1"
ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    path = tmp_path_factory.mktemp("bench") / "small.txt"
    path.write_bytes("".join(source + END for source in python_sources(8)).encode())
    return path


@pytest.fixture(scope="module")
def tokenizer(text):
    path = text.with_name("tokenizer.json")
    tokkit.bpe.train(text, 600, special_tokens=[END]).save(path)
    return path


def report(cli, *args):
    result = cli("bench", "--json", "--vocab-size", 400, *args)
    assert result.code == 0, result.err
    return json.loads(result.out)


def test_every_phase_is_measured(cli, text):
    phases = report(cli, text, "--special", END)["phases"]
    assert [row["phase"] for row in phases] == list(PHASES)
    for row in phases:
        assert row["bytes"] == pytest.approx(text.stat().st_size, abs=1)  # the document's end
        assert row["mb_per_second"] == pytest.approx(row["bytes"] / 1e6 / row["seconds"])
        assert sys.platform == "win32" or row["peak_bytes"] > 10e6


def test_reading_counts_stored_bytes_and_later_phases_text(cli, text, tmp_path):
    packed = tmp_path / "small.txt.gz"
    packed.write_bytes(gzip.compress(text.read_bytes()))
    reading, merging = report(cli, packed, "--phase", "merging")["phases"]
    assert (reading["phase"], reading["bytes"]) == ("reading", packed.stat().st_size)
    assert merging["phase"] == "merging"
    assert merging["times_reading"] == merging["seconds"] / reading["seconds"]
    assert merging["bytes"] == pytest.approx(text.stat().st_size, abs=1)


def test_the_profile_holds_the_workers_share(cli, text, block_size):
    block_size(4096)  # enough tasks for a pool, if there were one
    profiled = report(cli, text, "--profile", "--phase", "counting")
    assert profiled["workers"] == 1
    assert len(profiled["profile"]) == 20
    # Only a worker runs these. Which of them take the most time varies from run to run.
    of_workers = ("rules.py", "block_classes.py", "bits.py", "(_count_part)")
    assert any(name in row["function"] for row in profiled["profile"] for name in of_workers)


def test_the_module_runs_on_the_standard_library(tmp_path):
    command = [sys.executable, "-m", "tokkit.bench", "--phase", "counting", "--profile"]
    lines = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    phase, megabytes, *_ = lines[3].split()
    expected = sum(path.stat().st_size for path in standard_library()) / 1e6
    assert (phase, float(megabytes)) == ("counting", pytest.approx(expected, abs=0.1))
    assert len(lines) == 4 + 2 + 20


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["missing.txt"], "missing.txt"),
        (["-"], "not a pipe"),
        (["empty.txt", "--json"], "no text"),
        (["--vocab-size", 5], "vocab_size"),
        (["--profile", "--workers", 2], "not allowed"),
    ],
)
def test_a_mistake_is_one_line(cli, args, words):
    Path("empty.txt").touch()
    result = cli("bench", *args)
    assert result.code != 0
    assert words in result.err
    assert (result.err.count("\n"), result.out) == (1, b"")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can reset the peak")
@NEEDS_MALLOC
def test_the_peak_is_each_phases_own():
    _bench.reset_peak()
    before = _bench.peak_bytes()
    assert len(b"x" * 200_000_000)
    assert _bench.peak_bytes() > before + 150e6
    _bench.reset_peak()
    assert _bench.peak_bytes() < before + 50e6


def compare(*args):
    if sys.platform == "win32" or not (ROOT / "bench").exists():
        pytest.skip("the comparisons need a checkout and a POSIX system")
    command = [sys.executable, "-m", "bench", *map(str, args)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def table(*args):
    """The rows that a job prints, by their first cells."""
    result = compare(*args)
    assert result.returncode == 0, result.stderr
    lines = [line for line in result.stdout.splitlines() if line.startswith("|")]
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:]]
    return {row[0]: row[1:] for row in rows}


def test_training_beside_a_peer_prints_a_table_and_draws_it(text, tmp_path):
    chart = tmp_path / "chart.svg"
    options = ["--vocab-size", 400, "--pattern", "o200k", "--repeats", 1, "--chart", chart]
    rows = table("training", text, "--peers", "tokenizers", *options)
    ours, theirs, *ratios = rows
    assert (ours, theirs[:15], len(ratios)) == ("tokkit", "tokenizers 0.23", 2)
    svg = ElementTree.parse(chart)
    assert len(svg.findall("{*}rect")) == 2
    assert {ours, theirs, f"{rows[ours][0].split()[0]} s"} <= {t.text for t in svg.iter()}


def test_a_corpus_is_built_from_a_package_that_has_been_unpacked(tmp_path, monkeypatch):
    (package := tmp_path / "debs/golang-1.19-src").mkdir(parents=True)
    files = {"b.go": "é\r\n".encode(), "a.go": b"a", "c.go": b"\xff", "d.c": b"d"}
    for name, data in files.items():
        (package / name).write_bytes(data)
    monkeypatch.setenv("TOKKIT_CORPORA", str(tmp_path))
    assert table("corpora", "go") == {"go": ["0"]}
    assert (tmp_path / "go.txt").read_bytes().decode().split(END) == ["a", "é\r\n", ""]
    assert list(tokkit.Corpus(tmp_path / "go.jsonl")) == ["a", "é\r\n"]


def test_encoders_give_as_many_ids_as_tokkit(text, tokenizer):
    options = ["--tokenizer", tokenizer, "--repeats", 1, "--slow-mb", 0]
    rows = table("encoding", text, "--peers", "tiktoken", "tokenizers", *options)
    assert len(rows) == 5
    for batch, line in list(rows.values())[:3]:  # another number of ids would be noted
        assert re.fullmatch(r"[\d,]+ \([\d,]+\)", batch)
        assert line.endswith("µs")


def test_prompts_are_compared_with_plain_text(text):
    data_folder("TOKKIT_MODELS")
    rows = table("prompts", text, "--repeats", 1, "--peers")
    assert list(rows) == ["Llama 3: tokkit", "Qwen: tokkit", "Mistral: tokkit"]
    for plain, fresh, ratio, _ in rows.values():
        assert float(ratio) == pytest.approx(float(fresh) / float(plain), rel=0.05)


def test_calls_are_shares_of_tiktokens_time(text, tmp_path):
    ranks = tmp_path / "llama3.tiktoken"
    tokkit.bpe.train(text, 600, pattern="llama3").save(ranks, "tiktoken")
    gpt2 = tmp_path / "gpt2.json"
    tokkit.bpe.train(text, 600).save(gpt2)
    rows = table("calls", text, "--gpt2", gpt2, "--llama3", ranks, "--repeats", 1, "--peers")
    assert list(rows)[::2] == ["GPT-2, small: tokkit", "Llama 3, small: tokkit"]
    for name, cells in rows.items():
        form = r"\d+\.\d\d" if name.endswith("tokkit") else r"[\d,.]+ [µm]s"
        assert [bool(re.fullmatch(form, cell)) for cell in cells] == [True] * 6


def test_patterns_and_startup(text, tokenizer):
    rows = table("patterns", text, "--vocab-size", 400, "--repeats", 1)
    assert len(rows) == 20
    assert rows["encoding, gpt2"][0].endswith("(1.00)")
    assert len(table("startup", "--tokenizer", tokenizer, "--repeats", 1)) == 6


def test_sharding_with_and_without_records(text, tokenizer, tmp_path):
    options = ["--tokenizer", tokenizer, "--vocab-size", 400, "--repeats", 1]
    copy = tmp_path / text.name
    copy.write_bytes(text.read_bytes())
    assert list(table("sharding", copy, *options)) == ["`write_shards` from small.txt"]
    records = (json.dumps({"text": source}) + "\n" for source in python_sources(8))
    copy.with_suffix(".jsonl").write_text("".join(records))
    rows = table("sharding", copy, *options)
    assert [bool(row[-1]) for row in rows.values()] == [False, True, False, True, True]


def test_lines(tokenizer):
    rows = table("lines", "--tokenizer", tokenizer, "--mb", 0.1, "--repeats", 1)
    assert list(rows) == ["0.1 MB", "1 MB"] and rows["0.1 MB"][-1] == "1.00×"


def test_every_format_is_compared_with_plain_text(text):
    rows = table("formats", text, "--vocab-size", 400, "--repeats", 1)
    assert "1.00×" in rows.pop("plain text")[0]
    assert list(rows) == ["jsonl", "csv", "tsv", "parquet", "arrow", "wet", "tar", "zip"]


def test_loading(text, tokenizer):
    options = ["--tokenizer", tokenizer, "--repeats", 1, "--tokens", 1, "--shards", 2]
    (long := text.with_name("long.txt")).write_bytes(text.read_bytes() * 3)
    rows = table("loading", long, *options)
    assert rows["best fit: targets lost"] == ["0"] and rows["stream"][-1].endswith("MB")


def test_vocabularies(text, tokenizer, tmp_path):
    for language, word in (
        ("en-US", "word"),
        ("ru-RU", "совсем другие длинные слова"),
        ("de-DE", "word"),
    ):
        (folder := tmp_path / language).mkdir()
        for page in range(10):
            (folder / f"{page}.html").write_text(f'<div class="para">{word} {page}</div>', "utf-8")
    options = ["--tokenizer", tokenizer, "--models", tokenizer, tokenizer, "--handbook", tmp_path]
    rows = table(
        "vocabularies", text, "--vocab-size", 270, *options, "--only", "adapting", "parity"
    )
    assert rows["Llama 3 without half of its tokens"][1].startswith("+")
    assert float(rows["parity"][0]) < float(rows["plain BPE"][0])


def test_the_worst_cases_each_get_a_ratio():
    rows = table("worst", "--mb", 0.002, "--models", "gpt2", "--only", "training", "--repeats", 1)
    assert len(rows) == 15
    assert all(re.fullmatch(r"[\d.]+ \([\d.]+\)", cell) for [cell] in rows.values())


def test_agreement_counts_documents(text, tokenizer):
    rows = table("agreement", text, "--tokenizers", tokenizer, "llama3-shape")
    assert list(rows.values()) == [["8 equal", "tokenizers"]] * 2


def test_families_time_only_the_libraries_that_give_the_right_ids(text, tokenizer, tmp_path):
    data_folder("TOKKIT_TOKENIZERS_1")
    tokkit.unigram.train(text, 400).save(refused := tmp_path / "unigram.json")
    options = ["--repeats", 1, "--tokenizers", tokenizer, refused, "--peers", TOKENIZERS_1]
    timed, untimed = table("families", text, *options).values()
    assert re.fullmatch(r"[\d.]+×", timed[-1]) and untimed[1:] == ["refuses it", ""]


def test_like_compares_time_and_held_out_tokens(tmp_path):
    pytest.importorskip("transformers")
    path = tmp_path / "pieces.txt"
    path.write_bytes("".join(source[:2000] + END for source in python_sources()).encode())
    options = ["--models", "characters", "--vocab-size", 400, "--repeats", 1]
    *_, ours, theirs, difference = table("like", path, *options)["characters"]
    ratio = int(ours.replace(",", "")) / int(theirs.replace(",", ""))
    assert difference == f"{ratio - 1:+.2%}" and 0.9 < ratio < 1.1


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["missing.txt"], "missing.txt"),
        (["LICENSE", "--peers", "gigabpe", "--pattern", "o200k"], "GPT-2's pattern"),
        (["LICENSE", "--peers", "tokenizers", "--vocab-size", 5], "vocab_size"),
    ],
)
def test_a_failed_comparison_is_one_line(args, words):
    result = compare("training", *args)
    assert result.returncode != 0
    assert words in result.stderr
    assert (result.stderr.count("\n"), result.stdout) == (1, "")


def test_unigram_gives_tokengeex_our_model(tmp_path):
    pytest.importorskip("tokengeex")
    path = tmp_path / "pieces.txt"
    path.write_bytes("".join(source[:2000] + END for source in python_sources()).encode())
    rows = table("unigram", path, "--vocab-size", 400, "--repeats", 1, "--peers", "tokengeex")
    assert rows["tokkit, code"][1] == rows["tokengeex 1.1.0, our model"][1]
    assert float(rows["tokkit, code"][1]) > 1


def test_transformers_is_compared_with_its_accelerated_self(text):
    [(name, cells)] = table("transformers", text, "--repeats", 1, "--models", "BERT").items()
    assert name == "BERT" and len(cells) == 6


def test_chats_are_compared_with_transformers(tmp_path):
    data_folder("TOKKIT_MODELS")
    text = tmp_path / "larger.txt"  # It must hold three conversations of 200 turns.
    text.write_bytes("".join(source + END for source in python_sources(30)).encode())
    options = "--repeats", 1, "--models", "SmolLM2", "--messages", 16, "--chats", 2
    rows = table("chats", text, *options)
    assert len(rows["SmolLM2"]) == 5 and len(rows["20"]) == 4


def test_no_chunk_of_tokkit_is_too_long(text):
    [(_, _, chunks, too_long)] = table("chunking", text, "--repeats", 1, "--peers").values()
    assert int(chunks.replace(",", "")) > 10 and too_long == "0"
