"""An accelerated encoding gives the results and the errors of the original."""

import copy
import pickle
import random
import sys
from unittest.mock import patch

import pytest
from samples import ATOMS, END, NAMED_PATTERNS, random_text

import tokkit
from tokkit import DataError, Tokenizer, bpe

from .calls import outcome

tiktoken = pytest.importorskip("tiktoken")


def encoding(pattern="gpt2", specials=(END, "<|é|>")):
    rng = random.Random(0)
    tok = bpe.train((random_text(rng, 30) for _ in range(200)), 400, pattern=pattern)
    return tiktoken.Encoding(
        "small",
        pat_str=tok.pattern,
        mergeable_ranks={token: id for id, token in tok.vocab.items()},
        special_tokens={text: 405 + n for n, text in enumerate(specials)},
    )


def random_use(rng):
    atoms = [*ATOMS, END, "<|é|>", "<|é|>!", "\ud83d", "\ude00"]
    texts = [random_text(rng, rng.choice([0, 3, 30]), atoms) for _ in range(3)]
    choices = {"allowed_special": ["all", set(), {END}], "disallowed_special": ["all", (), {"a"}]}
    options = {key: rng.choice(values) for key, values in choices.items() if rng.random() < 0.5}
    ids = [*rng.choices(range(400), k=5), rng.choice([1, 1, 405, 402, -1])]
    errors = rng.choice(["replace", "strict", "ignore"])
    uses = [
        *[lambda enc: enc.encode(texts[0], **options)] * 3,
        lambda enc: enc.encode_batch(texts, **options),
        lambda enc: (enc.encode_ordinary(texts[0]), enc.encode_ordinary_batch(texts)),
        lambda enc: enc.encode(texts[0].encode("utf-8", "replace")),
        lambda enc: enc.decode(ids, errors),
        lambda enc: enc.decode_batch([ids, ids[:2]], errors=errors),
    ]
    return rng.choice(uses), (texts, options, ids)


@pytest.mark.filterwarnings("ignore:no pair is left")
@pytest.mark.parametrize(
    ("pattern", "specials"),
    [
        *((name, (END, "<|é|>")) for name in [*NAMED_PATTERNS, r"\w+"]),
        ("gpt2", ("<|é|>", "<|é|>!")),
    ],
)
def test_any_use(pattern, specials):
    original, rng = encoding(pattern, specials), random.Random(pattern)
    fast = tokkit.accelerate(original)
    assert isinstance(fast, tiktoken.Encoding)
    for _ in range(300):
        use, arguments = random_use(rng)
        assert outcome(use, fast) == outcome(use, original), arguments


def test_tokkit_does_the_work_also_in_a_copy():
    original = encoding()
    fast, text = tokkit.accelerate(original), f"Some text{END}"
    expected = original.encode(text, allowed_special="all")
    for twin in fast, copy.copy(fast), copy.deepcopy(fast), pickle.loads(pickle.dumps(fast)):
        with patch.object(twin, "_core_bpe", None):
            assert twin.encode_batch([text], allowed_special="all") == [expected]
            assert twin.encode("Some text") == expected[:-1] and twin.decode(expected) == text


def test_loading_an_encoding_or_its_name(monkeypatch):
    original = encoding("cl100k")
    monkeypatch.setitem(tiktoken.registry.ENCODINGS, "cl100k_base", original)
    for source in original, "cl100k_base":
        ids = Tokenizer.load(source).encode(f"Some 1234{END}", special="match")
        assert ids == original.encode(f"Some 1234{END}", allowed_special="all")
    monkeypatch.setitem(sys.modules, "tiktoken", None)
    with pytest.raises(ImportError, match="cl100k_base need tiktoken: run `pip install tiktoken`"):
        Tokenizer.load("cl100k_base")


def test_an_unknown_pattern_must_be_given():
    original = encoding(r"\S+|\s+")
    with pytest.raises(DataError, match="drops the text that it skips"):
        Tokenizer.load(original)
    assert Tokenizer.load(original, pattern=r"\S+|\s+").encode("a b") == original.encode("a b")
