"""Patterns of neighbouring classes against their own regexes, and splicing against slices."""

import random

import numpy as np
import pytest
import regex
from families.families import generated

from tokkit._pretokenize.masks.bits import positions
from tokkit._pretokenize.normalizers import base
from tokkit._pretokenize.patterns import derived
from tokkit._pretokenize.patterns.spaced import SPACED


def random_pattern(seed):
    rng = random.Random(seed)
    pairs = rng.sample(sorted(derived._ALL_PAIRS), rng.randrange(len(derived._ALL_PAIRS)))
    return derived.pattern_joining(frozenset(pairs))


@pytest.mark.parametrize("pattern", [*SPACED, *map(random_pattern, range(12))], ids=lambda _: "")
def test_masks_give_the_words_of_the_regex(pattern):
    for text in generated(150):
        words = regex.findall(pattern.text, text)
        assert pattern.words(text) == words and "".join(words) == text
        starts = np.cumsum([0, *(len(word.encode()) for word in words)])[:-1]
        found = positions(pattern.word_starts(bytearray(text, "utf-8")))
        assert found[found < len(text.encode())].tolist() == starts.tolist(), text
        flags, step = pattern.string_starts(text)
        edges = [at for at in range(1, len(text)) if flags[at * step // 8] >> at * step % 8 & 1]
        assert edges == np.cumsum(list(map(len, words)))[:-1].tolist(), text


@pytest.mark.parametrize("sparse", [0, 1000])
def test_splicing_equals_replacing_slices(sparse, monkeypatch):
    monkeypatch.setattr(base, "_SPARSE", sparse)
    rng = random.Random(0)
    for _ in range(1000):
        data = bytearray(rng.randbytes(rng.randrange(30)))
        edges = sorted(rng.choices(range(len(data) + 1), k=2 * rng.randrange(6)))
        new = [rng.randbytes(rng.randrange(4)) for _ in edges[::2]]
        expected = data.copy()
        for start, end, part in reversed([*zip(edges[::2], edges[1::2], new, strict=True)]):
            expected[start:end] = part
        places = (np.array(each, np.int64) for each in (edges[::2], edges[1::2], [*map(len, new)]))
        assert base.spliced(data, *places, np.frombuffer(b"".join(new), np.uint8)) == expected
