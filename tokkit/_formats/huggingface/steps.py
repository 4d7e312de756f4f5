"""The `normalizer` and `decoder` of a tokenizer.json, and the steps that several sections use.

A section is null, one step, or a `Sequence` of steps.
"""

from base64 import b64decode, b64encode

from tokkit._formats.shared.support import normalizer_entry, unsupported
from tokkit._formats.shared.vocabularies import SPACES_ONLY
from tokkit._model import Model
from tokkit._model.alphabet import Alphabet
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
from tokkit._model.pipeline import (
    SPACE_MARK,
    JoinAtSuffix,
    JoinBytes,
    Joining,
    JoinLikeSentencePiece,
    JoinPieces,
    JoinWords,
)
from tokkit._model.template import Json

_FLAGS = {
    *("add_prefix_space", "byte_fallback", "clean_text", "cleanup", "fuse_unk", "ignore_merges"),
    *("handle_chinese_chars", "individual_digits", "invert", "lowercase", "split", "strip_accents"),
    *("strip_left", "strip_right", "trim_offsets", "use_regex"),
}
_MAY_BE_NULL = {"byte_fallback", "fuse_unk", "ignore_merges", "strip_accents"}
_LISTS_OF_STEPS = ("normalizers", "pretokenizers", "processors", "decoders")
_SPACE_RUNS = " {2,}"

_BYTE_FALLBACK, _FUSE = {"type": "ByteFallback"}, {"type": "Fuse"}
_STRIP = {"type": "Strip", "content": " ", "start": 1, "stop": 0}


def check_flags(sections: Json) -> None:
    """Python would take any value for true or false, even the string "false"."""
    for name, section in sections.items():
        for key, value in (section or {}).items():
            is_null = value is None and (key in _MAY_BE_NULL or section.get("type") == "Metaspace")
            if key in _FLAGS and not (isinstance(value, bool) or is_null):
                raise ValueError(f"in its {name}, {key} must be true or false, not {value!r:.60}")
            for step in value if key in _LISTS_OF_STEPS else ():
                check_flags({name: step})


def steps_of(node: Json | None, key: str) -> list[Json]:
    """A section's steps in order, however they are nested in sequences."""
    if node is None:
        return []
    if node.get("type") == "Sequence":
        return [step for child in node[key] for step in steps_of(child, key)]
    return [node]


def section_of(steps: list[Json], key: str) -> Json | None:
    return {"type": "Sequence", key: steps} if len(steps) > 1 else next(iter(steps), None)


def byte_level(use_regex: bool, add_prefix_space: bool = False) -> Json:
    return {
        "type": "ByteLevel",
        "add_prefix_space": add_prefix_space,
        "trim_offsets": False,
        "use_regex": use_regex,
    }


def metaspace(mark: str, prefix: str, split: bool) -> Json:
    return {"type": "Metaspace", "replacement": mark, "prepend_scheme": prefix, "split": split}


def parse_metaspace(step: Json) -> tuple[str, str]:
    """Its mark, and where it puts a dummy prefix. Older files have a flag for the prefix."""
    mark = step["replacement"]
    prefix = step.get("prepend_scheme", "always")
    prefix = "never" if step.get("add_prefix_space") is False else prefix
    if not isinstance(mark, str) or len(mark) != 1 or mark.isspace():
        raise unsupported(f"Metaspace with the replacement {mark!r}")
    if prefix not in ("always", "first", "never"):
        raise unsupported(f"Metaspace with the prepend_scheme {prefix!r}")
    return mark, prefix


def replace_step(kind: str, old: str, new: str) -> Json:
    return {"type": "Replace", "pattern": {kind: old}, "content": new}


_NAMED_NORMALIZERS: dict[str, Json] = {
    "crlf": replace_step("String", "\r\n", "\n"),
    **{form: {"type": form.upper()} for form in ("nfc", "nfd", "nfkc", "nfkd")},
    "lowercase": {"type": "Lowercase"},
    "strip_accents": {"type": "StripAccents"},
    "nmt": {"type": "Nmt"},
    "spaces": replace_step("Regex", r"\s", " "),
    "whitespace": replace_step("Regex", r"\s+", " "),
}
# sentencepiece strips only spaces, and at the end also its mark. These regexes do the same.
_STRIP_SPACES = replace_step("Regex", r"\A +|[ ▁]+\z", "")


def render_normalizer(specs: tuple[NormalizerSpec, ...]) -> Json | None:
    return section_of(list(map(_normalizer_step, specs)), "normalizers")


def _normalizer_step(spec: NormalizerSpec) -> Json:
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
    return normalizer_entry(spec, _NAMED_NORMALIZERS)


def parse_normalizer(normalizer: Json | None) -> tuple[NormalizerSpec, ...]:
    return tuple(map(_normalizer_of, steps_of(normalizer, "normalizers")))


def _normalizer_of(step: Json) -> NormalizerSpec:
    if name := next((name for name, known in _NAMED_NORMALIZERS.items() if known == step), None):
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


def render_decoder(model: Model) -> Json | None:
    alphabet = model.alphabet
    match model.joining:
        case JoinLikeSentencePiece(start):
            return _pieces_decoder(
                JoinPieces(SPACE_MARK, True, "keep" if start == "keep" else "space")
            )
        case JoinPieces():
            return _pieces_decoder(model.joining)
        case JoinWords(None):
            return None
        case JoinWords(prefix, cleanup):
            return {"type": "WordPiece", "prefix": prefix, "cleanup": cleanup}
        case JoinAtSuffix() if not alphabet.of_bytes:
            return {"type": "BPEDecoder", "suffix": alphabet.suffix}
    return byte_level(use_regex=False)


def _pieces_decoder(joining: JoinPieces) -> Json | None:
    fallback = [_BYTE_FALLBACK] * joining.byte_fallback
    if joining.start == "marks":
        return section_of([metaspace(joining.mark, "always", True), *fallback], "decoders")
    steps = [replace_step("String", joining.mark, " ")] * (joining.mark != " ")
    steps += [*fallback, _FUSE] + [_STRIP] * (joining.start == "space")
    return section_of(steps, "decoders")


def parse_decoder(decoder: Json | None, alphabet: Alphabet) -> Joining:
    steps = steps_of(decoder, "decoders")
    match steps:
        case []:
            return JoinWords()
        case [{"type": "WordPiece", "prefix": str(prefix), "cleanup": bool(cleanup)}]:
            return JoinWords(prefix, cleanup)
        case [{"type": "BPEDecoder", "suffix": suffix}] if suffix and suffix == alphabet.suffix:
            return JoinAtSuffix()
        case [{"type": "ByteLevel"}] if alphabet.of_bytes:
            return JoinAtSuffix() if alphabet.suffix else JoinBytes()
    strips = steps[-2:] == [_FUSE, _STRIP]
    rest = steps[: -2 if strips else -1 if steps[-1] == _FUSE else None]
    byte_fallback = _BYTE_FALLBACK in rest
    start = "space" if strips else "keep"
    match [step for step in rest if step != _BYTE_FALLBACK]:
        case []:
            return JoinPieces(" ", byte_fallback, start)
        case [{"type": "Replace", "pattern": {"String": str(mark)}, "content": " "}] if mark:
            return JoinPieces(mark, byte_fallback, start)
        case [{"type": "Metaspace"} as step] if not strips:
            mark, prefix = parse_metaspace(step)
            return JoinPieces(mark, byte_fallback, "keep" if prefix == "never" else "marks")
    kinds = " + ".join(repr(step.get("type")) for step in steps)
    raise ValueError(
        f"the decoder {kinds} is not supported, so tokkit could not give the same text"
    )
