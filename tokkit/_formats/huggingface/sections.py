"""What the readers of a tokenizer.json's sections share."""

import codecs
from typing import Any

from tokkit._formats.common import unsupported
from tokkit._model import BYTES, AddedToken, TextPipeline
from tokkit._pretokenize.normalizers import Normalize, normalizers_for

Json = dict[str, Any]

_FLAGS = {
    *("add_prefix_space", "byte_fallback", "clean_text", "cleanup", "fuse_unk", "ignore_merges"),
    *("handle_chinese_chars", "individual_digits", "invert", "lowercase", "split", "strip_accents"),
    *("strip_left", "strip_right", "trim_offsets", "use_regex"),
}
_MAY_BE_NULL = {"byte_fallback", "fuse_unk", "ignore_merges", "strip_accents"}
_LISTS_OF_STEPS = ("normalizers", "pretokenizers", "processors", "decoders")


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


def text_left_for(token: AddedToken, pipeline: TextPipeline) -> str | None:
    """The text in which tokenizers could find an added token that a byte-level vocabulary lists.

    The token's own text has usually been cut out by then. But its text may be the name of other
    bytes, or normalizing may make its text out of other text, or make it look for other text.
    """
    try:
        named = BYTES.token_named(token.text).lstrip(bytes(range(0x80, 0xC0)))
        text = codecs.getincrementaldecoder("utf-8")().decode(named)
    except ValueError:  # no text has that name
        return None
    if token.normalized:
        is_missed = Normalize(normalizers_for(pipeline.normalizers)).whole(text) != text
    else:
        is_missed = any(_can_make(name, text) for name in pipeline.normalizer_names)
    return text if is_missed or token.single_word or text != token.text else None


def _can_make(normalizer: str, text: str) -> bool:
    """Whether a normalizer could make this printable ASCII text out of other text."""
    if normalizer in ("nfc", "nfd"):
        return not set(text).isdisjoint("K;`")  # they make no other ASCII character
    return normalizer != "crlf"
