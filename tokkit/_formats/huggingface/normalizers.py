"""The `normalizer` of a tokenizer.json."""

from base64 import b64decode, b64encode

from tokkit._formats.accepted import normalizer_entry
from tokkit._formats.common import SPACES_ONLY, unsupported
from tokkit._formats.huggingface.sections import Json, replace_step, section_of, steps_of
from tokkit._model.normalizers import (
    WHITESPACE,
    Bert,
    NormalizerSpec,
    Precompiled,
    Prepend,
    Replace,
    Squeeze,
    Strip,
)

_NAMED: dict[str, Json] = {
    "crlf": replace_step("String", "\r\n", "\n"),
    **{form: {"type": form.upper()} for form in ("nfc", "nfd", "nfkc", "nfkd")},
    "lowercase": {"type": "Lowercase"},
    "strip_accents": {"type": "StripAccents"},
    "nmt": {"type": "Nmt"},
    "spaces": replace_step("Regex", r"\s", " "),
    "whitespace": replace_step("Regex", r"\s+", " "),
}
_SPACE_RUNS = " {2,}"
# sentencepiece strips only spaces, and at the end also its mark. These regexes do the same.
_STRIP_SPACES = replace_step("Regex", r"\A +|[ ▁]+\z", "")


def render(specs: tuple[NormalizerSpec, ...]) -> Json | None:
    return section_of(list(map(_render_one, specs)), "normalizers")


def _render_one(spec: NormalizerSpec) -> Json:
    match spec:
        case Replace(old, new):
            return replace_step("String", old, new)
        case Squeeze(new):
            return replace_step("Regex", _SPACE_RUNS, new)
        case Strip() if spec == SPACES_ONLY:
            return _STRIP_SPACES
        case Strip(left, right):
            return {"type": "Strip", "strip_left": bool(left), "strip_right": bool(right)}
        case Prepend(text):
            return {"type": "Prepend", "prepend": text}
        case Bert():
            return {"type": "BertNormalizer", **vars(spec)}
        case Precompiled(charsmap):
            return {"type": "Precompiled", "precompiled_charsmap": b64encode(charsmap).decode()}
    return normalizer_entry(spec, _NAMED)


def parse(normalizer: Json | None) -> tuple[NormalizerSpec, ...]:
    return tuple(map(_parse_one, steps_of(normalizer, "normalizers")))


def _parse_one(step: Json) -> NormalizerSpec:
    if name := next((name for name, known in _NAMED.items() if known == step), None):
        return name
    if step == _STRIP_SPACES:
        return SPACES_ONLY
    match step:
        case {"type": "Replace", "pattern": {"String": str(old)}, "content": str(new)} if old:
            return Replace(old, new)
        case {"type": "Replace", "pattern": {"Regex": str(old)}, "content": str(new)}:
            if old != _SPACE_RUNS or len(new) != 1:
                raise unsupported(f"the normalizer 'Replace' with the regex {old!r}")
            return Squeeze(new)
        case {"type": "Strip", "strip_left": bool(left), "strip_right": bool(right)}:
            return Strip(WHITESPACE * left, WHITESPACE * right)
        case {"type": "Prepend", "prepend": str(text)}:
            return Prepend(text)
        case {
            "type": "BertNormalizer",
            "clean_text": bool(clean),
            "handle_chinese_chars": bool(chinese),
            "lowercase": bool(lowercase),
        }:
            accents = step.get("strip_accents")
            return Bert(clean, chinese, lowercase if accents is None else bool(accents), lowercase)
        case {"type": "Precompiled", "precompiled_charsmap": str(charsmap)}:
            return Precompiled(b64decode(charsmap, validate=True), by_grapheme=True)
    raise unsupported(f"the normalizer {step.get('type')!r}")
