"""Reads a conversation from a record, in any of the usual layouts, as OpenAI's messages."""

import ast
import json
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

Message = dict[str, Any]

# The fields that a record must have for each layout. The first that fits is taken.
LAYOUTS = (
    ("messages",),
    ("conversations",),  # ShareGPT
    ("conversation",),
    ("instruction", "output"),  # Alpaca
    ("prompt", "completion"),
)
OPTIONAL_FIELDS = ("input", "history", "system", "tools", "functions", "chat_template_kwargs")

REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")

_ROLE_NAMES = {"human": "user", "gpt": "assistant", "chatgpt": "assistant", "model": "assistant"}
_ROLE_NAMES |= {"observation": "tool", "function_response": "tool", "function": "tool"}
_ROLE_NAMES |= {role: role for role in ("system", "developer", "user", "assistant", "tool")}
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")
_WEIGHT_FLAGS = ("loss", "train", "training")  # what other tools write for `"weight": 0`


class Conversation(str):
    """A record that holds a chat. As a string, it is the contents of its messages."""

    messages: list[Message]
    tools: list[Any] | None
    variables: dict[str, Any]  # its own, for the template
    contents: list[str]
    where: str | Callable[[], str] = "a conversation"  # how an error about it starts


class NoConversation(ValueError):
    """Its message ends a sentence that starts with where the record is."""


def layout_among(names: Collection[object]) -> tuple[str, ...] | None:
    return next((keys for keys in LAYOUTS if all(key in names for key in keys)), None)


def is_conversation(value: object) -> bool:
    """Whether this is a list of messages."""
    if not isinstance(value, list | tuple | np.ndarray) or not len(value):
        return False
    first = value[0]
    return isinstance(first, Mapping) and (
        "role" in first or ("from" in first and "value" in first)
    )


def conversation_of(values: Sequence[Any], record: Mapping[str, Any]) -> Conversation:
    """`values` are a record's messages, or its question and its answer."""
    record = {key: value for key, value in record.items() if not _is_nan(value)}
    if len(values) == 1:
        messages = _messages(values[0])
    else:
        question, answer = values
        if (more := record.get("input")) not in (None, "", question, answer):
            question = f"{_text(question, 'question')}\n\n{_text(more, 'input')}"
        messages = []
        for pair in _list(record.get("history"), "history"):
            if not isinstance(pair, list) or len(pair) != 2:
                raise NoConversation("has a history that is not a list of [question, answer] pairs")
            messages += _side(pair[0], "user") + _side(pair[1], "assistant")
        # A prompt may hold earlier answers, which are not to be learned.
        messages += (
            each | {"weight": 0} if each["role"] == "assistant" else each
            for each in _side(question, "user")
        )
        if (
            messages[-1]["role"]
            == (completion := _side(answer, "assistant"))[0]["role"]
            == "assistant"
        ):
            raise NoConversation(
                "has a prompt that ends inside an answer: move that to the completion"
            )
        messages += completion
    if system := record.get("system"):
        if messages[0]["role"] != "system":
            messages.insert(0, {"role": "system", "content": _text(system, "system")})
        elif messages[0].get("content") != system:
            raise NoConversation("has two system prompts: a message, and the field 'system'")
    contents = [text for message in messages for text in _texts_in(message) if text]
    result = Conversation("\n\n".join(contents))
    result.messages, result.contents = messages, contents
    tools = _list(record.get("tools"), "tools") or _list(record.get("functions"), "functions")
    result.tools = [_tool(_parsed(tool)) for tool in tools] or None
    result.variables = _parsed(record.get("chat_template_kwargs")) or {}
    if not isinstance(result.variables, dict):
        raise NoConversation("has chat_template_kwargs that are not an object")
    return result


def without_nulls(value: Any) -> Any:
    """A table gives each message, tool and call the keys of all the others, with None."""
    if isinstance(value, Mapping):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(without_nulls, value)) if isinstance(value, list | np.ndarray) else value


def with_parsed_sides(cells: dict[str, Any]) -> dict[str, Any]:
    """A row of CSV has only strings. Elsewhere, a string that looks like messages is still text."""
    sides = {key: _parsed(cells.get(key)) for key in LAYOUTS[-1]}
    return cells | sides if all(map(is_conversation, sides.values())) else cells


def _is_nan(value: Any) -> bool:
    """That is how pandas writes a missing value."""
    return isinstance(value, float) and math.isnan(value)


def _parsed(value: Any) -> Any:
    """A cell holds a list or a dict as JSON, or as pandas prints it. Other text stays as it is."""
    if not isinstance(value, str) or not value.lstrip().startswith(("[", "{")):
        return without_nulls(value) if isinstance(value, np.ndarray) else value
    for parse in json.loads, ast.literal_eval:
        try:
            return parse(value.strip())
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return value


def _list(value: Any, key: str) -> list[Any]:
    if isinstance(parsed := _parsed(value), list | tuple):
        return list(parsed)
    if parsed in (None, "", "null"):
        return []
    raise NoConversation(
        f"has {key} that are not a list in JSON: {str(value)[:60]!r}. Save the file as JSON Lines"
    )


def _text(value: Any, key: str) -> str:
    if type(value) in (int, float) and not _is_nan(value):
        return str(value)
    if not isinstance(value, str):
        raise NoConversation(f"has {str(value)[:60]} as its {key}, not a string")
    return value


def _side(value: Any, role: str) -> list[Message]:
    """A question or an answer, which may be a list of messages."""
    if not is_conversation(value):
        value = [
            {"role": role, "content": _text(value, "question" if role == "user" else "answer")}
        ]
    return _messages(value)


def _messages(value: Any) -> list[Message]:
    messages: list[Message] = []
    unanswered: list[Message] = []  # the calls that got their ids here
    for index, each in enumerate(_list(value, "messages")):
        if not isinstance(given := _parsed(each), Mapping):
            raise NoConversation(f"has {str(each)[:60]!r} as message {index}, not an object")
        message = {key: item for key, item in given.items() if item is not None}
        message = {k: item for k, item in message.items() if item or k not in REASONING_KEYS}
        if "role" not in message and "from" in message:
            message = {"role": message.pop("from"), "content": message.pop("value", ""), **message}
        if not isinstance(role := message.get("role"), str):
            raise NoConversation(f"has no role in message {index} (its keys: {list(given)[:8]})")
        message["role"] = _ROLE_NAMES.get(role.lower(), role)
        if role == "function_call":
            message |= {"role": "assistant", "function_call": message["content"], "content": ""}
        if any(message.get(flag) == 0 for flag in _WEIGHT_FLAGS):
            message["weight"] = 0
        if "tool_calls" in message or "function_call" in message:
            unanswered = _with_calls(message, index)
        elif message["role"] == "tool" and unanswered and "tool_call_id" not in message:
            call = unanswered.pop(0)
            message = {"name": call["function"]["name"], **message, "tool_call_id": call["id"]}
        if "content" in message:
            message["content"] = _content(message["content"])
        elif "tool_calls" not in message:
            fault = "null as the" if "content" in given else "no"
            raise NoConversation(
                f"has {fault} content in message {index} (its keys: {list(given)[:8]})"
            )
        messages.append(message)
    if not messages:
        raise NoConversation("has no messages")
    return messages


def _content(value: Any) -> Any:
    """A string or a list of parts. A number, or a tool's structured result, becomes JSON."""
    if isinstance(value, list) and all(isinstance(p, dict) and "type" in p for p in value):
        renamed = ("input_text", "output_text")
        return [part | {"type": "text"} if part["type"] in renamed else part for part in value]
    try:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    except TypeError as error:
        raise NoConversation(f"has a content that is no text ({error})") from None


def _with_calls(message: Message, index: int) -> list[Message]:
    """Give the message its calls in OpenAI's form, and return those that had no id."""
    old = _parsed(message.pop("function_call", None))
    given = _list(message.pop("tool_calls", None), "tool_calls")
    calls, new = [], []
    for n, each in enumerate(given or ([old] if old and not isinstance(old, list) else old or [])):
        call = _parsed(each)
        function = _parsed(call.get("function") or call) if isinstance(call, dict) else None
        if not isinstance(function, dict) or not isinstance(function.get("name"), str):
            raise NoConversation(
                f"has a tool call in message {index} that is not an object with a name"
            )
        key = next((key for key in _ARGUMENT_KEYS if function.get(key)), None)
        if key is None and (
            other := function.keys() - {*_ARGUMENT_KEYS, "name", "id", "type", "index"}
        ):
            raise NoConversation(
                f"has a tool call in message {index} with {min(other)!r} for its arguments"
            )
        arguments = _parsed(function.get(key)) or {}
        if not isinstance(arguments, dict):
            raise NoConversation(f"has arguments in message {index} that are not a JSON object")
        function = {"name": function["name"], "arguments": arguments}
        # Mistral's templates want nine letters or digits.
        calls.append(
            {"id": call.get("id") or f"c{index:05}{n:03}", "type": "function", "function": function}
        )
        new += calls[-1:] * (not call.get("id"))
    if calls:
        message["tool_calls"] = calls
    return new


def _tool(tool: Any) -> Any:
    """ShareGPT leaves out the wrapper around a function, which most templates need."""
    is_bare = isinstance(tool, dict) and "name" in tool and "type" not in tool
    return {"type": "function", "function": tool} if is_bare else tool


def _texts_in(message: Message) -> list[str]:
    texts = [message.get(key) for key in REASONING_KEYS]
    content = message.get("content")
    texts = [
        next(filter(None, texts), None),
        *(content if isinstance(content, list) else [content]),
    ]
    texts = [each.get("text") if isinstance(each, dict) else each for each in texts]
    return [text for text in texts if isinstance(text, str)]
