"""`bpe.extend` on models of pieces, and the functions that refuse such models."""

import functools
import random

import numpy as np
import pytest
from families.families import assert_judged_alike, generated, open_judge, ours, training_texts

import tokkit
from tokkit import Tokenizer, bpe, unigram

MODEL_FILES = ["mistral-v1.model", "mistral-v3.model", "small-bpe.model", "small-plain.model"]
JSON_FILES = ["llama2", "llama2-normalized-tokens", "gemma", "metaspace-bpe", "mistral-v1-json"]
JSON_FILES += ["clip", "suffix", "quick-tour"]
NEW = 400


@functools.cache
def corpus():
    """Sinhala, which all the models lack in part, and text that spells the names of tokens."""
    rng = random.Random(0)
    words = ["".join(rng.choices("කගචජටඩතදනපබමයරලවසහාිු", k=rng.randint(2, 6))) for _ in range(300)]
    lines = [" ".join(rng.choices(words, k=12)) + "\n" for _ in range(200)]
    return lines + ["<0x41> a</w> ＜unk＞ \0\0 " + " " * 40] * 60 + generated(100, 3)


@functools.cache
def extended(name):
    return bpe.extend(ours(name), iter(corpus()), NEW, max_workers=1)


def samples():
    return corpus()[150:] + generated(200, 4)


@pytest.mark.parametrize("name", MODEL_FILES + JSON_FILES)
def test_old_ids_keep_their_meaning_and_the_judge_agrees(name, tmp_path):
    old, new = ours(name), extended(name)
    assert new.vocab_size == old.vocab_size + NEW
    assert old.vocab.items() <= new.vocab.items()
    assert (new.special_tokens, new.settings) == (old.special_tokens, old.settings)
    assert len({new.id_to_token(id) for id in range(new.vocab_size)}) == new.vocab_size
    assert new.count(corpus()[0]) < len(corpus()[0]) * 0.8
    if name in MODEL_FILES:
        assert_judged_alike(new, tmp_path / "new.model", samples())
    else:
        assert_judged_alike(new, tmp_path / "new.json", samples())


def test_either_file_saves_as_the_other(tmp_path):
    assert_judged_alike(extended("mistral-v1.model"), tmp_path / "new.json", samples())
    old = tokkit.train_like(ours("llama2"), iter(training_texts()), 900)
    assert_judged_alike(bpe.extend(old, iter(corpus()), NEW), tmp_path / "new.model", samples())


def test_new_scores_fall_below_the_old_ones_in_float32():
    scores = extended("mistral-v1.model")._model.algorithm.scores
    new = np.array([-1e9, *(scores[id] for id in range(32_000, 32_000 + NEW))])
    assert (new == new.astype(np.float32)).all() and (np.diff(new) < 0).all()


def test_only_characters_that_save_tokens_get_one():
    old = ours("mistral-v1.model")
    new = bpe.extend(old, iter(["ඩඩ ඩ\n\n\n"] * 20 + ["ඣ"]), 3)
    assert new.token_to_id("ඩ") == 32_000
    assert new.token_to_id("ඣ") is new.token_to_id("\n") is None
    assert new.encode("The cat.\n") == old.encode("The cat.\n")


@pytest.mark.parametrize("name", ["mistral-v1.model", "mistral-v1-json", "gemma", "clip"])
def test_old_ids_spell_the_new_tokens(name):
    old, new = ours(name), extended(name)
    parts, old_vocab, new_vocab = bpe.old_ids(new, old), old.vocab, new.vocab
    assert list(parts) == list(range(old.vocab_size, new.vocab_size))
    for id, ids in parts.items():
        token = new_vocab[id]
        if name == "clip" and token.endswith(b" ") and token[-2:] not in old_vocab.values():
            token = token[:-2]  # The small model lacks some bytes at the end of a word.
        assert b"".join(old_vocab[part] for part in ids) == token


def test_extending_goes_on_where_training_stopped():
    texts = tokkit.Corpus.from_texts(training_texts())
    small, large = (tokkit.train_like(ours("suffix"), texts, size) for size in (600, 800))
    assert bpe.extend(small, texts, 200).merges == large.merges


def test_a_new_piece_can_complete_an_old_one_that_no_merge_made(tmp_path):
    from sentencepiece import sentencepiece_model_pb2

    tok = tokkit.train_like("sentencepiece-bpe", iter(["a b c"] * 3), 266)
    tok.save(tmp_path / "old.model", "sentencepiece")
    message = sentencepiece_model_pb2.ModelProto.FromString((tmp_path / "old.model").read_bytes())
    message.pieces.add(piece="abc", score=1.0)
    (tmp_path / "old.model").write_bytes(message.SerializeToString())
    new = bpe.extend(Tokenizer.load(tmp_path / "old.model"), iter(["cab"]), 1)
    new.save(tmp_path / "new.model", "sentencepiece")
    assert new.encode("cabc") == open_judge(tmp_path / "new.model").encode("cabc")
    assert new.encode("cabc")[-1] == new.token_to_id("abc")


def test_what_cannot_take_pieces_says_so():
    texts = tokkit.Corpus.from_texts(["some text"])
    for call in [
        lambda: bpe.shrink(ours("llama2"), 800),
        lambda: bpe.shrink(ours("clip"), 800),
        lambda: bpe.extend(ours("small-wordpiece"), texts),
        lambda: bpe.extend(ours("albert"), texts),
        lambda: unigram.prune(ours("albert"), texts, 500),
        lambda: unigram.filter(ours("unigram-fallback"), 500),
        lambda: unigram.merge(ours("small-wordpiece"), texts, 5000),
    ]:
        with pytest.raises(ValueError, match=r"use tokkit\.train_like"):
            call()
    with pytest.raises(ValueError, match="give the text itself"):
        bpe.extend(ours("llama2"), tokkit.count_words(texts))
