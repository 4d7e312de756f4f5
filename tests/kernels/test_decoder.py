"""The kernel that turns ids into bytes."""

import random

import numpy as np
import pytest

from tokkit import Tokenizer
from tokkit._kernels.encode.decoder import Decoder

from .inputs import REFUSALS

pytestmark = pytest.mark.sanitized


def test_long_tokens_are_decoded_whole():
    vocab = {length: bytes([length]) * length for length in range(1, 40)}
    ids = random.Random(0).choices(list(vocab), k=2000)
    for form in ids, np.array(ids, np.int32), np.array(ids, np.uint16), iter(ids):
        assert Tokenizer(vocab, []).decode_bytes(form) == b"".join(map(vocab.get, ids))


def test_a_negative_id_is_an_exception_and_not_a_crash():
    with pytest.raises(REFUSALS):
        Decoder({-1: b"a"})


@pytest.mark.parametrize("count", [0, 1, 63, 64, 65, 129, 3000])
@pytest.mark.parametrize("skip", [False, True])
def test_the_kernel_equals_joining_the_tokens(count, skip):
    rng = random.Random(count)
    vocab = {2 * n: rng.randbytes(size) for n, size in enumerate([*range(20), 255, 256, 5000])}
    special = {0, 6, 30, 32, 42}
    decoder, ids = Decoder(vocab, special), rng.choices(list(vocab), k=count)
    expected = b"".join(vocab[id] for id in ids if not (skip and id in special))
    mixed = ids[: count // 2] + list(np.array(ids[count // 2 :]))
    for form in ids, tuple(ids), mixed, np.array(ids, np.int32), np.int32(ids).repeat(2)[::2]:
        assert decoder.decode(form, skip) == expected
        assert decoder.decode_text(form, skip) == expected.decode("utf-8", "replace")
    assert decoder.longest == 5000


@pytest.mark.parametrize("bad", [-1, 1, 3, 2**32, 2**63, -(2**70)])
@pytest.mark.parametrize("place", [0, 63, 64, 2999])
def test_the_first_unknown_id_is_named(bad, place):
    ids = [0] * place + [bad, 7]
    for form in [ids, iter(ids)] + ([np.array(ids, np.int32)] if abs(bad) < 9 else []):
        with pytest.raises(ValueError, match=f"the id {bad} is not"):
            Decoder({0: b"a", 2: b"b"}).decode(form)


def test_an_id_that_empties_its_list_is_not_a_crash():
    class Emptying:
        def __index__(self):
            ids.clear()
            return 0

    ids = [0, Emptying(), *[0] * 200]
    assert Decoder({0: b"a"}).decode(ids) == b"a" * 202


@pytest.mark.parametrize(
    "arguments", [({2**31: b"a"},), ({0: "a"},), ({0: b"a"}, [1]), ({1: b"a"}, [0]), ({}, [-1])]
)
def test_a_bad_table_is_an_exception_and_not_a_crash(arguments):
    with pytest.raises(REFUSALS):
        Decoder(*arguments)
