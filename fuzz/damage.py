"""Damages a good file. Edits to its JSON get past the parser; edits to its bytes rarely do."""

import copy
import json
from collections.abc import Iterator
from typing import Any

from fuzz.choices import Choices

NUMBERS = [0, 1, -1, 97, 255, 256, 257, 2**16, 2**24, 2**31, 2**63, -(2**63), 10**400]
NUMBERS += [0.5, -0.1, 1e-320, 1e29, 1e308, float("nan")]
STRINGS = [
    "",
    " ",
    "a",
    "ab",
    "a b",
    "Ġ",
    "é",
    "中",
    "\0",
    "\ud800",
    "<|e|>",
    "-1",
    "1,²",
    "a" * 2000,
]
STRINGS += [
    "1.0",
    "2.0",
    "BPE",
    "Unigram",
    "Sequence",
    "Split",
    "String",
    "nfc",
    "llmc",
    "megatron",
]
VALUES = [None, True, False, [], {}, [[]], [None], ["a", "b"], *NUMBERS, *STRINGS]
SYNTAX = [*"()[]{}|*+?^$.\\-,:<>=!#aiPrx019 ", "(?", r"\p{L}", r"\N{", r"\g<", "(?i:", "(?V1)"]
SCRAPS = [b"\n", b"\r", b'"', b"\\", b"\xff", b"\0", b"\xef\xbb\xbf", b"9" * 5000, b"[" * 5000]


def damaged_bytes(choices: Choices, data: bytes) -> bytes:
    for _ in range(choices.below(4)):
        at = choices.below(len(data) + 1)
        new = choices.pick(SCRAPS) if choices.one_in(3) else choices.blob(8)
        data = data[:at] + new + data[at + choices.pick([len(new), 0, 1, 20, len(data)]) :]
    return data


def damaged_json(choices: Choices, data: bytes) -> bytes:
    root = [json.loads(data)]
    for _ in range(choices.below(4)):
        places = list(_places(root))
        parent, key = choices.pick(places)
        other, other_key = choices.pick(places)
        text = "".join(choices.some(SYNTAX, 12)) if choices.one_in(4) else None
        new = copy.deepcopy(text or choices.pick([*VALUES, *[other[other_key]] * 12]))
        edit = choices.pick(["replace", "replace", "remove", "add"])
        if edit == "replace" or parent is root:
            parent[key] = new
        elif edit == "remove":
            del parent[key]
        elif isinstance(parent, list):
            parent.insert(key, new)
        else:
            parent[str(new)] = copy.deepcopy(parent[key])
    return json.dumps(root[0]).encode()


def damaged(choices: Choices, data: bytes) -> bytes:
    """For a file that is one JSON value."""
    return (damaged_bytes if choices.one_in(5) else damaged_json)(choices, data)


def _places(node: Any) -> Iterator[tuple[Any, Any]]:
    """Each container and key. The middle of a vocabulary would crowd out all else."""
    if isinstance(node, list | dict):
        keys = list(node if isinstance(node, dict) else range(len(node)))
        for key in keys if len(keys) < 20 else keys[:2] + keys[-4:]:
            yield node, key
            yield from _places(node[key])
