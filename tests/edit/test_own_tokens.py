"""The tokens that a user names: `with_tokens`, and `required` in `adapt` and `extend`."""

import functools
from pathlib import Path

import pytest
from samples import END, data_folder, hub_folder, python_sources, slow

import tokkit
from tokkit import Tokenizer

CORPUS = python_sources(3)
TOK = tokkit.bpe.train(iter(CORPUS), 500, special_tokens=[END, "<|reserved_0|>", "<|reserved_1|>"])
NAMES = ["openai-community/gpt2", "google-bert/bert-base-uncased", "google-t5/t5-small"]
NAMES += ["mistral-v1.model", slow("llama3.tiktoken")]


@functools.cache
def load(name):
    return Tokenizer.load(hub_folder(name) if "/" in name else data_folder("TOKKIT_MODELS") / name)


@pytest.mark.parametrize("special", [False, True])
@pytest.mark.parametrize("name", NAMES[:3])
def test_added_tokens_are_those_of_transformers(name, special, tmp_path):
    transformers = pytest.importorskip("transformers")
    judge, words = (
        transformers.AutoTokenizer.from_pretrained(hub_folder(name)),
        ["CRISPR-Cas9", "in vitro", "the", " Zürich"],
    )
    tok = Tokenizer.load(judge).with_tokens(words, special)
    judge.add_tokens(words, special_tokens=special)
    text = "Then (CRISPR-Cas9) and crispr-cas9 in vitro, with the others in Zürich"
    assert tok.encode(text) == judge.encode(text, add_special_tokens=False)
    assert tok.token_to_id(words[0]) == load(name).vocab_size
    assert (words[0] in tok.special_tokens) == special
    tok.save(tmp_path)
    assert (
        transformers.AutoTokenizer.from_pretrained(tmp_path)(text)["input_ids"]
        == tok(text)["input_ids"]
    )


def test_a_word_is_found_anywhere_behind_a_dummy_prefix():
    tok = load("mistral-v1.model").with_tokens(["CRISPR"])
    assert tok.encode("(CRISPR) CRISPR").count(32_000) == 2


@pytest.mark.parametrize(
    ("name", "spare"),
    [
        ("google-bert/bert-base-uncased", "[unused0]"),
        ("google-t5/t5-small", "<extra_id_99>"),
        ("mistral-v3.model", "[control_12]"),
        slow("llama3.tiktoken", "<|reserved_special_token_3|>"),
    ],
)
def test_a_spare_token_is_renamed(name, spare, tmp_path):
    original = load(name)
    id = original.token_to_id(spare)
    tok = original.with_tokens({"<|user|>": id}, special=True)
    tok.save(tmp_path / "t.json", allow_differences=True)
    for each in tok, Tokenizer.load(tmp_path / "t.json"):
        assert (each.vocab_size, each.token_to_id(spare)) == (original.vocab_size, None)
        assert id in each.encode("a<|user|>b", special="match")
        assert id not in each.encode("a<|user|>b", special="text")
        assert each.encode(CORPUS[0][:999]) == original.encode(CORPUS[0][:999])


@pytest.mark.parametrize(
    ("tokens", "error"),
    [
        ({"<x>": 65}, "belongs to 'A', which is no spare token"),
        ({"<x>": 256}, r"belongs to '<\|endoftext\|>'"),
        ({END: 257}, "has the id 256 already"),
        ({"<x>": 257, "<y>": 257}, "one id for two"),
        (["<x>", "<x>"], "repeated"),
        ([""], "empty"),
        (["Zürich"], "transformers would decode .* a space before it"),
        (["é"], "transformers would decode"),
    ],
)
def test_a_token_that_is_in_use_is_not_renamed(tokens, error):
    with pytest.raises(ValueError, match=error):
        TOK.with_tokens(tokens)


def test_a_spare_token_that_has_a_role_is_not_renamed():
    with pytest.raises(ValueError, match="257 is that of the pad_token"):
        TOK.with_settings(pad_token="<|reserved_0|>").with_tokens({"<x>": 257})


WORDS = [" Здравствуйте", " zygomorphic", " the", " 龘"]


@pytest.mark.parametrize("name", NAMES)
def test_required_words_are_one_token_each(name):
    original = load(name)
    assert max(map(original.count, WORDS)) > 1
    tok = tokkit.adapt(original, iter(CORPUS), 200, 200, required=WORDS)
    assert tok.vocab_size == original.vocab_size
    for word in WORDS:
        [id] = set(tok.encode(f"a{word}")[1:])
        assert tok.decode([id]).strip().lower().replace("и", "й") == word.strip().lower().replace(
            "и", "й"
        )


def test_a_required_word_is_not_removed():
    rare = max(TOK.vocab.items())[1].decode()
    assert tokkit.adapt(TOK, iter(["a"]), remove=200).count(rare) > 1
    assert tokkit.adapt(TOK, iter(["a"]), remove=200, required=[rare]).count(rare) == 1


def test_required_words_count_among_the_new_tokens():
    tok = tokkit.bpe.extend(TOK, iter(CORPUS), 50, required=["zygomorphic"])
    assert (tok.vocab_size, tok.count("zygomorphic")) == (550, 1)
    with pytest.raises(ValueError, match=r"take \d+ new tokens.*raise new_tokens from 2"):
        tokkit.bpe.extend(TOK, iter(CORPUS), 2, required=["zygomorphic"])
    with pytest.raises(ValueError, match=r"'CRISPR-Cas9' can't be learned.*with_tokens"):
        tokkit.adapt(TOK, iter(CORPUS), 50, required=["CRISPR-Cas9"])


def test_the_commands(cli):
    TOK.save("tokenizer.json")
    Path("a.txt").write_text(CORPUS[0])
    Path("words.txt").write_text("zygomorphic\n")
    for command in ("adapt", "--add"), ("extend", "--new-tokens"):
        assert (
            cli(command[0], "a.txt", command[1], 30, "--required", "words.txt", "-o", "r.json").code
            == 0
        )
        assert Tokenizer.load("r.json").count("zygomorphic") == 1
    flags = "--add-token", "in vitro", "--add-special-token", "<|user|>=257"
    assert cli("convert", "tokenizer.json", "-o", "t.json", *flags).code == 0
    assert Tokenizer.load("t.json").encode("<|user|>in vitro") == [257, 500]
