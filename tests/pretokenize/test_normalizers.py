"""Unicode's forms against `unicodedata`, and their alignment against a plain walk of graphemes."""

import random
import sys
import unicodedata

import numpy as np
import pytest
import reference
import regex
from samples import BYTES

from tokkit import Tokenizer
from tokkit._model import TextPipeline
from tokkit._pretokenize.fragments import Fragment
from tokkit._pretokenize.normalizers import Normalize, forms

FORMS = ["NFC", "NFD", "NFKC", "NFKD"]
MARKS = "\u0301\u0323\u0308\u0338\u0344\u0345\u0f71\u0f73\u0f75\u0f81\u3099\uff9e\uff9f\U0001d165"
OTHERS = "ae<= \0\r\néậᾂ¨ﬁ①ｶか가\u1100\u1161\u11a8ㄱㅏ\u0b47\u0b3e\u0f77\u212a\u034f"
FLAG = "🇫🇷"


def step_for(specs):
    return Normalize.of(TextPipeline(None, normalizers=tuple(specs)))


@pytest.mark.parametrize("form", FORMS)
def test_runs_of_marks_of_any_length(form):
    rng = random.Random(0)
    for _ in range(60):
        text = "".join(
            "".join(rng.choices(OTHERS, k=rng.choice([0, 1, 1, 50])))
            + "".join(rng.choices(rng.sample(MARKS, rng.randint(1, 5)), k=rng.randrange(600)))
            for _ in range(rng.randint(1, 4))
        )
        assert forms.normalize_text(form, text) == unicodedata.normalize(form, text)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("mostly_ascii", [0, 24])
def test_blocks_with_gaps(form, mostly_ascii, monkeypatch):
    monkeypatch.setattr(forms, "_MOSTLY_ASCII", mostly_ascii)
    rng, atoms = (
        random.Random(0),
        [*MARKS, *OTHERS, *"ae<\0" * 4, "\udcff", "\udcfd\udcfe", "x" * 99],
    )
    for _ in range(500):
        text = "".join(rng.choices(atoms, k=rng.randrange(20)))
        block = forms.normalize_block(form, bytearray(text, "utf-8", "surrogateescape"))
        assert block.decode("utf-8", "surrogateescape") == unicodedata.normalize(form, text)


def test_every_character_that_can_lengthen_a_run_of_marks_is_known():
    """Such a character also stays in the grapheme before it, which keeps alignment local."""
    characters = map(chr, range(sys.maxunicode + 1))
    marks = "".join(
        character
        for character in characters
        if unicodedata.combining(unicodedata.normalize("NFKD", character)[0])
    )
    assert regex.fullmatch(forms.MARK + "+", marks)
    assert regex.fullmatch(r"\X", "a" + marks)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("unit", ["\u0301\u0323", "\u0344\u0323", "\u0f73", "\u0301\uff9e"])
def test_unicodedata_is_never_left_a_long_run_to_sort(form, unit, monkeypatch):
    normalize, decompose = unicodedata.normalize, form.replace("C", "D")

    def checked(form, text):
        parts = "".join(normalize(decompose, character) for character in text)
        assert unicodedata.is_normalized(decompose, parts)
        return normalize(form, text)

    text = "a" + unit * 500
    expected = normalize(form, text)
    monkeypatch.setattr(unicodedata, "normalize", checked)
    step = step_for([form.lower()])
    assert step.on_text(text) == expected
    for padding in b"", b" " * 80_000:
        block, _ = step.on_block(bytearray(text.encode() + padding), np.zeros(0, np.int64))
        assert block == expected.encode() + padding


@pytest.mark.parametrize(("recent", "expected"), [(False, "㋿"), (True, "令和")])
def test_the_step_uses_the_pipelines_version_of_unicode(recent, expected):
    step = Normalize.of(TextPipeline(None, normalizers=("nfkc",), recent_unicode=recent))
    assert step.whole("㋿") == expected


def test_two_hundred_thousand_marks():
    tok = Tokenizer(BYTES, [], normalize=["nfc"])
    ids = tok.encode("a" + "\u0301\u0323" * 100_000)
    assert tok.decode(ids) == "ạ" + "\u0323" * 99_999 + "\u0301" * 100_000


def naive_origins(text, names):
    normal, origins, start = reference.normalized(text, names), [], 0
    for grapheme in regex.finditer(r"\X", text):
        end = grapheme.end()
        changed = reference.normalized(text[start:end], names)
        if normal.startswith(changed, len(origins)):
            own = [(at, at + 1) for at in range(start, end)]
            origins += own if changed == text[start:end] else [(start, end)] * len(changed)
            start = end
    return origins


@pytest.mark.parametrize("names", [["nfc"], ["nfd"], ["nfkc"], ["crlf", "nfkd"]], ids=str)
def test_alignment(names):
    rng, step = random.Random(0), step_for(names)
    atoms = [*MARKS, *OTHERS, *FLAG * 8, *[FLAG * 2] * 8, *"\u200d\u0600👍क\u094d", "\r\n"]
    for _ in range(500):
        text = "".join(rng.choices(atoms, k=rng.randrange(25)))
        edges = np.arange(len(text) + 1)
        fragments = step.on_fragment(Fragment(text, None, (edges[:-1], edges[1:])))
        found = [list(zip(*fragment.origins, strict=True)) for fragment in fragments]
        assert found == [naive_origins(text, names)] * bool(text)  # An empty text has no fragment.


def test_the_spans_of_fifty_thousand_flags():
    spans = Tokenizer(BYTES, [], normalize=["nfc"]).spans("e\u0301" + FLAG * 50_000)
    assert spans == [(0, 2)] * 2 + [(at, at + 1) for at in range(2, 100_002) for _ in range(4)]
