"""The automata, against `regex`."""

import logging
import random
from itertools import pairwise

import numpy as np
import pytest
import reference
import regex
from random_patterns import LETTERS, SETS, random_pattern
from samples import ATOMS, NEEDS_REGEX, corpus_sample, random_text

import tokkit
from tokkit._pretokenize.automata import automata, lanes
from tokkit._pretokenize.automata.alphabet import Alphabet
from tokkit._pretokenize.automata.automata import Automata, compile_automata
from tokkit._pretokenize.blocks import FIRST_GAP_BYTE, Block
from tokkit._pretokenize.masks.bits import positions
from tokkit._pretokenize.patterns.named import BUILTIN, NAMED, pattern_for, resolve_pattern

EVERY_BUILTIN = {*BUILTIN, *NAMED.values()}
BY_TEXT = sorted(EVERY_BUILTIN, key=lambda pattern: pattern.regexes)


def words_of(splitter, documents):
    data = Block.of(documents).data
    starts = [at for at in positions(splitter.word_starts(data)).tolist() if 0 < at < len(data)]
    words = (bytes(data[start:end]) for start, end in pairwise([0, *starts, len(data)]))
    return [word for word in words if word[0] < FIRST_GAP_BYTE]


def expected(documents, chain):
    return [word for text in documents for word in reference.split(text, chain)]


def generated(seed, count):
    """Patterns and chains that compile, each with its automata."""
    rng, found = random.Random(seed), 0
    while found < count:
        chain = tuple(random_pattern(rng) for _ in range(rng.choice([1, 1, 1, 2, 3])))
        if not isinstance(compiled := compile_automata(chain, True), str):
            found += 1
            yield rng, chain, compiled


@pytest.fixture
def tiny_lanes(monkeypatch):
    """Lanes of 8 bytes that guess from 2, so that many guesses are wrong."""
    monkeypatch.setattr(automata, "MAX_STEPS", 4)
    monkeypatch.setattr(lanes, "WARM_UP", 1)


@pytest.mark.parametrize("seed", range(8))
def test_generated_patterns_split_like_regex(seed, tiny_lanes):
    for rng, chain, compiled in generated(seed, 40):
        documents = [random_text(rng, rng.choice([0, 1, 2, 4, 8, 14]), LETTERS) for _ in range(100)]
        assert words_of(compiled, documents) == expected(documents, chain), chain


@pytest.mark.parametrize("seed", range(8, 12))
def test_generated_patterns_count_like_regex_in_tiny_blocks(seed, tiny_lanes, block_size, tmp_path):
    block_size(16)
    for rng, chain, _ in generated(seed, 12):
        text = "".join(random_text(rng, 8, LETTERS) for _ in range(25))
        (tmp_path / "a.txt").write_bytes(text.encode())
        chain = tuple(f"(?:{each})" if each.isalnum() else each for each in chain)
        counts = tokkit.count_words(tmp_path / "a.txt", pattern=chain, max_workers=2)
        assert dict(counts) == reference.count_words([text], chain), chain


@pytest.mark.parametrize("seed", range(12, 16))
def test_the_cuts_of_generated_patterns_change_no_word(seed):
    tried = 0
    for rng, chain, compiled in generated(seed, 25):
        for text in (random_text(rng, 7, LETTERS) for _ in range(40)):
            for cut in np.flatnonzero(compiled.are_cuts(text)) + 1:
                tried += 1
                assert expected([text[:cut], text[cut:]], chain) == expected([text], chain), chain
    assert tried > 500


@pytest.mark.parametrize("seed", range(16, 20))
def test_a_cut_from_the_start_changes_no_word_whatever_follows(seed):
    tried = 0
    for rng, chain, _ in generated(seed, 25):
        first = compile_automata(chain[:1], True)
        for text in (random_text(rng, 14, LETTERS) for _ in range(15)):
            if cut := first.last_cut_from_start(text[:9]):
                tried += 1
                assert expected([text[:cut], text[cut:]], chain) == expected([text], chain), chain
    assert tried > 50


@pytest.mark.parametrize("pattern", BY_TEXT, ids=lambda pattern: pattern.name)
def test_built_in_patterns_split_and_cut_like_regex(pattern):
    rng, compiled, tried = random.Random(5), Automata(pattern.regexes), 0
    documents = [random_text(rng, 10) for _ in range(1000)]
    runs = [rng.choice(ATOMS) * rng.choice([1, 2, 63, 200, 3000]) for _ in range(60)]
    for some in documents, ["".join(runs)]:
        assert words_of(compiled, some) == expected(some, pattern.text)
    for text in documents:
        whole = expected([text], pattern.text)
        for cut in np.flatnonzero(compiled.are_cuts(text)) + 1:
            assert expected([text[:cut], text[cut:]], pattern.text) == whole, (text, cut)
            tried += 1
    assert tried > 250


@pytest.mark.slow
@pytest.mark.parametrize("corpus", ["prose", "multi", "code"])
@pytest.mark.parametrize("name", ["nanochat", "qwen35", "tekken", "kimi", "deepseek3"])
def test_real_text(name, corpus):
    documents = corpus_sample(corpus, 300_000)
    assert words_of(NAMED[name], documents) == expected(documents, name)


@pytest.mark.parametrize("flags", ["", "i"])
def test_every_code_point_has_the_class_that_regex_gives_it(flags):
    others = [r"[\U00050005-\U00050009]", r"[^\p{Cn}k]", r"[\p{Noncharacter_Code_Point}\p{Co}]"]
    sets = [f"(?{flags}:{each})" for each in [*SETS, *others] if not (flags and "p{" in each[:3])]
    text = "".join(map(chr, range(0x110000)))
    for some in sets[::2], sets[1::2]:
        alphabet = Alphabet(some)
        for each in some:
            members = np.zeros(len(text), np.bool_)
            for run in regex.finditer(f"{each}+", text):
                members[run.start() : run.end()] = True
            found = np.isin(np.arange(256), alphabet.classes_in[each])[alphabet.class_of]
            assert np.array_equal(found, members), each


@pytest.mark.parametrize("seed", range(20))
def test_lanes_give_the_states_of_one_long_run(seed):
    """Some symbols permute the states, so the automaton may never forget where it began."""
    rng = np.random.default_rng(seed)
    table = np.stack([rng.permutation(5), rng.permutation(5), rng.integers(0, 5, 5)], axis=1)
    forgets = rng.choice([0, 0.002, 0.3])
    symbols = rng.choice(3, 8 * 700, p=[(1 - forgets) / 2] * 2 + [forgets]).astype(np.uint16)
    state, states = 2, []
    for symbol in symbols:
        states.append(3 * (state := table[state, symbol]))
    found = lanes.run((3 * table).astype(np.uint16).ravel(), symbols.reshape(-1, 8).T, 3 * 2)
    assert found.T.ravel().tolist() == states


@pytest.mark.parametrize(
    ("pattern", "named"),
    [
        (NEEDS_REGEX, "`(?<=`"),
        (r"(a)\1|.", r"`\1`"),
        (r"\ba|.", r"`\b`"),
        (r"^a|.", "`^`"),
        (r"(?m)a$|.", "`(?m)`"),
        (r"(?:a*)+b|.", "can match nothing"),
        (r"(?i)\p{Lu}|1", "with case ignored"),
        (r"(?:ab){e<=1}", "`{`"),
        (r"a{3000}|.", "over 2,000 steps"),
        (r".{12}a|.", "over 500 states"),
        ("|".join(f"{chr(0x400 + n)}a" for n in range(60)), "over 56 kinds"),
        ("|".join(chr(0x400 + n) for n in range(300)), "over 200 different"),
        ("(?:" * 60 + "a" + ")" * 60, "nested over 50"),
        (r"\p{+}?|a", r"`\p`"),
        (r"\pA?|b", r"`\p`"),
    ],
    ids=range(15),
)
def test_what_stays_with_regex_is_named_once_and_still_right(pattern, named, caplog):
    documents = ["aa ab Aas", "a1\nb"]
    with caplog.at_level(logging.WARNING, "tokkit"):
        counts = tokkit.count_words(iter(documents), pattern=pattern)
    [line] = caplog.messages
    assert named in line and "`regex`" in line
    assert dict(counts) == reference.count_words(documents, pattern)


def test_a_pattern_that_compiles_says_nothing(caplog):
    tokkit.count_words(iter(["a b"]), pattern=r"\p{L}{1,9}+|(?i:'s)|\s+?(?!x)|.$")
    assert not caplog.messages


@pytest.mark.parametrize("text", [r"(?i:a)|\P{Ll}", r"(?si:a)|\P{Ll}", r"(?i)a|(?-i:\P{Ll})"])
def test_ignoring_case_in_one_branch_hides_no_match_of_another(text):
    pattern = pattern_for(resolve_pattern(text))
    assert pattern.words("bBb") == ["b", "B", "b"]
    assert words_of(pattern, ["bBb"]) == [b"b", b"B", b"b"]
