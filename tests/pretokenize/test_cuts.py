"""Text is divided only where that changes no word, and text without obvious cuts is divided too."""

import io
import random
from itertools import pairwise

import pytest
import reference
from samples import ATOMS, BYTES, END, random_text

import tokkit
from tokkit import Corpus, Tokenizer
from tokkit._corpus.chunks import Chunker, appending
from tokkit._encoding import streams
from tokkit._model import AddedToken, TextPipeline
from tokkit._pretokenize import cuts
from tokkit._pretokenize.patterns.named import BUILTIN, resolve_pattern
from tokkit._pretokenize.splitter import Splitter, pipeline_from_options
from tokkit._runtime import limits

PATTERNS = ["gpt2", "o200k", "code", "deepseek3", r"[a-z]+|[=<]|\s", r"(?s:.)"]
NORMALIZERS = [(), ("nfc",), ("nfd",), ("nfkc", "crlf"), ("crlf", "crlf"), ("nfkd", "nfc")]


def words(splitter, text):
    return [
        word
        for fragment in splitter.fragments(text)
        for word in (
            splitter.pattern.words(fragment.text)
            if fragment.token_id is None
            else [fragment.token_id]
        )
    ]


@pytest.mark.parametrize("normalizers", NORMALIZERS, ids="+".join)
@pytest.mark.parametrize("pattern", PATTERNS)
def test_no_cut_changes_a_word_or_a_token(pattern, normalizers):
    rng, tried = random.Random(0), 0
    for _ in range(60):
        flags = [{name: rng.random() < 0.2 for name in ("lstrip", "rstrip", "normalized")}] * 2
        texts = rng.sample(["<a>", "a0", "é!", "!!"], rng.choice([0, 1, 2]))
        tokens = tuple(AddedToken(text, id, **flags[id]) for id, text in enumerate(texts))
        splitter = Splitter(TextPipeline(resolve_pattern(pattern), tokens, normalizers))
        atoms = [*ATOMS, *"=e\u11a8\u0f73\uff9e\u09c7\u09be", *texts * 12]
        text = "".join(random_text(rng, 6, atoms) for _ in range(4))
        data, cut, whole = text.encode(), 0, words(splitter, text)
        while cut := splitter.cutter.find(data, cut + 1, len(data)):
            left, right = data[:cut].decode(), data[cut:].decode()
            assert words(splitter, left) + words(splitter, right) == whole, (left, right, tokens)
            tried += 1
    assert tried > 60


@pytest.mark.parametrize("pattern", [each for each in BUILTIN if each.cuts_before_spaces])
def test_the_automata_agree_that_plain_whitespace_starts_at_a_cut(pattern):
    pairs = [bytes([a, b]) for a in range(128) for b in range(128)]
    plain = [pair.decode() for pair in pairs if cuts._PLAIN_SPACE.search(pair)]
    assert len(plain) > 200 and all(pattern.automata.are_cuts(pair)[0] for pair in plain)


@pytest.mark.parametrize("tokens", [(), ("<a>",), ("<a>", "a a"), ("!a",), ("0,",)])
@pytest.mark.parametrize("pattern", ["gpt2", "o200k", "cl100k", "code"])
def test_the_quickest_cuts_are_cuts_on_which_all_readers_agree(pattern, tokens, block_size):
    block_size(128 * 6)
    added = tuple(AddedToken(text, id, lstrip=True, rstrip=True) for id, text in enumerate(tokens))
    splitter, rng = Splitter(TextPipeline(resolve_pattern(pattern), added)), random.Random(0)
    find = splitter.cutter.quickest().find
    for _ in range(15):
        atoms = [*ATOMS, ", ", "a ", *tokens * 12]
        text = "".join(random_text(rng, 6, atoms) for _ in range(6))
        data, whole, found = text.encode(), words(splitter, text), [0]
        while cut := find(data, found[-1] + 1, len(data)):
            left, right = data[:cut].decode(), data[cut:].decode()
            assert words(splitter, left) + words(splitter, right) == whole, (left, right)
            found.append(cut)
        assert found[1:] == [at for at in range(1, len(data)) if find(data, at, at + 1)], text


WITHOUT_SPACES = [
    ("gpt2", "'s", ()),
    ("o200k", "'s", ()),
    ("cl100k", "1234567", ()),
    ("cl100k", "１2", ("nfc",)),
    ("deepseek3", "1", ()),
    (r"\w{1,5}", "é", ()),
    ("gpt2", "한국어 ", ("nfd",)),
    ("gpt2", "\u1112\u1161\u11ab ", ("nfc",)),
    (r"\S+|\s+", "one document ", ()),
]


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize(("pattern", "unit", "normalize"), WITHOUT_SPACES)
def test_a_long_run_is_never_held_whole(
    pattern, unit, normalize, workers, block_size, monkeypatch, tmp_path
):
    block_size(500)
    monkeypatch.setattr(limits, "MAX_BLOCK_SIZE", 5000)
    monkeypatch.setattr(streams, "_READ_AHEAD", 300)
    text = f"it starts{END} a{unit * (40_000 // len(unit.encode()))} and ends"
    (tmp_path / "a.txt").write_bytes(text.encode())
    options = {"pattern": pattern, "normalize": normalize, "special_tokens": [END]}
    expected = reference.count_words([text], pattern, [END], normalize)
    for corpus in tmp_path / "a.txt", Corpus.from_texts([text]):
        assert dict(tokkit.count_words(corpus, max_workers=workers, **options)) == expected
    tok = Tokenizer(BYTES, [], [END], pattern, normalize=normalize)
    assert list(tok.encode_iterable([text])) == tok.encode(text)


def test_a_cut_from_the_start_spares_a_token_that_normalizing_makes():
    token = AddedToken("1111111111a", 0, normalized=True)
    cutter = Splitter(TextPipeline(resolve_pattern("llama3"), (token,), ("nfkc",))).cutter
    assert cutter.last_from_start(b"1" * 1000)
    assert not cutter.last_from_start(("1" * 945 + "ａ").encode().ljust(1000, b"b"))


@pytest.mark.parametrize("seed", range(30))
def test_neighbouring_ranges_cover_runs_without_cuts_once(seed, block_size):
    block_size(40)
    rng = random.Random(seed)
    runs = (rng.choice(["1", "'s", " a", " ", END]) * rng.choice([1, 7, 300]) for _ in range(8))
    text = "".join(runs)
    data, cutter = text.encode(), Splitter(pipeline_from_options("o200k", [END], ())).cutter
    edges = [0, *sorted(rng.sample(range(1, len(data)), 4)), None]
    chunks = []
    for start, stop in pairwise(edges):
        offset = max(start - cutter.margin, 0)
        chunker = Chunker(appending(io.BytesIO(data[offset:]).read), cutter, "text", offset)
        chunks += [chunk.data.decode() for chunk in chunker.chunks(start, stop)]
    assert "".join(chunks) == text
    whole = reference.count_words([text], "o200k", [END])
    assert reference.count_words(chunks, "o200k", [END]) == whole
