"""`train_like`: for every family, the result keeps all but the vocabulary, and its judges agree."""

import functools
import random
import re
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import pytest
from families.families import (
    FAMILY_ATOMS,
    SMALL,
    assert_judged_alike,
    generated,
    ids_in_tokenizers_1,
    open_judge,
    ours,
    training_texts,
)
from judges import TRANSFORMERS

import tokkit
from tokkit import Tokenizer, train_like
from tokkit._cli import main
from tokkit._model import PieceAlphabet

PRESETS = ["sentencepiece-bpe", "sentencepiece-unigram", "wordpiece", "wordpiece-cased"]
MODEL_FILES = ["mistral-v1.model", "small-bpe.model", "small-unigram.model", "spiece.model"]
SIZE = 1100
TEXTS = generated(300, 5)


@functools.cache
def corpus():
    """It often spells the names of special tokens, byte tokens and marks."""
    traps = ["<0x41> <0x41>x ##the ##ing a</w> the</w>b ＜unk＞ ＜/s＞ [unk] \0\0"] * 30
    return tokkit.Corpus.from_texts(training_texts() + traps)


@functools.cache
def like(name):
    return train_like(name if name in PRESETS else ours(name), corpus(), SIZE, max_workers=1)


def names(tok):
    return [tok.id_to_token(id) for id in range(tok.vocab_size)]


@pytest.mark.parametrize("name", [*SMALL, "bert", "t5", *MODEL_FILES])
def test_all_but_the_vocabulary_is_kept(name, tmp_path):
    old, new = ours(name), like(name)

    def parts(model):
        tokens = [replace(token, id=0) for token in model.added_tokens]
        alphabet = model.alphabet
        if isinstance(alphabet, PieceAlphabet):
            unknown = model.vocab.get(alphabet.unknown)
            alphabet = replace(alphabet, unknown=unknown, byte_ids=len(alphabet.byte_ids))
        pipeline = replace(model.pipeline, added_tokens=tokens)
        return type(model.algorithm), pipeline, alphabet, model.joining

    def template(tok):
        return [tok.id_to_token(id) for id in tok.encode("", add_special_tokens=True)]

    assert parts(new._model) == parts(old._model)
    assert new.settings == old.settings and template(new) == template(old)
    assert new.vocab_size == len(set(names(new)) - {None}) == SIZE
    if name.endswith(".model"):
        assert_judged_alike(new, tmp_path / "new.model", TEXTS)
    else:
        assert_judged_alike(new, tmp_path / "new.json", TEXTS)


def test_special_tokens_stay_first_or_last():
    assert names(like("mistral-v1.model"))[:4] == ["<unk>", "<s>", "</s>", "<0x00>"]
    assert names(like("gemma"))[:5] == ["<unk>", "<s>", "</s>", "<mask>", "<0x00>"]
    assert names(like("bert"))[:5] == ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    t5 = names(like("t5"))
    assert t5[:3] == ["<pad>", "</s>", "<unk>"] and t5[-100:] == names(ours("t5"))[-100:]
    assert "<sep>" in names(like("small-unigram.model"))


@pytest.mark.parametrize("place", ["first", "last"])
def test_byte_level_bpe_is_plain_training(place):
    options = {"special_tokens": ["<s>", "</s>"], "pattern": "o200k", "specials_at": place}
    model = tokkit.bpe.train(iter(["other text"]), 260, **options)
    expected = tokkit.bpe.train(corpus(), 700, **options)
    counts = tokkit.count_words(corpus(), pattern="o200k", special_tokens=["<s>", "</s>"])
    for source in corpus(), counts:
        new = train_like(model, source, 700)
        assert (new.vocab, new.merges) == (expected.vocab, expected.merges)
    assert train_like(model, corpus()).vocab_size == 260


def test_byte_level_unigram_keeps_its_required_tokens(tmp_path):
    options = {"special_tokens": ["<s>"], "required": ["zzz"]}
    new = train_like(tokkit.unigram.train(corpus(), 300, **options), corpus(), 700)
    assert new.vocab_size == 700 and new.special_tokens == {"<s>": 699}
    assert b"zzz" in tokkit.unigram.filter(new, 258).vocab.values()
    assert_judged_alike(new, tmp_path / "new.json", TEXTS)


@pytest.mark.parametrize("name", PRESETS[:2])
def test_a_sentencepiece_preset_is_lossless_and_saves_both_ways(name, tmp_path):
    tok = like(name)
    assert tok.vocab_size == SIZE and tok.pattern is None
    assert tok.encode("", add_special_tokens=True) == [1]
    assert_judged_alike(tok, tmp_path / "new.json", TEXTS)
    assert_judged_alike(tok, tmp_path / "new.model", TEXTS)
    whole = open_judge(tmp_path / "new.model").encode(TEXTS)
    assert whole == [tok.encode(text, special="text") for text in TEXTS]
    assert ids_in_tokenizers_1(tmp_path / "new.json", TEXTS) == list(map(tok.encode, TEXTS))
    for text in TEXTS:
        assert tok.decode(tok.encode(text, special="text")) == text.replace("▁", " ")
    characters = {piece for piece in names(tok) if len(piece) == 1}
    assert set("".join(names(tok)[259:])) == characters


@pytest.mark.parametrize("name", PRESETS[2:])
def test_a_wordpiece_preset_saves_both_ways(name, tmp_path):
    tok = like(name)
    assert_judged_alike(tok, tmp_path / "new.json", TEXTS)
    tok.save(tmp_path / "vocab.txt", "wordpiece")
    loaded = Tokenizer.load(tmp_path / "vocab.txt")
    assert loaded(TEXTS, TEXTS) == tok(TEXTS, TEXTS)
    assert (tok.encode("Self") == tok.encode("self")) == (name == "wordpiece")


@pytest.mark.parametrize("ask", TRANSFORMERS)
def test_transformers_opens_the_presets(ask, tmp_path):
    def encode(folder, texts):
        from transformers import AutoTokenizer

        return AutoTokenizer.from_pretrained(folder)(texts)["input_ids"]

    for name, format in [*((name, "huggingface") for name in PRESETS), (PRESETS[3], "wordpiece")]:
        like(name).save(folder := tmp_path / f"{name}-{format}", format)
        assert ask(encode, folder, TEXTS) == like(name)(TEXTS)["input_ids"], folder


def naive_merges(words, count):
    """`words` are tuples of symbols. A tie goes to the greatest pair."""
    merges = []
    while len(merges) < count:
        pairs = Counter(pair for word in words for pair in pairwise(word))
        if not pairs:
            break
        merges.append(best := max(pairs, key=lambda pair: (pairs[pair], pair)))
        for word in words:
            for at in range(len(word)):
                if tuple(word[at : at + 2]) == best:
                    word[at : at + 2] = [b"".join(best)]
    return merges


@pytest.mark.filterwarnings("ignore:no token is left")
@pytest.mark.parametrize("name", ["quick-tour", "suffix", "small-wordpiece", "sentencepiece-bpe"])
def test_characters_merge_as_in_the_naive_oracle(name, monkeypatch):
    monkeypatch.setattr("tokkit._counts.words._BATCH_BYTES", 16)
    model = ours(name) if name in SMALL else name
    for seed in range(25):
        rng = random.Random(seed)
        letters = rng.sample("abcéèжзあい𐐨", rng.randint(1, 6))
        texts = ["".join(rng.choices(letters, k=rng.randint(1, 9))) for _ in range(40)]
        size = rng.randint(18, 70) + 256 * (name in PRESETS)
        documents = [" ".join(texts[:25]), " ".join(texts[25:])]
        tok = train_like(model, iter(documents), size, max_workers=rng.randint(1, 3))

        words = [[letter.encode() for letter in text] for text in texts]
        for word in words:
            if name == "suffix":
                word[-1] += b" "
            elif name == "small-wordpiece":
                word[0] = b" " + word[0]
            elif name in PRESETS:
                word.insert(0, b" ")
        alphabet = tok._model.alphabet
        learned = list(tok._model.vocab.values())[259 if name in PRESETS else 4 :]
        merged = [token for token in learned if not alphabet.is_symbol(token)]
        expected = naive_merges(words, len(merged) + (tok.vocab_size < size))
        assert merged == [left + right for left, right in expected], seed
        assert name == "small-wordpiece" or tok.merges == expected, seed


@pytest.mark.parametrize("name", ["mistral-v1.model", "llama2", *PRESETS[:2]])
def test_a_model_without_a_pattern_learns_within_words(name):
    learned = names(like(name))[260:]
    assert not any(re.search("[^▁]▁|\n[^\n]|[^\n]\n", piece) for piece in learned)
    if name != "llama2":  # Its own tokens join digits.
        assert not any(re.search("[0-9].|.[0-9]", piece) for piece in learned)


@pytest.mark.parametrize("name", PRESETS[:2])
def test_byte_fallback_leaves_rare_characters_to_the_bytes(name):
    texts = ["the cat sat on the mat, said the other cat 好"] * 50 + ["ж"]
    tok = train_like(name, iter(texts), 300 if "unigram" in name else 285)
    assert tok.token_to_id("好") and tok.token_to_id("ж") is None
    assert tok.decode(tok.encode("ж好")) == "ж好"


@pytest.mark.parametrize("name", ["metaspace-bpe", "albert"])
def test_without_byte_fallback_a_lack_of_room_for_a_character_is_an_error(name):
    texts = ["abab abc"] * 9 + ["aжb"]
    assert "ж" in names(train_like(ours(name), iter(texts), 10))
    with pytest.raises(ValueError, match="would stay unknown: ask for at least 1 more"):
        train_like(ours(name), iter(texts), 8)


def test_too_few_ids_for_the_characters_of_wordpiece():
    with pytest.raises(ValueError, match="would stay unknown"):
        train_like("wordpiece", iter(["the quick brown fox jumps"]), 20)


@pytest.mark.parametrize("name", PRESETS[:3])
def test_the_order_and_the_workers_change_nothing(name):
    texts = generated(300, 2, FAMILY_ATOMS)
    first = train_like(name, iter(texts), 700, max_workers=1)
    assert first._model == train_like(name, reversed(texts), 700, max_workers=3)._model


@pytest.mark.parametrize("name", PRESETS)
def test_a_tiny_corpus_warns(name):
    with pytest.warns(UserWarning, match="not 32,000. Give more text"):
        assert train_like(name, iter(["a"])).encode("a")


def test_bad_arguments():
    with pytest.raises(ValueError, match="at least 260, not 259"):
        train_like("sentencepiece-bpe", corpus(), 259)
    with pytest.raises(ValueError, match="at most"):
        train_like("wordpiece", corpus(), 1 << 30)
    with pytest.raises(TypeError, match="vocab_size must be an integer"):
        train_like("wordpiece", corpus(), 1e3)
    with pytest.raises(TypeError, match="expected a Tokenizer"):
        train_like(None, corpus())
    for model in "wordpiece", ours("prefix-space"):
        with pytest.raises(ValueError, match="give the text itself"):
            train_like(model, tokkit.count_words(corpus()))


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "corpus.txt").write_text("".join(training_texts()[:600]))
    command = ["train", "corpus.txt", "-q", "--like"]
    flags = ["--vocab-size", "400,500", "--pad-token", "<pad>", "--special", "<x>"]
    main([*command, "sentencepiece-bpe", *flags, "--format", "sentencepiece", "-o", "a.model"])
    for size in 400, 500:
        tok = Tokenizer.load(f"a-{size}.model")
        assert tok.vocab_size == size and names(tok)[-2:] == ["<x>", "<pad>"]
    main([*command, "a-400.model"])
    assert Tokenizer.load("tokenizer.json").vocab_size == 400
    main([*command, "wordpiece-cased", *flags[:2], "--format", "wordpiece", "-o", "vocab.txt"])
    assert Tokenizer.load("vocab-500.txt").vocab_size == 500
    assert main([*command, "wordpiece", "--pattern", "gpt2"])
    assert "--pattern is for training without --like" in capsys.readouterr().err
