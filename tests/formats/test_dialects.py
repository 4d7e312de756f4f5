"""A saved pattern gives the same words in the real tokenizers and tiktoken, or it is refused."""

import ast
import json
import random
import re
from contextlib import suppress

import pytest
import regex
import tokenizers
from samples import BYTES

from tokkit import DataError, Tokenizer
from tokkit._formats.dialects.fancy_regex import to_fancy_regex
from tokkit._formats.dialects.oniguruma import from_oniguruma, to_oniguruma
from tokkit._pretokenize.patterns.by_regex import words

ATOMS = [*"aabbstfkS .{}]", "s[t]", "[ab]", "[^a]", r"\p{L}", r"\xdf"]
ATOMS += [rf"\{letter}" for letter in "nsSwWd<"]
ANCHORS = ["^", "$", r"\A", r"\Z", r"\b"]
MEMBERS = [*"ab--&&~[]^$!:|", r"\w", r"\d", r"\S", r"\-", r"\]", r"\<"]
GROUPS = ["(?:", "(?:", "(?:", "(", "(?>", "(?=", "(?!", "(?<=", "(?<!", "(?i:", "(?i:"]
REPEATS = [base + kind for base in ["?", "*", "+", "{0,2}", "{1,2}"] for kind in ["", "?", "+"]]
REPEATS += ["{0}", "{1}", "{2}", "{2,}"]
ANYTHING = r"|[\s\S]"  # tiktoken drops what a pattern skips


def random_pattern(rng, depth=2):
    def piece():
        share = rng.random()
        if share < 0.07:
            return rng.choice(ANCHORS)
        if share < 0.14:
            body = f"[{''.join(rng.choices(MEMBERS, k=rng.randint(1, 5)))}]"
        elif share < 0.45 and depth:
            body = f"{rng.choice(GROUPS)}{random_pattern(rng, depth - 1)})"
        else:
            body = rng.choice(ATOMS)
        return body + (rng.choice(REPEATS) if rng.random() < 0.4 else "")

    lengths = rng.choices([1, 1, 1, 2, 2, 3], k=rng.choice([1, 1, 2]))
    return "|".join("".join(piece() for _ in range(length)) for length in lengths)


def random_texts():
    rng = random.Random(0)
    letters = "aaaabbbb  \n\nsstfkSßﬆﬀſ\u212a1<-&~[!^]{}é"
    return ["".join(rng.choices(letters, k=rng.randint(0, 7))) for _ in range(60)]


TEXTS = [*random_texts(), "", "the cat", "'ﬆa", "ab\n", "ß", "ﬂ", "a~b", "a&b", "<a", "Aé中文"]
# Every piece of every text is a token, so that tiktoken's ids show its words.
PIECES = {text[a:b].encode() for text in TEXTS for b in range(len(text) + 1) for a in range(b)}
RANKS = {token: rank for rank, token in enumerate(sorted({*BYTES.values(), *PIECES}))}


def our_words(pattern):
    return [words([regex.compile(pattern)], text) for text in TEXTS]


def words_in_tokenizers(spelling):
    split = tokenizers.pre_tokenizers.Split(tokenizers.Regex(spelling), "isolated")
    return [[word for word, _ in split.pre_tokenize_str(text)] for text in TEXTS]


def words_in_tiktoken(spelling):
    import tiktoken

    other = tiktoken.Encoding("", pat_str=spelling, mergeable_ranks=RANKS, special_tokens={})
    return [[other.decode([id]) for id in other.encode_ordinary(text)] for text in TEXTS]


@pytest.mark.parametrize(
    ("translate", "their_words", "form"),
    [
        (to_oniguruma, words_in_tokenizers, "{}"),
        (from_oniguruma, words_in_tokenizers, "{}"),
        (to_fancy_regex, words_in_tiktoken, "(?:{})" + ANYTHING),
    ],
)
def test_any_pattern_gives_the_same_words_or_is_refused(translate, their_words, form):
    rng, spellings = random.Random(0), {}
    for _ in range(800):
        with suppress(regex.error, ValueError):
            pattern = regex.compile(form.format(random_pattern(rng))).pattern
            spellings[pattern] = translate(pattern)
    assert len(spellings) > 150
    for pattern, spelling in spellings.items():
        theirs, ours = (pattern, spelling) if translate is from_oniguruma else (spelling, pattern)
        assert their_words(theirs) == our_words(ours), pattern


@pytest.mark.parametrize(
    "pattern",
    [
        r"(?:(?=[^\p{Han}])[\p{Lu}\p{M}])+",
        r"(?:(?![\p{Han}])\p{Lu})*(?:(?=[^\p{Han}])\p{Ll})+(?i:'s|'t|'re)?",
        r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,2}|\s+(?!\S)",
        r"(?i:'s[t]|s[s]|f[l])",
        r"(?<=\A|\s)[a-c-\d]+",
    ],
)
def test_what_every_engine_keeps(pattern):
    pattern += ANYTHING
    assert to_oniguruma(pattern) == from_oniguruma(pattern) == to_fancy_regex(pattern) == pattern
    assert words_in_tokenizers(pattern) == words_in_tiktoken(pattern) == our_words(pattern)


@pytest.mark.parametrize("pattern", [r"\S+|\s*", "a?b*", r"(?=(\d{3})+(?!\d))", "(?>a*?)"])
def test_tokenizers_can_match_nothing_as_the_last_choice(pattern):
    assert to_oniguruma(pattern) == from_oniguruma(pattern) == pattern
    assert words_in_tokenizers(pattern) == our_words(pattern)


# Each pattern, its spelling in a file of release 0.1.0 if that differs, and why it is refused now.
NO_LONGER_SAVED = [
    (r"\s*|\S+", None, "can match nothing"),
    ("a*?", None, "can match nothing"),
    ("(?:a|)|b", None, "can match nothing"),
    ("^|a{1,2}+", r"\A|(?>a{1,2})", "can match nothing"),
    ("(?:a?|b)+c", None, "repeat only what matches"),
    (r"(?i:'st|'ff)|\S+|\s+", None, "matches it with `ﬆ`"),
    ("(?i:sS)$", r"(?i:sS)(?=\n?\z)", "matches it with `ß`"),
    ("(?i:f(?:l))", None, "matches it with `ﬂ`"),
    ("ab{e<=1}", None, "`{e`"),
    (r"[a-\d]", None, "write the hyphen"),
    ("(?<=a(?=b))b", None, "out of the look-behind"),
    ("a{1,100001}", None, "at most 100,000"),
]


@pytest.mark.parametrize(("pattern", "spelling", "reason"), NO_LONGER_SAVED)
def test_an_earlier_file_loads_although_saving_is_refused(pattern, spelling, reason, tmp_path):
    Tokenizer(BYTES, [], pattern="a+").save(path := tmp_path / "a.json")
    document = json.loads(path.read_bytes())
    document["model"]["tokkit"]["pattern"] = pattern
    document["pre_tokenizer"]["pretokenizers"][0]["pattern"]["Regex"] = spelling or pattern
    path.write_text(json.dumps(document))
    tok = Tokenizer.load(path)
    assert tok.pattern == pattern
    with pytest.raises(ValueError, match=f"can't save .*{re.escape(reason)}"):
        tok.save(tmp_path / "again.json")

    del document["model"]["tokkit"]  # Another tool's file means what tokenizers makes of it.
    path.write_text(json.dumps(document))
    with pytest.raises(DataError, match="the pattern uses"):
        Tokenizer.load(path)


@pytest.mark.parametrize(
    "pattern", [r"\w+$|\w|\W", r"(?s)\w+\Z|.", r"(?s)[a~~b]+|[ab&&]+|\<a|.", r"(?s)(?P<x>[[a]+)|."]
)
def test_the_advice_gives_tiktoken_its_own_spelling(pattern, tmp_path, caplog):
    Tokenizer(BYTES, [], pattern=pattern).save(tmp_path / "a.tiktoken", "tiktoken")
    pat_str = ast.literal_eval(re.search("pat_str=(.*) and special_tokens", caplog.text)[1])
    assert words_in_tiktoken(pat_str) == our_words(pattern)
    assert f"give tokkit pattern={pattern!r}" in caplog.text


@pytest.mark.parametrize(
    "pattern", [r"\S+|\s*", "[+--]", "(?i:i)", r"[\b]", r"\ud800", "a{e<=1}", "(*SKIP)a", r"\X"]
)
def test_ranks_are_not_saved_with_a_pattern_that_tiktoken_may_misread(pattern, tmp_path):
    with pytest.raises(ValueError, match="which tiktoken's regex engine"):
        Tokenizer(BYTES, [], pattern=pattern).save(tmp_path / "a.tiktoken", "tiktoken")
    assert not list(tmp_path.iterdir())
