"""No arguments may make a kernel crash. Run this on a build with sanitizers.

Arbitrary arguments rarely get past the first check. So each scene makes good calls, and now and
then one argument is spoilt.
"""

import re
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from fuzz.choices import Choices
from tokkit._counts.words import Words
from tokkit._kernels.common.trie import Trie
from tokkit._kernels.common.utf8 import is_utf8, join_utf8, lengthen
from tokkit._kernels.count.word_table import WordTable
from tokkit._kernels.encode.bpe_segmenter import BpeSegmenter
from tokkit._kernels.encode.decoder import Decoder
from tokkit._kernels.encode.encoder import Encoder, Sampler, Segmenter
from tokkit._kernels.encode.fragment_cache import FragmentCache
from tokkit._kernels.encode.piece_segmenter import LengthSegmenter, PieceSegmenter
from tokkit._kernels.encode.unigram_segmenter import UnigramSegmenter
from tokkit._kernels.encode.wordpiece_segmenter import WordPieceSegmenter
from tokkit._kernels.merge.word_array import fill_buckets, measure_buckets
from tokkit._kernels.packing import best_fit
from tokkit._kernels.rank_files.last_pairs import last_pairs
from tokkit._kernels.rank_files.rank_lines import read_plain_lines
from tokkit._kernels.unigram.lattice import Lattice
from tokkit._kernels.unigram.shortest_paths import add_losses
from tokkit._kernels.unigram.substring_finder import SubstringFinder, Text
from tokkit._merge import Merger
from tokkit._model import BYTES
from tokkit._runtime.arrays import as_array
from tokkit.bpe._merging import _helped
from tokkit.bpe._word_array import EncodedWords, WordArrayBuilder

INTEGERS = [0, 1, -1, 2, -2, 97, 255, 256, 300, 2**31 - 1, -(2**31), 2**40, 2**62, 2**63 - 1]
INTEGERS += [-(2**63)]
FLOATS = [0.0, 1.0, -1.0, 0.5, 1e-300, 1e99, -1e99, 1e308, np.inf, np.nan]
OTHERS = [None, b"", b"a", "a", "\ud800", [], [None], (), {}, 2**64, bytearray(b"a"), Segmenter()]
DTYPES = ["u1", "i4", "i8", "u8", "f8", ">i8", "O"]
ALPHABETS = [
    b"a",
    b"ab",
    b"ab\0",
    b"ab ",
    b"abcdefgh",
    "aé中😀".encode(),
    b"ab\xfd\xfe\xff",
    range(256),
]


class Scene:
    def __init__(self, choices: Choices) -> None:
        self.choices, self.is_spoilt = choices, False
        self.rng = np.random.default_rng(choices.below(1 << 16))  # for what is too long to choose
        self.alphabet = np.array(list(choices.pick(ALPHABETS)), np.uint8)

    def call(self, function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        given = dict(enumerate(args)) | keywords
        while given and self.choices.one_in(5):
            self.is_spoilt, key = True, self.choices.pick(list(given))
            with np.errstate(all="ignore"):
                given[key] = self.spoilt(given[key])
        return function(*map(given.get, range(len(args))), **{key: given[key] for key in keywords})

    def spoilt(self, value: Any) -> Any:
        pick, below = self.choices.pick, self.choices.below
        if self.choices.one_in(8):
            return pick([*OTHERS, *INTEGERS, *FLOATS])
        if isinstance(value, int | float):
            return pick(FLOATS if isinstance(value, float) else INTEGERS)
        if isinstance(value, dict):  # a table by id would take gigabytes for most of INTEGERS
            return value | {pick([-1, 0, 300, 2**62, 0.5, None]): pick([*OTHERS, 5])}
        if isinstance(value, list):
            return [*value[: below(len(value) + 1)], pick([*OTHERS, *INTEGERS, *value[-3:]])]
        if isinstance(value, bytes):
            return value[: below(len(value) + 1)]
        if not isinstance(value, np.ndarray) or not value.size or not value.ndim:
            return pick(OTHERS)
        if self.choices.one_in(3):
            shorter, typed = value[: below(len(value))].copy(), value.astype(pick(DTYPES))
            return pick([shorter, typed, value[::-1], value[None], value.repeat(2, 0), [*value]])
        new, value = np.array(pick(FLOATS if value.dtype == float else INTEGERS)), value.copy()
        value.flat[pick([below(value.size), -1, slice(None)])] = new.astype(value.dtype)
        return value

    def text(self, longest: int) -> bytes:
        return self.rng.choice(self.alphabet, self.rng.integers(longest) + 1).tobytes()

    def texts(self) -> list[bytes]:
        most, longest = self.choices.pick([(3, 3), (40, 9), (9, 70), (3, 1500), (400, 20), (0, 1)])
        return [self.text(longest) for _ in range(most)]

    def words(self, texts: list[bytes]) -> Words:
        """Each array is a copy, with no slack in which a read past its end would go unseen."""
        offsets = np.cumsum([0, *map(len, texts)])
        counts = self.rng.integers(1, self.choices.pick([2, 4, 1000]), len(texts))
        return Words(as_array(b"".join(texts)).copy(), offsets, counts)

    def block(self) -> tuple[Any, Any]:
        text = as_array(self.text(self.choices.pick([20, 200, 5000, 70_000]))).copy()
        flags = self.rng.random(-(-len(text) // 64) * 64) < self.choices.pick([0.3, 0, 0.02, 1])
        return text, np.packbits(flags, bitorder="little").view(np.uint64)

    def vocabulary(self) -> list[bytes]:
        return list(dict.fromkeys(BYTES.symbols + self.texts()))


def check(choices: Choices) -> None:
    choices = choices.padded()
    segmenting = [bpe, unigram, wordpiece]
    training = lattice, shortest_paths, substrings
    others = ranks, decoding, packing, laying_out, utf8
    play = choices.pick([counting, merging, *segmenting, *training, *others])
    scene = Scene(choices)
    try:
        play(scene)
    except Exception as error:
        if not scene.is_spoilt or isinstance(error, SystemError):
            raise


def counting(scene: Scene) -> None:
    table = scene.call(WordTable, scene.choices.one_in(2), scene.choices.pick([None, 0]))
    for _ in range(2):
        scene.call(table.add_text, *scene.block())
        scene.call(table.add_words, *scene.words(scene.texts()))
        other = WordTable()
        other.add_words(*scene.words(scene.texts()))
        if scene.choices.one_in(20):
            scene.is_spoilt, other = True, table
        ranges = scene.choices.pick([1, 2, 64, 1 << 14])
        scene.call(table.take_from, other, scene.choices.below(ranges), ranges)
        table.words(), other.words()


def utf8(scene: Scene) -> None:
    text = as_array(scene.text(scene.choices.pick([5, 300]))).copy()
    scene.call(is_utf8, text)
    errors = scene.choices.pick(["replace", "surrogateescape"])
    scene.call(join_utf8, tuple(each.decode(errors=errors) for each in scene.texts()), 255)
    lengthen(bytearray(text), scene.choices.pick([0, 1, 5000]))


def laying_out(scene: Scene) -> None:
    data, offsets, counts = scene.words(scene.texts())
    counts <<= scene.choices.pick([0, 12])
    large = np.unique(counts)
    slots, _ = scene.call(measure_buckets, offsets, counts, large, 5)
    symbols = np.empty(min(max(slots.sum(), 0), 1 << 20), np.int32)
    scene.call(fill_buckets, data, offsets, counts, large, 1, slots.cumsum() - slots, symbols)


def merging(scene: Scene) -> None:
    pick, words = scene.choices.pick, scene.words(scene.texts())
    data = words.data.astype(pick([np.uint8, np.int32]))
    symbols, weights = WordArrayBuilder(EncodedWords(data, *words[1:]), pick([1, 3])).arrays()
    merger = scene.call(
        Merger,
        symbols,
        weights,
        BYTES.symbols,
        pick([30, 0, 1, 1000]),
        min_count=pick([1, 2, 50]),
        max_length=pick([2**62, 2, 5]),
        floor=pick([1, 3, 10**6]),
        pair_budget=pick([1000, 1, 8]),
        table_limit=1 << 30,
        ranks=pick([None, list(range(256))]),
        refuses=frozenset(scene.text(3) for _ in range(pick([0, 5]))).__contains__,
        threads=pick([1, 2, 16]),
        min_range=pick([1, 20]),
    )
    for _ in range(pick([0, 0, 20])):
        with suppress(ValueError):  # A merger that forgets pairs refuses these calls.
            best = merger.take_best() if scene.choices.one_in(2) else None
            merger.join(*(best[:2] if best else scene.rng.choice(scene.alphabet, 2)))
    with _helped(merger):
        while not merger.finished:
            merger.step()


def bpe(scene: Scene) -> None:
    tokens, ids, merges = BYTES.symbols.copy(), scene.alphabet.tolist(), []
    for _ in range(scene.choices.below(14)):
        left, right = scene.rng.choice(ids, 2)
        merges.append((left, right, len(tokens)))
        ids.append(len(tokens))
        tokens.append(tokens[left] + tokens[right])
    data, offsets, _ = scene.words(tokens)
    rows = np.array(merges, np.int32).reshape(-1, 3)
    ranks = scene.choices.pick([None, scene.rng.integers(4, size=len(rows), dtype=np.int32)])
    segmenter = scene.call(BpeSegmenter, data, offsets, rows, scene.choices.one_in(2), ranks)
    _encode(scene, _perhaps_in_pieces(scene, segmenter, list(map(len, tokens))))


def unigram(scene: Scene) -> None:
    tokens = scene.vocabulary()
    scores = -scene.rng.random(len(tokens))
    flags = scene.choices.one_in(2), scene.choices.one_in(2)
    segmenter = scene.call(UnigramSegmenter, scene.call(Trie, tokens), scores, *flags)
    scene.call(segmenter.segment_all, *scene.words(scene.texts())[:2], scene.choices.one_in(2))
    _encode(scene, _perhaps_in_pieces(scene, segmenter, list(map(len, tokens))))


def wordpiece(scene: Scene) -> None:
    tokens = scene.vocabulary()
    tokens = list(dict.fromkeys(tokens + [b" " + token for token in tokens[::2]]))
    ids, longest = np.arange(len(tokens), dtype=np.int32), scene.choices.pick([100, 0, 3, 2**62])
    _encode(scene, scene.call(WordPieceSegmenter, scene.call(Trie, tokens), ids, 0, longest))


def _perhaps_in_pieces(scene: Scene, inner: Segmenter, lengths: list[int]) -> Segmenter:
    if scene.choices.one_in(2):
        return inner
    names = "fuse_unknown", "of_bytes", "skip_spaces", "mark_end"
    segmenter: PieceSegmenter = scene.call(
        PieceSegmenter,
        inner,
        np.array(lengths, np.int32),
        scene.choices.pick([98, 0, 258, len(lengths)]),
        np.arange(scene.choices.pick([0, 256]), dtype=np.int32),
        unknown=0,
        **{name: scene.choices.one_in(2) for name in names},
    )
    lengths_of = scene.call(Encoder, scene.call(LengthSegmenter, segmenter))
    scene.call(lengths_of.encode_words, [*scene.texts()[:5], b"", b" "])
    return segmenter


def _encode(scene: Scene, segmenter: Segmenter) -> None:
    sampler = scene.call(Sampler, segmenter, scene.choices.pick([0.3, 0.0, 1.0]), 1)
    scene.call(sampler.encode_words, [*scene.texts(), b""])
    encoder = scene.call(Encoder, segmenter)
    text, starts = scene.block()
    scene.call(encoder.encode_block, text, starts, np.arange(len(text)), 300)
    scene.call(encoder.encode_words, [*scene.texts(), "é"])
    string = scene.text(scene.choices.pick([30, 4096])).decode(errors="replace")
    step = scene.choices.pick([1, 8])
    scene.call(encoder.encode_string, string, scene.rng.bytes(len(string) * step // 8 + 1), step)
    strings = string.split(" ")
    starts_of_all = scene.rng.bytes((len(string) + 1) * step // 8 + 1)
    scene.call(encoder.encode_strings, strings, starts_of_all, step)
    cache = scene.call(FragmentCache, {" ": (0,)}, partial(_encode_each, encoder), 5_000)
    for _ in range(3):
        scene.call(cache.encode, re.split("( )", string))


def _encode_each(encoder: Encoder, texts: list[str]) -> list[list[int]]:
    return [encoder.encode_words([text]) for text in texts]


def lattice(scene: Scene) -> None:
    tokens, pick = scene.vocabulary(), scene.choices.pick
    shares = np.maximum(scene.rng.random(len(tokens)) ** pick([1, 200]) / len(tokens), 2.0**-256)
    trie = scene.call(Trie, tokens)
    kernel = scene.call(Lattice, trie, shares, 2.0**30, pick([0.0, 0.5]), 1)
    scene.call(kernel.add_expected, *scene.words(scene.texts()), np.zeros(len(tokens), np.int64))


def shortest_paths(scene: Scene) -> None:
    trie = scene.call(Trie, tokens := scene.vocabulary())
    scene.call(add_losses, trie, *scene.words(scene.texts()), np.zeros((len(tokens), 2), np.int64))


def packing(scene: Scene) -> None:
    capacity = scene.choices.pick([1, 7, 300])
    lengths = np.sort(scene.rng.integers(1, capacity + 1, scene.choices.below(200)))[::-1].copy()
    scene.call(best_fit, lengths, capacity)


def substrings(scene: Scene) -> None:
    pick, text = scene.choices.pick, scene.call(Text, *scene.words(scene.texts()))
    first = pick(scene.alphabet.tolist())
    finder = scene.call(SubstringFinder, text, first, pick([8, 1, 255]), pick([False, True]))
    while not finder.finished:
        scene.call(finder.step, pick([1, 20, 5000]))


def ranks(scene: Scene) -> None:
    tokens = scene.texts() + scene.choices.pick([[], [b""], BYTES.symbols])
    tokens += [token[:length] for token in tokens[:2] for length in range(2, len(token))]
    scene.call(last_pairs, *scene.words(tokens)[:2])
    lines = (b"%s %d\n" % (b64encode(token), rank) for rank, token in enumerate(tokens))
    scene.call(read_plain_lines, b"".join(lines))


def decoding(scene: Scene) -> None:
    tokens = scene.vocabulary()
    decoder = scene.call(Decoder, dict(enumerate(tokens)))
    ids = scene.rng.integers(len(tokens), size=scene.choices.below(200), dtype=np.int32)
    unaligned = np.frombuffer(b"\0" + ids.tobytes(), np.int32, offset=1)
    scene.call(decoder.decode, scene.choices.pick([ids, ids.tolist(), unaligned]))
