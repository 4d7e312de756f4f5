"""What a `pattern=` argument may be: names, chains and set intersections."""

import json
import random
from pathlib import Path

import pytest
import reference
import regex
import tiktoken
import tokenizers
from samples import BYTES, END, python_sources, random_text

import tokkit
from tokkit import Corpus, Tokenizer, WordCounts, bpe, unigram
from tokkit._pretokenize.patterns.named import NAMED, resolve_pattern
from tokkit._pretokenize.regex_syntax import without_intersections

CHAIN = (r"\p{N}{1,2}", r"\w+|\s")
TEXTS = [*python_sources(2), *(random_text(random.Random(seed), 30) for seed in range(200))]


def random_set(rng, depth=2):
    def operand():
        members = rng.sample([r"\p{L}", r"\p{Han}", "a-c", r"\d", r"\]", "é", r"\s"], 2)
        if depth and rng.random() < 0.5:
            members[rng.randrange(2)] = random_set(rng, depth - 1)
        return "".join(members[: rng.randint(1, 2)])

    count = rng.randint(1 + (depth == 2), 3)
    return f"[{rng.choice(['', '^'])}{'&&'.join(operand() for _ in range(count))}]"


def test_an_intersection_means_what_it_does_to_other_engines():
    rng, text = random.Random(0), "abz]é中あ1 !"
    ranks = {token: id for id, token in BYTES.items()}
    for each in (random_set(rng) for _ in range(150)):
        ours = "".join(regex.findall(without_intersections(each), text))
        theirs = tiktoken.Encoding("t", pat_str=each, mergeable_ranks=ranks, special_tokens={})
        assert ours == theirs.decode(theirs.encode(text)), each  # it drops what doesn't match


@pytest.mark.parametrize("pattern", ["[&&]", "[a&&]", r"a&&[b]|\[a&&b\]", r"[[{]|&&|[}\]]", "[&&a"])
def test_other_ampersands_stay_plain_characters(pattern):
    assert without_intersections(pattern) == pattern


@pytest.mark.parametrize("pattern", [r"[a[x]-z&&\S]", r"[a-[x]z&&\S]"])
def test_a_hyphen_beside_a_nested_set_makes_no_range(pattern):
    assert regex.findall(without_intersections(pattern), "abxz-") == [*"axz-"]


def test_letters_that_are_not_han_make_a_word_of_their_own():
    pattern = r"[\p{Han}]+|[\p{L}&&[^\p{Han}]]+|\s+|."
    counts = tokkit.count_words(iter(["hello中文"]), pattern=pattern)
    assert list(counts) == [
        b"hello",
        "中文".encode(),
    ]


def test_the_published_form_of_kimi_is_known_by_name():
    published = reference.PATTERNS["kimi"].removeprefix("(?V1-f)")
    assert resolve_pattern(published) == NAMED["kimi"].text
    assert resolve_pattern(reference.PATTERNS["deepseek3"]) == NAMED["deepseek3"].text
    assert "pattern='deepseek3'" in repr(Tokenizer(BYTES, [], pattern="deepseek3"))


def test_a_chain_is_a_tuple_and_may_hold_names():
    def pattern_of(argument):
        return Tokenizer(BYTES, [], pattern=argument).pattern

    assert pattern_of(list(CHAIN)) == CHAIN
    assert pattern_of(["gpt2"]) == tokkit.GPT2_PATTERN
    assert pattern_of(["deepseek3", "gpt2"]) == (*pattern_of("deepseek3"), tokkit.GPT2_PATTERN)


@pytest.mark.parametrize(
    ("pattern", "error", "message"),
    [
        ([], ValueError, "1 to 16 patterns, not 0"),
        (["a+"] * 17, ValueError, "1 to 16 patterns, not 17"),
        (["a+", None], TypeError, "a list of those"),
        ({"a+", "b+"}, TypeError, "a list of those"),
        (["a+", "gtp2"], ValueError, "no pattern is named 'gtp2'"),
        (["a+", "(b"], ValueError, "not a valid regex"),
    ],
)
def test_a_wrong_chain_is_named(pattern, error, message):
    with pytest.raises(error, match=message):
        bpe.train(iter(["a"]), 256, pattern=pattern)


@pytest.mark.parametrize("train", [bpe.train, unigram.train])
@pytest.mark.parametrize("pattern", [CHAIN, "deepseek3", "kimi", r"[\p{L}&&[^a-f]]+|\s"])
def test_tokenizers_gives_our_ids_and_we_read_its_file(pattern, train, tmp_path):
    tok = train(Corpus.from_texts(TEXTS), 600, pattern=pattern, special_tokens=[END])
    tok.save(tmp_path / "ours.json")
    theirs = tokenizers.Tokenizer.from_file(str(tmp_path / "ours.json"))
    ids, _ = tok.encode_batch(TEXTS)
    assert [tok.encode(text) for text in TEXTS] == [each.ids for each in theirs.encode_batch(TEXTS)]
    assert Tokenizer.load(tmp_path / "ours.json")._model == tok._model
    if pattern != CHAIN:  # tokenizers drops our own form of it, and its `\w` is written out
        theirs.save(str(tmp_path / "theirs.json"))
        assert Tokenizer.load(tmp_path / "theirs.json").pattern == tok.pattern
    assert ids.tolist() == [id for text in TEXTS for id in tok.encode(text)]


def test_a_file_from_elsewhere_may_have_an_intersection(tmp_path):
    tok = bpe.train(Corpus.from_texts(TEXTS), 600, pattern="kimi")
    tok.save(tmp_path / "t.json")
    document = json.loads((tmp_path / "t.json").read_bytes())
    published = reference.PATTERNS["kimi"].removeprefix("(?V1-f)")
    document["pre_tokenizer"]["pretokenizers"][0]["pattern"]["Regex"] = published
    (tmp_path / "t.json").write_text(json.dumps(document))
    theirs = tokenizers.Tokenizer.from_file(str(tmp_path / "t.json"))
    loaded = Tokenizer.load(tmp_path / "t.json")
    assert [loaded.encode(text) for text in TEXTS] == [e.ids for e in theirs.encode_batch(TEXTS)]


def test_the_command_takes_a_chain(cli):
    Path("a.txt").write_text("abc 12345")
    chain = ["--pattern", CHAIN[0], "--then-split", CHAIN[1]]
    assert cli("train", "a.txt", "--vocab-size", 260, *chain).code == 0
    assert Tokenizer.load("tokenizer.json").pattern == CHAIN
    assert cli("convert", "tokenizer.json", "-o", "b.json", *chain, "--then-split", ".").code == 0
    assert Tokenizer.load("b.json").pattern == (*CHAIN, ".")
    assert "needs --pattern" in cli("encode", "--text", "a", "--then-split", ".").err
    assert "other than none" in cli("train", "a.txt", "--pattern", "none", "--then-split", ".").err


def test_a_chain_is_stored_or_refused(tmp_path):
    counts = tokkit.count_words(Corpus.from_texts(TEXTS), pattern=CHAIN)
    counts.save(tmp_path / "words.counts")
    assert WordCounts.load(tmp_path / "words.counts").pattern == CHAIN
    tok = bpe.train(counts, 300, pattern=list(CHAIN))
    tok.save(tmp_path / "pairs.json", "pairs")
    assert Tokenizer.load(tmp_path / "pairs.json")._model == tok._model
    with pytest.raises(ValueError, match="not a chain"):
        tok.save(tmp_path / "t.tiktoken", "tiktoken")
