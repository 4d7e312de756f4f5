"""From LaTeX and documents to windows and batches."""

import threading
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import BYTES, texts

from tokkit import Corpus, DataError, Tokenizer
from tokkit.data import TextSplitter, _sampler, batch_sampler, clean_tex

BY_BYTE = Tokenizer(BYTES, [])


@pytest.mark.parametrize(
    ("tex", "clean"),
    [
        (r"a \cite{x} b \citep*[p.~3][{]}]{y,z} c \citeauthor {w}.", "a b c ."),
        (r"a\label{s:{x}}b \ref{f}", "ab"),
        (r"\section{A {\em b}} c \subsection*[s]{D} e \subsubsection{F \}} g", "c e g"),
        ("a \\begin{figure}[h]\n\\caption{{x} \\cite{y}}\\end{figure} b", "a b"),
        (r"\begin{figure*}x\begin{figure}y\end{figure}\end{figure*}z", "z"),
        (r"\begin{figure}a\end{figure} keep \begin{figure}b\end{figure}", "keep"),
        ("  Fig.~1 \t\n\n Espa\\~na \\\\~x ", r"Fig. 1 Espa\~na \\ x"),
        (
            r"\textbf{a \cite{x}} \refstepcounter{b} \\ref{c}",
            r"\textbf{a } \refstepcounter{b} \\ref{c}",
        ),
        (r"\cite{never closed \begin{figure} text", r"\cite{never closed \begin{figure} text"),
        (r"\cite{a} [b] {c}", "[b] {c}"),
        ("", ""),
    ],
)
def test_clean_tex(tex, clean):
    assert clean_tex(tex) == clean


@pytest.mark.parametrize("markup", [r"\cite{", r"\cite[", r"\begin{figure}", "{", r"\ref[]"])
def test_clean_tex_on_what_would_make_a_search_quadratic(markup):
    assert clean_tex(markup * 50_000 + "]") == markup * 50_000 + "]"


@given(st.integers(0, 40), st.integers(1, 9), st.integers(0, 8))
def test_windows(length, size, overlap):
    overlap, ids = overlap % size, list(range(65, 65 + length))
    expected, start = [], 0
    while start < length and not (expected and expected[-1][-1] == ids[-1]):
        expected.append(ids[start : start + size])
        start += size - overlap
    splitter = TextSplitter(size, overlap, BY_BYTE)
    windows = splitter.split_text(bytes(ids).decode())
    assert [window.tolist() for window in windows] == expected
    assert all(window.dtype == np.int32 for window in windows)
    assert splitter.split_strings(bytes(ids).decode()) == [bytes(w).decode() for w in expected]


@given(texts(["😀", "中", "é", "a"]), st.integers(1, 9))
def test_split_strings_cuts_no_character(text, size):
    assert "".join(TextSplitter(size, 0, BY_BYTE).split_strings(text)) == text
    assert all(window in text for window in TextSplitter(size + 2, 2, BY_BYTE).split_strings(text))


def test_a_splitter_loads_its_tokenizer(tmp_path):
    BY_BYTE.save(tmp_path)
    assert len(TextSplitter(tokenizer=str(tmp_path)).split_text("x" * 5000)) == 26


def test_mistakes():
    with pytest.raises(DataError, match="no batch can be made"):
        list(batch_sampler(["short"], TextSplitter(64, 0, BY_BYTE), min_block_size=32))
    with pytest.raises(DataError, match="is also a path"):
        batch_sampler([__file__], TextSplitter(64, 0, BY_BYTE))
    sampler = batch_sampler(iter(["some text"]), TextSplitter(64, 0, BY_BYTE))
    assert len(list(sampler)) == 1
    with pytest.raises(ValueError, match="iterator that has been read already"):
        list(sampler)
    with pytest.raises(ValueError, match="must be less than chunk_size"):
        TextSplitter(8, 8, BY_BYTE)
    with pytest.raises(ValueError, match="every window would be dropped"):
        batch_sampler([], TextSplitter(8, 0, BY_BYTE), min_block_size=9)
    with pytest.raises(TypeError, match="list or an iterator"):
        batch_sampler("text", TextSplitter(64, 0, BY_BYTE))


SPLITTER = TextSplitter(16, 4, BY_BYTE)
# No two windows start alike.
DOCUMENTS = [
    "".join(f"{number:03}{at:03}" for at in range(length))[: 6 * length - number % 5]
    for number, length in enumerate([400, 1, 2, 0, *range(1, 30)])
]


def rows(batches):
    """The windows, without their padding."""
    return [(x[0], *y[y != -100]) for xs, ys in batches for x, y in zip(xs, ys, strict=True)]


def test_by_default_short_rows_are_padded_and_nothing_is_dropped():
    [(x, y)] = batch_sampler(["a" * 256] * 7 + ["b" * 31 + "c"], TextSplitter(256, 0, BY_BYTE))
    assert x.shape == y.shape == (8, 255)
    assert (x[7].tolist(), y[7].tolist()) == (
        [98] * 31 + [0] * 224,
        [98] * 30 + [99] + [-100] * 224,
    )
    assert rows(batch_sampler(["ab"], SPLITTER)) == [(97, 98)]


def test_a_special_token_in_a_document_is_text():
    tok = Tokenizer(BYTES, [], ["<s>"])
    assert TextSplitter(tokenizer=tok).split_text("a<s>")[0].tolist() == [*b"a<s>"]
    assert TextSplitter(tokenizer=tok, special="match").split_text("a<s>")[0].tolist() == [97, 256]


@pytest.mark.parametrize("pool", [200, 1 << 20])
@pytest.mark.parametrize("shuffle", [True, False])
def test_every_long_enough_window_is_served_once(shuffle, pool, monkeypatch):
    monkeypatch.setattr(_sampler, "_POOL_TOKENS", pool)
    windows = [tuple(w) for text in DOCUMENTS for w in SPLITTER.split_text(text)]
    kept = {window[:7]: window for window in windows if len(window) >= 7}
    sampler = batch_sampler(DOCUMENTS, SPLITTER, batch_size=6, min_block_size=7, shuffle=shuffle)
    batches = list(sampler)
    served = rows(batches)
    assert Counter(row[:7] for row in served) == Counter(kept.keys())
    assert all(kept[row[:7]] == row for row in served)
    assert all(x.dtype == y.dtype == np.int32 for x, y in batches)
    assert all((x[:, 1:] == y[:, :-1])[y[:, 1:] != -100].all() for x, y in batches)
    assert {len(x) for x, _ in batches[:-1]} == {6} != {len(batches[-1][0])}
    assert vars(sampler.stats) == {
        "batches": len(batches),
        "windows": len(kept),
        "dropped_windows": len(windows) - len(kept),
        "dropped_tokens": sum(len(window) for window in windows if len(window) < 7),
        "trimmed_tokens": 0,
        "padded_tokens": sum((y == -100).sum() for _, y in batches),
    }


def test_one_short_window_pads_little():
    sampler = batch_sampler(["ab", *["x" * 16] * 40], SPLITTER, min_block_size=2)
    assert sorted(x.shape for x, _ in sampler) == [(1, 1), *[(8, 15)] * 5]


def test_the_seed_shuffles_across_documents():
    def served(**options):
        return rows(batch_sampler(DOCUMENTS, SPLITTER, min_block_size=16, **options))

    in_order = served(shuffle=False)
    assert in_order == sorted(in_order)
    assert served(seed=1) == served(seed=1) != served(seed=2)
    assert sorted(served(seed=1)) == in_order
    sampler = batch_sampler(DOCUMENTS, SPLITTER, min_block_size=16, seed=1)
    assert rows(sampler) == served(seed=1) != rows(sampler)
    assert len({row[:3] for row in served(seed=1)[:24]}) > 4


def test_an_error_reaches_the_consumer():
    def documents():
        yield "x" * 100
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        list(batch_sampler(documents(), SPLITTER, min_block_size=2))


def test_leaving_the_loop_ends_the_thread(monkeypatch):
    def threads():
        return [thread for thread in threading.enumerate() if thread.name == "tokkit-batches"]

    monkeypatch.setattr(_sampler, "_POOL_TOKENS", 1000)
    sampler = batch_sampler(Corpus.from_texts(["x" * 100] * 10**5), SPLITTER, buffer_size=1)
    for _ in sampler:
        [thread] = threads()
        break
    thread.join(30)
    assert not threads()

    assert next(sampler)[0].shape == (8, 15)
    [thread] = threads()
    del sampler
    thread.join(30)
    assert not threads()
