"""Encoding and decoding, against the naive encoder."""

import copy
import functools
import itertools
import pickle
import random
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from samples import (
    ATOMS,
    BYTES,
    CUSTOM_PATTERNS,
    END,
    NAMED_PATTERNS,
    python_sources,
    random_text,
    slow_after,
    texts,
)
from tqdm import tqdm

import tokkit
from tokkit import Tokenizer, bpe
from tokkit._encoding import streams, strings
from tokkit._pretokenize.masks.string_classes import LONG_STRING

pytestmark = pytest.mark.sanitized

SPECIALS = ["<|e|>", "<|e|><|e|>", "a a"]
WITH_SPECIALS = ATOMS + SPECIALS * 3
PATTERNS = [*NAMED_PATTERNS, *CUSTOM_PATTERNS, None]


@functools.cache
def trained(pattern="gpt2", normalize=()):
    rng = random.Random(0)
    documents = (random_text(rng, 30) for _ in range(400))
    with warnings.catch_warnings(action="ignore"):
        return bpe.train(
            documents, 700, pattern=pattern, special_tokens=SPECIALS, normalize=normalize
        )


def naive(tok, text, special="match"):
    vocab = {n: token for n, token in tok.vocab.items() if n not in tok.special_tokens.values()}
    specials = tok.special_tokens if special == "match" else {}
    return reference.encode(text, vocab, tok.merges, specials, tok.pattern, tok.normalize)


def unbatched(batch):
    ids, offsets = batch
    assert (ids.dtype, offsets.dtype, offsets[0], offsets[-1]) == (np.int32, np.int64, 0, len(ids))
    return [ids[start:end].tolist() for start, end in itertools.pairwise(offsets)]


@pytest.mark.parametrize("special", ["match", "text"])
@pytest.mark.parametrize("normalize", slow_after(2, [(), ("crlf", "nfc"), ("nfkd",)]))
@pytest.mark.parametrize("pattern", PATTERNS)
def test_every_way_in_equals_the_naive_encoder(
    pattern, normalize, special, block_size, monkeypatch
):
    tok, rng = trained(pattern, normalize), random.Random(f"{pattern}{normalize}")
    documents = [random_text(rng, rng.choice([0, 2, 10, 50]), WITH_SPECIALS) for _ in range(40)]
    expected = [naive(tok, text, special) for text in documents]
    assert [tok.encode(text, special=special) for text in documents] == expected
    assert [tok.encode(text.encode(), special=special) for text in documents] == expected
    assert unbatched(tok.encode_batch(documents, special=special)) == expected

    monkeypatch.setattr(strings, "TINY_TEXT", 0)
    for long_string in LONG_STRING, 0:
        monkeypatch.setattr("tokkit._pretokenize.patterns.base.LONG_STRING", long_string)
        tok = copy.copy(tok)  # A copy has nothing cached.
        assert [tok.encode(text, special=special) for text in documents] == expected

    block_size(16)
    monkeypatch.setattr(strings, "BLOCK_FROM_WITHOUT_MASKS", 0)
    monkeypatch.setattr(strings, "BLOCK_FROM_WITH_STEPS", 0)
    monkeypatch.setattr(strings, "BLOCK_FROM_WITH_MASKS", 0)
    tok = copy.copy(tok)
    assert [tok.encode(text, special=special) for text in documents] == expected
    assert unbatched(tok.encode_batch(iter(documents), special=special, max_workers=3)) == expected


@pytest.mark.parametrize(
    "length",
    [
        strings.TINY_TEXT,
        LONG_STRING,
        strings.BLOCK_FROM_WITHOUT_MASKS,
        strings.BLOCK_FROM_WITH_STEPS,
        strings.BLOCK_FROM_WITH_MASKS,
    ],
)
@pytest.mark.parametrize("pattern", [*NAMED_PATTERNS, CUSTOM_PATTERNS[0]])
def test_texts_around_each_length_where_the_method_changes(pattern, length):
    tok, rng = trained(pattern), random.Random(length)
    id_of = {token: n for n, token in tok.vocab.items()}
    merged = functools.cache(lambda word: reference.apply_merges(word, tok.merges))
    for atoms in ATOMS, [atom for atom in ATOMS if atom.isascii()]:
        whole = "".join(rng.choices(atoms, k=200)) * (length // 200 + 1)
        for text in whole[: length - 1], whole[:length], whole[: length + 1]:
            tokens = [token for word in reference.split(text, pattern) for token in merged(word)]
            assert tok.encode(text, special="text") == [id_of[token] for token in tokens]


def test_a_text_that_the_masks_leave_to_regex():
    tok, text = trained("o200k"), "!!" + "\u0301\n/!" * 40
    assert tok.encode(text) == naive(tok, text)


def test_a_subclass_of_str_is_a_text():
    assert trained().encode(np.str_("it's é")) == trained().encode("it's é")


@pytest.mark.parametrize("normalize", [(), ("crlf", "nfc")])
@pytest.mark.parametrize("pattern", [*NAMED_PATTERNS, CUSTOM_PATTERNS[1], "deepseek3", None])
def test_any_chunking_of_encode_iterable(pattern, normalize, monkeypatch):
    tok, rng = trained(pattern, normalize), random.Random(1)
    for _ in range(60):
        monkeypatch.setattr(streams, "_READ_AHEAD", rng.choice([1, 5, 30]))
        text = random_text(rng, 40, WITH_SPECIALS)
        whole = rng.choice([text, text.encode()])
        cuts = sorted(rng.choices(range(len(whole) + 1), k=rng.randint(0, 30)))
        chunks = [whole[a:b] for a, b in itertools.pairwise([0, *cuts, len(whole)])]
        assert list(tok.encode_iterable(chunks)) == tok.encode(text)


@pytest.mark.parametrize("line", ["some words\n", "中文，没有空格。"])
def test_encode_iterable_reads_only_a_little_ahead(line):
    tok, read = trained(), itertools.count()
    ids = tok.encode_iterable(line for _ in read)
    assert list(itertools.islice(ids, 1000)) == tok.encode(line * 1000)[:1000]
    assert next(read) * len(line) < 100_000


@given(st.lists(st.tuples(st.integers(0), st.integers(0)), max_size=30), st.randoms(), st.data())
def test_merges_in_any_order(choices, rng, data):
    """Tokens with several merges, and merges that come before those that make their parts."""
    tokens, merges = [b"a", b"b"], {}
    for left, right in choices:
        pair = tokens[left % len(tokens)], tokens[right % len(tokens)]
        if len(joined := b"".join(pair)) < 9:
            merges[pair] = None
            tokens += [joined] * (joined not in tokens)
    merges = rng.sample(list(merges), len(merges))
    tok = Tokenizer(dict(enumerate(tokens)), merges, pattern=None)
    word = data.draw(st.text("ab", max_size=12)) * data.draw(st.integers(1, 9))
    assert [tokens[n] for n in tok.encode(word)] == reference.apply_merges(word.encode(), merges)


@pytest.mark.parametrize("pattern", ["gpt2", "o200k", CUSTOM_PATTERNS[2], None])
@given(data=st.binary() | texts(WITH_SPECIALS).map(lambda text: text.encode()[1:-1]))
def test_any_bytes_come_back_whole(pattern, data):
    tok = trained(pattern)
    ids = tok.encode(data)
    assert tok.decode_bytes(ids) == data
    assert ids == naive(tok, data.decode("utf-8", "surrogateescape"))
    assert "".join(tok.decode_stream(ids)) == tok.decode(ids) == data.decode("utf-8", "replace")


@given(texts(WITH_SPECIALS))
def test_spans_cover_each_tokens_characters(text):
    tok, expected, at = trained(), [], 0
    owners = [index for index, character in enumerate(text) for _ in character.encode()]
    for token in tok.encode(text):
        expected.append((owners[at], owners[at + len(tok.vocab[token]) - 1] + 1))
        at += len(tok.vocab[token])
    assert tok.spans(text) == expected


@pytest.mark.parametrize("normalize", [("crlf", "nfc"), ("nfkd",)])
@given(text=texts(WITH_SPECIALS))
def test_spans_point_into_the_text_as_it_was_given(normalize, text):
    tok = trained("gpt2", normalize)
    ids, spans = tok.encode(text), tok.spans(text)
    assert {at for start, end in spans for at in range(start, end)} == set(range(len(text)))
    for token, (start, end) in zip(ids, spans, strict=True):
        assert tok.vocab[token] in reference.normalized(text[start:end], normalize).encode()


@pytest.mark.parametrize("pattern", NAMED_PATTERNS)
@pytest.mark.parametrize("character", [" ", "a", "1", "\n"])
def test_a_million_of_one_character(pattern, character):
    runs = [character.encode() * 2**power for power in range(7)]
    vocab = BYTES | dict(enumerate(runs[1:], 256))
    tok = Tokenizer(vocab, [(run, run) for run in runs[:-1]], pattern=pattern)
    expected = [261] * 15_625
    if character == "1" and pattern not in ("gpt2", "code"):
        expected = [256] * 500_000 if pattern == "nanochat" else [256, 49] * 333_333 + [49]
        if pattern in ("qwen2", "qwen35", "tekken"):
            expected = [49] * 10**6
    assert tok.encode(character * 10**6) == expected


@pytest.mark.parametrize("repeat", [1, 3000, 30_000])
def test_a_lone_surrogate_is_a_replacement_character(repeat):
    tok, text = trained(), "a\ud800 b\udcff" * repeat
    expected = tok.encode("a\ufffd b\ufffd" * repeat)
    assert tok.encode(text) == list(tok.encode_iterable([text])) == expected
    assert unbatched(tok.encode_batch([text])) == [expected]
    assert len(tok.spans(text)) == len(expected)


def test_a_stream_gives_each_character_once_and_as_soon_as_it_is_whole():
    ids = iter("a😀\ufffdb".encode())
    pieces = [(piece, ids.__length_hint__()) for piece in Tokenizer(BYTES, []).decode_stream(ids)]
    assert pieces == [("a", 8), ("😀", 4), ("\ufffd", 1), ("b", 0)]


@pytest.mark.parametrize("bad", [-1, 256, 999, 2**31 - 1, 2**70])
def test_an_unknown_id_is_named(bad):
    tok = Tokenizer(BYTES | {257: b"ab"}, [])
    forms = [[97, bad]] + [np.array([97, bad], np.int32) for _ in range(bad < 2**31)]
    for ids, decode in itertools.product(forms, [tok.decode, lambda i: [*tok.decode_stream(i)]]):
        with pytest.raises(ValueError, match=f"the id {bad} is not in the vocabulary"):
            decode(ids)


def test_pickle_deepcopy_and_threads():
    tok, documents = trained(), python_sources(10)
    lines = [line for text in documents for line in text.splitlines()[:200]] + documents * 3
    expected = list(map(tok.encode, lines))
    for twin in pickle.loads(pickle.dumps(tok)), copy.deepcopy(tok):
        with ThreadPoolExecutor(8) as threads:
            assert list(threads.map(twin.encode, lines)) == expected


@pytest.mark.parametrize("repeat", [1, 3000, 30_000])
def test_special_raise(repeat):
    tok, plain = trained(), "plain " * repeat
    assert tok.encode(plain, special="raise") == tok.encode(plain)
    for call in (
        lambda: tok.encode(plain + "<|e|>", special="raise"),
        lambda: tok.encode_batch([plain, "<|e|>"], special="raise"),
        lambda: list(tok.encode_iterable([plain + "<|", "e|>"], special="raise")),
        lambda: tok.spans(plain + "<|e|>", special="raise"),
    ):
        with pytest.raises(ValueError, match=r"special token '<\|e\|>'"):
            call()


@pytest.mark.parametrize("specials_at", ["first", "after_bytes", "last"])
def test_the_facades_result_makes_the_same_tokenizer(specials_at):
    specials, text = [END, "\n"], python_sources()[0] + END
    options = {"special_tokens": specials, "specials_at": specials_at}
    tok = Tokenizer(*tokkit.train_bpe(iter([text]), 400, **options), specials)
    direct = bpe.train(iter([text]), 400, **options)
    for special in "match", "text":
        assert tok.encode(text, special=special) == direct.encode(text, special=special)


def test_a_batch_that_has_a_length_but_can_be_read_only_once():
    assert unbatched(trained().encode_batch(tqdm(iter("ab"), total=2, disable=True))) == [
        [97],
        [98],
    ]


@pytest.mark.parametrize("container", [list, iter])
@pytest.mark.parametrize("workers", [1, 12])
def test_a_batch_may_have_more_ids_than_characters(container, workers, block_size):
    block_size(50)
    texts = ["中" * (index % 7) + "a" * (index % 5) for index in range(300)]
    batch = Tokenizer(BYTES, []).encode_batch(container(texts), max_workers=workers)
    assert unbatched(batch) == [list(text.encode()) for text in texts]


def test_the_constructor_takes_normalizers():
    assert Tokenizer(BYTES, [], normalize=["crlf"]).encode("\r\n") == [10]


def test_a_missing_special_token_gets_the_next_free_id():
    vocab = dict(BYTES)
    tok = Tokenizer(vocab, [], ["<a>", "<b>"])
    assert (tok.special_tokens, tok.vocab_size, tok.vocab[257]) == (
        {"<a>": 256, "<b>": 257},
        258,
        b"<b>",
    )
    assert vocab == BYTES
    assert Tokenizer(vocab, [], {"<a>": 300}).encode("<a>") == [300]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Tokenizer(BYTES, [(b"a", b"b")]), "needs the token b'ab'"),
        (lambda: Tokenizer(BYTES | {300: b"a"}, []), "97 and 300 are both spelt b'a'"),
        (lambda: Tokenizer(BYTES | {-1: b"ab"}, []), "the id -1 is not between"),
        (lambda: Tokenizer({"a": 0}, []), "dict from id to bytes"),
        (lambda: Tokenizer(BYTES, [], {"<s>": 97}), "can't have the id 97"),
        (lambda: Tokenizer({0: b"a"}, []).encode("ab"), "no token for byte 0x62"),
        (lambda: trained().encode(["a"]), "str or bytes, not list"),
        (lambda: trained().encode("a", special="all"), "special must be one of"),
        (lambda: trained().encode("a", special=[END]), "special must be one of"),
        (lambda: trained().decode(5), "put a single id in a list"),
        (lambda: trained().decode(np.zeros((2, 2), np.int32)), "row by row"),
        (lambda: trained().encode_batch({"text": ["a"]}), "documents, not dict"),
        (lambda: bpe.train(iter("a"), 300, special_tokens={END: 299}), "as a list"),
        (lambda: trained().encode_batch("one text"), "put a single one in a list"),
        (lambda: trained().encode_batch(["a", None]), "document 1 .* NoneType"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
