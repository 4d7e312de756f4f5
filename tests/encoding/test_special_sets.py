"""A set as `special=`: those tokens match, and the other special tokens stay text."""

import gc
import itertools
import random
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import reference
from samples import ATOMS, BYTES, hub_file, random_text

from tokkit import GPT2_PATTERN, Tokenizer
from tokkit.data import TextSplitter

pytestmark = pytest.mark.sanitized

SPECIALS = {"<a>": 256, "<a><a>": 257, "<b>": 258, "a a": 259}
TOK = Tokenizer(BYTES, [], SPECIALS)
SETS = [set(some) for size in range(5) for some in itertools.combinations(SPECIALS, size)]


@pytest.mark.parametrize("chosen", SETS)
def test_every_way_in_equals_the_naive_encoder(chosen):
    rng, matching = random.Random(0), {text: SPECIALS[text] for text in chosen}
    for _ in range(10):
        text = random_text(rng, 30, [*SPECIALS, *"<a> é"])
        ids = reference.encode(text, BYTES, [], matching, GPT2_PATTERN, ())
        assert TOK.encode(text, special=chosen) == ids
        assert TOK.encode(text, special=matching.keys(), dropout=0.5) == ids
        assert TOK.encode_batch([text], special=frozenset(chosen))[0].tolist() == ids
        assert list(TOK.encode_iterable(text, special=chosen)) == ids
        assert TOK.count(text, special=chosen) == len(TOK.spans(text, special=chosen)) == len(ids)
        assert TOK.truncate(text, len(ids), special=chosen) == text
        assert TextSplitter(999, 0, TOK, special=chosen).split_text(text)[0].tolist() == ids


def test_tiktoken_agrees():
    tiktoken = pytest.importorskip("tiktoken")
    specials, ranks = {"<a>": 256, "<b>": 257, "<|c|>": 258}, {t: id for id, t in BYTES.items()}
    judge = tiktoken.Encoding(
        "bytes", pat_str=GPT2_PATTERN, mergeable_ranks=ranks, special_tokens=specials
    )
    tok, rng = Tokenizer(BYTES, [], specials), random.Random(0)
    for _ in range(200):
        text = random_text(rng, 20, ATOMS + [*specials] * 20)
        chosen = set(rng.sample([*specials], rng.randint(0, 3)))
        expected = judge.encode(text, allowed_special=chosen, disallowed_special=())
        assert tok.encode(text, special=chosen) == expected


def test_an_added_token_always_matches():
    tok = Tokenizer.load(hub_file("EleutherAI/pythia-70m"))
    text, id = next(iter(tok.added_tokens.items()))
    assert tok.encode(text, special=set()) == [id]
    with pytest.raises(ValueError, match="not a special token"):
        tok.encode(text, special={text})


@pytest.mark.parametrize("wrong", ["<c>", 256, b"<a>"])
def test_what_is_no_special_token_is_named(wrong):
    for call in TOK.encode, TOK.count, lambda _, **given: TextSplitter(8, 0, TOK, **given):
        with pytest.raises(ValueError, match=f"holds {wrong!r}, which is not a special token"):
            call("text", special={"<a>", wrong})


def test_a_set_may_change_between_calls():
    chosen = {"<b>"}
    splitter = TextSplitter(8, 0, TOK, special=chosen)
    assert TOK.encode("<b>", special=chosen) == [258]
    chosen.clear()
    assert TOK.encode("<b>", special=chosen) == list(b"<b>")
    assert splitter.split_text("<b>")[0].tolist() == [258]


def test_threads_may_bring_many_sets_and_few_are_kept():
    specials = [f"<{number}>" for number in range(100)]
    tok = Tokenizer(BYTES, [], specials)
    first = weakref.ref(tok._encoding(set()))
    with ThreadPoolExecutor(4) as threads:
        ids = threads.map(lambda text: tok.encode(text, special={text}), specials * 2)
        assert list(ids) == [[id] for id in range(256, 356)] * 2
    gc.collect()
    assert first() is None
