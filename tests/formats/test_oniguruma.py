"""What is kept, rewritten and refused. test_formats.py checks the results with tokenizers."""

import re

import pytest

from tokkit._formats.dialects.oniguruma import from_oniguruma, to_oniguruma

WORD = r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\u200c\u200d"


def assert_refused(translate, pattern, construct):
    with pytest.raises(ValueError, match=re.escape(f"the pattern uses `{construct}`,")):
        translate(pattern)


@pytest.mark.parametrize(
    "pattern",
    [
        r"\A ?\p{L}+|\P{Greek}{1,3}?|\d{2}",
        r"[^\s$^\x41\u00e9-]\.\t",
        r"(?>a)(?<!b)(?=c)(?:d|)",
        r"(?i:'[sdmt]|(ll))i",
    ],
)
def test_what_means_the_same_is_kept(pattern):
    assert to_oniguruma(pattern) == from_oniguruma(pattern) == pattern


@pytest.mark.parametrize(
    ("pattern", "saved", "refused_on_loading"),
    [
        (r"\w\W", f"[{WORD}][^{WORD}]", r"\w"),
        (r"[\w']", f"[{WORD}']", r"\w"),
        (r"^a$|b\Z", r"\Aa(?=\n?\z)|b\z", "^"),
        (r"\xe9[\xe0-\xff]", r"\u00e9[\u00e0-\u00ff]", r"\xe9"),
        ("(?P<name>a)", "(a)", "(?P<name>"),
        ("ab{1,3}+", "a(?>b{1,3})", "{1,3}+"),
        ("a(b(c){2}+){3,}+", "a(?>(b(?>(c){2})){3,})", "{2}+"),
        (r"(?s).[.]\.", r"[\s\S][.]\.", "(?s)"),
        ("[a[]", r"[a\[]", "[["),
        ("[a&&b]", r"[a\&b]", "&&"),
    ],
)
def test_saving_rewrites_what_loading_refuses(pattern, saved, refused_on_loading):
    assert to_oniguruma(pattern) == saved
    assert_refused(from_oniguruma, pattern, refused_on_loading)


@pytest.mark.parametrize("translate", [to_oniguruma, from_oniguruma])
@pytest.mark.parametrize(
    ("pattern", "construct"),
    [
        (r"a\B", r"\B"),
        (r"(a)\1", r"\1"),
        (r"\p{Emoji}", r"\p{Emoji}"),
        ("(?m)a", "(?m)"),
        ("a(?s).", "(?s)"),
        ("a{,3}", "{,3}"),
        ("a{2}?", "{2}?"),
        (r"[\b]", r"\b"),
        (r"[\d-z]", r"\d-z"),
        ("(?i:(i))", "(?i:i)"),
        ("(?i:[a-z])", "(?i:[a-z])"),
        ("|a", "||"),
        ("(?:|a)", "||"),
        ("a||b", "||"),
    ],
)
def test_a_refusal_names_the_construct(translate, pattern, construct):
    assert_refused(translate, pattern, construct)


def test_posix_classes_are_refused():
    assert_refused(to_oniguruma, "[[:digit:]]", "[:")
    assert_refused(from_oniguruma, "[[:digit:]]", "[[")
