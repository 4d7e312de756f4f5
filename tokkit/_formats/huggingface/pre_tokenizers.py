"""The `pre_tokenizer` of a tokenizer.json, to and from a pattern, a `Spacing` and splits."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import regex

from tokkit._formats.dialects.oniguruma import from_oniguruma, match_lengths, to_oniguruma
from tokkit._formats.huggingface.steps import (
    byte_level,
    metaspace,
    parse_metaspace,
    section_of,
    steps_of,
)
from tokkit._formats.shared.support import unsupported
from tokkit._model import Spacing, Split
from tokkit._model.normalizers import Bert, NormalizerSpec, Precompiled, Replace, Squeeze, Strip
from tokkit._model.pipeline import PatternText
from tokkit._model.template import Json
from tokkit._pretokenize.patterns import spaced as spaced
from tokkit._pretokenize.patterns.base import BuiltinPattern
from tokkit._pretokenize.patterns.custom import check_regex
from tokkit._pretokenize.patterns.digit_bytes import DIGIT_BYTES
from tokkit._pretokenize.patterns.named import (
    GPT2_LONE_DIGITS,
    GPT2_PATTERN,
    KIMI,
    MAX_CHAIN,
    pattern_for,
    resolve_pattern,
)

_CLIP = r"'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"
CLIP_PATTERNS = (r"<\|startoftext\|>|<\|endoftext\|>|" + _CLIP, _CLIP)

# These split off some characters, and treat whitespace and the mark for a space like any other.
_ISOLATING: dict[str, Json] = {
    r"\p{N}": {"type": "Digits", "individual_digits": True},
    r"\p{N}+": {"type": "Digits", "individual_digits": False},
    spaced.EACH_PUNCTUATION: {"type": "Punctuation", "behavior": "Isolated"},
    spaced.PUNCTUATION_RUNS: {"type": "Punctuation", "behavior": "Contiguous"},
}
# These drop all whitespace.
_DROPPING: dict[str, Json] = {
    spaced.BERT.text: {"type": "BertPreTokenizer"},
    spaced.BETWEEN_SPACES.text: {"type": "WhitespaceSplit"},
    spaced.WORDS_AND_OTHERS: {"type": "Whitespace"},
    **{
        text: {"type": "Split", "pattern": {"Regex": text}, "behavior": "Removed", "invert": True}
        for text in CLIP_PATTERNS
    },
}
# The same, for a place where they can't be part of the pattern.
_BETWEEN_SPACES, _WORDS = Split(r"\s+", "matches"), Split(r"\w+|[^\w\s]+", "others")
_DIVIDING_STEPS = {_BETWEEN_SPACES: {"type": "WhitespaceSplit"}, _WORDS: {"type": "Whitespace"}}
_DIVIDING = {
    "WhitespaceSplit": [_BETWEEN_SPACES],
    "Whitespace": [_WORDS],
    "BertPreTokenizer": [_BETWEEN_SPACES, Split(spaced.EACH_PUNCTUATION)],
}
_ASCII_DIGITS = regex.compile(r"(\[0-9\](\{\d+(,\d+)?\}|\+)?)+")


class Splitting(NamedTuple):
    pattern: PatternText
    spacing: Spacing
    is_byte_level: bool
    splits: tuple[Split, ...] = ()


def render(
    splitting: Splitting,
    normalizers: tuple[NormalizerSpec, ...] = (),
    spell: Callable[[str], str] = to_oniguruma,
) -> Json | None:
    pattern, spacing, is_byte_level, splits = splitting
    dividing = list(map(_dividing_step, splits))
    known = pattern_for(pattern)
    chain = [pattern] if isinstance(pattern, str) else list(pattern or ())
    if pattern == GPT2_LONE_DIGITS.text:
        chain = [r"\p{N}", GPT2_PATTERN]
    names_steps = pattern == GPT2_LONE_DIGITS.text or spacing != Spacing() or DIGIT_BYTES in chain
    named = _ISOLATING if names_steps else {}
    named = named | _DROPPING if spacing.whitespace == "drop" else named

    def step(text: str) -> Json:
        is_custom = known.is_custom and pattern_for(text).is_custom
        return named.get(text) or _split_step(spell(text) if is_custom else text)

    if not is_byte_level:
        first = _spacing_steps(chain, spacing, () if splits else normalizers)
        return section_of([*dividing, *first, *map(step, chain)], "pretokenizers")
    at = chain.index(DIGIT_BYTES) if DIGIT_BYTES in chain else len(chain)
    before, after = chain[:at], [r"\p{N}+", *chain[at + 1 :]] if at < len(chain) else []
    use_regex = before[-1:] == [GPT2_PATTERN] and (names_steps or len(before) == 1)
    before = before[:-1] if use_regex else before
    if before and spacing.prefix != "never":
        raise ValueError("the format has no place for a prefix space together with this pattern")
    steps = [
        *dividing,
        *map(step, before),
        byte_level(use_regex, spacing.prefix != "never"),
        *map(step, after),
    ]
    return section_of(steps, "pretokenizers")


def _spacing_steps(
    chain: list[str], spacing: Spacing, normalizers: tuple[NormalizerSpec, ...]
) -> list[Json]:
    """The steps that write the marks. If they also make the chain's first split, it is removed."""
    if splits := bool(spacing.mark) and chain[:1] == [spaced.METASPACE.text]:
        del chain[0]
    is_marked = normalizers[-1:] == (Replace(" ", spacing.mark),)
    if not spacing.mark or (is_marked and not splits and spacing.prefix == "never"):
        return []
    first = [_DROPPING[spaced.BETWEEN_SPACES.text]] * (spacing.whitespace == "one")
    return [*first, metaspace(spacing.mark, spacing.prefix, splits)]


def _split_step(text: str) -> Json:
    return {"type": "Split", "pattern": {"Regex": text}, "behavior": "Isolated", "invert": False}


def _dividing_step(split: Split) -> Json:
    if split in _DIVIDING_STEPS:
        return _DIVIDING_STEPS[split]
    if split.removes == "nothing":
        return _ISOLATING.get(split.pattern) or _split_step(to_oniguruma(split.pattern))
    removal = {"behavior": "Removed", "invert": split.removes == "others"}
    return _split_step(to_oniguruma(split.pattern)) | removal


def parse(
    pre_tokenizer: Json | None, normalizers: tuple[NormalizerSpec, ...], is_byte_level: bool
) -> Splitting:
    """`is_byte_level` says that the model gives the bytes their names, and no step does."""
    steps, spacing = steps_of(pre_tokenizer, "pretokenizers"), Spacing()
    match normalizers[-1:]:
        case [Replace(" ", mark)] if len(mark) == 1 and not mark.isspace():
            # No space is left, so a split at spaces does nothing. Gemma has one.
            steps = [
                step
                for step in steps
                if step.get("pattern") != {"String": " "} or step.get("invert")
            ]
            if all(_text_of(step, _ISOLATING) for step in steps):
                spacing = Spacing(mark=mark)
    splits, reader = _read(steps, spacing)
    if len(splits) > MAX_CHAIN:
        raise unsupported(f"a pre-tokenizer of over {MAX_CHAIN} steps")
    if reader.is_byte_level and is_byte_level:
        raise unsupported("a model with two ByteLevel steps")
    if reader.spacing.prefix == "first" and _may_lose_the_start(normalizers, reader.spacing.mark):
        raise unsupported("Metaspace's 'first' after a normalizer that removes characters")
    if reader.spacing.prefix == "first" and splits and normalizers:
        raise unsupported("Metaspace's 'first' after both a normalizer and another pre-tokenizer")
    chain = [GPT2_LONE_DIGITS.text] if reader.chain == [r"\p{N}", GPT2_PATTERN] else reader.chain
    pattern = resolve_pattern(chain, stored=True) if chain else None
    return Splitting(pattern, reader.spacing, reader.is_byte_level or is_byte_level, splits)


def _read(steps: list[Json], spacing: Spacing) -> "tuple[tuple[Split, ...], _Reader]":
    """As many of the steps as possible become the pattern, and those before them become splits."""
    splits: list[Split] = []
    while True:
        reader = _Reader(spacing=spacing)
        try:
            for step in steps:
                reader.read(step)
            return tuple(splits), reader
        except ValueError:
            if not (more := _splits_for(steps[0])) or len(splits) > MAX_CHAIN:
                raise
            splits, steps = splits + more, steps[1:]


def _splits_for(step: Json) -> list[Split]:
    """What a step that only divides the text does. For any other step, there are none."""
    if text := _text_of(step, _ISOLATING):
        return [Split(text)]
    if step.get("type") not in ("Split", "Punctuation"):
        return _DIVIDING.get(step.get("type", ""), [])
    if step.get("behavior") == "Removed":
        split = Split(_regex_of(step), "others" if step.get("invert") else "matches")
    else:
        split = Split(_split_pattern(step))
    check_regex(split.pattern)
    return [split]


@dataclass
class _Reader:
    """Takes a pre-tokenizer's steps in order."""

    chain: list[str] = field(default_factory=list)
    spacing: Spacing = field(default_factory=Spacing)
    is_byte_level: bool = False
    has_regex: bool = False  # whether a Split has seen the whitespace as it was

    def read(self, step: Json) -> None:
        kind = step.get("type")
        if self.is_byte_level:
            self._after_byte_level(step)
        elif kind == "ByteLevel":
            self._byte_level(step)
        elif kind == "Metaspace":
            self._metaspace(step)
        elif text := _text_of(step, _ISOLATING):
            self.chain.append(text)
        elif text := _text_of(step, _DROPPING):
            is_after_words = text in CLIP_PATTERNS and self.spacing != Spacing()
            if self.has_regex or self.spacing.mark or is_after_words:
                raise unsupported(f"the pre-tokenizer {kind!r} after a Split or Metaspace")
            self.chain.append(text)
            self.spacing = Spacing(whitespace="drop")
        elif kind in ("Split", "Punctuation") and self.spacing == Spacing():
            self.chain.append(_split_pattern(step))
            self.has_regex = True
        elif kind == "Split":
            raise unsupported("a Split after a pre-tokenizer that changes whitespace")
        else:
            detail = f" with the behavior {step['behavior']!r}" if "behavior" in step else ""
            raise unsupported(f"the pre-tokenizer {kind!r}{detail}")

    def _byte_level(self, step: Json) -> None:
        if self.spacing.mark:
            raise unsupported("the pre-tokenizer 'ByteLevel' after 'Metaspace'")
        if step.get("add_prefix_space", True):
            if self.chain:  # Each word so far would get a space.
                raise unsupported("ByteLevel's add_prefix_space after another pre-tokenizer")
            self.spacing = Spacing(prefix="always")
        if step.get("use_regex", True):
            if self.spacing.whitespace == "drop" and self.chain[-1] not in CLIP_PATTERNS:
                raise unsupported(
                    "ByteLevel's use_regex after a pre-tokenizer that drops whitespace"
                )
            self.chain.append(GPT2_PATTERN)
        self.is_byte_level = True

    def _after_byte_level(self, step: Json) -> None:
        """A step now sees the bytes' names. ASCII digits keep theirs."""
        if _text_of(step, _ISOLATING) == r"\p{N}+" and self.chain and DIGIT_BYTES not in self.chain:
            self.chain.append(DIGIT_BYTES)
        elif step.get("type") == "Split" and _ASCII_DIGITS.fullmatch(text := _split_pattern(step)):
            self.chain.append(text)
        else:
            raise unsupported(f"the pre-tokenizer {step.get('type')!r} after ByteLevel")

    def _metaspace(self, step: Json) -> None:
        mark, prefix = parse_metaspace(step)
        splits = step.get("split") is not False
        if self.chain == [spaced.BETWEEN_SPACES.text] and prefix == "always" and splits:
            self.chain, self.spacing = [], Spacing(whitespace="one")
        elif self.chain or self.spacing != Spacing():
            raise unsupported("Metaspace after a pre-tokenizer other than WhitespaceSplit")
        self.spacing = replace(self.spacing, prefix=prefix, mark=mark)
        self.chain += [spaced.METASPACE.text] * bool(splits)


def _text_of(step: Json, known: dict[str, Json]) -> str | None:
    step = {"behavior": "Isolated"} | step
    return next((text for text, each in known.items() if each.items() <= step.items()), None)


def _may_lose_the_start(normalizers: tuple[NormalizerSpec, ...], mark: str) -> bool:
    """A squeezed run loses it too, which changes nothing if the run is then still a space."""
    runs = [at for at, s in enumerate(normalizers) if isinstance(s, Squeeze) or s == "whitespace"]
    later = normalizers[runs[0] :] if runs else ()
    changes_runs = any(getattr(spec, "new", " ") not in (" ", mark) for spec in later)
    return changes_runs or any(map(_may_delete_the_start, normalizers))


def _may_delete_the_start(spec: NormalizerSpec) -> bool:
    """tokenizers then no longer takes the text to be first, unless Precompiled deleted it."""
    match spec:
        case Strip(left):
            return bool(left)
        case Replace(old, new):
            return len(old) > 1 or not new
    return not isinstance(spec, Precompiled) and (
        isinstance(spec, Bert) or spec in ("nmt", "strip_accents")
    )


def _split_pattern(step: Json) -> str:
    """A regex whose matches, and the text between them, are the step's words."""
    behavior, text = step.get("behavior", "Isolated"), _regex_of(step)
    # Removing all that a pattern doesn't match removes nothing, if it matches all of any text.
    matches_all = isinstance(pattern_for(text), BuiltinPattern) or text == KIMI.text
    if behavior == "Isolated" or (behavior == "Removed" and step.get("invert") and matches_all):
        return text
    if behavior not in ("Contiguous", "MergedWithNext", "MergedWithPrevious"):
        raise unsupported(f"Split with the behavior {behavior!r} in this place")
    lengths = match_lengths(text)
    if not lengths.text:
        return text
    if lengths.nothing or r"\G" in text:
        raise unsupported(f"Split with the behavior {behavior!r} and the pattern {text[:200]!r}")
    match, other = f"(?:{text})", rf"(?:(?!{text})[\s\S])"
    if behavior == "Contiguous":
        return f"{match}+"
    if (behavior == "MergedWithNext") != bool(step.get("invert")):
        return f"{match}{other}*"
    return f"{other}+{match}?|{match}"


def _regex_of(step: Json) -> str:
    if step["type"] == "Punctuation":
        return spaced.EACH_PUNCTUATION
    pattern = step["pattern"]
    if "String" in pattern:
        return f"(?:{regex.escape(pattern['String'])})"
    expression = pattern["Regex"]
    text = expression if isinstance(expression, str) else expression["pattern"]
    # One of cl100k's spellings has `{1,3}+`, which means something else to Oniguruma.
    if isinstance(known := pattern_for(text), BuiltinPattern) and "{1,3}+" not in text:
        return known.text
    text = from_oniguruma(text)
    return f"(?:{text})" if regex.fullmatch(r"[\w-]*", text) else text  # so that it is not a name
