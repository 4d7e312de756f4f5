"""The kernel that turns ids into bytes."""

import random

import numpy as np
import pytest

from tokkit import Tokenizer
from tokkit._kernels.decoder import Decoder

from .inputs import REFUSALS


def test_long_tokens_are_decoded_whole():
    vocab = {length: bytes([length]) * length for length in range(1, 40)}
    ids = random.Random(0).choices(list(vocab), k=2000)
    for form in ids, np.array(ids, np.int32), np.array(ids, np.uint16), iter(ids):
        assert Tokenizer(vocab, []).decode_bytes(form) == b"".join(map(vocab.get, ids))


def test_a_negative_id_is_an_exception_and_not_a_crash():
    with pytest.raises(REFUSALS):
        Decoder({-1: b"a"})
