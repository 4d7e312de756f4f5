"""BPE training against the naive trainer, a published fixture and tokenizers' trainer."""

import itertools
import json
import random
import threading
import warnings
from types import SimpleNamespace

import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import (
    ATOMS,
    CUSTOM_PATTERNS,
    END,
    NAMED_PATTERNS,
    NEEDS_REGEX,
    corpus_sample,
    data_folder,
    python_sources,
    random_text,
    slow_after,
)

import tokkit
from tokkit import Corpus, bpe
from tokkit._counts import counting
from tokkit._model import BYTES as ALPHABET
from tokkit.bpe import _merging

pytestmark = [pytest.mark.filterwarnings("ignore:no pair is left"), pytest.mark.sanitized]


@settings(max_examples=400)
@given(
    documents=st.lists(
        st.text("aab c", max_size=30) | st.text("a", max_size=20), max_size=12
    ).filter(any),
    pattern=st.sampled_from([*NAMED_PATTERNS, *CUSTOM_PATTERNS, None]),
    wanted=st.integers(0, 40),
    rules=st.fixed_dictionaries(
        {},
        optional={
            "ties": st.just("huggingface"),
            "min_frequency": st.integers(1, 4),
            "max_token_length": st.integers(1, 6),
        },
    ),
)
def test_merges_equal_the_naive_trainers(documents, pattern, wanted, rules):
    expected = reference.learn_merges(reference.count_words(documents, pattern), wanted, **rules)
    _, merges = tokkit.train_bpe(iter(documents), 256 + wanted, None, pattern, 1, **rules)
    assert merges == expected


@pytest.mark.parametrize("seed", range(30))
def test_many_words_of_many_counts(seed):
    """Enough words for the count floor to matter, with ties between tokens of long prefixes."""
    rng = random.Random(seed)
    stem = rng.choice(["", "abababab", "é\0"])
    words = [stem + "".join(rng.choices("ab\0é", k=rng.randint(1, 9))) for _ in range(120)]
    documents = [word for word in words for _ in range(rng.choice([1, 1, 2, 3, 5, 20]))]
    wanted = rng.choice([5, 30, 100, 400])
    rules = {"ties": rng.choice(["greatest", "huggingface"])}
    rules |= {"max_token_length": rng.choice([None, None, 5])}
    expected = reference.learn_merges(reference.count_words(documents, None), wanted, **rules)
    assert tokkit.train_bpe(iter(documents), 256 + wanted, pattern=None, **rules)[1] == expected


@pytest.mark.parametrize("pattern", [*NAMED_PATTERNS, CUSTOM_PATTERNS[1], NEEDS_REGEX, None])
@pytest.mark.parametrize("seed", slow_after(4, range(12)))
def test_counts_do_not_depend_on_blocks_or_workers(pattern, seed, block_size, tmp_path):
    rng = random.Random(f"{pattern}{seed}")
    specials = rng.sample(["<|e|>", "<|e|><|e|>", "<|é|>", "a a", "aa", "\n\n", "é"], seed % 4)
    separator = rng.choice([None, None, "\n\n", "<|e|>", "a\n", "|"])
    normalize = rng.choice([[], [], ["crlf"], ["nfc"], ["crlf", "nfkc"], ["nfd"]])
    atoms = ATOMS + [*specials, separator or "a"] * 12
    text = "".join(random_text(rng, 25, atoms) for _ in range(12))
    path = tmp_path / "text.txt"
    path.write_bytes(text.encode())
    marks = [separator.replace("\n", end) for end in ("\n", "\r\n", "\r")] if separator else []
    documents = [piece for piece, is_mark in reference.cut_out(text, marks) if not is_mark]
    documents = [document for document in documents if document.strip()]
    expected = reference.count_words(documents, pattern, specials, normalize)

    options = {"pattern": pattern, "special_tokens": specials, "normalize": normalize}
    for size, workers in [(8, 1), (29, 3), (1000, 2)]:
        block_size(size)
        if pattern == NEEDS_REGEX and seed:
            workers = 1  # processes are slow to start
        for corpus in Corpus(path, separator=separator, format="text"), iter(documents):
            assert dict(tokkit.count_words(corpus, max_workers=workers, **options)) == expected


@pytest.mark.parametrize("workers", [2, 5, 40])
def test_merges_do_not_depend_on_the_threads(workers, block_size, monkeypatch):
    block_size(2000)
    monkeypatch.setattr(counting, "_WORDS_PER_RANGE", 100)
    monkeypatch.setattr(_merging, "usable_cores", lambda: 64)
    monkeypatch.setattr(_merging, "SYMBOLS_PER_THREAD", 100)
    monkeypatch.setattr(_merging, "MIN_POSITIONS_PER_RANGE", 2)
    documents = [source[:3000] for source in python_sources(8)]
    expected = reference.learn_merges(reference.count_words(documents), 150)
    assert tokkit.train_bpe(iter(documents), 406, max_workers=workers)[1] == expected


def test_merging_goes_on_if_no_helper_can_start(monkeypatch):
    class Refused(threading.Thread):
        def start(self):
            raise RuntimeError("can't start new thread")

    monkeypatch.setattr(_merging, "usable_cores", lambda: 2)
    monkeypatch.setattr(_merging, "SYMBOLS_PER_THREAD", 1)
    monkeypatch.setattr(_merging, "Thread", Refused)
    assert tokkit.train_bpe(iter(["ab ab"]), 257, max_workers=2)[1] == [(b"a", b"b")]


def test_there_is_a_thread_for_each_core_and_an_error_leaves_none_running(monkeypatch):
    def helpers():
        return [thread for thread in threading.enumerate() if thread.name == "tokkit-merge"]

    def interrupted(merger, budget):
        assert len(helpers()) == 2
        raise KeyboardInterrupt

    monkeypatch.setattr(_merging, "SYMBOLS_PER_THREAD", 1)
    monkeypatch.setattr(_merging, "usable_cores", lambda: 3)
    monkeypatch.setattr(_merging, "_step", interrupted)
    with pytest.raises(KeyboardInterrupt):
        tokkit.train_bpe(iter(["some words"]), 260, max_workers=9)
    assert not helpers()


def test_real_text():
    documents = python_sources()
    assert dict(tokkit.count_words(iter(documents))) == reference.count_words(documents)
    expected = reference.learn_merges(reference.count_words(documents[:4]), 150)
    assert tokkit.train_bpe(iter(documents[:4]), 406)[1] == expected


def test_cs336_fixture():
    folder = data_folder("TOKKIT_CS336")
    vocab, merges = tokkit.train_bpe(folder / "corpus.en", 500, [END])
    lines = (folder / "train-bpe-reference-merges.txt").read_text("utf-8").splitlines()
    assert [
        f"{ALPHABET.name_of(left)} {ALPHABET.name_of(right)}" for left, right in merges
    ] == lines
    expected = json.loads((folder / "train-bpe-reference-vocab.json").read_bytes())
    assert set(map(ALPHABET.name_of, vocab.values())) == set(expected)
    assert set(vocab) == set(expected.values())


@pytest.mark.parametrize("source", slow_after(1, ["python", "multi"]))
def test_huggingface_ties_give_tokenizers_merges(source):
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    documents = python_sources() if source == "python" else corpus_sample("multi", 10_000_000)
    size = 5_000 if source == "python" else 32_000
    theirs = Tokenizer(models.BPE())
    theirs.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=size, initial_alphabet=alphabet, show_progress=False)
    theirs.train_from_iterator(documents, trainer)
    _, merges = tokkit.train_bpe(iter(documents), size, ties="huggingface")
    assert len(merges) == size - 256
    assert [list(map(ALPHABET.name_of, pair)) for pair in merges] == json.loads(theirs.to_str())[
        "model"
    ]["merges"]


@pytest.mark.parametrize(
    ("specials_at", "special_ids", "byte_zero", "first_merge"),
    [("after_bytes", [256, 257], 0, 258), ("first", [0, 1], 2, 258), ("last", [258, 259], 0, 256)],
)
def test_ids(specials_at, special_ids, byte_zero, first_merge):
    tok = bpe.train(iter(["abab"]), 260, special_tokens=["<s>", "</s>"], specials_at=specials_at)
    assert list(tok.special_tokens.values()) == special_ids
    assert list(tok.vocab) == list(range(260))
    assert (tok.vocab[byte_zero], tok.vocab[first_merge]) == (b"\0", b"ab")
    assert tok.encode("<s>abab") == [special_ids[0], first_merge + 1]


def test_file_order_changes_nothing(tmp_path):
    paths = [tmp_path / f"{index}.txt" for index in range(6)]
    for path, text in zip(paths, python_sources(), strict=False):
        path.write_bytes(text.encode())
    assert tokkit.train_bpe(paths, 600) == tokkit.train_bpe(paths[::-1], 600)


def test_counts_serve_in_place_of_the_corpus():
    counts = tokkit.count_words(iter(python_sources(5)), pattern="o200k")
    with warnings.catch_warnings(action="error"):
        direct = tokkit.train_bpe(iter(python_sources(5)), 500, pattern="o200k")
    assert tokkit.train_bpe(counts, 500, pattern="o200k") == direct
    with pytest.raises(ValueError, match="counted with pattern='o200k', not 'gpt2'"):
        bpe.train(counts, 500, pattern="gpt2")


def test_the_helpers_may_be_dismissed_at_any_step(monkeypatch):
    monkeypatch.setattr(_merging, "SYMBOLS_PER_THREAD", 100)
    monkeypatch.setattr(_merging, "MIN_POSITIONS_PER_RANGE", 2)
    texts = python_sources(3)
    expected = bpe.train(iter(texts), 600, max_workers=1).merges
    for busy_step in range(1, 5):
        seconds = itertools.chain([0] * (2 * busy_step - 1), itertools.repeat(1))
        clock = SimpleNamespace(perf_counter=seconds.__next__, thread_time=int)
        monkeypatch.setattr(_merging, "time", clock)
        assert bpe.train(iter(texts), 600, max_workers=3).merges == expected
