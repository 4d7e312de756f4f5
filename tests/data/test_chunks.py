"""Chunks for a search index."""

import random
from unittest.mock import patch

import pytest
from samples import BYTES, hub_folder, python_sources, random_text

from tokkit import Tokenizer, bpe
from tokkit.data import TextSplitter, _chunking

BY_BYTE = Tokenizer(BYTES, [])


def check(tok, text, size, overlap):
    splitter, done = TextSplitter(size, overlap, tok), 0
    spans = splitter.split_spans(text)
    assert splitter.split_strings(text) == [text[start:end] for start, end in spans]
    for start, end in spans:
        chunk = text[start:end]
        assert tok.count(chunk, special="text", add_special_tokens=True) <= size or len(chunk) == 1
        assert tok.count(text[start:done], special="text") <= overlap
        assert overlap or start >= done
        assert end > done and not text[done:start].strip()
        assert not (chunk[0] in " \t\r\n" or chunk[-1] in " \t\r\n")
        done = end
    assert not text[done:].strip()
    return spans


@pytest.mark.parametrize("normalize", [(), ("crlf", "nfc"), ("nfkd",)])
@pytest.mark.parametrize("pattern", ["gpt2", "o200k", None])
def test_every_chunk_fits_and_only_whitespace_is_lost(pattern, normalize):
    rng = random.Random(0)
    documents = (random_text(rng, 30) for _ in range(400))
    tok = bpe.train(documents, 600, pattern=pattern, normalize=normalize, special_tokens=["<|"])
    tok = tok.with_settings(bos_token="<|", add_bos_token=True)
    for text in ["", " \n", "a" + "\u0301" * 300, *(random_text(rng, 60) for _ in range(100))]:
        size = rng.randint(2, 20)
        check(tok, text, size, rng.choice([0, rng.randrange(size)]))


@pytest.mark.parametrize("name", ["sentence-transformers/all-MiniLM-L6-v2", "google-t5/t5-small"])
def test_chunks_for_a_real_model_are_full_and_end_between_words(name):
    tok, text = Tokenizer.load(hub_folder(name)), "".join(python_sources(3))[:50_000]
    spans = check(tok, text, 256, 32)
    assert len(spans) < tok.count(text) / 110
    assert all(text[end].isspace() for _, end in spans[:-1])


@pytest.mark.parametrize(
    ("text", "size", "first"),
    [
        ("One two three.\n\nFour.\nFive. Six seven eight", 26, "One two three."),
        ("One two three\nfour. Five six seven eight", 24, "One two three"),
        ('One "two three." Four five six seven', 24, 'One "two three."'),
        ("One two three four five six seven", 22, "One two three four"),
        ("Hi.\n\nOne two three four five six", 22, "Hi.\n\nOne two three"),
        ("水獭会游泳。它们吃鱼、虾和蟹。", 36, "水獭会游泳。"),
        ("🇫🇷🇩🇪🇮🇹🇪🇸", 21, "🇫🇷🇩🇪"),
        ("abcde\u0301fgh", 6, "abcd"),
    ],
)
def test_a_chunk_ends_at_the_strongest_boundary(text, size, first):
    assert TextSplitter(size, 0, BY_BYTE).split_strings(text)[0] == first


def test_a_chunk_that_ends_sooner_keeps_its_overlap():
    assert TextSplitter(5, 2, BY_BYTE).split_strings("aéééébc") == ["aéé", "éé", "ééb", "bc"]


@pytest.mark.parametrize("unit", ["a", "中", "\u0301", "a" + " " * 999, "😀\u200d"])
def test_without_boundaries_each_character_is_counted_only_a_few_times(unit):
    text = unit * (30_000 // len(unit))
    with patch.object(_chunking, "count", wraps=_chunking.count) as count:
        assert TextSplitter(64, 8, BY_BYTE).split_spans(text)
    assert sum(len(call.args[1]) for call in count.call_args_list) < 3 * len(text)


def test_a_size_that_the_template_fills_is_refused():
    tok = BY_BYTE.with_settings(bos_token="<s>", add_bos_token=True)
    with pytest.raises(ValueError, match="more than the 1 tokens of the template"):
        TextSplitter(1, 0, tok).split_spans("a")
