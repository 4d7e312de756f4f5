"""The built-in patterns, and how a `pattern=` argument is understood.

To name a pattern, add it to `NAMED`. One that has masks in `masks/rules.py` goes in `BUILTIN`.
"""

import re
from collections.abc import Sequence
from functools import partial

from tokkit._model.pipeline import PatternText
from tokkit._pretokenize.masks import rules
from tokkit._pretokenize.patterns.base import BuiltinPattern, Pattern
from tokkit._pretokenize.patterns.custom import check_regex, check_size
from tokkit._pretokenize.patterns.digit_bytes import DIGIT_BYTES, WithDigitBytes
from tokkit._pretokenize.patterns.spaced import SPACED
from tokkit._pretokenize.regex_syntax import without_intersections

MAX_CHAIN = 16

GPT2_PATTERN = r"""'(?:[sdmt]|ll|ve|re)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"""

GPT2 = BuiltinPattern(
    name="gpt2",
    text=GPT2_PATTERN,
    rule=rules.gpt2,
    other_spellings=(
        r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
        r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s",
    ),
)

# SmolLM and StarCoder first cut out each digit, and then apply GPT-2's pattern to the rest. This
# one regex gives the same words.
GPT2_LONE_DIGITS = BuiltinPattern(
    text=r"'(?:[sdmt]|ll|ve|re)| ?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+|\s+(?![^\s\p{N}])|\s+",
    rule=partial(rules.gpt2, lone_digits=True),
)

_CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"

LLAMA3 = BuiltinPattern(
    name="llama3",
    text=_CONTRACTION
    + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    rule=rules.cl100k,
    other_spellings=(
        r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,3}"
        r"| ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+",
    ),
)

# Like Llama 3's, except that each digit is a word.
QWEN2 = BuiltinPattern(
    name="qwen2",
    text=LLAMA3.text.replace("{1,3}", ""),
    rule=partial(rules.cl100k, digits=1),
)

# Like Qwen 2's, except that combining marks count as letters.
QWEN35 = BuiltinPattern(
    name="qwen35",
    text=_CONTRACTION + r"|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}"
    r"| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    rule=partial(rules.cl100k, digits=1, marks_are_letters=True),
)

# Like Llama 3's, except that digits come in twos.
NANOCHAT = BuiltinPattern(
    name="nanochat",
    text=LLAMA3.other_spellings[0].replace("{1,3}", "{1,2}"),
    rule=partial(rules.cl100k, digits=2),
)

# Like Llama 3's, except that whitespace at the end of the text is one word.
_CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
CL100K = BuiltinPattern(
    name="cl100k",
    text=_CL100K,
    rule=partial(rules.cl100k, whole_at_end=True),
    other_spellings=(_CL100K.replace("{1,3}", "{1,3}+"),),
)

# A capital after a lowercase letter starts a new word, and a contraction stays with its word.
_PREFIX = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
O200K = BuiltinPattern(
    name="o200k",
    text=f"{_PREFIX}{_UPPER}*{_LOWER}+{_CONTRACTION}?|{_PREFIX}{_UPPER}+{_LOWER}*{_CONTRACTION}?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    rule=rules.o200k,
)

# Mistral's pattern is like o200k, except that it has no contractions and each digit is a word.
TEKKEN = BuiltinPattern(
    name="tekken",
    text=O200K.text.replace(f"{_CONTRACTION}?", "").replace("{1,3}", ""),
    rule=partial(rules.o200k, digits=1, contractions=False),
)

# A word is a run of letters and digits, with all the punctuation and whitespace before it.
CODE = BuiltinPattern(
    name="code",
    text=r"[^\p{L}\p{M}\p{N}]+[\p{L}\p{M}\p{N}]*|[\p{L}\p{M}\p{N}]+",
    rule=rules.code,
    cuts_before_spaces=False,
)

# For the second stage of superword training. A word is up to four runs of text with single spaces
# between them, and the whitespace before the first.
_PHRASE = r"\s*\S+(?: \S+){0,3}|\s+"
SUPERWORD = BuiltinPattern(
    text=_PHRASE,
    rule=rules.superword,
    cuts_before_spaces=False,
)

# Like o200k's, except that a run of Han characters is a word, and that no slash follows a newline.
KIMI = Pattern(
    name="kimi",
    text=without_intersections(
        r"[\p{Han}]+|"
        + O200K.text.replace(r"\p{M}]", r"\p{M}&&[^\p{Han}]]").replace(r"[\r\n/]", r"[\r\n]")
    ),
)

# First groups of digits, then runs of Chinese and Japanese, and then all the rest.
DEEPSEEK3 = Pattern(
    name="deepseek3",
    text=(
        r"\p{N}{1,3}",
        "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
        r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
        r"| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    ),
)

BUILTIN = [GPT2, CL100K, LLAMA3, NANOCHAT, QWEN2, QWEN35, O200K, TEKKEN, CODE]
BUILTIN += [GPT2_LONE_DIGITS, SUPERWORD]  # These have no names.
NAMED = {pattern.name: pattern for pattern in (*BUILTIN, KIMI, DEEPSEEK3) if pattern.name}
_BY_SPELLING: dict[PatternText, Pattern] = {
    **{pattern.text: pattern for pattern in (*BUILTIN, *NAMED.values(), *SPACED)},
    **{text: pattern for pattern in BUILTIN for text in pattern.other_spellings},
}

PatternLike = str | Sequence[str] | None  # what a `pattern=` argument may be


def pattern_for(text: PatternText) -> Pattern:
    """The object for a regex or a chain: a built-in pattern if this is one of its spellings."""
    if isinstance(text, tuple) and DIGIT_BYTES in text[1:]:
        return WithDigitBytes(text)
    return _BY_SPELLING.get(text) or Pattern(text)


def resolve_pattern(pattern: PatternLike, *, stored: bool = False) -> PatternText:
    """Check a `pattern=` argument, and return its regex in the spelling that models hold.

    That spelling is always read as `regex` reads it, with `&&` as two plain characters. So in a
    pattern that was `stored` in one of tokkit's own files, `&&` is not rewritten.
    """
    if pattern is None:
        return None
    members = [pattern] if isinstance(pattern, str) else pattern
    if not isinstance(members, list | tuple) or not all(isinstance(m, str) for m in members):
        raise TypeError(
            f"pattern must be a name, a regex string, a list of those, or None, not {pattern!r}"
        )
    chain = tuple(text for member in members for text in _resolve_one(member, stored).regexes)
    if not 0 < len(chain) <= MAX_CHAIN:
        raise ValueError(
            f"a chain must have 1 to {MAX_CHAIN} patterns, not {len(chain):,}: to split nothing, "
            "use pattern=None"
        )
    return chain if len(chain) > 1 else chain[0]


def _resolve_one(pattern: str, stored: bool) -> Pattern:
    if pattern in NAMED:
        return NAMED[pattern]
    if re.fullmatch(r"[\w-]*", pattern):
        raise ValueError(
            f"no pattern is named {pattern!r}: choose from {', '.join(NAMED)}, give a regex, "
            "or split nothing with pattern=None (--pattern none)"
        )
    check_size(pattern)
    found = pattern_for(pattern if stored else without_intersections(pattern))
    if found.is_custom:
        check_regex(*found.regexes)
    return found


def pattern_name(text: PatternText) -> PatternText:
    """The shortest `pattern=` argument for a pattern: its name if it has one, or else its text."""
    return pattern_for(text).name or text
