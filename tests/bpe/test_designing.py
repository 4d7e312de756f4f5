"""`required`, `allow`, `whole_characters`, `superword_pattern` and `parity`, with naive oracles."""

import random

import pytest
import reference
import regex
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import END, python_sources

from tokkit import Corpus, DataError, bpe, count_words

pytestmark = pytest.mark.filterwarnings("ignore:no pair is left")
SEEDS = st.integers(0, 10**6).map(random.Random)
TIES = st.sampled_from(["greatest", "huggingface"])


def text(rng, size=300, letters="ab c1.é中丮😀"):
    return "".join(rng.choices(letters, k=size))


class Refused:
    """In place of the oracle's set of tokens that are taken."""

    def __init__(self, shape):
        self.shape = shape

    def __contains__(self, token):
        if any(token in character.encode() for character in "é中丮😀"):
            return False
        string = token.decode(errors="replace")
        return "\ufffd" in string or not regex.fullmatch(self.shape, string)


@settings(max_examples=40)
@given(SEEDS, TIES, st.sampled_from([None, r" ?\p{L}+", r"..|[ab]+"]))
def test_whole_characters_and_allow(rng, ties, allow):
    documents = [text(rng)]
    options = {"whole_characters": True} if allow is None else {"allow": allow}
    tok = bpe.train(iter(documents), 316, pattern=None, ties=ties, **options)
    counts = reference.count_words(documents, None)
    assert tok.merges == reference.learn_merges(counts, 60, ties, taken=Refused(allow or ".+"))


def naive_required(learned, required, room):
    while True:
        merges = list(learned)
        for token in sorted(required, key=lambda token: (len(token), token)):
            while len(parts := reference.apply_merges(token, merges)) > 1:
                merges.append((parts[0], parts[1]))
        if len(merges) <= room:
            return merges
        learned = learned[: max(room - (len(merges) - len(learned)), 0)]


@settings(max_examples=40)
@given(SEEDS, st.sampled_from(["first", "after_bytes", "last"]))
def test_required(rng, specials_at):
    documents = [text(rng, 400, "abc ")]
    required = [text(rng, rng.randint(1, 6), "abcz") for _ in range(4)]
    options = {"required": required, "special_tokens": [END], "specials_at": specials_at}
    tok = bpe.train(iter(documents), 297, **options)
    learned = reference.learn_merges(reference.count_words(documents), 40)
    assert tok.merges == naive_required(learned, {token.encode() for token in required}, 40)
    assert all(tok.count(token) == 1 for token in required)
    assert list(tok.vocab) == list(range(len(set(tok.vocab.values()))))


@settings(max_examples=20)
@given(SEEDS)
def test_superword_pattern(rng):
    documents, pattern = [text(rng, 400, "ab .")], r"[^.]+|\."
    tok = bpe.train(iter(documents), 286, superword_from=266, superword_pattern=pattern)
    first = reference.learn_merges(reference.count_words(documents), 10)
    counts = reference.count_words(documents, pattern)
    assert (tok.pattern, tok.merges) == (pattern, reference.learn_merges(counts, 20, start=first))


def naive_parity(corpora, parity, wanted, **rules):
    merges, names = [], sorted(corpora)
    counts = {name: reference.count_words(corpora[name]) for name in names}

    def cost(name):
        words = reference.count_words(parity[name]).items()
        return sum(n * len(reference.apply_merges(word, merges)) for word, n in words)

    while names and len(merges) < wanted:
        dearest = max(names, key=cost)
        more = reference.learn_merges(counts[dearest], 1, start=merges, **rules)
        if more == merges:
            names.remove(dearest)
        merges = more
    return merges


@pytest.mark.sanitized
@settings(max_examples=30)
@given(SEEDS, TIES, st.sampled_from([1, 3]), st.sampled_from([None, 4]))
def test_parity(rng, ties, min_frequency, max_token_length):
    letters = {"en": "aab c", "fr": "abé ", "zh": "中丮a "}
    corpora = {name: [text(rng, rng.choice([1, 30, 200]), own)] for name, own in letters.items()}
    parity = {name: [text(rng, 25, own)] * 2 for name, own in letters.items()}
    rules = {"ties": ties, "min_frequency": min_frequency, "max_token_length": max_token_length}
    given = {name: iter(documents) for name, documents in corpora.items()}
    tok = bpe.train(given, 296, parity=parity, **rules)
    assert tok.merges == naive_parity(corpora, parity, 40, **rules)


def test_tokenizers_gives_the_same_ids(tmp_path):
    code, other = python_sources(4), [text(random.Random(0), 3000)]
    options = {"special_tokens": [END], "required": [" tensor", "中中中"]}
    for tok in (
        bpe.train(iter(code + other), 700, allow=["word", "space-word", "indent"], **options),
        bpe.train(
            iter(code + other), 700, superword_from=500, superword_pattern=".+|\n", **options
        ),
        bpe.train(
            {"py": count_words(iter(code), special_tokens=[END]), "zh": iter(other)},
            700,
            parity={"py": code[:1], "zh": other},
            whole_characters=True,
            **options,
        ),
    ):
        tok.save(path := tmp_path / "tokenizer.json")
        judge = tokenizers.Tokenizer.from_file(str(path))
        assert tok.vocab_size == 700 and tok.count(" tensor") == 1
        assert all(tok.encode(each) == judge.encode(each).ids for each in code + other)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"required": ["two words"]}, ValueError, "the pattern splits.*'two words'"),
        ({"required": [f"a{END}"], "special_tokens": [END], "pattern": None}, ValueError, "splits"),
        ({"required": ["abcdefgh"]}, ValueError, "take 7 merges.*room for 4"),
        ({"required": "abc"}, TypeError, "must be a list"),
        ({"superword_pattern": ".+"}, ValueError, "needs superword_from"),
        ({"parity": {"en": ["a"]}}, TypeError, "must be dicts"),
    ],
)
def test_mistakes(options, error, words):
    with pytest.raises(error, match=words):
        bpe.train(iter(["x y"]), 260, **options)


def test_what_would_waste_tokens_or_misread_texts():
    with pytest.warns(UserWarning, match="superword_pattern splits 1 tokens.*' a'"):
        bpe.train(iter([" a a"]), 258, superword_from=257, superword_pattern=r"\S+|\s+")
    with pytest.raises(DataError, match=r"'dev/en\.txt' is given as a parity text"):
        bpe.train({"en": iter(["ab"])}, 257, parity={"en": ["dev/en.txt"]})


def test_mistakes_with_languages():
    corpora = {"en": Corpus.from_texts(["x y"])}
    with pytest.raises(TypeError, match="needs parity"):
        bpe.train(corpora, 260)
    with pytest.raises(ValueError, match="'hi'"):
        bpe.train(corpora, 260, parity={"en": ["a"], "hi": ["b"]})
    with pytest.raises(DataError, match="parity texts of 'en': the corpus has no documents"):
        bpe.train(corpora, 260, parity={"en": [""]})
