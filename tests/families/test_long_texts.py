"""A call reads only as much of a long text as truncation keeps, and that changes no result."""

import random
from unittest.mock import patch

import pytest
from families.families import HUB, SMALL, generated, ours
from samples import can_encode

from tokkit._encoding import truncation
from tokkit._encoding.calling import caller


@pytest.mark.parametrize("name", [*SMALL, *HUB, "mistral-v3.model"])
def test_a_shortened_text_gives_the_same_inputs(name, monkeypatch):
    tok, rng, saved = ours(name), random.Random(name), []
    pieces = [text for text in generated(200) if can_encode(tok, text)]

    def shortened(encoding, text, max_tokens):
        head = truncation.shortened(encoding, text, max_tokens)
        saved.append(len(text) - len(head))
        return head

    def inputs(text, length, shorten):
        with patch.object(caller, "shortened", shorten):
            result = tok(text, truncation=True, max_length=length, return_offsets_mapping=True)
        return dict(result), result.word_ids()

    # The head must often end right after the last token that is kept.
    monkeypatch.setattr(truncation, "_CHARACTERS_PER_TOKEN", 1)
    monkeypatch.setattr(truncation, "_FEW_CHARACTERS", 8)
    for _ in range(60):
        text, length = " and so ".join(rng.choices(pieces, k=20)), rng.randint(2, 30)
        assert inputs(text, length, shortened) == inputs(text, length, lambda _, text, __: text)
    assert any(saved)
