"""Searches for many fixed strings, against a search that tries each string at each place."""

import pickle
import random
from itertools import pairwise

import pytest
import reference
from samples import BYTES, slow_after

from tokkit import Tokenizer, count_words
from tokkit._pretokenize import literals
from tokkit._pretokenize.literals import Literals

# These share their first bytes, or mean something in a regex, or lie far apart in the trie.
ALPHABETS = ["ab", "abcdefgh \n", "aš\u0161\u0261\0é中👍", "]^-\\[&~|.a", "中文字词语言汉日本한글"]
PREFIXES = [[""], [""], [" "], ["<"], ["<|reserved_"], ["<|", "[unused", "<s"], ["<", "{"]]


def longest_at_each_place(tokens, text):
    lengths = (
        max((len(token) for token in tokens if text.startswith(token, at)), default=0)
        for at in range(len(text))
    )
    return [(at, at + length) for at, length in enumerate(lengths) if length]


def leftmost(spans):
    kept = []
    for start, end in spans:
        if not kept or start >= kept[-1][1]:
            kept.append((start, end))
    return kept


def check(tokens, text, pos, endpos):
    search, everywhere = Literals(tokens), longest_at_each_place(tokens, text)
    assert list(search.occurrences(text)) == everywhere
    spans = leftmost(everywhere)
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    assert search.split(text) == [text[start:end] for start, end in pairwise(edges)]
    found = [(*match.span(), match.group()) for match in search.pattern.finditer(text)]
    assert found == [(start, end, text[start:end]) for start, end in spans]
    assert list(zip(*search.find(bytearray(text.encode())), strict=True)) == [
        (len(text[:start].encode()), len(text[:end].encode()), tokens.index(text[start:end]))
        for start, end in spans
    ]
    within = leftmost(s for s in longest_at_each_place(tokens, text[:endpos]) if s[0] >= pos)
    pattern = pickle.loads(pickle.dumps(search)).pattern
    assert [match.span() for match in pattern.finditer(text, pos, endpos)] == within
    match = pattern.search(text, pos, endpos)
    assert ([match.span()] if match else []) == within[:1]


@pytest.mark.parametrize("seed", slow_after(4, range(8)))
def test_every_search_finds_the_leftmost_and_then_the_longest(seed, monkeypatch):
    rng = random.Random(seed)
    for _ in range(40):
        monkeypatch.setattr(literals, "_MAX_BRANCHES", rng.choice([1, 3, 64]))
        monkeypatch.setattr(literals, "_MAX_DEPTH", rng.choice([0, 2, 32]))
        monkeypatch.setattr(literals, "_STARTS_AT_ONCE", rng.choice([16, 1 << 15]))
        monkeypatch.setattr(literals, "_FEW_FIRST_BYTES", rng.choice([1, 12]))
        alphabet, prefixes = rng.choice(ALPHABETS), rng.choice(PREFIXES)
        shortest = rng.choice([1, 2, 3, 4, 6, 9])
        drawn = (
            rng.choice(prefixes) + "".join(rng.choices(alphabet, k=shortest + rng.randrange(7)))
            for _ in range(rng.choice([2, 20, 60, 150]))
        )
        tokens = list(dict.fromkeys([*drawn, *rng.choice([[], [], ["<s>", "\n\n", "a b", "é"]])]))
        pieces = [*tokens, *(token[:-1] for token in tokens), *alphabet * 20]
        text = "".join(rng.choices(pieces, k=rng.choice([0, 3, 15, 80])))
        check(tokens, text, *sorted(rng.choices(range(len(text) + 1), k=2)))


def test_without_strings_nothing_is_found():
    check([], "abc", 0, 3)


def test_thousands_of_different_first_characters():
    rng = random.Random(0)
    characters = [*map(chr, range(0x4E00, 0x5600)), *map(chr, range(0x1F600, 0x1F650)), *"<]-^"]
    drawn = ("".join(rng.choices(characters, k=rng.randint(1, 3))) for _ in range(2000))
    tokens = list(dict.fromkeys(drawn))
    check(tokens, "".join(rng.choices([*tokens, *characters], k=100)), 5, 90)


def test_the_regex_of_numbered_tokens_is_short():
    """Compiling takes microseconds for each of its characters, at a tokenizer's first call."""
    tokens = ["<s>", "[INST]", *(f"<|reserved_{number}|>" for number in range(10_000))]
    assert len(Literals(tokens).pattern.pattern) < 200


def test_each_token_is_a_prefix_of_the_next_up_to_the_longest_allowed():
    check(["a" * length for length in range(2, 1025)], "a" * 1030 + "bab" + "a" * 9, 3, 1040)


def test_bytes_that_are_not_utf8_are_passed_over():
    pattern = Literals([f"{a}{b}" for a in "abcdefgh" for b in "abcdefgh"]).pattern
    assert [match.span() for match in pattern.finditer("\udc61\udc61ab\udcff")] == [(2, 4)]


@pytest.mark.parametrize("shape", ["<|reserved_{}|>", "{}th"])
def test_ten_thousand_special_tokens(shape):
    ids = {shape.format(number): 256 + number for number in range(10_000)}
    tok, rng = Tokenizer(BYTES, [], ids), random.Random(0)
    used = rng.sample(list(ids), 30)
    text = "".join(f"{token} and {token[:-1]}é " for token in used) * 8
    expected = [
        id
        for piece, is_special in reference.cut_out(text, used)
        for id in ([ids[piece]] if is_special else piece.encode())
    ]
    assert tok.encode(text) == tok.encode_batch([text])[0].tolist() == expected
    assert list(tok.encode_iterable(text)) == expected
    assert [id for word in text.split(" ") for id in [*tok.encode(word), 32]][:-1] == expected
    counts = count_words(iter([text]), special_tokens=list(ids))
    assert dict(counts.items()) == reference.count_words([text], special_tokens=used)
