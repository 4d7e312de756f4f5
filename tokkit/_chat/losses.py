"""Checks that a template has written all of a conversation, and has garbled none of it.

Only reasoning may be lost, since many templates drop that of earlier turns on purpose.
"""

import re
from collections.abc import Callable, Iterable, Sequence

from tokkit._chat.layout import Layout
from tokkit._chat.messages import ASSISTANT, TOOL_ROLES, Kind, leaves
from tokkit._chat.pieces import Printed, Quoted
from tokkit._corpus.chats import REASONING_KEYS, Message

_WHAT = {
    Kind.NAME: "a tool call in",
    Kind.ARGUMENTS: "a tool call's arguments in",
    Kind.RESULT: "the tool responses in",
}


def dropped_reasoning(
    layout: Layout, kept: list[int], tags: Sequence[str], is_shown_when_last: Callable[[int], bool]
) -> list[int]:
    """The messages whose reasoning is not in the text. Any other loss is an error.

    `kept` is how many characters of each field are there. A template may replace whitespace and the
    `tags` that it looks for, such as `<think>`, with its own.
    """
    messages, fields = layout.messages.list, layout.messages.fields
    if layout.messages.are_varied:
        _check_forms(layout)
    short = [
        number
        for number, (_, _, text) in enumerate(fields)
        if kept[number] < len(text) and kept[number] < len(text.strip())
    ]
    if not short:
        return []
    shown: dict[int, list[str]] = {number: [] for number in short}
    for piece, _, _ in layout.found:
        shown.get(piece._number, []).append(piece)
    markup = re.compile("|".join([*map(re.escape, tags), r"\s+"]))

    def size(texts: Iterable[str]) -> int:
        return sum(len(markup.sub("", text)) for text in texts)

    dropped = []
    for number in short:
        index, kind, text = fields[number]
        if (left := size(shown[number])) >= size([text]):
            continue
        is_reasoning, message = kind is Kind.REASONING, messages[index]
        if kind is Kind.CONTENT and message.get("role") == ASSISTANT:
            ends = [text.rindex(tag) + len(tag) for tag in tags if tag in text]
            has_calls = bool(message.get("tool_calls"))
            if ends and (left or has_calls):  # as in "<think>...</think>The answer"
                is_reasoning = left >= size([text[max(ends) :]])
            elif has_calls and not left:  # gpt-oss takes the words before a call for reasoning.
                is_reasoning = is_shown_when_last(number)
        if not is_reasoning:
            raise _left_out(message, index, kind, in_part=left > 0)
        dropped.append(index)
    return list(dict.fromkeys(dropped))


def _check_forms(layout: Layout) -> None:
    messages, fields = layout.messages.list, layout.messages.fields
    for index, name in layout.messages.objects:
        raise ValueError(f"message {index} has a {name[1:-1]}, which JSON lacks: make it a string")
    quoted = {piece._number for piece, _, _ in layout.found if type(piece) is Quoted}
    printed = {piece._number for piece, _, _ in layout.found if type(piece) is Printed}
    for number in sorted(quoted | printed):
        index, kind, text = fields[number]
        message = messages[index]
        if kind is Kind.ARGUMENTS and number in quoted and text.lstrip().startswith("{"):
            raise ValueError(
                f"the chat template would encode the arguments in message {index} as JSON a "
                "second time: give them as a dict, as `json.loads` makes it"
            )
        if kind is Kind.ARGUMENTS and number in printed and _has_printed_arguments(message, layout):
            raise ValueError(
                f"the chat template would print the arguments in message {index} as Python does: "
                "give them as a string, as `json.dumps` makes it"
            )
        if kind is Kind.CONTENT and (number in printed or _has_text_parts(message)):
            raise ValueError(
                f"the chat template would print the list or dict in message {index}: give its "
                "content as a string"
            )
    as_json = {fields[number][0] for number in quoted}
    for index, message in enumerate(messages):
        if index not in as_json:
            _check_content(index, message, layout)
    with_text = {fields[piece._number][0] for piece, _, _ in layout.found}
    for index in (mark._index for mark in layout.messages.marks.values()):
        is_shown = index in with_text or any(map(layout.has_text, layout.empty.get(index, ())))
        if not is_shown and messages[index].get("role") in (*TOOL_ROLES, "user"):
            raise ValueError(f"the chat template leaves out message {index}, which has no text")


def _check_content(index: int, message: Message, layout: Layout) -> None:
    """Only a string can be followed to the output, so anything else is looked for there."""
    content = message.get("content", "")
    if isinstance(content, int | float):
        raise ValueError(f"message {index} has {content!r} as its content: make it a string")
    for part in content if isinstance(content, list) else [content]:
        if not isinstance(part, dict):
            continue
        if part is content or "type" not in part:
            texts = (
                str(leaf) for leaf in leaves(part) if type(leaf) is not bool and leaf is not None
            )
            if not all(text in layout.text for text in texts):
                raise _left_out(message, index, Kind.CONTENT, in_part=True)
        elif "text" not in part and str(part["type"]) not in (
            *layout.messages.known,
            *REASONING_KEYS,
        ):
            raise ValueError(
                f"the chat template leaves out a part of message {index}, since it doesn't know "
                f"the type {part['type']!r}: rename that type, or take the part out"
            )


def _has_printed_arguments(message: Message, layout: Layout) -> bool:
    functions = (call.get("function") or call for call in message.get("tool_calls", ()))
    return any(
        repr(each["arguments"]) in layout.text for each in functions if each.get("arguments")
    )


def _has_text_parts(message: Message) -> bool:
    parts = message.get("content")
    return isinstance(parts, list) and any(
        isinstance(part, dict) and "text" in part and "type" in part for part in parts
    )


def _left_out(message: Message, index: int, kind: Kind, in_part: bool) -> ValueError:
    what = _WHAT.get(kind, "part of" if in_part else "the content of")
    advice = "Use a template that has a place for it, or take it out of the conversation"
    if kind is Kind.ARGUMENTS:
        advice = "It may want them in the other form: as a dict, or as a string of JSON"
    elif kind is Kind.CONTENT and not in_part and _has_text_parts(message):
        advice += ". It may want the content as a string"
    elif kind is Kind.CONTENT and not in_part and not index:
        advice += '. A model that sees images may want a list: [{"type": "text", "text": ...}]'
    role = message.get("role")
    return ValueError(
        f"the chat template leaves out {what} message {index}, whose role is {role!r}. {advice}"
    )
