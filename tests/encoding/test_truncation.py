"""`count` and `truncate`, against encoding the whole text and its prefixes."""

import functools
import random
import warnings

import pytest
from samples import ATOMS, BYTES, CUSTOM_PATTERNS, END, hub_file, python_sources, random_text

from tokkit import Tokenizer, bpe, unigram
from tokkit._encoding import encoding, truncation
from tokkit._encoding.encoding import Encoding
from tokkit._pretokenize.splitter import Splitter

pytestmark = pytest.mark.sanitized

SPECIALS = [END, "<|e|>", "<|e|><|e|>", "a a"]
PATTERNS = ["gpt2", "llama3", "o200k", "code", *CUSTOM_PATTERNS, r"\w+$|.", None]


@functools.cache
def trained(pattern="gpt2", normalize=(), trainer=bpe):
    rng = random.Random(0)
    documents = (random_text(rng, 30) for _ in range(400))
    with warnings.catch_warnings(action="ignore"):
        return trainer.train(
            documents, 700, pattern=pattern, special_tokens=SPECIALS, normalize=normalize
        )


def check(tok, text, limit, special="match"):
    def tokens(text):
        return len(tok.encode(text, special=special))

    prefix = tok.truncate(text, limit, special=special)
    if tokens(text) <= limit:
        assert prefix is text
    else:
        assert text.startswith(prefix)
        assert tokens(prefix) <= limit
        assert tokens(prefix) >= limit - 3 or tokens(text[: len(prefix) + 1]) > limit


@pytest.mark.parametrize("normalize", [(), ("crlf", "nfc"), ("nfkd",)])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_truncate_keeps_its_promise(pattern, normalize, monkeypatch):
    monkeypatch.setattr(truncation, "_FEW_CHARACTERS", 8)
    tok, rng = trained(pattern, normalize), random.Random(f"{pattern}{normalize}")
    for _ in range(40):
        text = random_text(rng, rng.choice([0, 3, 30, 200]), [*ATOMS, *SPECIALS * 3, "\ud800", "ﷺ"])
        special = rng.choice(["match", "text", {"<|e|>"}])
        total = tok.count(text, special=special)
        for limit in 0, rng.randint(0, 9), rng.randint(0, total), max(total - 1, 0), total:
            check(tok, text, limit, special)


def test_truncate_with_unigram():
    tok, rng = trained(trainer=unigram), random.Random(0)
    for _ in range(100):
        check(tok, random_text(rng, 500), rng.randint(0, 200))


def test_a_text_can_fit_although_its_prefixes_do_not():
    token = "<" + "a b " * 200 + ">"
    tok = Tokenizer(BYTES, [], [token], pattern=None)
    assert tok.truncate(token * 3, 3) == token * 3
    assert tok.truncate(token * 4, 3) == token * 3


@pytest.mark.parametrize("spaces", [3, 3000, 30_000])
def test_a_token_may_take_in_any_amount_of_whitespace(spaces):
    tok = Tokenizer.load(hub_file("FacebookAI/roberta-base"))
    for end in "<mask>", "<mask> b c d", "<mas":
        for limit in range(5):
            check(tok, "a" + " " * spaces + end, limit)


def test_a_surrogate_pair_stays_whole():
    for limit in range(20):
        assert len(Tokenizer(BYTES, []).truncate("\ud83d\udc4d" * 500, limit)) % 2 == 0


@pytest.mark.parametrize("normalize", [(), ("nfc",)])
@pytest.mark.parametrize("pattern", ["gpt2", r"\S+|\s+", None])
@pytest.mark.parametrize(
    "unit", ["some words ", "a", " ", "'s", "7", "中", "e\u0301", "\u0301", END]
)
def test_truncate_does_no_more_work_for_a_longer_text(unit, pattern, normalize, monkeypatch):
    tok, sizes = Tokenizer._of(trained(pattern, normalize)._model), []

    def watch(owner, name):
        method = getattr(owner, name)

        def watched(*args):
            sizes.append(len(args[-1] if owner is encoding else args[1]))
            return method(*args)

        monkeypatch.setattr(owner, name, watched)

    encoding = tok._encoding("match")
    watch(encoding, "encode")
    watch(Encoding, "encode_block")
    watch(Splitter, "fragments")
    work = []
    for repeats in 50_000, 500_000:
        sizes.clear()
        prefix = tok.truncate(unit * repeats, 20)
        work.append(sum(sizes))
        assert 17 <= tok.count(prefix) <= 20
    assert 0 < work[0] == work[1] < 50_000


def test_only_a_special_token_in_the_result_raises():
    tok = Tokenizer(BYTES, [], [END])
    assert tok.truncate("ab" + END, 2, special="raise") == "ab"
    with pytest.raises(ValueError, match="holds the special token"):
        tok.truncate("ab" + END + "c", 3, special="raise")


@pytest.mark.parametrize("pattern", ["gpt2", r"\p{L}{1,3}", None])
def test_count_is_the_length_of_the_ids(pattern, block_size, monkeypatch):
    tok, rng = trained(pattern, ("nfc",)), random.Random(0)
    assert tok.count(python_sources(1)[0] * 9) == len(tok.encode(python_sources(1)[0] * 9))
    monkeypatch.setattr(encoding, "_LONG_TEXT", 5)
    block_size(16)
    for _ in range(50):
        text = random_text(rng, rng.choice([0, 2, 50]), ATOMS + SPECIALS * 3)
        for form in text, text + "\ud800", text.encode(), text.encode()[1:] + b"\xff":
            for special in "match", "text":
                assert tok.count(form, special=special) == len(tok.encode(form, special=special))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: trained().truncate("a", -1), "max_tokens must be at least 0"),
        (lambda: trained().truncate("a", 1.0), "max_tokens must be an integer"),
        (lambda: trained().truncate(b"a", 1), "must be str, not bytes"),
        (lambda: trained().truncate("a", 1, special="all"), "special must be one of"),
        (lambda: trained().count(["a"]), "str or bytes, not list"),
        (lambda: trained().count("a " * 20_000 + END, special="raise"), "the special token"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
