"""Strings with special tokens: split in one pass, and with a cache of their fragments."""

import copy
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import reference
import tokenizers
from samples import ATOMS, BYTES, END, NAMED_PATTERNS, REAL, hub_file, random_text

from tokkit import Tokenizer, bpe
from tokkit._encoding import encoding
from tokkit._kernels.encode.fragment_cache import FragmentCache

pytestmark = [pytest.mark.sanitized, pytest.mark.filterwarnings("ignore:no pair is left")]

SPECIALS = ["<|a|>", "<|ab|>", "[B]"]


def conversations(rng):
    """Each text is the one before it, and one more turn."""
    for _ in range(8):
        text = rng.choice(["", "A system prompt. " * 5])
        for _ in range(6):
            text += rng.choice(SPECIALS) + random_text(rng, rng.choice([0, 3, 80, 200]), ATOMS)
            yield text


@pytest.mark.parametrize("normalize", [(), ("nfc",)])
@pytest.mark.parametrize("pattern", [*NAMED_PATTERNS, r"\w+|\W"])
def test_growing_conversations_equal_the_naive_encoder(pattern, normalize, monkeypatch):
    rng = random.Random(pattern)
    options = {"pattern": pattern, "special_tokens": SPECIALS, "normalize": normalize}
    tok = bpe.train((random_text(rng, 30) for _ in range(100)), 330, **options)
    vocab = {n: token for n, token in tok.vocab.items() if n not in tok.special_tokens.values()}
    rules = vocab, tok.merges, tok.special_tokens, tok.pattern, normalize
    texts = list(conversations(rng))[:: 1 if pattern == "llama3" else 4]
    expected = [reference.encode(text, *rules) for text in texts]
    for size in 1 << 26, 20_000:  # The second cache forgets all the time.
        monkeypatch.setattr(encoding, "FRAGMENT_CACHE_BYTES", size)
        fresh = copy.copy(tok)
        assert list(map(fresh.encode, texts * 3)) == expected * 3


def test_threads_share_the_cache(monkeypatch):
    monkeypatch.setattr(encoding, "FRAGMENT_CACHE_BYTES", 30_000)
    tok, texts = Tokenizer(BYTES, [], SPECIALS), list(conversations(random.Random(0))) * 20
    ids, offsets = tok.encode_batch(texts)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as threads:
            results = list(threads.map(tok.encode, texts))
    finally:
        sys.setswitchinterval(interval)
    assert results == [ids[offsets[n] : offsets[n + 1]].tolist() for n in range(len(texts))]


def test_changing_a_result_changes_no_later_one():
    tok = Tokenizer(BYTES, [], SPECIALS)
    for _ in range(4):
        ids = tok.encode("[B]ab")
        assert ids == [258, 97, 98]
        ids.clear()


def test_a_cached_fragment_lets_no_forbidden_token_through():
    tok = Tokenizer(BYTES, [], SPECIALS)
    for _ in range(3):
        assert tok.encode("[B]a<|a|>", special={"[B]"}) == [258, *b"a<|a|>"]
        assert tok.encode("[B]a<|a|>") == [258, 97, 256]
        with pytest.raises(ValueError, match=r"holds the special token '\[B\]'"):
            tok.encode("[B]a<|a|>", special="raise")


def test_a_pair_of_surrogates_may_start_a_token_that_ends_in_another(tmp_path):
    other = tokenizers.Tokenizer(tokenizers.models.BPE({"▁": 0, "b": 1, "😀": 2}, []))
    other.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    other.add_special_tokens(["😀<a>", "<a>"])
    other.save(str(tmp_path / "a.json"))
    tok = Tokenizer.load(tmp_path / "a.json")
    for start in "", "<a>", "b" * 70_000, "<a>" + "b" * 70_000:
        assert tok.encode(f"{start}\ud83d\ude00<a>b") == other.encode(f"{start}😀<a>b").ids


def test_tokens_that_are_found_after_normalizing_use_the_cache_if_nothing_normalizes():
    splitter = Tokenizer.load(hub_file(REAL[0]))._encoding(None).splitter
    assert (splitter.first_tokens.ids, splitter.later_steps) == ({END: 50256}, ())


class Recorder:
    """A cache, and the fragments that it has asked for."""

    def __init__(self, max_bytes=1 << 20):
        self.asked = []
        self.encode = FragmentCache({"|": (0,)}, self._encode_new, max_bytes).encode

    def _encode_new(self, texts):
        self.asked += texts
        return [list(text.encode()) for text in texts]


def test_a_fragment_is_kept_once_it_has_come_twice():
    cache = Recorder()
    for _ in range(4):
        assert cache.encode(["ab", "|", ""]) == [97, 98, 0]
    assert cache.asked == ["ab", "ab"]


def test_the_new_turn_of_a_known_chat_is_kept_at_once():
    cache, parts = Recorder(), ["system " * 10]
    for turn in range(10):
        parts += "|", f"turn {turn}"
        cache.encode(parts)
    assert [cache.asked.count(part) for part in parts[::2]] == [2, 2, *[1] * 9]


def test_only_the_fragments_in_use_stay():
    cache, system = Recorder(100_000), "system " * 10
    for n in range(2_000):
        cache.encode([system, "|", f"question {n}"])
    cache.asked.clear()
    cache.encode([system, "|", "question 1999", "|", "question 1000"])
    assert cache.asked == ["question 1000"]


def test_a_fragment_that_repeats_takes_its_room_once():
    cache = Recorder(100_000)
    for parts in ["system"], ["system"], ["\n", "|"] * 10_000 + [""], ["system"]:
        cache.encode(parts)
    assert cache.asked.count("system") == 2


def test_threads_look_fragments_up_while_others_replace_the_dicts():
    cache, texts = Recorder(4_000), [f"text {n}" for n in range(40)] * 200
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda _: [cache.encode([text]) for text in texts], range(4)))
    assert results == [[list(text.encode()) for text in texts]] * 4


@pytest.mark.parametrize("answer", [None, [], [[1], [2]], [None], "a"])
def test_a_wrong_answer_is_an_exception_and_not_a_crash(answer):
    with pytest.raises((ValueError, TypeError)):
        FragmentCache({}, lambda _: answer, 10_000).encode(["a"])
