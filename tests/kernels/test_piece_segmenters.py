"""The kernels, and the options of kernels, that serve an alphabet of pieces."""

import random
from collections import Counter
from itertools import product

import numpy as np
import pytest
import reference

from tokkit._kernels.common.trie import Trie
from tokkit._kernels.encode.bpe_segmenter import BpeSegmenter
from tokkit._kernels.encode.encoder import Encoder, Sampler
from tokkit._kernels.encode.piece_segmenter import LengthSegmenter, PieceSegmenter
from tokkit._kernels.encode.unigram_segmenter import UnigramSegmenter
from tokkit._kernels.encode.wordpiece_segmenter import WordPieceSegmenter
from tokkit._model import BYTES
from tokkit._pretokenize.masks.bits import pack

from .inputs import NO_IDS, arrays

pytestmark = pytest.mark.sanitized

FLAGS = "fuse_unknown", "of_bytes", "skip_spaces", "mark_end"
UNKNOWN, FIRST_BYTE_ID = 1000, 2000


def int32(values):
    return np.array(values, np.int32)


def random_words(rng, letters, lengths=(*range(1, 40), *[1, 2, 3, 4, 6] * 40, 300)):
    return ["".join(rng.choices(letters, k=length)).encode() for length in lengths]


def assert_encodes(segmenter, words, expected):
    """Alone, in a block, and again from the cache."""
    assert [Sampler(segmenter, 0.0, 0).encode_words([word]) for word in words] == expected
    flat, encoder = [id for ids in expected for id in ids], Encoder(segmenter)
    text, edges = arrays(words)
    starts = pack(np.isin(np.arange(len(text)), edges))
    for _ in range(2):
        assert encoder.encode_block(text.copy(), starts, NO_IDS)[0].tolist() == flat
        assert encoder.encode_words(words) == flat


@pytest.mark.parametrize("seed", range(8))
def test_of_merges_that_share_a_rank_the_leftmost_is_made(seed):
    rng = random.Random(seed)
    words = random_words(rng, "abc")
    merges = reference.learn_merges(Counter(words[:60]), 25)
    tokens = BYTES.symbols + [left + right for left, right in merges]
    rows = [[*map(tokens.index, pair), 256 + n] for n, pair in enumerate(merges)]
    ranks = {pair: rng.choice([0, 1, 2, 3, 2**26 - 2]) for pair in merges}
    segmenter = BpeSegmenter(*arrays(tokens), int32(rows), False, int32([*ranks.values()]))

    def expected(ranks):
        return [[*map(tokens.index, reference.apply_ranked_merges(w, ranks))] for w in words]

    assert_encodes(segmenter, words, expected(ranks))
    never_dropped = {pair: rank for pair, rank in ranks.items() if rank == 0}
    sampler = Sampler(segmenter, 1.0, seed)
    assert [sampler.encode_words([word]) for word in words] == expected(never_dropped)


@pytest.mark.parametrize("seed", range(4))
def test_unigram_rounds_each_sum_to_float32_only_if_asked(seed):
    rng = random.Random(seed)
    words = random_words(rng, "ab")
    tokens = list(dict.fromkeys(BYTES.symbols + [word for word in words if len(word) < 5]))
    scores = {t: float(np.float32(-len(t) - rng.random() * 1e-5)) for t in tokens}
    results = []
    for float32, rounded in (False, float), (True, lambda score: float(np.float32(score))):
        results.append([[*map(tokens.index, reference.viterbi(w, scores, rounded))] for w in words])
        segmenter = UnigramSegmenter(Trie(tokens), np.array([*scores.values()]), float32)
        assert_encodes(segmenter, words, results[-1])
    assert results[0] != results[1]


@pytest.mark.parametrize("of_characters", [False, True])
def test_dropout_splits_a_character_only_in_an_alphabet_of_bytes(of_characters):
    tokens = BYTES.symbols + [text.encode() for text in ("é", "中", "😀", "aé", "éa", "中中")]
    segmenter = UnigramSegmenter(Trie(tokens), np.full(len(tokens), -1.0), False, of_characters)
    for word in random_words(random.Random(0), "aé中😀"):
        symbols = (
            [*map(str.encode, word.decode())] if of_characters else reference.single_bytes(word)
        )
        assert [tokens[id] for id in Sampler(segmenter, 1.0, 0).encode_words([word])] == symbols


@pytest.mark.parametrize("seed", range(8))
def test_wordpiece_takes_the_longest_token_or_gives_up_on_the_word(seed):
    rng = random.Random(seed)
    pieces = random_words(rng, "abé", [1, 1, 2, 2, 2, 3, 5] * 3)
    tokens = sorted({b" " * rng.randrange(2) + piece for piece in pieces} | {b" "})
    ids = dict(zip(tokens, rng.sample(range(500), len(tokens)), strict=True))
    longest, words = rng.choice([3, 6, 1000]), random_words(rng, "abé")
    found = [len(w.decode()) <= longest and reference.longest_matches(w, tokens) for w in words]
    segmenter = WordPieceSegmenter(Trie(tokens), int32([*ids.values()]), UNKNOWN, longest)
    assert_encodes(segmenter, words, [[*map(ids.get, f)] if f else [UNKNOWN] for f in found])
    assert Sampler(segmenter, 0.0, 0).encode_words([b""]) == []


def in_pieces(word, scores, real, fallback, fuse_unknown, of_bytes, skip_spaces, mark_end):
    """Each token's id and end."""
    at = len(word) - len(word.lstrip(b" ")) if skip_spaces else 0
    result = []
    for token in reference.viterbi(word[at:] + b" " * mark_end, scores, float):
        start, at = at, min(at + len(token), len(word))
        if token in real:
            result += [(real.index(token), at)] * (start < at)
            continue
        for end, byte in enumerate(word[start:at], start + 1):
            continues = fuse_unknown or (not of_bytes and 0x80 <= byte < 0xC0)
            if continues and result and result[-1][0] == UNKNOWN:
                result.pop()
            result.append((FIRST_BYTE_ID + byte if fallback else UNKNOWN, end))
    return result


@pytest.mark.parametrize("fallback", [False, True])
@pytest.mark.parametrize("flags", list(product([False, True], repeat=4)), ids=str)
def test_placeholders_become_byte_tokens_or_the_unknown_token(flags, fallback):
    rng = random.Random(str(flags))
    real = sorted(set(random_words(rng, "ab é", [1, 1, 2, 2, 3] * 3)))
    tokens = real + BYTES.missing_from(real) + ["中".encode()[:2], "ü ".encode()]
    scores = {token: -rng.random() - 5 * (token not in real) for token in tokens}
    segmenter = PieceSegmenter(
        UnigramSegmenter(Trie(tokens), np.array([*scores.values()])),
        int32([*map(len, tokens)]),
        len(real),
        int32(range(FIRST_BYTE_ID, FIRST_BYTE_ID + 256 * fallback)),
        unknown=UNKNOWN,
        **dict(zip(FLAGS, flags, strict=True)),
    )
    words = random_words(rng, "aabb  éü中", [*range(1, 30), *[1, 2, 3, 5] * 40])
    expected = [in_pieces(word, scores, real, fallback, *flags) for word in words]
    assert_encodes(segmenter, words, [[id for id, _ in each] for each in expected])
    for word, each in zip(words, expected, strict=True):
        codes = lengths_of(segmenter, word)
        skipped = len(word) - sum(code >> 1 for code in codes)
        ends = (skipped + np.cumsum([code >> 1 for code in codes if code > 1])).tolist()
        assert ends == [end for _, end in each]
        assert [code & 1 for code in codes] == [1] + [0] * (len(each) - 1)


def lengths_of(segmenter, word):
    return Encoder(LengthSegmenter(segmenter)).encode_words([word])


def over_bytes(lengths=(1,) * 256, byte_ids=(), unknown=0):
    inner = UnigramSegmenter(Trie(BYTES.symbols), np.zeros(256))
    flags = dict.fromkeys(FLAGS, False)
    return PieceSegmenter(inner, int32(lengths), 0, int32(byte_ids), unknown=unknown, **flags)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: over_bytes(byte_ids=[1]), "an id for each byte"),
        (lambda: over_bytes(byte_ids=[-1] * 256), "an id for each byte"),
        (lambda: lengths_of(over_bytes(lengths=[]), b"ab"), "the lengths"),
        (lambda: lengths_of(over_bytes(lengths=[2] * 256), b"ab"), "the lengths"),
        (lambda: lengths_of(over_bytes(unknown=-1), b"ab"), "no token for byte 0x61"),
        (lambda: WordPieceSegmenter(Trie([b"a"]), int32([]), 0, 9), "needs an id"),
        (lambda: WordPieceSegmenter(Trie([b"a"]), int32([0]), -1, 9), "needs an id"),
        (lambda: UnigramSegmenter(Trie([b"a"]), np.array([1e30]), True), "finite score"),
        *(
            (lambda r=r: BpeSegmenter(*arrays([b"a", b"aa"]), int32([[0, 0, 1]]), False, r), "rank")
            for r in map(int32, ([], [-1], [2**26]))
        ),
    ],
)
def test_wrong_arguments_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
