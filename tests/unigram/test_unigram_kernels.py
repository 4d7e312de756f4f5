"""The trie, Viterbi, forward-backward and the substring finder, against brute force."""

import math
import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import python_sources

from tokkit import Corpus, count_words
from tokkit._counts.words import Words
from tokkit._kernels.common.trie import Trie
from tokkit._kernels.encode.unigram_segmenter import UnigramSegmenter
from tokkit._kernels.unigram.lattice import Lattice
from tokkit._kernels.unigram.substring_finder import SubstringFinder, Text
from tokkit._model.token_rules import TokenRules
from tokkit._runtime.progress import Meter
from tokkit._runtime.resources import Resources
from tokkit.unigram import _passes
from tokkit.unigram._merging import count_pairs
from tokkit.unigram._passes import Passes
from tokkit.unigram._pruning import losses
from tokkit.unigram._seeding import best_substrings, seed_vocabulary
from tokkit.unigram._vocabulary import PSEUDO_COUNT, Vocabulary, scores_from

pytestmark = pytest.mark.sanitized

LETTERS = [b"a", b"\0", b"\xff"]


def strings(min_size, max_size):
    return st.lists(st.sampled_from(LETTERS), min_size=min_size, max_size=max_size).map(b"".join)


def vocabularies(values):
    singles = st.fixed_dictionaries(dict.fromkeys(LETTERS, values))
    return st.builds(dict.__or__, singles, st.dictionaries(strings(2, 4), values, max_size=25))


SCORES = vocabularies(st.integers(-6, -1).map(float))  # few values, so that there are many ties
COUNTS = st.dictionaries(strings(1, 8), st.integers(1, 1000), max_size=5)


def words_of(counts):
    return Words.of(list(counts), np.array(list(counts.values()), np.int64))


def quiet():
    return Meter(None, "test", "steps", None)


def segment(scores, words, in_parts=False):
    tokens = list(scores)
    segmenter = UnigramSegmenter(Trie(tokens), np.array(list(scores.values())))
    ids, ends = segmenter.segment_all(*Words.of(words)[:2], in_parts)
    return [[tokens[token] for token in ids[start:end]] for start, end in pairwise(ends)]


def expect(probabilities, counts, dropout=0):
    scale, expected = 2.0**36, np.zeros(len(probabilities), np.int64)
    trie = Trie(list(probabilities))
    lattice = Lattice(trie, np.array(list(probabilities.values())), scale, dropout)
    likelihood = lattice.add_expected(*words_of(counts), expected)
    return dict(zip(probabilities, expected / scale, strict=True)), likelihood


@settings(max_examples=300)
@given(SCORES | vocabularies(st.integers(-3, 2).map(float)), st.lists(strings(1, 10), max_size=5))
def test_viterbi_equals_brute_force(scores, words):
    assert segment(scores, words) == [reference.best_segmentation(word, scores) for word in words]


def test_the_trie_finds_each_of_many_tokens():
    rng = random.Random(1)
    tokens = [*{rng.randbytes(rng.randint(2, 5)) for _ in range(30_000)}]
    tokens = sorted(tokens) + reference.single_bytes(range(256))
    assert segment(dict.fromkeys(tokens, -1.0), tokens) == [[token] for token in tokens]


@given(vocabularies(st.sampled_from([0.03, 0.02, 0.001, 1e-9, 1e-40, 1e-76])), COUNTS)
def test_expected_counts_equal_brute_force(probabilities, counts):
    expected, likelihood = expect(probabilities, counts)
    wanted, wanted_likelihood = reference.expected_counts(counts, probabilities)
    assert expected == pytest.approx({token: wanted[token] for token in expected}, abs=1e-7)
    assert likelihood == pytest.approx(wanted_likelihood)


def test_long_words_and_long_tokens_do_not_underflow():
    long = b"ab" * 127
    expected, likelihood = expect({b"a": 1e-30, b"b": 1e-30, long: 0.5}, {long * 500 + b"b": 2})
    assert expected == pytest.approx({b"a": 0, b"b": 2, long: 1000})
    assert likelihood == pytest.approx(2 * (500 * math.log(0.5) + math.log(1e-30)))


def test_dropout_in_em_takes_its_share_from_longer_tokens():
    probabilities = dict.fromkeys(reference.single_bytes(range(256)), 1e-9) | {b"ab": 0.5}
    counts = {b"ab" + bytes([byte]): 100 for byte in range(99, 256)}
    expected, _ = expect(probabilities, counts, dropout=0.25)
    assert expected[b"ab"] / sum(counts.values()) == pytest.approx(0.75, abs=0.02)
    assert expected[b"ab"] + expected[b"a"] == pytest.approx(sum(counts.values()))


def test_an_em_step_never_lowers_the_objective():
    words = count_words(Corpus.from_texts(python_sources(4)), pattern="code")._words
    passes = Passes(words, Resources(1))
    vocabulary = seed_vocabulary(passes, 3000, TokenRules.of(None, 16), set(), set())
    scores, objectives = vocabulary.scores, []
    for _ in range(25):
        lattice = Lattice(vocabulary.trie, np.exp(scores), 1.0)
        likelihood = lattice.add_expected(*words, np.zeros(len(scores), np.int64))
        objectives.append(likelihood + PSEUDO_COUNT * scores.sum())
        with quiet() as meter:
            scores = scores_from(passes.expected_counts(vocabulary.trie, scores, meter))
    assert all(before < after for before, after in pairwise(objectives))


@given(SCORES)
def test_a_loss_is_the_count_times_the_extra_tokens(scores):
    vocabulary = Vocabulary.of(scores, ())
    with quiet() as meter:
        counts, passes = np.full(len(vocabulary), 3.0), Passes(words_of({}), Resources(1))
        found = losses(vocabulary, vocabulary.scores, counts, passes, meter)
    for token in scores.keys() - LETTERS:
        others = {other: score for other, score in scores.items() if other != token}
        parts = reference.best_segmentation(token, others)
        assert found[vocabulary.tokens.index(token)] == 3 * (len(parts) - 1)


@given(SCORES, COUNTS, st.sampled_from([3, 1000]))
def test_pair_counts_equal_brute_force(monkeypatch, scores, counts, batch_bytes):
    monkeypatch.setattr(_passes, "BATCH_BYTES", batch_bytes)
    wanted, vocabulary = Counter(), Vocabulary.of(scores, ())
    for word, count in counts.items():
        for left, right in pairwise(reference.best_segmentation(word, scores)):
            index = vocabulary.tokens.index
            wanted[index(left) * len(vocabulary) + index(right)] += count
    with quiet() as meter:
        pairs, times, _ = count_pairs(vocabulary, Passes(words_of(counts), Resources(1)), meter)
    assert list(zip(pairs, times, strict=True)) == sorted(wanted.items())


@given(
    st.dictionaries(
        st.text("aab é中😀", min_size=1, max_size=12).map(str.encode), st.integers(1, 5), max_size=9
    ),
    st.integers(1, 60),
    st.integers(1, 9),
    st.sampled_from([None, "(?s).+", "lowercase-word"]),
)
def test_the_best_substrings_equal_brute_force(counts, size, max_length, allow):
    worths = reference.substring_worths(counts, max_length, allow is None)
    if allow == "lowercase-word":
        worths = {token: n for token, n in worths.items() if set(token.decode()) <= set("abé")}
    wanted = sorted(worths.items(), key=lambda item: (-item[1], item[0]))[:size]
    passes = Passes(words_of(counts), Resources(1))
    assert list(best_substrings(passes, size, TokenRules.of(allow, max_length)).items()) == wanted


def test_long_words_are_cut_between_characters_and_keep_their_counts(monkeypatch):
    monkeypatch.setattr(_passes, "LONGEST_WORD", 5)
    words = Passes(words_of({"a😀😀😀".encode(): 2, b"b": 3, b"c" * 6: 4}), Resources(1)).words
    shorter = [bytes(words.data[a:b]).decode() for a, b in pairwise(words.offsets)]
    assert shorter == ["a😀", "😀", "😀", "b", "ccccc", "c"]
    assert words.counts.tolist() == [2, 2, 2, 3, 4, 4]


def test_kernels_refuse_what_could_crash_them():
    trie, half, one = Trie([b"a", b"ab"]), np.array([0.5, 0.5]), np.ones(1, np.int64)
    data, offsets, _ = Words.of([b"aa"])
    segmenter, lattice = UnigramSegmenter(trie, half), Lattice(trie, half, 1.0)
    expected = np.zeros(2, np.int64)
    for call in [
        lambda: Trie(["text"]),
        lambda: UnigramSegmenter(trie, half[:1]),
        lambda: UnigramSegmenter(trie, np.array([0, np.nan])),
        lambda: UnigramSegmenter(Trie([]), half[:0]).segment_all(data, offsets),
        lambda: segmenter.segment_all(data, offsets + 1),
        lambda: segmenter.segment_all(*Words.of([b"ab"])[:2]),
        lambda: Lattice(trie, np.array([0.5, 0]), 1.0),
        lambda: Lattice(trie, half[:1], 1.0),
        lambda: lattice.add_expected(data, offsets, one, expected[:1]),
        lambda: lattice.add_expected(data, offsets, one[:0], expected),
        lambda: lattice.add_expected(data, offsets[:0], one, expected),
        lambda: lattice.add_expected(*Words.of([b"b"]), expected),
        lambda: Text(data, offsets * 2, one),
        lambda: Text(data, offsets, expected),
        lambda: SubstringFinder(Text(data, offsets, one), 97, 256, True),
    ]:
        with pytest.raises((TypeError, ValueError)):
            call()
