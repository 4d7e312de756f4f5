"""The built-in patterns, and how a `pattern=` argument is understood.

To add a pattern, write its masks in `masks.py` and list it in `BUILTIN`.
"""

import re
from functools import partial

import regex

from tokkit._pretokenize import masks
from tokkit._pretokenize.custom_patterns import check_regex
from tokkit._pretokenize.pattern import BuiltinPattern, Pattern

GPT2_PATTERN = r"""'(?:[sdmt]|ll|ve|re)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"""

# Where text can be cut under GPT-2's pattern and those that grew out of it. The end of a line is
# no such place, because the way that whitespace is split depends on what follows it.
# (*SKIP) moves past a whole run at once, so text that has no cut is still searched quickly.
_WORD_END = regex.compile(
    r"\p{L}++(*SKIP)(?=[^\p{M}'])"  # after letters, unless a mark or a contraction follows
    r"|\p{N}++(*SKIP)(?=\P{N})"  # after digits
    r"|[^\s\p{L}\p{N}]++(*SKIP)(?= )"  # between punctuation and a space
    r"|\s++(*SKIP)(*FAIL)"  # never after whitespace
)

GPT2 = BuiltinPattern(
    name="gpt2",
    text=GPT2_PATTERN,
    masks=masks.gpt2,
    word_end=_WORD_END,
    other_spellings=(
        r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
        r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s",
    ),
)

# SmolLM and StarCoder first cut out each digit, and then apply GPT-2's pattern to the rest. This
# one regex gives the same words.
GPT2_LONE_DIGITS = BuiltinPattern(
    text=r"'(?:[sdmt]|ll|ve|re)| ?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+|\s+(?![^\s\p{N}])|\s+",
    masks=partial(masks.gpt2, lone_digits=True),
    word_end=_WORD_END,
)

_CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"

LLAMA3 = BuiltinPattern(
    name="llama3",
    text=_CONTRACTION
    + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    masks=masks.cl100k,
    word_end=_WORD_END,
    other_spellings=(
        r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,3}"
        r"| ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+",
    ),
)

# Like Llama 3's, except that each digit is a word.
QWEN2 = BuiltinPattern(
    name="qwen2",
    text=LLAMA3.text.replace("{1,3}", ""),
    masks=partial(masks.cl100k, digits=1),
    word_end=_WORD_END,
)

# Like Qwen 2's, except that combining marks count as letters.
QWEN35 = BuiltinPattern(
    name="qwen35",
    text=_CONTRACTION + r"|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}"
    r"| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    masks=partial(masks.cl100k, digits=1, marks_are_letters=True),
    word_end=_WORD_END,
)

# Like Llama 3's, except that digits come in twos.
NANOCHAT = BuiltinPattern(
    name="nanochat",
    text=LLAMA3.text.replace("{1,3}", "{1,2}"),
    masks=partial(masks.cl100k, digits=2),
    word_end=_WORD_END,
    other_spellings=tuple(text.replace("{1,3}", "{1,2}") for text in LLAMA3.other_spellings),
)

# Like Llama 3's, except that whitespace at the end of the text is one word.
_CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
CL100K = BuiltinPattern(
    name="cl100k",
    text=_CL100K,
    masks=partial(masks.cl100k, whole_at_end=True),
    word_end=_WORD_END,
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
    masks=masks.o200k,
    word_end=_WORD_END,
)

# Mistral's pattern is like o200k, except that it has no contractions and each digit is a word.
TEKKEN = BuiltinPattern(
    name="tekken",
    text=O200K.text.replace(f"{_CONTRACTION}?", "").replace("{1,3}", ""),
    masks=partial(masks.o200k, digits=1, contractions=False),
    word_end=_WORD_END,
)

# A word is a run of letters and digits, with all the punctuation and whitespace before it.
CODE = BuiltinPattern(
    name="code",
    text=r"[^\p{L}\p{M}\p{N}]+[\p{L}\p{M}\p{N}]*|[\p{L}\p{M}\p{N}]+",
    masks=masks.code,
    # There is no cut after a mark, because normalizing may fold it into punctuation before it.
    word_end=regex.compile(r"[\p{L}\p{N}]++(*SKIP)(?=\P{M})"),
)

# For the second stage of superword training. A word is up to four runs of text with single spaces
# between them, and the whitespace before the first.
_PHRASE = r"\s*\S+(?: \S+){0,3}|\s+"
SUPERWORD = BuiltinPattern(
    text=_PHRASE,
    masks=masks.superword,
    word_end=regex.compile(r"\S(?=[^\S ])"),  # before any whitespace other than a space
)

BUILTIN = [GPT2, CL100K, LLAMA3, NANOCHAT, QWEN2, QWEN35, O200K, TEKKEN, CODE]
BUILTIN += [GPT2_LONE_DIGITS, SUPERWORD]  # These have no names.
NAMED = {pattern.name: pattern for pattern in BUILTIN if pattern.name}
_BY_SPELLING = {text: each for each in BUILTIN for text in (each.text, *each.other_spellings)}


def pattern_for(text: str | None) -> Pattern:
    """The object for a regex: a built-in pattern if the regex is one of its spellings."""
    return _BY_SPELLING.get(text or "") or Pattern(text)


def resolve_pattern(pattern: str | None) -> str | None:
    """Check a `pattern=` argument, and return its regex in the spelling that models store."""
    if pattern is None:
        return None
    if not isinstance(pattern, str):
        raise TypeError(f"pattern must be a name, a regex as a string, or None, not {pattern!r}")
    found = NAMED.get(pattern) or pattern_for(pattern)
    if found.is_custom:
        if re.fullmatch(r"[\w-]*", pattern):
            raise ValueError(
                f"no pattern is named {pattern!r}: choose from {', '.join(NAMED)}, give a regex, "
                "or split nothing with pattern=None (--pattern none)"
            )
        check_regex(pattern)
    return found.text


def pattern_name(text: str | None) -> str | None:
    """The shortest `pattern=` argument for a regex: its name if it has one, or else itself."""
    return pattern_for(text).name or text
