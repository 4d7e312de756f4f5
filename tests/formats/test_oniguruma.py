"""What is kept, rewritten and refused. tokenizers judges each translation."""

import functools
import random
import re

import pytest
import tokenizers
from samples import random_text

from tokkit._formats.dialects.oniguruma import from_oniguruma, to_oniguruma
from tokkit._pretokenize.patterns.by_regex import compiled, words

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
    ("pattern", "saved"),
    [
        (r"\w\W", f"[{WORD}][^{WORD}]"),
        (r"[\w']", f"[{WORD}']"),
        (r"^a$|b\Z", r"\Aa(?=\n?\z)|b\z"),
        (r"\xe9[\xe0-\xff]", r"\u00e9[\u00e0-\u00ff]"),
        ("(?P<name>a)", "(a)"),
        ("ab{1,3}+", "a(?>b{1,3})"),
        ("a(b(c){2}+){3,}+", "a(?>(b(?>(c){2})){3,})"),
        (r"(?s).[.]\.", r"[\s\S][.]\."),
        ("[a[]", r"[a\[]"),
        ("[a&&b]", r"[a\&b]"),
    ],
)
def test_what_saving_rewrites(pattern, saved):
    assert to_oniguruma(pattern) == saved


@pytest.mark.parametrize("translate", [to_oniguruma, from_oniguruma])
@pytest.mark.parametrize(
    ("pattern", "construct"),
    [
        (r"(a)\1", r"\1"),
        (r"\p{Emoji}", r"\p{Emoji}"),
        ("a(?s).", "(?s)"),
        (r"[\d-z]", r"\d-z"),
        ("(?i:[a-z])", "(?i:[a-z])"),
        ("(?i:é)", "(?i:é)"),
        ("|a", "||"),
        ("(?:|a)", "||"),
        ("a||b", "||"),
    ],
)
def test_a_refusal_names_the_construct(translate, pattern, construct):
    assert_refused(translate, pattern, construct)


@pytest.mark.parametrize("pattern", ["a**", r"([ab])\1**", "a{2}+*"])
def test_a_repeat_of_a_repeat_is_refused(pattern):
    assert_refused(from_oniguruma, pattern, "*")


@pytest.mark.parametrize("construct", [r"\B", "(?m)", "{,3}", "{2}?"])
def test_what_only_saving_refuses(construct):
    assert_refused(to_oniguruma, f"a{construct}", construct)


@pytest.mark.parametrize("construct", [r"\xe9", "(?P<name>", "[:graph:]"])
def test_what_only_loading_refuses(construct):
    pattern = {"(": "{}a)", "[": "[{}]"}.get(construct[0], "{}").format(construct)
    assert_refused(from_oniguruma, pattern, construct)


@pytest.mark.parametrize(("pattern", "construct"), [("[a-[c]]", "-["), (r"([ab])\1*{2}", "{2}")])
def test_what_oniguruma_reads_in_a_surprising_way(pattern, construct):
    assert_refused(from_oniguruma, pattern, construct)


@pytest.mark.parametrize("pattern", [")", "a))", ")a", ")(?i)a", "(a))(?m:.)"])
def test_a_group_that_is_closed_but_not_open_is_refused(pattern):
    assert_refused(from_oniguruma, pattern, ")")


def split_by(pattern, text):
    split = tokenizers.pre_tokenizers.Split(tokenizers.Regex(pattern), "isolated")
    return [word for word, _ in split.pre_tokenize_str(text)]


def assert_same_words(pattern, texts):
    """Also when it is saved again."""
    spelling = from_oniguruma(pattern)
    for text in texts:
        ours = words([compiled(spelling)], text)
        assert ours == split_by(pattern, text) == split_by(to_oniguruma(spelling), text), text


POSIX = "alnum alpha ascii blank cntrl digit lower punct space upper word xdigit"
SETS = [r"\w", r"\W", r"[\w]", r"[^\w]", r"[\W]", r"[^\Wa]", r"\h", r"\H", r"[\h_]", r"\N", r"\O"]
SETS += [f"[[:{name}:]]" for name in POSIX.split()] + ["[[:^alpha:]a]", r"\p{^L}", r"\P{^Han}"]
SETS += [r"[\a\e\b\_]", r"[\x{e9}-\x{1f600}]", "(?i:[ik’])", r"[^(\s|[.,!?…。])]", r"[\w&&[^\d]]"]


@functools.cache
def characters():
    """Those that Oniguruma's Unicode has. It calls U+0295 a small letter, and later ones don't."""
    text = "".join(chr(code) for code in range(0x20100) if not 0xD800 <= code < 0xE000)
    known = tokenizers.normalizers.Replace(tokenizers.Regex(r"[\p{Cn}\p{Co}\u0295]"), "")
    return known.normalize_str(text)


@pytest.mark.parametrize("construct", SETS)
def test_a_translated_set_has_the_same_characters(construct):
    assert_same_words(f"(?:{construct})+", [characters()])


@pytest.mark.parametrize(
    "pattern",
    [
        *[r"\s+$", "^", r"(?<!\n)^ ", "$", r"a\z", r"a\Z", r"\b", r"a\B", r"\R", r"\G\d{2}|a"],
        *[r"\d{1,2}+", r"\d{2}+", r"\d{2}?a", r"a\d{,2}", r"(?:a{2}+b){2}+", "(?<name>a)b"],
        *["(?m).+", "(?m:a.).", "(?i)a|s", "b(?i)a|k", "(?:(?i)i)a", "(?i:i+|[ak]s?)", "(?im)i."],
        *[r"[()]|([!\-\]a])\1*", r"(b)|([a1])\2+", r"\d{1,3}(?=(?:\d{3})*\b)", "[a[^ab]]+"],
    ],
)
def test_a_translated_construct_gives_the_same_words(pattern):
    rng, atoms = random.Random(0), [*"aaAbiIİıkKsſ111² \n\n\r\x85!-]\u212a\u200d", "\r\n"]
    assert_same_words(pattern, [random_text(rng, rng.randrange(12), atoms) for _ in range(400)])
