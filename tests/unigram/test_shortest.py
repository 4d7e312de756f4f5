"""`train_shortest`, and its kernel against a search of all segmentations."""

import random

import numpy as np
import pytest
import reference
import regex
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import BYTES, END, python_sources, random_text

from tokkit import bpe, count_words, unigram
from tokkit._counts.words import Words
from tokkit._kernels.common.trie import Trie
from tokkit._kernels.unigram.shortest_paths import add_losses

pytestmark = pytest.mark.sanitized

SOURCES = python_sources(14)
WORDS = st.text("ab", min_size=1, max_size=9)
PIECES = st.text("ab", min_size=1, max_size=4).map(str.encode)


def spans(path):
    ends = np.cumsum([len(token) for token in path]).tolist()
    return set(zip(path, ends, strict=True))


@settings(max_examples=150)
@given(st.sets(PIECES), st.dictionaries(WORDS, st.integers(1, 9), max_size=4))
def test_losses_equal_those_of_a_search(pieces, counts):
    tokens = sorted(pieces | {b"a", b"b"})
    expected = np.zeros((len(tokens), 2), np.int64)
    for word, count in counts.items():
        paths = list(reference.segmentations(word.encode(), tokens))
        best = min(paths, key=lambda path: (len(path), [-len(token) for token in path]))
        for span in spans(best):
            detour = min((len(p) for p in paths if span not in spans(p)), default=len(best))
            expected[tokens.index(span[0])] += count * (detour - len(best)), count
    words = Words.of([word.encode() for word in counts], np.array([*counts.values()], np.int64))
    add_losses(Trie(tokens), *words, totals := np.zeros_like(expected))
    assert totals.tolist() == expected.tolist()


@pytest.fixture(scope="module")
def tok():
    return unigram.train_shortest(iter(SOURCES[:-1]), 1200, [END])


def test_it_needs_fewer_tokens_than_superwords_on_unseen_text():
    """The unseen tenth comes from all the sources, which differ between versions of Python."""
    pieces = [text[at : at + 2000] for text in SOURCES for at in range(0, len(text), 2000)]
    unseen, seen = "".join(pieces[::10]), [text for n, text in enumerate(pieces) if n % 10]
    tok = unigram.train_shortest(iter(seen), 1200, [END])
    loose = bpe.train(iter(seen), 1200, special_tokens=[END], superword_from=960)
    assert tok.count(unseen) < loose.count(unseen)
    assert (tok.vocab_size, tok.special_tokens) == (1200, {END: 1199})
    assert tok.vocab.items() > BYTES.items()


def test_the_result_does_not_depend_on_workers_or_blocks(block_size, monkeypatch):
    monkeypatch.setattr("tokkit.unigram._shortest._SAMPLE_BYTES", 50)
    tok = unigram.train_shortest(iter(SOURCES[:-1]), 1200, [END], max_workers=1)
    block_size(5000)
    assert unigram.train_shortest(iter(SOURCES[:-1]), 1200, [END], max_workers=3).vocab == tok.vocab


@pytest.mark.parametrize("max_digits", [None, 1, 3])
def test_tokenizers_gives_the_same_ids(max_digits, tmp_path):
    texts = [*SOURCES[:5], "x = 12345;\n" * 50, random_text(random.Random(0), 2000)]
    tok = unigram.train_shortest(iter(texts), 600, [END], max_digits=max_digits)
    tok.save(path := tmp_path / "tokenizer.json")
    judge = tokenizers.Tokenizer.from_file(str(path))
    assert all(tok.encode(text) == judge.encode(text).ids for text in [*texts, SOURCES[-1]])
    with_digits = [token for token in tok.vocab.values() if regex.search(rb"\d", token)]
    longest = max(len(token) if token.isdigit() else 99 for token in with_digits)
    assert longest == (max_digits or 99)


def test_too_little_text():
    with pytest.warns(UserWarning, match="has 257 tokens, not 300") as seen:
        unigram.train_shortest(iter(["ab", "ab"]), 300)
    assert len(seen) == 1
    with pytest.raises(ValueError, match="needs the text"):
        unigram.train_shortest(count_words(iter("a")), 300)
