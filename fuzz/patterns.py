"""The pattern compiler must refuse a regex, or split and cut any text just as `regex` does."""

import random
from itertools import pairwise
from unittest.mock import patch

import numpy as np

from fuzz.choices import Choices
from tests import reference
from tests.random_patterns import GROUPS, LETTERS, REPEATS, SETS, random_pattern
from tokkit._pretokenize.automata import automata, lanes
from tokkit._pretokenize.blocks import FIRST_GAP_BYTE, Block
from tokkit._pretokenize.masks.bits import positions
from tokkit._pretokenize.patterns.named import resolve_pattern

SYNTAX = [*SETS, *REPEATS, *GROUPS, *"()[]{}|^$-\\&:,#?+", "&&", "--", "[[", "]]", "(?x)", "(?V1)"]


def check(choices: Choices) -> None:
    choices = choices.padded()
    rng = random.Random(choices.take(4))
    chain = [f"(?:{_pattern(choices, rng)})" for _ in range(choices.pick([1, 1, 2]))]
    try:
        resolved = resolve_pattern(chain)
    except ValueError:
        return
    regexes = (resolved,) if isinstance(resolved, str) else resolved
    compiled = automata.compile_automata(regexes, True)
    if isinstance(compiled, str):
        return
    texts = ["".join(rng.choices([*LETTERS, *"-&[:^"], k=rng.randrange(12))) for _ in range(30)]
    expected = [reference.split(text, regexes) for text in texts]

    data = Block.of(texts).data
    with patch.object(automata, "MAX_STEPS", 4), patch.object(lanes, "WARM_UP", 1):
        starts = [at for at in positions(compiled.word_starts(data)) if 0 < at < len(data)]
    words = (bytes(data[start:end]) for start, end in pairwise([0, *starts, len(data)]))
    found = [word for word in words if word[0] < FIRST_GAP_BYTE]
    assert found == [word for words in expected for word in words], chain

    for text, whole in zip(texts[:5], expected, strict=False):
        for cut in np.flatnonzero(compiled.are_cuts(text)) + 1 if text else ():
            halves = reference.split(text[:cut], regexes) + reference.split(text[cut:], regexes)
            assert halves == whole, (chain, text, cut)


def _pattern(choices: Choices, rng: random.Random) -> str:
    """A regex of the constructs that the automata cover, with a few slips of the pen."""
    pattern = random_pattern(rng)
    for slip in choices.some(SYNTAX, 2):
        at = choices.below(len(pattern) + 1)
        pattern = pattern[:at] + slip + pattern[at + choices.below(2) :]
    return pattern
