"""Copies a conversation into what a template gets: plain data, with its texts labelled."""

import dataclasses
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Any

import numpy as np

from tokkit._chat.pieces import EmptyMessage, Field, Literal, field

Message = dict[str, Any]

ASSISTANT = "assistant"
TOOL_ROLES = ("tool", "function", "ipython")
# A template may build a token from these, as in `'<|' + message.role + '|>'`.
STANDARD_ROLES = {r: Literal(r) for r in ("system", "developer", "user", ASSISTANT, *TOOL_ROLES)}
_PART_TYPES = {kind: Literal(kind) for kind in ("text", "image", "audio", "video")}
REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")


class Kind(Enum):
    CONTENT = auto()
    REASONING = auto()
    NAME = auto()  # of a tool that is called
    ARGUMENTS = auto()
    RESULT = auto()  # of a tool, where the message that calls it holds that too


class Messages:
    """`fields` has each field's message, kind and text. A field that is a dict has no text."""

    def __init__(self, messages: Sequence[Any]) -> None:
        if not isinstance(messages, (list, tuple, np.ndarray)):
            raise TypeError(f"a conversation is a list of messages, not {type(messages).__name__}")
        if not len(messages):
            raise ValueError("the conversation has no messages")
        self.fields: list[tuple[int, Kind, str]] = []
        self.marks: dict[int, EmptyMessage] = {}  # by the `id` of each message without text
        self.are_varied = False  # whether any is more than a role and a string
        self.answers: dict[int, None] = {}  # the indexes of the assistant's messages, in order
        self.list: list[Message] = []
        fields, append, content = self.fields, self.list.append, Kind.CONTENT
        for index, message in enumerate(messages):
            if (
                type(message) is dict
                and len(message) == 2
                and type(text := message.get("content")) is str
                and type(role := message.get("role")) is str
                and role in STANDARD_ROLES
                and text
                and not text.isspace()
            ):  # This is the usual message, and `_copied` would give the same.
                piece = Field(text)
                piece._number = len(fields)
                fields.append((index, content, text))
                append({**message, "role": STANDARD_ROLES[role], "content": piece})
            else:
                append(copy := self._copied(index, plain(message)))
                role = copy.get("role")
            if role == ASSISTANT:
                self.answers[index] = None

    def _copied(self, index: int, given: Any) -> Message:
        """As in transformers, a key whose value is None is dropped, and reasoning has two keys."""
        if not isinstance(given, dict):
            raise TypeError(f"message {index} must be a dict, not {type(given).__name__}")
        message = {key: value for key, value in given.items() if value is not None}
        first, self.are_varied = len(self.fields), True
        if isinstance(role := message.get("role"), str):
            message["role"] = STANDARD_ROLES.get(role, role)
        if isinstance(content := message.get("content"), list):
            message["content"] = [self._part(index, part) for part in content]
        elif content is not None:
            message["content"] = self._labelled(index, Kind.CONTENT, content)
        if keys := [key for key in REASONING_KEYS if key in message]:
            given = message[keys[0]]
            reasoning = self._labelled(index, Kind.REASONING, given)
            message |= {key: reasoning for key in keys if message[key] == given}
            message = {"thinking": reasoning, **message, "reasoning_content": reasoning}
        calls = message.get("tool_calls")
        calls = calls if isinstance(calls, list | tuple) else ()
        for call in *calls, message.get("function_call"):  # The last is OpenAI's earlier key.
            function = (call.get("function") or call) if isinstance(call, dict) else None
            for key, kind in ("name", Kind.NAME), ("arguments", Kind.ARGUMENTS):
                if isinstance(function, dict) and function.get(key) is not None:
                    function[key] = self._labelled(index, kind, function[key])
        if "tool_responses" in message:
            results = self._labelled(index, Kind.RESULT, message["tool_responses"])
            message["tool_responses"] = results
        if not any(text.strip() for _, _, text in self.fields[first:]):
            mark = self.marks[id(message)] = EmptyMessage()
            mark._index = index
        return message

    def _part(self, index: int, part: Any) -> Any:
        if not isinstance(part, dict) or not isinstance(kind := part.get("type"), str):
            return self._labelled(index, Kind.CONTENT, part)
        part["type"] = _PART_TYPES.get(kind, kind)
        for key in ("text", *REASONING_KEYS):
            if isinstance(part.get(key), str):
                is_text = key == "text" and kind not in REASONING_KEYS
                part[key] = self._labelled(
                    index, Kind.CONTENT if is_text else Kind.REASONING, part[key]
                )
        return part

    def _labelled(self, index: int, kind: Kind, value: Any) -> Any:
        number = len(self.fields)
        if isinstance(value, str):
            self.fields.append((index, kind, value))
        elif value and isinstance(value, dict | list):
            self.fields.append((index, kind, WHOLE))
        return _with_number(value, number)


WHOLE = "?"  # the text of a field that is a dict or a list, so that any part counts as all of it


def _with_number(value: Any, number: int) -> Any:
    if isinstance(value, str):
        return field(value, number)
    if isinstance(value, dict):
        return {_with_number(k, number): _with_number(v, number) for k, v in value.items()}
    return [_with_number(item, number) for item in value] if isinstance(value, list) else value


def plain(value: Any) -> Any:
    """A copy with only JSON's types, since another object may have methods that do harm."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.dtype == object):
        return (tuple if isinstance(value, tuple) else list)(map(plain, value))
    if isinstance(value, np.generic):
        return plain(value.item())
    for kind, convert in (str, str.__str__), (int, int.__int__), (float, float.__float__):
        if isinstance(value, kind):
            return convert(value)  # type: ignore[arg-type]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {each.name: plain(getattr(value, each.name)) for each in dataclasses.fields(value)}
    if callable(dump := getattr(value, "model_dump", None)):  # such as a message of OpenAI's SDK
        return plain(dump())
    return f"<{type(value).__name__}>"  # such as an image, of which a template needs only the key
