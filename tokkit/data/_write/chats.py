"""Turns the conversations of a corpus into *samples*, the documents of a folder of chats."""

import hashlib
import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import product
from typing import Any

import numpy as np

from tokkit._chat.messages import ASSISTANT, STANDARD_ROLES, plain
from tokkit._chat.rendering import Renderer
from tokkit._chat.turns import Chat
from tokkit._corpus.chats import REASONING_KEYS, Conversation, Message
from tokkit._corpus.parts import Part, Totals
from tokkit._corpus.records import ChatBlock, bad_record
from tokkit._model.settings import is_token_key
from tokkit._pretokenize.unicode import to_utf8
from tokkit._runtime.errors import DataError, check_choice
from tokkit._runtime.resources import Resources
from tokkit._tokenizer import Tokenizer
from tokkit.data._manifest import Job
from tokkit.data._shard_formats import TRAINED
from tokkit.data._write.run import TaskResult
from tokkit.data._write.validation_split import BlockDocuments, Encoded, is_held_out

DROPPABLE = ("reasoning", "tools")


@dataclass(frozen=True)
class ChatEncoding:
    """Encodes one task. `drop` is what the user lets a template leave out."""

    variables: dict[str, Any]
    drop: frozenset[str]

    def __post_init__(self) -> None:
        for name in self.drop:
            check_choice("drop", name, DROPPABLE)
        if self.variables.get("add_generation_prompt"):
            raise ValueError("a chat to train on has no generation prompt: leave that variable out")

    def digest(self, tokenizer: Tokenizer) -> str:
        """This covers all that decides the samples, apart from the tokenizer's fingerprint."""
        settings = tokenizer.settings
        used = {key: settings[key] for key in settings if key == "chat_template" or "_token" in key}
        facts = [used, plain(self.variables), sorted(self.drop)]
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()

    def check(self, tokenizer: Tokenizer) -> None:
        """Raise the error for a template that is missing or unfit."""
        tokenizer._chats.renderer(self.variables).prepared()[0].check()

    def reads_the_clock(self, tokenizer: Tokenizer) -> bool:
        renderer = tokenizer._chats.renderer(self.variables)
        finders = renderer.prepared()[0], renderer.prepared(tools=[])[0]
        return any("strftime_now" in finder.template.names for finder in finders)

    def __call__(self, job: Job, tokenizer: Tokenizer, unit: int, part: Part) -> TaskResult:
        now = datetime.fromisoformat(job.time) if job.time else None
        usual = tokenizer._chats.renderer(self.variables, now)
        encoded, totals = [], Totals()
        for block in part.blocks():
            totals.add(block)
            if not isinstance(block, ChatBlock):
                if block.data:
                    raise DataError(
                        f"the corpus has text that is no conversation: {block.data[:60]!r}. Give "
                        "only files of chats, such as JSON Lines with the field 'messages'"
                    )
                continue
            samples: list[Chat] = []
            hashes: list[int] = []
            for each in block.conversations:
                try:
                    renderer = usual
                    if each.variables:
                        renderer = tokenizer._chats.renderer(self._with_own(each.variables), now)
                    own = self._samples(each, tokenizer, renderer)
                except (ValueError, TypeError, RecursionError) as error:
                    if block.skips_bad:
                        totals.bad_records += 1
                        continue
                    where = each.where if isinstance(each.where, str) else each.where()
                    raise bad_record(where, f"can't be used: {error}") from None
                samples += own
                hashes += [zlib.crc32(to_utf8(each))] * len(own)
            if samples:
                encoded.append(_encoded(job, tokenizer, samples, hashes))
        return TaskResult(unit, encoded, totals)

    def _with_own(self, variables: dict[str, Any]) -> dict[str, Any]:
        for key in variables:
            if key in ("chat_template", "add_generation_prompt", "tools") or is_token_key(key):
                raise ValueError(f"its chat_template_kwargs can't set {key!r}")
        return self.variables | variables

    def _samples(
        self, conversation: Conversation, tokenizer: Tokenizer, renderer: Renderer
    ) -> list[Chat]:
        """Each turn is trained once, in the first sample from the end that has its reasoning."""
        tools = conversation.tools
        finder, request = renderer.prepared(tools)
        known, messages = finder.template.strings, conversation.messages
        for index, message in enumerate(messages):
            if message["role"] not in STANDARD_ROLES and message["role"] not in known:
                raise ValueError(f"the chat template doesn't know the role {message['role']!r}")
            is_empty = not any(
                message.get(key) for key in ("content", "tool_calls", *REASONING_KEYS)
            )
            if is_empty and message["role"] == ASSISTANT and message.get("weight") != 0:
                raise ValueError(f"message {index} is an empty answer")
        if "tool" not in known and "<|observation|>" in tokenizer.special_tokens:  # as in ChatGLM
            messages = [m | {"role": "observation"} if m["role"] == "tool" else m for m in messages]
        messages, chat = _in_its_form(messages, tools, renderer)
        if "tools" not in self.drop and not all(
            _is_shown(t, chat) for t in request.variables["tools"] or ()
        ):
            raise ValueError(
                "the chat template leaves out its tools. Use another, or allow that with "
                'drop="tools" (--drop tools)'
            )
        again = [index for index, _, _ in chat.turns if index in chat.without_reasoning]
        samples = []
        for index in dict.fromkeys(again):
            short = renderer.chat(messages[: index + 1], tools)
            if index not in short.without_reasoning:
                samples.append(short._replace(turns=[t for t in short.turns if t[0] == index]))
                chat = chat._replace(turns=[t for t in chat.turns if t[0] != index])
            elif "reasoning" not in self.drop:
                raise ValueError(
                    f"the chat template leaves out the reasoning in message {index}. Use another, "
                    'or allow that with drop="reasoning" (--drop reasoning)'
                )
        return [*samples, chat] if chat.turns else samples


def _is_shown(tool: dict[str, Any], chat: Chat) -> bool:
    """Whether the text has the first words of the tool's description. A call has only its name."""
    function = tool.get("function", tool)
    text = function.get("description") or function.get("name") if isinstance(function, dict) else ""
    words = re.search(r"[A-Za-z0-9]+( [A-Za-z0-9]+)*", str(text or ""))
    return not words or words[0] in chat.text


def _in_its_form(
    messages: list[Message], tools: list[Any] | None, renderer: Renderer
) -> tuple[list[Message], Chat]:
    """Render the first form of the messages that the template takes."""
    errors = []
    for form in _forms(messages):
        try:
            return form, renderer.chat(form, tools)
        except (ValueError, TypeError) as error:
            errors.append(error)
    raise errors[0]


def _forms(messages: list[Message]) -> Iterator[list[Message]]:
    """Templates differ in how they want contents, arguments, and a call without words."""
    if all(type(each.get("content")) is str for each in messages):
        yield messages
    tried: list[list[Message]] = []
    for content, as_json, blank in product((None, str, list), (False, True), ("", None)):
        form = [_in_form(message, content, as_json, blank) for message in messages]
        if form not in tried:
            tried.append(form)
            yield form


def _in_form(message: Message, kind: type | None, as_json: bool, blank: str | None) -> Message:
    message, content = dict(message), message.get("content")
    if kind is list and isinstance(content, str) and content:
        content = [{"type": "text", "text": content}]
    elif kind is str and isinstance(content, list):
        texts = [part.get("text") if isinstance(part, dict) else None for part in content]
        is_text = all(isinstance(text, str) for text in texts)
        if is_text and all(part.get("type") not in REASONING_KEYS for part in content):
            content = "".join(texts)  # type: ignore[arg-type]
    if message["role"] == ASSISTANT and "tool_calls" in message:
        content = content or blank
        if as_json:
            message["tool_calls"] = [_with_json(call) for call in message["tool_calls"]]
    return message | {"content": content}


def _with_json(call: Message) -> Message:
    arguments = json.dumps(call["function"]["arguments"], ensure_ascii=False)
    return call | {"function": call["function"] | {"arguments": arguments}}


def _encoded(job: Job, tokenizer: Tokenizer, samples: list[Chat], hashes: list[int]) -> Encoded:
    """The samples of a conversation share its hash, and so its split."""
    ids, mask, offsets = tokenizer._chats.encode_many(samples, Resources(1))
    marked = ids.view(np.uint32)
    np.bitwise_or(marked, TRAINED, out=marked, where=mask)
    held_out = np.append(is_held_out(hashes, job), False)  # The last is the open document.
    documents = BlockDocuments(np.zeros(len(held_out), np.int64), b"", b"", held_out, True)
    return Encoded(marked, offsets[1:], documents)
