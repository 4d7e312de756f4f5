"""The `normalizer` and `pre_tokenizer` of a tokenizer.json, to and from tokkit's text pipeline."""

from collections.abc import Callable
from typing import Any

import regex

from tokkit._formats.accepted import normalizer_entry
from tokkit._formats.dialects.oniguruma import from_oniguruma, to_oniguruma
from tokkit._model.pipeline import PatternText
from tokkit._pretokenize.intersections import without_intersections
from tokkit._pretokenize.pattern import BuiltinPattern
from tokkit._pretokenize.patterns import (
    GPT2_LONE_DIGITS,
    GPT2_PATTERN,
    pattern_for,
    resolve_pattern,
)

Json = dict[str, Any]

_NORMALIZERS: dict[str, Json] = {
    "crlf": {"type": "Replace", "pattern": {"String": "\r\n"}, "content": "\n"},
    **{form: {"type": form.upper()} for form in ("nfc", "nfd", "nfkc", "nfkd")},
}


def unsupported(part: str) -> ValueError:
    return ValueError(f"{part} is not supported, so tokkit could not give the same ids")


def byte_level(use_regex: bool) -> Json:
    return {
        "type": "ByteLevel",
        "add_prefix_space": False,
        "trim_offsets": False,
        "use_regex": use_regex,
    }


def render_normalizer(names: tuple[str, ...]) -> Json | None:
    steps = [normalizer_entry(name, _NORMALIZERS) for name in names]
    return {"type": "Sequence", "normalizers": steps} if len(steps) > 1 else next(iter(steps), None)


def parse_normalizer(normalizer: Json | None) -> tuple[str, ...]:
    names = []
    for step in _steps(normalizer, "normalizers"):
        name = next((name for name, known in _NORMALIZERS.items() if known == step), None)
        if name is None:
            raise unsupported(f"the normalizer {step.get('type')!r}")
        names.append(name)
    return tuple(names)


def render_pre_tokenizer(pattern: PatternText, spell: Callable[[str], str] = to_oniguruma) -> Json:
    if pattern is None or pattern == GPT2_PATTERN:
        return byte_level(use_regex=pattern is not None)
    if pattern == GPT2_LONE_DIGITS.text:
        steps = [{"type": "Digits", "individual_digits": True}, byte_level(use_regex=True)]
    else:
        known = pattern_for(pattern)
        texts = (
            spell(text) if known.is_custom and pattern_for(text).is_custom else text
            for text in known.regexes
        )
        steps = [*map(_split_step, texts), byte_level(use_regex=False)]
    return {"type": "Sequence", "pretokenizers": steps}


def _split_step(text: str) -> Json:
    return {"type": "Split", "pattern": {"Regex": text}, "behavior": "Isolated", "invert": False}


def parse_pre_tokenizer(pre_tokenizer: Json | None, model_is_byte_level: bool) -> PatternText:
    steps = _steps(pre_tokenizer, "pretokenizers")
    kinds = [step.get("type") for step in steps]
    if others := [kind for kind in kinds if kind not in ("ByteLevel", "Digits", "Split")]:
        raise unsupported(f"the pre-tokenizer {' + '.join(map(repr, others))}")
    patterns = []
    is_byte_level = False
    for step in steps:
        kind = step.get("type")
        if is_byte_level:
            raise unsupported(f"the pre-tokenizer {kind!r} after ByteLevel")
        if kind == "ByteLevel":
            if step.get("add_prefix_space", True):
                raise unsupported("ByteLevel's add_prefix_space")
            is_byte_level = True
            patterns += [GPT2_PATTERN] if step.get("use_regex", True) else []
        elif kind == "Digits":
            patterns.append(r"\p{N}" if step["individual_digits"] else r"\p{N}+")
        else:
            patterns.append(_split_pattern(step))
    if is_byte_level == model_is_byte_level:
        raise unsupported("a model without exactly one ByteLevel step")
    if patterns == [r"\p{N}", GPT2_PATTERN]:
        return GPT2_LONE_DIGITS.text
    return resolve_pattern(patterns, stored=True) if patterns else None


def _split_pattern(step: Json) -> str:
    behavior = step.get("behavior", "Isolated")
    if behavior != "Isolated":
        raise unsupported(f"Split with the behavior {behavior!r}")
    if "String" in step["pattern"]:
        return f"(?:{regex.escape(step['pattern']['String'])})"
    expression = step["pattern"]["Regex"]
    text = expression if isinstance(expression, str) else expression["pattern"]
    # One of cl100k's spellings has `{1,3}+`, which means something else to Oniguruma.
    if isinstance(known := pattern_for(text), BuiltinPattern) and "{1,3}+" not in text:
        return known.text
    text = from_oniguruma(without_intersections(text))
    return f"(?:{text})" if regex.fullmatch(r"[\w-]*", text) else text  # so that it is not a name


def _steps(node: Json | None, key: str) -> list[Json]:
    """The steps in order, however they are nested in sequences."""
    if node is None:
        return []
    if node.get("type") == "Sequence":
        return [step for child in node[key] for step in _steps(child, key)]
    return [node]
