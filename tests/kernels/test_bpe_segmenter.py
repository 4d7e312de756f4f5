"""The kernel that applies merges to words."""

import random
from collections import Counter

import numpy as np
import pytest
import reference

from tokkit._kernels.encode.bpe_segmenter import BpeSegmenter
from tokkit._kernels.encode.encoder import Encoder
from tokkit._model import BYTES
from tokkit._pretokenize.masks.bits import pack

from .inputs import DATA, NO_IDS, REFUSALS, arrays

pytestmark = pytest.mark.sanitized


@pytest.mark.parametrize("seed", range(12))
def test_words_of_all_lengths_are_segmented_together_as_each_is_alone(seed):
    rng = random.Random(seed)
    letters = b"abcdefgh"[: rng.randint(1, 8)]
    lengths = [*range(1, 70), 1023, 1024, 1025] + [rng.randint(1, 12) for _ in range(200)]
    words = [bytes(rng.choices(letters, k=length)) for length in lengths]
    merges = reference.learn_merges(Counter(words[:60]), rng.choice([3, 20, 80]))
    tokens = BYTES.symbols + [left + right for left, right in merges]
    rows = [[*map(tokens.index, pair), 256 + rank] for rank, pair in enumerate(merges)]
    segmenter = BpeSegmenter(*arrays(tokens), np.array(rows, np.int32), False)
    expected = {word: reference.apply_merges(word, merges) for word in words}

    words = rng.sample(words * 6, 6 * len(words))
    text, edges = arrays(words)
    starts = pack(np.isin(np.arange(len(text)), edges))
    ids, _ = Encoder(segmenter).encode_block(text.copy(), starts, NO_IDS)
    assert [tokens[i] for i in ids] == [token for word in words for token in expected[word]]
    assert Encoder(segmenter).encode_words(words) == ids.tolist()


@pytest.mark.parametrize("seed", range(4))
def test_a_word_stays_whole_only_if_it_is_a_token(seed):
    """A token of up to 15 bytes is its own key in the table, and a longer one is compared."""
    rng = random.Random(seed)
    words = list({bytes(rng.choices(b"a\0", k=rng.randint(2, 40))): 0 for _ in range(600)})
    tokens = BYTES.symbols + words[::2]
    segmenter = BpeSegmenter(*arrays(tokens), np.zeros((0, 3), np.int32), True)
    expected = [n for word in words for n in ([tokens.index(word)] if word in tokens else word)]
    text, edges = arrays(words)
    starts = pack(np.isin(np.arange(len(text)), edges))
    assert Encoder(segmenter).encode_block(text.copy(), starts, NO_IDS)[0].tolist() == expected


@pytest.mark.parametrize("seed", range(8))
def test_long_words_are_cut_only_where_no_merge_has_its_seam(seed):
    """Over many letters, most pairs of bytes are in some seam, but few whole seams occur."""
    rng = random.Random(seed)
    letters = [chr(rng.choice([0x61, 0x430, 0x4E00]) + rng.randrange(26)) for _ in range(12)]
    words = ["".join(rng.choices(letters, k=rng.randint(8, 60))).encode() for _ in range(80)]
    merges = reference.learn_merges(Counter(words[:20]), rng.choice([10, 40, 100]))
    tokens = BYTES.symbols + [left + right for left, right in merges]
    rows = [[*map(tokens.index, pair), 256 + rank] for rank, pair in enumerate(merges)]
    encoder = Encoder(BpeSegmenter(*arrays(tokens), np.array(rows, np.int32), False))
    for word in words:
        assert [tokens[i] for i in encoder.encode_words([word])] == reference.apply_merges(
            word, merges
        )


MISUSES = {
    "a merge of unknown ids": lambda: BpeSegmenter(
        *arrays([b"a"]), np.array([[0, 0, 1]], np.int32), False
    ),
    "spellings past the data": lambda: BpeSegmenter(
        DATA, np.array([0, 9]), np.zeros((0, 3), np.int32), True
    ),
}


@pytest.mark.parametrize("name", MISUSES)
def test_misuse_is_an_exception_and_not_a_crash(name):
    with pytest.raises(REFUSALS):
        MISUSES[name]()
