"""The masks of blocks and of strings, and the cuts, against `regex`."""

import random
from itertools import pairwise, product

import numpy as np
import pytest
import reference
import regex
from hypothesis import given
from hypothesis import strategies as st
from samples import ATOMS, CUSTOM_PATTERNS, NAMED_PATTERNS, random_text, slow

from tokkit._model import TextPipeline
from tokkit._pretokenize.blocks import FIRST_GAP_BYTE, Block
from tokkit._pretokenize.literals import Literals
from tokkit._pretokenize.masks import bits, contractions, rules
from tokkit._pretokenize.masks.block_classes import BlockClasses
from tokkit._pretokenize.masks.string_classes import LONG_STRING, LongString, ShortString
from tokkit._pretokenize.patterns.base import BuiltinPattern
from tokkit._pretokenize.patterns.named import (
    BUILTIN,
    GPT2_LONE_DIGITS,
    NAMED,
    SUPERWORD,
    pattern_for,
    resolve_pattern,
)
from tokkit._pretokenize.splitter import Splitter

FAST = [*NAMED_PATTERNS, pytest.param(GPT2_LONE_DIGITS.text, id="lone-digits")]
FAST.append(pytest.param(SUPERWORD.text, id="superword"))
SPELLINGS = [text for each in BUILTIN for text in (each.text, *each.other_spellings)]
ASCII = [atom for atom in ATOMS if atom.isascii()]


def block_words(documents, pattern):
    words = []
    splitter = Splitter(TextPipeline(resolve_pattern(pattern)))
    for split in splitter.split_block(Block.of(documents).data):
        starts = [at for at in bits.positions(split.starts).tolist() if 0 < at < len(split.text)]
        words += [bytes(split.text[a:b]) for a, b in pairwise([0, *starts, len(split.text)])]
    return [word for word in words if word and word[0] < FIRST_GAP_BYTE]


def string_words(text, pattern, layout=None):
    classes = (layout or (ShortString if len(text) < LONG_STRING else LongString))(text)
    starts = pattern_for(resolve_pattern(pattern)).rule(classes)
    if starts is None:
        return None
    assert 0 <= starts < 2 << len(text) * classes.step
    flags = f"{starts:b}"[:: -classes.step]
    edges = [at for at, flag in enumerate(flags[: len(text)]) if at and flag == "1"]
    return [text[a:b].encode() for a, b in pairwise([0, *edges, len(text)]) if a < b]


def assert_splits_like_regex(documents, pattern):
    by_document = [reference.split(text, pattern) for text in documents]
    expected = [word for words in by_document for word in words]
    if block_words(documents, pattern) != expected:
        for text in documents:  # name the document, if one fails alone
            assert block_words([text], pattern) == reference.split(text, pattern), ascii(text)
        pytest.fail(f"only together: {documents!a}")
    if isinstance(pattern_for(resolve_pattern(pattern)), BuiltinPattern):
        for text, words in zip(documents, by_document, strict=True):
            assert string_words(text, pattern) in (words, None), ascii(text)


@pytest.mark.parametrize("atoms", [ATOMS, slow(ASCII)], ids=["unicode", "ascii"])
@pytest.mark.parametrize("pattern", [*FAST, *CUSTOM_PATTERNS, None])
def test_blocks_split_like_regex(pattern, atoms):
    rng = random.Random(1)
    for _ in range(400):
        documents = [random_text(rng, rng.choice([0, 1, 3, 9, 40]), atoms) for _ in range(20)]
        assert_splits_like_regex(documents, pattern)


@pytest.mark.parametrize("pattern", FAST)
def test_blocks_that_are_mostly_ascii(pattern):
    """Their few other characters are classed one by one."""
    rng = random.Random(3)
    for _ in range(250):
        documents = [random_text(rng, rng.choice([1, 3, 9, 40])) for _ in range(4)]
        documents.insert(rng.randrange(5), "x" * rng.randrange(12_000, 12_064))
        assert type(BlockClasses(Block.of(documents).data)._non_ascii).__name__ == "_FewNonAscii"
        assert_splits_like_regex(documents, pattern)


@pytest.mark.parametrize("pattern", FAST)
def test_long_runs(pattern):
    rng = random.Random(2)
    for _ in range(150):
        runs = [rng.choice(ATOMS) * rng.choice([1, 1, 2, 63, 64, 65, 200]) for _ in range(8)]
        assert_splits_like_regex(["".join(runs)], pattern)


@pytest.mark.parametrize("pattern", FAST)
@given(st.lists(st.text()))
def test_arbitrary_unicode(pattern, documents):
    assert_splits_like_regex(documents, pattern)


@pytest.mark.parametrize("pattern", ["gpt2", "o200k"])
def test_every_character_has_the_class_that_regex_gives_it(pattern):
    codes = [*range(0xD800), *range(0xE000, 0x20000), *range(0x20000, 0x110000, 13)]
    assert_splits_like_regex(["".join(f"a{c}A{c}0{c}!!{c}" for c in map(chr, codes))], pattern)


@pytest.mark.parametrize("pattern", ["cl100k", "llama3", "o200k"])
def test_every_character_after_an_apostrophe(pattern):
    letters = map(chr, range(0x2200))
    assert_splits_like_regex([f"a'{c}x a'{c}lx a'r{c}x" for c in letters], pattern)


@pytest.mark.parametrize("pattern", FAST)
def test_every_ascii_character_keeps_its_class_in_a_string_that_is_not_ascii(pattern):
    texts = [f"é{c}a{c}A{c}0{c}!\n{c} {c}{c}é" for c in map(chr, range(128))]
    assert_splits_like_regex(texts, pattern)


def test_phrases_of_many_chunks():
    rng = random.Random(6)
    documents = [
        "".join(rng.choices(["a ", "é! ", "b", " ", "\n"], [9, 9, 3, 1, 1], k=40))
        for _ in range(500)
    ]
    assert_splits_like_regex(documents, SUPERWORD.text)


def test_o200k_leaves_deep_chains_of_marks_and_tails_to_regex():
    text = "!!" + "\u0301\n/!" * 40
    assert rules.o200k(BlockClasses(text.encode())) is None
    assert rules.o200k(ShortString(text)) is None
    assert_splits_like_regex([text], "o200k")


@pytest.mark.parametrize("layout", [ShortString, LongString])
@pytest.mark.parametrize("pattern", FAST)
def test_short_strings(pattern, layout):
    rng, builtin = random.Random(3), pattern_for(resolve_pattern(pattern))
    for atoms in [ATOMS, ASCII, list(map(chr, range(128)))] * 3000:
        text = random_text(rng, 12, atoms)
        words = reference.split(text, pattern)
        assert list(map(str.encode, builtin.words(text))) == words
        assert string_words(text, pattern, layout) == words, ascii(text)


@pytest.mark.parametrize("pattern", ["cl100k", "llama3", "o200k"])
def test_every_short_mix_of_blanks_newlines_and_tails(pattern):
    texts = ["".join(atoms) for atoms in product(" \u2003\n/a", repeat=6)]
    assert_splits_like_regex(texts, pattern)


@pytest.mark.parametrize("layout", [ShortString, LongString])
@pytest.mark.parametrize("pattern", ["gpt2", "llama3", "o200k"])
def test_strings_with_many_contractions(pattern, layout):
    rng = random.Random(8)
    for count in [*range(contractions.MANY - 30, contractions.MANY + 3)] * 4:
        atoms = rng.choices(["'s", "'ll", "'d"], k=count)
        atoms += rng.choices(["'ſ", "'VE", "'", "'l", "'é", "a", "中", " ", "!"], k=60)
        text = "".join(rng.sample(atoms, len(atoms)))
        assert string_words(text, pattern, layout) == reference.split(text, pattern), ascii(text)


@pytest.mark.parametrize("pattern", FAST)
def test_text_of_only_a_few_atoms(pattern):
    """Such text has the chains of contractions, marks and tails that other text rarely has."""
    rng = random.Random(7)
    for _ in range(300):
        atoms = [
            *rng.sample(ATOMS, 3),
            *rng.sample(["'s", "'ll", "\u0301", "\n", "/", "A", " "], 2),
        ]
        assert_splits_like_regex([random_text(rng, 20, atoms) for _ in range(8)], pattern)


@pytest.mark.parametrize("spelling", SPELLINGS, ids=range(len(SPELLINGS)))
def test_all_spellings_of_a_pattern_agree(spelling):
    rng = random.Random(4)
    for _ in range(2000):
        text = random_text(rng, 12)
        assert regex.findall(spelling, text) == regex.findall(pattern_for(spelling).text, text)


@pytest.mark.parametrize("name", NAMED_PATTERNS)
def test_published_spellings_take_the_fast_path(name):
    assert resolve_pattern(reference.PATTERNS[name]) == NAMED[name].text


@given(
    st.text("abé", max_size=60),
    st.lists(st.text("abé", min_size=1, max_size=4), min_size=1, max_size=5, unique=True),
    st.sampled_from(["", "a", "ab" * 10]),
)
def test_literals_are_found_leftmost_then_longest(text, endings, prefix):
    tokens, text = [prefix + ending for ending in endings], text.replace("éé", prefix)
    expected, at = [], 0
    for piece, is_token in reference.cut_out(text, tokens):
        if is_token:
            expected.append((at, at + len(piece.encode()), tokens.index(piece)))
        at += len(piece.encode())
    assert list(zip(*Literals(tokens).find(text.encode()), strict=True)) == expected


@given(st.integers(0, 2**32), st.booleans())
def test_spread_reaches_what_single_steps_reach(seed, backward):
    rng = np.random.default_rng(seed)
    seeds, path = rng.random(640) < 0.01, rng.random(640) < 0.99
    expected = seeds.copy()
    for at in range(638, -1, -1) if backward else range(1, 640):
        expected[at] |= path[at] and expected[at + 1 if backward else at - 1]
    assert_on_every_kind_of_mask(
        bits.spread_back if backward else bits.spread, seeds, path, expected
    )


@pytest.mark.parametrize("share", [0, 0.01, 0.05, 0.1, 1])
def test_a_mask_from_few_or_many_positions(share):
    flags = np.random.default_rng(0).random(6400) < share
    mask = bits.pack(flags)
    assert np.array_equal(bits.from_positions(np.flatnonzero(flags), mask), mask)


@given(st.integers(0, 2**32))
def test_odd_ones_are_those_that_counting_finds(seed):
    rng = np.random.default_rng(seed)
    items, path = rng.random(640) < 0.3, rng.random(640) < 0.99
    expected, count = items.copy(), 0
    for at in range(640):
        count = count * path[at] + int(items[at])
        expected[at] &= count % 2 == 1
    assert_on_every_kind_of_mask(bits.odd_ones, items, path, expected)


def assert_on_every_kind_of_mask(function, first, second, expected):
    found = function(bits.Mask(bits.pack(first)), bits.Mask(bits.pack(second)), 1)
    assert bits.positions(found.bits).tolist() == np.flatnonzero(expected).tolist()
    for step in 1, 8:
        *integers, wanted = (
            sum(1 << at * step for at in np.flatnonzero(flags).tolist())
            for flags in (first, second, expected)
        )
        assert function(*integers, step) == wanted
