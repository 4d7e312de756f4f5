"""What the readers of a tokenizer.json's sections share."""

from typing import Any

from tokkit._formats.common import unsupported

Json = dict[str, Any]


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
    prefix = step.get("prepend_scheme", "always") if step.get("add_prefix_space", True) else "never"
    if not isinstance(mark, str) or len(mark) != 1 or mark.isspace():
        raise unsupported(f"Metaspace with the replacement {mark!r}")
    if prefix not in ("always", "first", "never"):
        raise unsupported(f"Metaspace with the prepend_scheme {prefix!r}")
    return mark, prefix


def replace_step(kind: str, old: str, new: str) -> Json:
    return {"type": "Replace", "pattern": {kind: old}, "content": new}
