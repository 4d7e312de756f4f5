"""The named patterns, and how a `pattern=` argument is understood."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import regex

from tokkit._pretokenize import masks
from tokkit._pretokenize.bits import Bits
from tokkit._pretokenize.classes import Classes
from tokkit._pretokenize.cuts import CODE_WORD_END, PHRASE_END, WORD_END

GPT2_PATTERN = r"""'(?:[sdmt]|ll|ve|re)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"""

MAX_UNROLLED = 1 << 18
# An escape, a set, the least count of a repeat, or one character.
_PIECE = r"\\[pPN]\{[^}\\]*+\}|\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]?|\{(\d{1,18})[,}]|."


@dataclass(frozen=True)
class KnownPattern:
    """A pattern with a numpy splitter, whose text may be cut after each `word_end`."""

    text: str  # means the same in `regex`, Oniguruma (tokenizers) and fancy-regex (tiktoken)
    starts: Callable[[Classes], Bits | None]
    on_ascii: str  # the same on ASCII text, in a form that the standard `re` runs fast
    other_spellings: tuple[str, ...] = ()
    word_end: regex.Pattern[str] = WORD_END
    is_local: bool = False  # apostrophes aside, a character and its neighbours decide a start


_SUFFIX = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LLAMA3 = (
    _SUFFIX
    + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_LLAMA3_ASCII = (
    r" ?+[a-zA-Z]++|'(?i:[sdmt]|ll|ve|re)|[^\r\na-zA-Z0-9][a-zA-Z]++|[0-9]{1,3}"
    r"| ?+[^\sa-zA-Z0-9]++[\r\n]*+|\s*[\r\n]|\s+(?!\S)|\s"
)
_CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
_LEAD, _UPPER, _LOWER = (
    r"[^\r\n\p{L}\p{N}]?",
    r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]",
    r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]",
)

NAMED = {
    "gpt2": KnownPattern(
        GPT2_PATTERN,
        masks.gpt2,
        r" ?+[a-zA-Z]++|'(?:[sdmt]|ll|ve|re)| ?+[^\sa-zA-Z0-9]++| ?+[0-9]++|\s+(?!\S)|\s",
        (
            r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
            r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s",
        ),
        is_local=True,
    ),
    "cl100k": KnownPattern(
        _CL100K,
        partial(masks.cl100k, whole_at_end=True),
        _LLAMA3_ASCII.replace(r"|\s*[\r\n]", r"|\s++\Z|\s*[\r\n]"),
        (_CL100K.replace("{1,3}", "{1,3}+"),),
    ),
    "llama3": KnownPattern(
        _LLAMA3,
        masks.cl100k,
        _LLAMA3_ASCII,
        (
            r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,3}"
            r"| ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+",
        ),
    ),
    "qwen2": KnownPattern(
        _LLAMA3.replace("{1,3}", ""),
        partial(masks.cl100k, digits=1),
        _LLAMA3_ASCII.replace("{1,3}", ""),
    ),
    "o200k": KnownPattern(
        f"{_LEAD}{_UPPER}*{_LOWER}+{_SUFFIX}?|{_LEAD}{_UPPER}+{_LOWER}*{_SUFFIX}?"
        r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
        masks.o200k,
        r"[^\r\na-zA-Z0-9]?+(?:[a-z]++|[A-Z]++[a-z]*+)(?:'(?i:[sdmt]|ll|ve|re))?+|[0-9]{1,3}"
        r"| ?+[^\sa-zA-Z0-9]++[\r\n/]*+|\s*[\r\n]|\s+(?!\S)|\s",
    ),
    # A run of letters and digits, with all the signs and whitespace before it.
    "code": KnownPattern(
        r"[^\p{L}\p{M}\p{N}]+[\p{L}\p{M}\p{N}]*|[\p{L}\p{M}\p{N}]+",
        masks.code,
        r"[^a-zA-Z0-9]++[a-zA-Z0-9]*+|[a-zA-Z0-9]++",
        word_end=CODE_WORD_END,
        is_local=True,
    ),
}

# What "each digit alone, then GPT-2's pattern on the rest" comes to. SmolLM and StarCoder use it.
GPT2_LONE_DIGITS = KnownPattern(
    r"'(?:[sdmt]|ll|ve|re)| ?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+|\s+(?![^\s\p{N}])|\s+",
    partial(masks.gpt2, lone_digits=True),
    r" ?+[a-zA-Z]++|'(?:[sdmt]|ll|ve|re)| ?+[^\sa-zA-Z0-9]++|[0-9]|\s+(?![^\s0-9])|\s",
    is_local=True,
)

# Up to four chunks with single spaces between them, and the whitespace before the first.
_PHRASE = r"\s*\S+(?: \S+){0,3}|\s+"
SUPERWORD = KnownPattern(_PHRASE, masks.superword, _PHRASE, word_end=PHRASE_END)

KNOWN = {
    spelling: known
    for known in [*NAMED.values(), GPT2_LONE_DIGITS, SUPERWORD]
    for spelling in (known.text, *known.other_spellings)
}


def resolve_pattern(pattern: str | None) -> str | None:
    """The text of a pattern that is given by name or in any known spelling."""
    if pattern is None:
        return None
    if not isinstance(pattern, str):
        raise TypeError(f"pattern must be a name, a regex as a string, or None, not {pattern!r}")
    if known := NAMED.get(pattern) or KNOWN.get(pattern):
        return known.text
    if re.fullmatch(r"[\w-]*", pattern):
        raise ValueError(
            f"no pattern is named {pattern!r}: choose from {', '.join(NAMED)}, give a regex, "
            "or split nothing with pattern=None (--pattern none)"
        )
    if _unrolled_size(pattern) > MAX_UNROLLED:
        raise ValueError(
            f"the pattern {pattern[:60]!r} is over {MAX_UNROLLED:,} characters with its repeats "
            "written out: use smaller counts, and nest fewer repeats"
        )
    try:
        regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"the pattern {pattern[:200]!r} is not a valid regex: {error}") from None
    return pattern


def _unrolled_size(pattern: str) -> int:
    """`regex` compiles a copy of a repeat's body for each time that it must match, and one more."""
    sizes, last = [0], 0  # of each open group; of the last atom
    for piece in re.finditer(_PIECE, pattern, re.DOTALL):
        if piece[0] == "(":
            sizes.append(0)
        elif piece[0] == ")" and len(sizes) > 1:
            last = sizes.pop()
            sizes[-1] += last
        elif piece[0] == "+" or piece[1]:
            sizes[-1] += min(last * int(piece[1] or 1), MAX_UNROLLED)
            last = 0
        else:
            last = len(piece[0])
            sizes[-1] += last
    return sum(sizes)


def pattern_name(pattern: str | None) -> str | None:
    """The shortest way to ask for a resolved pattern."""
    return next((name for name, known in NAMED.items() if known.text == pattern), pattern)
