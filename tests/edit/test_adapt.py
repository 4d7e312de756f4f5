"""`adapt` and `map_ids` on every family, with each family's judge."""

import functools
import random
from collections import Counter

import pytest
import reference
from families.families import (
    SMALL,
    assert_judged_alike,
    generated,
    ours,
    special_for,
    training_texts,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import END, data_folder, python_sources, slow_after

import tokkit
from tokkit import DataError, Tokenizer, adapt, bpe, map_ids
from tokkit._edit.map_ids import _spelt

NAMES = [*SMALL, "small-bpe.model", "small-unigram.model", "small-plain.model"]
NAMES += ["mistral-v1.model", "spiece.model", "t5", "bert"]


@functools.cache
def corpus():
    rng = random.Random(0)
    words = ["".join(rng.choices("කගචජටඩතදනපබමය", k=rng.randint(2, 6))) for _ in range(300)]
    lines = [" ".join(rng.choices(words, k=12)) + "\n" for _ in range(200)]
    return lines + training_texts()[:300] + ["<0x41> a</w> ##a <sep>x"] * 40 + generated(50, 3)


def samples():
    return corpus()[190:260] + training_texts()[400:440] + generated(100, 4)


def names(tok):
    return {tok.id_to_token(id): id for id in tok.vocab}


def reachable(tok):
    """The tokens that the algorithm makes of their own bytes."""
    ids = [id for id in tok._model.vocab if tok.id_to_token(id) not in tok.special_tokens]
    spelt = _spelt([tok.vocab[id] for id in ids], tok._model)
    return {tok.id_to_token(id) for id, row in zip(ids, spelt, strict=True) if row == [id]}


@pytest.mark.parametrize(("add", "remove"), [(120, 100), (80, 150)])
@pytest.mark.parametrize("name", slow_after(len(SMALL) + 3, NAMES))
def test_every_family(name, add, remove, tmp_path):
    old = ours(name)
    new = adapt(old, iter(corpus()), add, remove, max_workers=1)
    before, after = names(old), names(new)
    size = len(old.vocab) + add - remove
    assert list(new.vocab) == list(range(size))
    assert size - len(after) <= len(old.vocab) - len(before)  # Some files have a name twice.
    assert (new.special_tokens.keys(), new.settings) == (old.special_tokens.keys(), old.settings)
    assert reachable(new) >= (reachable(old) & after.keys()) | (after.keys() - before.keys())
    survivors = [token for token in before if token in after]
    if add >= remove:
        assert all(after[token] == before[token] for token in survivors)
        assert new.count(corpus()[0]) < len(corpus()[0]) * 0.8
    else:
        in_old_order = (after[token] for token in sorted(survivors, key=before.get))
        kept = [id for id in in_old_order if id < size - add]  # The others were learned again.
        assert kept == sorted(kept) and len(kept) >= len(survivors) - add
    suffix = ".model" if name.endswith(".model") else ".json"
    assert_judged_alike(new, tmp_path / f"new{suffix}", samples())

    ids, special = map_ids(new, old), special_for(name)
    assert list(ids) == list(new.vocab)
    assert all(ids[after[token]] == [before[token]] for token in survivors)
    unknown = old._model.alphabet.unknown
    for text in samples():
        old_ids, new_ids = (
            tok.encode(text, add_special_tokens=True, special=special) for tok in (old, new)
        )
        # The small models' own merges may make a token such as <0x41> out of its name.
        if unknown not in old_ids and "<" not in text:
            assert new.decode(new_ids).replace(" ", "") == old.decode(old_ids).replace(" ", "")


def naive_removal(tok, documents, number):
    """Again and again, drop the least used token that is in no merge, and of those the last."""
    merges, counts = list(tok.merges), reference.count_words(documents)
    uses = Counter()
    for word, count in counts.items():
        for token in reference.apply_merges(word, merges):
            uses[token] += count
    for _ in range(number):
        parts = {part for pair in merges for part in pair}
        leaves = [pair for pair in reversed(merges) if b"".join(pair) not in parts]
        pair = min(leaves, key=lambda pair: uses[b"".join(pair)])
        merges.remove(pair)
        for part in pair:
            uses[part] += uses[b"".join(pair)]
    return merges


@settings(max_examples=60)
@given(st.randoms(), st.integers(0, 20))
def test_removal_equals_the_naive_one(rng, number):
    rng = random.Random(rng.random())
    first, second = (["".join(rng.choices("abc d", k=size))] for size in (400, 60))
    tok = bpe.train(iter(first), 286)
    assert adapt(tok, iter(second), remove=number).merges == naive_removal(tok, second, number)


@pytest.fixture(scope="module")
def unigram():
    return tokkit.unigram.train(iter(python_sources(5)), 800, special_tokens=[END])


def test_byte_level_unigram(unigram, tmp_path):
    new = adapt(unigram, iter(corpus()), 100, 100)
    assert reachable(new) >= (reachable(unigram) & names(new).keys()) | (
        names(new).keys() - names(unigram).keys()
    )
    assert new.count(corpus()[0]) < unigram.count(corpus()[0]) / 2
    assert_judged_alike(new, tmp_path / "new.json", samples())


def test_llama_3_stays_a_rank_file_if_the_ids_close_up():
    old = Tokenizer.load(data_folder("TOKKIT_MODELS") / "llama3.tiktoken")
    new = adapt(adapt(old, iter(corpus()), remove=120_000), iter(corpus()), add=50)
    judge = new.to_tiktoken()._original
    assert all(new.encode(text) == judge.encode(text, allowed_special="all") for text in samples())
    assert new.vocab_size == 8306 and new.special_tokens["<|begin_of_text|>"] == 8000


def test_a_small_corpus_leaves_no_id_without_a_token():
    old = bpe.train(iter(python_sources(3)), 400)
    with pytest.warns(UserWarning, match="2 were added, not 50, and 2 were removed"):
        new = adapt(old, iter(["§§"]), 50, 50)
    assert list(new.vocab) == list(old.vocab) and new.count("§§") == 1


def test_mistakes():
    tok = bpe.train(iter(["a b c"]), 259, special_tokens=[END])
    with pytest.raises(ValueError, match="remove must be at most 2, not 3"):
        adapt(tok, iter(["a"]), remove=3)
    with pytest.raises(DataError, match="no documents"):
        adapt(tok, iter([]), remove=1)


@pytest.mark.parametrize(
    "name", ["olmo", "llama2", "small-unigram.model", "albert", "bert", "clip"]
)
def test_the_map_spells_each_token_after_train_like(name):
    old = ours(name)
    new = tokkit.train_like(old, iter(training_texts()[:300]), 900)
    rows = [(new.vocab[id], row) for id, row in map_ids(new, old).items()]
    for token, row in rows:
        if token.isascii() and token.strip().isalnum():
            assert b"".join(map(old.vocab.get, row)) == token
    assert sum(len(row) > 1 for _, row in rows) > 20


def test_the_map_follows_the_originals_normalizers():
    new, bert = bpe.train(iter([" The The Café"]), 264), ours("bert")
    ids = map_ids(new, bert)
    assert [ids[id] for id in new.encode(" The Café")] == [bert.encode("the"), bert.encode("cafe")]


def test_spare_tokens_go_first():
    new = adapt(ours("bert"), iter(["a"]), remove=994)
    assert sum("[unused" in name for name in names(new)) < 10 and "chihuahua" in names(new)


def test_the_fewest_tokens_stay_the_fewest():
    old = tokkit.unigram.train_shortest(iter(python_sources(5)), 500)
    new = adapt(old, iter(["é" * 2000] * 2 + corpus()), 100, 50)
    assert set(new.scores.values()) == {-1} and max(map(len, new.vocab.values())) <= 255


def test_the_map_between_families(unigram):
    old = ours("llama2")
    for id, row in map_ids(unigram, old).items():
        if id not in unigram.special_tokens.values():
            assert b"".join(map(old.vocab.get, row)) == unigram.vocab[id]
    assert map_ids(unigram, old)[unigram.special_tokens[END]] == old.encode(END)
