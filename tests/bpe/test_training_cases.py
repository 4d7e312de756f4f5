"""Inputs and situations that have broken other trainers."""

import io
import logging
import os
import random
import signal
import subprocess
import sys
import textwrap
import threading

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from samples import END, NEEDS_REGEX, python_sources, slow_after

import tokkit
from tokkit import Corpus, DataError, bpe
from tokkit._counts.word_counts import WordCounts
from tokkit._counts.words import Words
from tokkit._pretokenize.splitter import Splitter, pipeline_from_options
from tokkit._runtime import limits

pytestmark = pytest.mark.filterwarnings("ignore:no pair is left")


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "corpus.txt"
    path.write_bytes(END.join(python_sources(12)).encode())
    return path


def run_script(tmp_path, source, *flags):
    (tmp_path / "script.py").write_text(textwrap.dedent(source))
    done = subprocess.run(
        [sys.executable, *flags, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


def test_no_special_tokens(path):
    vocab, merges = tokkit.train_bpe(path, 300, [])
    assert (len(vocab), len(merges)) == (300, 44)
    assert tokkit.train_bpe(str(path), 300, None) == (vocab, merges)


def test_a_corpus_without_the_special_token_is_still_shared_out(path, block_size, monkeypatch):
    block_size(4096)
    sizes, split = [], Splitter._split_whole
    monkeypatch.setattr(Splitter, "_split_whole", lambda *a: sizes.append(len(a[1])) or split(*a))
    counts = tokkit.count_words(path, special_tokens=["<absent>"], max_workers=2)
    assert max(sizes) < 3 * 4096 < path.stat().st_size / 5
    assert dict(counts) == reference.count_words([path.read_bytes().decode()])


def test_no_token_holds_a_piece_of_a_special_token():
    vocab, merges = tokkit.train_bpe(iter(["a<|eot|>b" * 1000]), 300, ["<|eot|>"])
    assert merges == [(b"b", b"a")]
    assert vocab[256] == b"<|eot|>"


def test_the_longest_special_token_wins_and_its_bytes_are_kept():
    specials = ["<|e|>", "<|e|><|e|>", "<|é|>"]
    tok = bpe.train(iter(["xy<|e|><|e|><|e|>xy<|é|>"]), 300, special_tokens=specials)
    assert tok.encode("<|e|><|e|><|e|><|é|>") == [257, 256, 258]
    assert (tok.vocab[258], tok.merges) == ("<|é|>".encode(), [(b"x", b"y")])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"special_tokens": [""]}, ValueError, "empty"),
        ({"special_tokens": ["<s>", "<s>"]}, ValueError, "'<s>' is repeated"),
        ({"special_tokens": "<s>"}, TypeError, r"list of strings: write \['<s>'\]"),
        ({"special_tokens": [b"<s>"]}, TypeError, "must be a string"),
        ({"special_tokens": ["x" * 2000]}, ValueError, "over 1,024 bytes"),
        ({"vocab_size": 256, "special_tokens": ["<s>"]}, ValueError, "at least 257"),
        ({"vocab_size": 300.0}, TypeError, "vocab_size must be an integer"),
        ({"vocab_size": 10**10}, ValueError, "at most 16,777,216"),
        ({"pattern": "gpt-2"}, ValueError, "no pattern is named 'gpt-2'"),
        ({"pattern": "(a"}, ValueError, "not a valid regex"),
        ({"ties": "least"}, ValueError, "ties must be one of"),
        ({"specials_at": "middle"}, ValueError, "specials_at must be one of"),
        ({"min_frequency": 0}, ValueError, "min_frequency must be at least 1"),
        ({"max_token_length": 0}, ValueError, "max_token_length must be at least 1"),
        ({"max_workers": 0}, ValueError, "max_workers must be at least 1"),
        ({"normalize": ["lower"]}, ValueError, "normalizer must be one of"),
        ({"progress": "bar"}, TypeError, "progress must be"),
    ],
)
def test_bad_options_are_refused_before_any_text_is_read(options, error, message):
    documents = iter(["one", "two"])
    with pytest.raises(error, match=message):
        bpe.train(Corpus.from_texts(documents), **{"vocab_size": 300} | options)
    assert list(documents) == ["one", "two"]


def test_a_blank_line_can_be_learned():
    assert (b"\n", b"\n") in tokkit.train_bpe(iter(["one\n\n\ntwo\n\n\n" * 20]), 270)[1]


def test_counts_beyond_32_bits():
    words = Words(np.frombuffer(b"abcd", np.uint8), np.array([0, 2, 4]), np.array([2**32 + 1, 7]))
    counts = WordCounts._of(words, pipeline_from_options("gpt2", (), ()))
    assert tokkit.train_bpe(counts, 258)[1] == [(b"a", b"b"), (b"c", b"d")]


def test_max_token_length(path):
    vocab, _ = tokkit.train_bpe(path, 1000, max_token_length=4)
    assert (len(vocab), max(map(len, vocab.values()))) == (1000, 4)


def test_20_mb_of_one_letter(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"a" * 20_000_000)
    _, merges = tokkit.train_bpe(tmp_path / "a.txt", 256 + 20)
    assert merges == [(b"a" * 2**power,) * 2 for power in range(20)]


def test_20_mb_of_dna(tmp_path):
    bases = np.frombuffer(b"ACGT", np.uint8)[np.random.default_rng(0).integers(0, 4, 20_000_000)]
    bases.tofile(tmp_path / "dna.txt")
    _, merges = tokkit.train_bpe(tmp_path / "dna.txt", 2000)
    commonest = np.bincount(bases[:-1].astype(np.uint16) << 8 | bases[1:]).argmax()
    assert (len(merges), b"".join(merges[0])) == (1744, int(commonest).to_bytes(2))


@pytest.mark.parametrize(("text", "size"), [("a", 256), ("abab", 258)])
def test_a_tiny_corpus_warns_with_the_size_reached(text, size, tmp_path):
    (tmp_path / "tiny.txt").write_text(text)
    with pytest.warns(UserWarning, match=f"has {size} tokens, not 1,000") as caught:
        vocab, _ = tokkit.train_bpe(tmp_path / "tiny.txt", 1000)
    assert (len(vocab), caught[0].filename) == (size, __file__)


@pytest.mark.parametrize("pattern", ["gpt2", r"\S+|\s+", NEEDS_REGEX, None])
@pytest.mark.parametrize(
    "bad", slow_after(1, [b"\xff", b"\xe4\xb8", b"\x80", b"\xed\xa0\x80", b"\xc0\xaf"])
)
def test_a_bad_byte_deep_in_a_file(path, block_size, pattern, bad):
    block_size(10_000)
    good = b"\xef\xbb\xbf" + path.read_bytes()
    path.write_bytes(data := good[:100_000] + bad + good[100_000:])
    workers = 2 if pattern == "gpt2" or bad == b"\xff" else 1
    options = {"pattern": pattern, "special_tokens": [END], "max_workers": workers}
    with pytest.raises(DataError, match=r"corpus\.txt .* byte offset 100000 .* Corpus\(errors="):
        tokkit.count_words(path, **options)
    if pattern != "gpt2":
        options["max_workers"] = 1  # processes are slow to start
    for errors in "ignore", "replace":
        expected = reference.count_words([data.decode("utf-8-sig", errors)], pattern, [END])
        assert dict(tokkit.count_words(Corpus(path, errors=errors), **options)) == expected


def test_text_that_cannot_be_cut_is_refused_past_the_limit(path, block_size, monkeypatch):
    block_size(1000)
    monkeypatch.setattr(limits, "MAX_BLOCK_SIZE", 50_000)
    with pytest.raises(DataError, match=r"corpus\.txt has over 50,000 bytes in one piece"):
        tokkit.count_words(path, pattern=None)


@pytest.mark.parametrize("pattern", ["gpt2", r"\S+|\s+", NEEDS_REGEX])
def test_an_iterators_exception_reaches_the_caller(pattern, block_size):
    def documents():
        assert threading.current_thread() is threading.main_thread()
        yield from python_sources(8)
        assert threading.current_thread() is threading.main_thread()
        raise ZeroDivisionError("mine")

    block_size(10_000)
    with pytest.raises(ZeroDivisionError, match="mine"):
        bpe.train(documents(), 300, pattern=pattern, max_workers=2)


def test_scripts_without_a_main_guard_with_forks_and_lambdas(path, tmp_path):
    source = rf"""
        import multiprocessing, os, tokkit, tokkit._runtime.limits

        multiprocessing.set_start_method("spawn")
        tokkit._runtime.limits.BLOCK_SIZE = 10_000
        print("imported")

        def train(_=None):
            corpus = tokkit.Corpus("corpus.txt", separator="{END}", clean=lambda text: text.upper())
            return [tokkit.train_bpe(corpus, 300, None, p, 2)[1] for p in ("gpt2", r"\S+(?<!z)|.")]

        first = train()
        assert not any(left.islower() for left, _ in first[1])
        if hasattr(os, "fork"):
            with multiprocessing.get_context("fork").Pool(1) as pool:
                assert pool.map(train, [0]) == [first]
        assert train() == first
    """
    assert run_script(tmp_path, source, "-u").stdout == "imported\n"


@pytest.mark.slow
def test_a_notebook(path, tmp_path):
    from jupyter_client.manager import start_new_kernel

    manager, kernel = start_new_kernel(cwd=str(tmp_path))
    shown = []
    try:
        reply = kernel.execute_interactive(
            "import tokkit._runtime.limits\n"
            "tokkit._runtime.limits.BLOCK_SIZE = 10_000\n"
            f"corpus = tokkit.Corpus('corpus.txt', separator='{END}', clean=lambda text: text)\n"
            r"tokkit.bpe.train(corpus, 300, pattern=r'\S+(?<!z)|.', max_workers=2, progress=True)",
            output_hook=lambda message: shown.append(str(message["content"])),
            timeout=120,
        )
    finally:
        kernel.stop_channels()
        manager.shutdown_kernel(now=True)
    assert reply["content"]["status"] == "ok", shown
    assert "<Tokenizer: 300 tokens" in "".join(shown)
    assert "0%" in "".join(shown)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize(
    ("phase", "pattern"), [("counting", "gpt2"), ("counting", NEEDS_REGEX), ("merging", "none")]
)
def test_ctrl_c_stops_the_job_and_keeps_the_old_output(phase, pattern, tmp_path):
    text = bytes(random.Random(0).choices(b"abcdefgh    ", k=1_000_000))
    (tmp_path / "big.txt").write_bytes(text * 20)
    (tmp_path / "tokenizer.json").write_text("old")
    inputs = ["big.txt"] * (10_000 if phase == "counting" else 1)  # would take many minutes
    command = [sys.executable, "-m", "tokkit", "train", *inputs, "--pattern", pattern]
    with subprocess.Popen(
        [*command, "--vocab-size", "100000", "--workers", "2"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as job:
        next(line for line in job.stderr if line.startswith(phase))
        threading.Event().wait(0.3 if phase == "counting" else 0)
        os.killpg(job.pid, signal.SIGINT)
        assert job.stderr.read() == "tokkit: interrupted\n"
    assert job.returncode == 130
    assert sorted(os.listdir(tmp_path)) == ["big.txt", "tokenizer.json"]
    assert (tmp_path / "tokenizer.json").read_text() == "old"


def test_the_library_is_quiet_unless_asked(path, capfd, caplog):
    bpe.train(path, 300)
    assert capfd.readouterr() == ("", "")
    with caplog.at_level(logging.INFO, "tokkit"):
        bpe.train(path, 300)
    found, *phases = [message.partition(":")[0] for message in caplog.messages]
    assert found.startswith("found 1 plain text file")
    assert phases == ["counting words", "counting words", "merging", "merging"]


@pytest.mark.parametrize("pattern", ["gpt2", r"\S+|\s+", NEEDS_REGEX])
def test_progress_callback(path, block_size, monkeypatch, pattern):
    block_size(5000)
    monkeypatch.setattr("tokkit._runtime.progress._SECONDS_BETWEEN_REPORTS", 0)
    seen = []

    def callback(progress):
        assert threading.current_thread() is threading.main_thread()
        seen.append(progress)

    bpe.train(Corpus(path, separator=END), 300, pattern=pattern, max_workers=2, progress=callback)
    *running, last = [progress for progress in seen if progress.phase == "counting words"]
    assert (last.done, last.percent, last.documents, last.eta) == (path.stat().st_size, 100, 12, 0)
    assert last.mb_per_second_per_worker == pytest.approx(last.done / 2e6 / last.seconds)
    assert [p.done for p in running] == sorted(p.done for p in running)
    assert any(0 < p.percent < 100 and p.eta > 0 for p in running)
    assert (seen[-1].phase, seen[-1].done, seen[-1].finished) == ("merging", 44, True)


def test_a_bar_on_a_terminal(path, monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setenv("COLUMNS", "200")  # or tqdm may cut the line short
    monkeypatch.setattr(sys, "stderr", terminal)
    bpe.train(path, 300, progress=True)
    for part in "counting words: 100%", "1 document,", "MB/s a worker", "merging: 100%":
        assert part in terminal.getvalue()


@given(st.text("ab<>", max_size=200), st.integers(1, 300), st.sampled_from([b"<>", b"a", b"aa"]))
def test_find_chunk_boundaries(text, desired, token):
    data = text.encode()
    guesses = [len(data) * index // desired for index in range(1, desired)]
    found = {data.find(token, guess) for guess in guesses} - {-1}
    expected = sorted({0, len(data)} | found)
    assert tokkit.find_chunk_boundaries(io.BytesIO(data), desired, token) == expected


def test_find_chunk_boundaries_sees_a_token_across_its_reads():
    data = b"x" * (100_000 + 65_530) + END.encode() + b"x" * (100_000 - 65_543)
    assert tokkit.find_chunk_boundaries(io.BytesIO(data), 2, END.encode()) == [0, 165_530, 200_000]
