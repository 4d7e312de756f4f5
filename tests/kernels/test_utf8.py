"""The kernel that checks and writes UTF-8, against Python's own codec."""

import itertools
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tokkit._kernels.common.utf8 import is_utf8, join_utf8, lengthen

from .inputs import REFUSALS

pytestmark = pytest.mark.sanitized

# The first and the last byte of each range that UTF-8 tells apart.
EDGES = bytes.fromhex("00 7f 80 8f 90 9f a0 bf c0 c1 c2 df e0 e1 ec ed ee ef f0 f1 f3 f4 f5 ff")


def decodes(data):
    return data.decode(errors="ignore").encode() == data


def test_every_kind_of_sequence_is_judged_as_python_does():
    for length in range(5):
        for data in map(bytes, itertools.product(EDGES, repeat=length)):
            assert is_utf8(data) == decodes(data), data


@pytest.mark.parametrize("middle", ["é", "中", "😀"])
def test_a_character_may_stand_anywhere_among_runs_of_ascii(middle):
    for before, cut in itertools.product(range(140), range(1, len(middle.encode()))):
        head, tail = b"a" * before + middle.encode()[:cut], middle.encode()[cut:] + b"a" * 130
        assert is_utf8(head + tail)
        assert not (is_utf8(head) or is_utf8(b"a" * before + tail))
        assert not is_utf8(head + b"a" * 64 + tail)


RUNS = st.tuples(st.characters(codec="utf-8") | st.sampled_from("a é"), st.sampled_from([1, 2, 17]))
TEXTS = st.lists(RUNS, max_size=9).map(lambda runs: "".join(char * n for char, n in runs))


@given(st.lists(TEXTS, max_size=5))
def test_strings_are_joined_as_python_encodes_them(texts):
    assert join_utf8(tuple(texts), 0xFF) == b"".join(text.encode() + b"\xff" for text in texts)


def test_every_character_is_written_and_a_surrogate_is_refused():
    text = "".join(map(chr, [*range(0xD800), *range(0xE000, sys.maxunicode + 1)]))
    assert join_utf8((text,), 0) == text.encode() + b"\0"
    for surrogate in "\ud800", "\udfff":
        assert join_utf8(("a", "a" * 20 + surrogate), 0) is None


def test_a_subclass_is_read_as_a_string_and_no_string_grows():
    class Liar(str):
        def isascii(self):
            return True

    text = "é" * 1000
    size = sys.getsizeof(text)
    assert join_utf8((Liar("aé"), text), 0) == "aé\0".encode() + text.encode() + b"\0"
    assert sys.getsizeof(text) == size


def test_a_buffer_keeps_its_bytes_when_it_is_lengthened():
    lengthen(buffer := bytearray(b"abc"), 1000)
    assert (len(buffer), buffer[:3]) == (1003, b"abc")


MISUSES = {
    "no text": lambda: is_utf8(None),
    "bytes to join": lambda: join_utf8(("é", b"a"), 0),
    "a negative size": lambda: lengthen(bytearray(5), -1),
    "no buffer": lambda: lengthen(None, 1),
}


@pytest.mark.parametrize("name", MISUSES)
def test_misuse_is_an_exception_and_not_a_crash(name):
    with pytest.raises(REFUSALS):
        MISUSES[name]()
