"""The tables of characters agree with those of the judges, at every code point."""

import json
import sys
import unicodedata

import pytest
import regex
from families.families import judge_of, judged_ids, ours
from tokenizers import normalizers, pre_tokenizers

from tokkit._formats.huggingface.steps import parse_normalizer
from tokkit._model import TextPipeline
from tokkit._pretokenize.character_sets import PUNCTUATION
from tokkit._pretokenize.normalizers import Normalize

pytestmark = pytest.mark.slow

CHARACTERS = [chr(code) for code in range(sys.maxunicode + 1) if not 0xD800 <= code < 0xE000]
# The planes 4 to 13 are empty.
CHARACTERS = [each for each in CHARACTERS if not "\U00040100" <= each < "\U000e0000"]
TEXTS = ["a".join(CHARACTERS[start : start + 512]) for start in range(0, len(CHARACTERS), 512)]


def step_for(specs):
    return Normalize.of(TextPipeline(None, normalizers=tuple(specs)))


def test_punctuation():
    words = pre_tokenizers.Punctuation().pre_tokenize_str
    found = [word for text in TEXTS for word, _ in words(f"a{text}a") if "a" not in word]
    assert found == list(filter(PUNCTUATION.holds, CHARACTERS))


@pytest.mark.parametrize(
    "judge",
    [
        normalizers.BertNormalizer(),
        normalizers.BertNormalizer(lowercase=False),
        normalizers.Lowercase(),
        normalizers.StripAccents(),
        normalizers.Nmt(),
        normalizers.NFC(),
        normalizers.NFKD(),
    ],
    ids=str,
)
def test_normalizers(judge):
    normalize = step_for(parse_normalizer(json.loads(judge.__getstate__())))
    for text in TEXTS:
        assert normalize.whole(text) == judge.normalize_str(text)


@pytest.mark.parametrize("name", ["bert", "bert-multilingual", "xlm-r", "spiece.model"])
def test_ids_of_blocks(name):
    ids, _ = ours(name).encode_batch(TEXTS, special="text")
    assert ids.tolist() == [id for text in TEXTS for id in judged_ids(judge_of(name), text)]


@pytest.mark.parametrize("form", ["NFC", "NFD", "NFKC"])
def test_normal_forms_beside_marks_and_from_their_parts(form):
    judge, normalize = getattr(normalizers, form)(), step_for([form.lower()])
    notable = regex.findall(r"[\P{ccc=0}\p{NFKD_QC=N}\p{NFC_QC=M}]", "".join(CHARACTERS))
    texts = [f"a\u0345{c}\u0334 {unicodedata.normalize('NFD', c)}" for c in notable]
    assert list(map(normalize.whole, texts)) == list(map(judge.normalize_str, texts))


@pytest.mark.parametrize("start", ["\xa0", "\x01", "\xa0\u094d", "\xa0\u200d", "\u0958\u094d"])
def test_graphemes(start):
    """tokenizers replaces a short grapheme whole, so it matters where one ends."""
    judge, normalize = judge_of("xlm-r").normalizer, ours("xlm-r")._encoding(None).splitter.steps[1]
    text = "".join(f"{start}{each} " for each in CHARACTERS if each < "\U00020000")
    assert normalize.whole(text).split(" ") == judge.normalize_str(text).split(" ")
