"""Finds the model's own part of each assistant's turn.

That part lies in the message's section (`layout.py`).

- It starts after what the generation prompt supplies. To learn that, the messages before the turn
  are rendered with the prompt. Doing so for each turn would take quadratic time, so the result is
  kept for turns in the same situation. The prompt may open a `<think>` that a finished turn lacks,
  so only as much counts as the section shares with it.
- It ends with the special token that closes the section. If the template closes no turn, as GLM's
  doesn't, the next role's token stops the model. If none follows, one is added.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

from tokkit._chat.layout import BLANK, Layout, NoMask, Place
from tokkit._chat.losses import dropped_reasoning
from tokkit._chat.messages import ASSISTANT, Message, Messages, plain
from tokkit._chat.sandbox import LimitError
from tokkit._chat.templates import ChatTemplate
from tokkit._pretokenize.literals import Literals
from tokkit._runtime.forks import cached_property

_MAX_SITUATIONS = 4096
# A prompt and a turn share only whole tags and words, since `<think>` and `</think>` share nothing.
_UNIT = re.compile(r"<[^<>\s]*>|\[[^\[\]\s]*\]|\w+|.", re.DOTALL)


# An assistant's message, and the start and end of the part to train on, in characters.
Turn = tuple[int, int, int]


class Chat(NamedTuple):
    text: str
    tokens: list[str]  # the special tokens that the template wrote
    edges: list[int]  # 0, then each token's start and end, and then the end of the text
    turns: list[Turn]
    without_reasoning: list[int]  # the messages whose reasoning the template has dropped


class Tokens(NamedTuple):
    """What this file needs to know of a tokenizer."""

    special: Literals
    added: tuple[str, ...]
    eos: str | None


class Request(NamedTuple):
    """All that a template is run with, apart from the messages."""

    variables: dict[str, Any]  # with `tools` and `add_generation_prompt`
    now: datetime | None

    def with_prompt(self, adds: bool) -> "Request":
        return Request(self.variables | {"add_generation_prompt": adds}, self.now)


class TurnFinder:
    """Serves one template with the same variables, but any tools. Threads may share it."""

    def __init__(self, template: ChatTemplate, tokens: Tokens, request: Request) -> None:
        self.template, self._tokens = template, tokens
        self._probing = request.with_prompt(False)
        self._known: dict[object, Any] = {}

    def layout(self, messages: Messages, request: Request, count: int | None = None) -> Layout:
        """Render the messages, or only the first `count` of them."""
        shown = messages.list if count is None else messages.list[:count]
        variables = request.variables | {"messages": shown}
        return Layout(*self.template.run(variables, messages.marks, request.now), messages)

    def chat(self, given: Sequence[Any], request: Request) -> Chat:
        messages = Messages(given)
        layout = self.layout(messages, request)
        for piece in layout.mixed:
            if self._tokens.special.pattern.search(piece):
                raise NoMask(f"`{piece._construct}` mixes its special tokens with a message's text")
        places, kept = layout.places()
        is_shown = partial(self._is_shown_when_last, messages, request)
        chat = self._with_tokens(
            layout, dropped_reasoning(layout, kept, self.template.sought, is_shown)
        )
        shown, bounds, turns = messages.list, layout.bounds, chat.turns
        opening, found = shown[0].get("role"), self._found(messages)
        for index in messages.answers:
            if (place := places.get(index)) is None:
                raise ValueError(f"the chat template leaves out message {index}, which is empty")
            if "weight" in shown[index] and not _weight(shown[index], index):
                continue
            # This is what the turn's generation prompt may depend on.
            before = shown[index - 1] if index else {}
            situation = (
                opening,
                index <= 2,
                found and found[index],
                before.get("role"),
                tuple(before),
            )
            start, stop = (
                self._start(layout, index, place, situation, request),
                bounds[place.section + 1],
            )
            if place.interrupted:
                turns.append((index, start, self._end_of_calls(layout, index, place, request)))
                if not (start := place.resumed):
                    continue
            end = self._end(layout, chat, start if start > place.end else place.end, stop)
            if end is None and index == len(shown) - 1:
                chat = self._with_stop(chat, layout, place, request)
                end = len(chat.text)
            turns.append((index, start, end or stop))
        return chat

    def check(self) -> None:
        """Raise `NoMask` now, if the template fails on the simplest conversation."""
        self.chat(plain(self._probe.messages.list), self._probing)

    def _with_tokens(self, layout: Layout, without_reasoning: list[int]) -> Chat:
        parts = self._tokens.special.split(layout.shadow)
        edges = [0, *accumulate(map(len, parts))]
        return Chat(layout.text, parts[1::2], edges, [], without_reasoning)

    def _is_shown_when_last(self, messages: Messages, request: Request, field: int) -> bool:
        """Whether the words before a call are in the text, if the conversation ends there."""
        if (is_shown := self._known.get("words before calls")) is None:
            short = self.layout(messages, request, messages.fields[field][0] + 1)
            is_shown = self._remember("words before calls", short.places()[1][field] > 0)
        return bool(is_shown)

    def _remember(self, key: object, value: Any) -> Any:
        if len(self._known) >= _MAX_SITUATIONS:
            self._known = {}
        self._known[key] = value
        return value

    # Where a turn starts

    def _found(self, messages: Messages) -> list[object] | None:
        """For each message, which of the strings that the template seeks come before it, and where.

        Only other roles count, whose words might steer the prompt, as `/no_think` does.
        """
        if not self.template.sought:
            return None
        texts = [(i, t) for i, _, t in messages.fields if i not in messages.answers]
        all_text = "".join([text for _, text in texts])
        if not (present := [each for each in self.template.sought if each in all_text]):
            return None
        in_last = [frozenset[str]()] * (len(messages.list) + 1)
        for index, text in texts:
            in_last[index + 1] |= {each for each in present if each in text}
        return list(zip(in_last, accumulate(in_last, lambda a, b: a | b), strict=True))

    def _start(
        self, layout: Layout, index: int, place: Place, situation: object, request: Request
    ) -> int:
        start, text, shadow = layout.bounds[place.section], layout.text, layout.shadow
        lead = shadow[shadow.rfind(BLANK, 0, start) + 1 : start]  # since the last message's text
        known: tuple[str, int, frozenset[str]] | None = self._known.get(key := (situation, lead))
        if known:
            prompt, back, seen = known
            if prompt in seen and text.startswith(prompt, start - back):
                return start - back + len(prompt)
            if (shared := _shared(prompt, text, start - back)) in seen:
                return start - back + len(shared)
        prompt, back = self._fitting_prompt(layout, index, place, request)
        # A turn that shares another part of the prompt may have had another prompt, as "Round 2".
        shared = _shared(prompt, text, start - back)
        seen = known[2] if known and known[:2] == (prompt, back) else frozenset()
        self._remember(key, (prompt, back, seen | {shared}))
        return start - back + len(shared)

    def _fitting_prompt(
        self, layout: Layout, index: int, place: Place, request: Request
    ) -> tuple[str, int]:
        """The generation prompt for this turn, and how far before its section that starts."""
        earlier, start = layout.messages.list[:index], layout.bounds[place.section]
        try:
            prompt, back = self._prompt_after(layout, index, place.section, request)
        except ValueError:
            if any(message.get("role") == "user" for message in earlier):
                raise
            prompt, back = self._usual_prompt, 0  # Many templates refuse a prompt without a user.
        shared = _shared(prompt, layout.text, start - back)
        if len(_shared(self._usual_prompt, layout.text, start)) > max(len(shared) - back, 0):
            return self._usual_prompt, 0  # The turn has its header, though its own prompt hasn't.
        if shared.strip():
            return prompt, back
        header = "".join(_UNIT.findall(prompt.lstrip())[:1])
        # A turn needs no header if it goes on from another, or from the result of a tool.
        is_header = header and self._usual_prompt.lstrip().startswith(header)
        if is_header and not (earlier and earlier[-1].get("role") == ASSISTANT):
            raise NoMask(
                f"its `add_generation_prompt` writes {prompt[:60]!r}, but it starts an assistant's "
                f"turn with {layout.text[start : start + 60]!r}"
            )
        return prompt, 0

    @cached_property
    def _usual_prompt(self) -> str:
        probe, count = self._probe, len(self._probe.messages.list) - 1
        section = probe.places()[0][count].section
        prompt, back = self._prompt_after(probe, count, section, self._probing)
        return "" if back else prompt

    def _prompt_after(
        self, layout: Layout, count: int, section: int, request: Request
    ) -> tuple[str, int]:
        """The prompt's end after `count` messages, and how far before the section it starts."""
        prompt, start = (
            self.layout(layout.messages, request.with_prompt(True), count),
            layout.bounds[section],
        )
        if (own := prompt.last_pass(len(prompt.bounds) - 1)) is None:
            if not prompt.text.startswith(layout.text[:start]):
                raise NoMask("what it writes before its `for` loop depends on later messages")
            return prompt.text[start:], 0
        if (earlier := layout.last_pass(section)) is not None:
            # This compares the passes of the last message, since earlier ones may well differ.
            first, rest = layout.bounds[earlier], prompt.text[prompt.bounds[own] :]
            if rest.startswith(layout.text[first:start]):
                return rest[start - first :], 0
            # That pass may write a part of the next turn, such as its header or a space.
            lead = max(layout.shadow.rfind(BLANK, 0, start) + 1, first)
            shared = _shared(rest[lead - first :], layout.text, lead)
            is_header = lead - first + len(shared) == len(rest) or self._has_token(shared)
            if is_header and rest.startswith(layout.text[first:lead]):
                return rest[lead - first :], start - lead
        if after_loop := prompt.text[prompt.bounds[own + 1] :]:
            return after_loop, 0
        without = self.layout(layout.messages, request.with_prompt(False), count).text
        return prompt.text[len(_shared(without, prompt.text, 0)) :], 0

    def _has_token(self, text: str) -> bool:
        tokens = *self._tokens.special.texts, *self._tokens.added
        return any(token.strip() and token in text for token in tokens)

    # Where a turn ends

    def _end(self, layout: Layout, chat: Chat, after: int, stop: int) -> int | None:
        """The end of the token that stops a turn, whose fields end at `after`."""
        shadow, edges = layout.shadow, chat.edges
        if closer := self._closer:
            for token in self._tokens.eos, closer:
                if token and (at := shadow.find(token, after, stop)) >= 0:
                    return at + len(token)
            last = bisect_right(edges, stop, 0, len(edges) - 1) - 1 & ~1
            if last and edges[last - 1] >= after:
                return edges[last]
            return None
        following = bisect_left(edges, stop, 1, len(edges) - 1) | 1
        is_next = following < len(edges) - 1 and not layout.text[stop : edges[following]].strip()
        return edges[following + 1] if is_next else None

    def _stop_token(self, layout: Layout, index: int) -> str | None:
        """The special token that stops this turn."""
        place, chat = layout.places()[0][index], self._with_tokens(layout, [])
        end = self._end(layout, chat, place.end, layout.bounds[place.section + 1])
        if place.interrupted or end not in (ends := chat.edges[2::2]):
            return None
        return chat.tokens[ends.index(end)]

    def _end_of_calls(self, layout: Layout, index: int, place: Place, request: Request) -> int:
        """Where the model hands over to the tools: at the token that would end the conversation."""
        if (token := self._known.get("calls")) is None:
            short = self.layout(layout.messages, request.with_prompt(False), index + 1)
            token = self._remember("calls", self._stop_token(short, index))
        at = layout.shadow.rfind(token or "", layout.bounds[place.section], place.interrupted)
        if not token or at < 0:
            raise NoMask("it writes another message inside an assistant's pass of its `for` loop")
        return at + len(token)

    def _with_stop(self, chat: Chat, layout: Layout, place: Place, request: Request) -> Chat:
        """Add the token that the template would write if the conversation went on."""
        has_calls = bool(layout.messages.list[-1].get("tool_calls"))
        token = self._closer or self._known.get(("stop", has_calls))
        token = token or self._remember(("stop", has_calls), self._next_token(layout, request))
        if chat.text[layout.bounds[place.section + 1] :].strip():
            raise NoMask("it writes no stop token after the last turn, and goes on after its loop")
        end, size = len(chat.text), len(token)
        if token not in self._tokens.special.texts:
            return chat._replace(text=chat.text + token, edges=[*chat.edges[:-1], end + size])
        edges = [*chat.edges, end + size, end + size]
        return chat._replace(text=chat.text + token, tokens=[*chat.tokens, token], edges=edges)

    def _next_token(self, layout: Layout, request: Request) -> str:
        given = plain(layout.messages.list)
        calls = given[-1].get("tool_calls")
        following = {"role": "tool" if calls else "user", "content": "Hi"}
        with suppress(ValueError):
            longer = self.layout(Messages([*given, following]), request.with_prompt(False))
            if token := self._stop_token(longer, len(given) - 1):
                return token
        if self._tokens.eos is None:
            raise NoMask("it writes no stop token, and the tokenizer has no eos_token to add")
        return self._tokens.eos

    @cached_property
    def _closer(self) -> str | None:
        """The token that closes a plain turn, if there is one. It may be an added token."""
        given = plain(self._probe.messages.list)
        if closer := self._closer_in(self._probe, len(given) - 1):
            return closer
        longer = self.layout(Messages([*given, given[-2]]), self._probing)
        return self._closer_in(longer, len(given) - 1)  # Some close all turns but the last.

    def _closer_in(self, layout: Layout, index: int) -> str | None:
        place = layout.places()[0][index]
        closing = layout.shadow[place.end : layout.bounds[place.section + 1]]
        if special := self._tokens.special.split(closing)[1::2]:
            return special[-1]
        endings = (t for t in self._tokens.added if t.strip() and closing.rstrip().endswith(t))
        return max(endings, key=len, default=None)

    @cached_property
    def _probe(self) -> Layout:
        """A question and its answer, in a form that the template takes."""
        errors = []
        for system in [], [("system", "Help")]:
            for as_parts in False, True:
                messages = Messages([
                    {"role": role, "content": [{"type": "text", "text": s}] if as_parts else s}
                    for role, s in [*system, ("user", "Hi"), (ASSISTANT, "Hello")]
                ])  # fmt: skip
                try:
                    probe = self.layout(messages, self._probing)
                except LimitError:
                    raise
                except ValueError as error:
                    errors.append(str(error))
                    continue
                if all(probe.places()[1]):
                    return probe
        raise NoMask(errors[0] if errors else "it leaves out a plain question or answer")


def _shared(prompt: str, text: str, start: int) -> str:
    """As much of the prompt as the text has at `start`."""
    size = 0
    for unit in _UNIT.findall(prompt):
        if not text.startswith(unit, start + size):
            break
        size += len(unit)
    return prompt[:size]


def _weight(message: Message, index: int) -> bool:
    if message["weight"] not in (0, 1):
        raise ValueError(f"message {index} has the weight {message['weight']!r}: give 0 or 1")
    return bool(message["weight"])
