"""Copies a conversation into what a template gets: plain data, with its texts labelled."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import Any

import numpy as np

from tokkit._chat.pieces import EmptyMessage, Field, Literal, field
from tokkit._corpus.chats import REASONING_KEYS, Message

ASSISTANT = "assistant"
TOOL_ROLES = ("tool", "function", "ipython", "observation")
# A template may build a token from these, as in `'<|' + message.role + '|>'`.
STANDARD_ROLES = {r: Literal(r) for r in ("system", "developer", "user", ASSISTANT, *TOOL_ROLES)}
_PART_TYPES = {kind: Literal(kind) for kind in ("text", "image", "audio", "video")}


class Kind(Enum):
    CONTENT = auto()
    ROLE = auto()  # one that is not standard, and that the template doesn't name
    REASONING = auto()
    NAME = auto()  # of a tool that is called
    ARGUMENTS = auto()
    RESULT = auto()  # of a tool, where the message that calls it holds that too


class Messages:
    """`fields` has each field's message, kind and text. `known` are the template's strings."""

    def __init__(self, messages: Sequence[Any], known: Collection[str] = ()) -> None:
        if not isinstance(messages, (list, tuple, np.ndarray)):
            raise TypeError(f"a conversation is a list of messages, not {type(messages).__name__}")
        if not len(messages):
            raise ValueError("the conversation has no messages")
        self.fields: list[tuple[int, Kind, str]] = []
        self.marks: dict[int, EmptyMessage] = {}  # by the `id` of each message without text
        self.are_varied = False  # whether any is more than a role and a string
        self.answers: dict[int, None] = {}  # the indexes of the assistant's messages, in order
        self.list: list[Message] = []
        self.known = known
        self.objects: list[tuple[int, str]] = []  # each message with a value that JSON lacks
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
            is_known = role in STANDARD_ROLES or (role in self.known and role.isidentifier())
            message["role"] = Literal(role) if is_known else field(role, len(self.fields))
            self.fields += [(index, Kind.ROLE, "")] * (not is_known)
        if isinstance(content := message.get("content"), list):
            message["content"] = [self._part(index, part) for part in content]
        elif content is not None:
            message["content"] = self._labelled(index, Kind.CONTENT, content)
        if keys := [key for key in REASONING_KEYS if key in message]:
            labelled: dict[str, Any] = {}
            for key in keys:
                if (text := repr(message[key])) not in labelled:
                    labelled[text] = self._labelled(index, Kind.REASONING, message[key])
                message[key] = labelled[text]
            reasoning = message[keys[0]]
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
        self.objects += ((index, each) for each in leaves(value) if type(each) is _Placeholder)
        if isinstance(value, str):
            self.fields.append((index, kind, value))
        elif value and isinstance(value, dict | list):
            self.fields.append((index, kind, ANY_PART))
        return _with_number(value, number)


ANY_PART = "?"  # the text of a field that is a dict or a list, so that any part counts as all of it


def _with_number(value: Any, number: int) -> Any:
    if isinstance(value, str):
        return field(value, number)
    if isinstance(value, dict):
        return {_with_number(k, number): _with_number(v, number) for k, v in value.items()}
    return [_with_number(item, number) for item in value] if isinstance(value, list) else value


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


class _Placeholder(str):
    """Stands for an object such as an image, of which a template needs only the key."""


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
    return _Placeholder(f"<{type(value).__name__}>")
