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
from tokkit._chat.messages import ASSISTANT, Kind, Messages, leaves, plain
from tokkit._chat.pieces import Literal
from tokkit._chat.sandbox import LimitError
from tokkit._chat.templates import ChatTemplate
from tokkit._corpus.chats import Message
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
        # For each situation: its prompt, how far before the section that starts, and the parts of
        # it that turns have shared.
        self._prompts: dict[object, tuple[str, int, frozenset[str]]] = {}
        self._sought: tuple[str, ...] = ()  # what the template has looked for in the messages
        self._stops: dict[str, str | None] = {}  # the stop token, by the kind of turn
        self._shows_words_before_calls: bool | None = None

    def layout(self, messages: Messages, request: Request, count: int | None = None) -> Layout:
        """Render the messages, or only the first `count` of them."""
        shown = messages.list if count is None else messages.list[:count]
        variables = request.variables | {"messages": shown}
        return Layout(self.template.run(variables, messages.marks, request.now), messages)

    def chat(self, given: Sequence[Any], request: Request) -> Chat:
        messages = Messages(given, self.template.strings)
        layout = self.layout(messages, request)
        if layout.mixed or messages.are_varied:
            self._check_tokens(layout)
        places, kept = layout.places()
        is_shown = partial(self._is_shown_when_last, messages, request)
        chat = self._with_tokens(
            layout, dropped_reasoning(layout, kept, self.template.tags, is_shown)
        )
        shown, bounds, turns = messages.list, layout.bounds, chat.turns
        opening = self._opening(messages)
        for index in messages.answers:
            if (place := places.get(index)) is None:
                raise ValueError(f"the chat template leaves out message {index}, which is empty")
            if "weight" in shown[index] and not _weight(shown[index], index):
                continue
            start = self._start(layout, index, place, opening, request)
            stop = bounds[place.section + 1]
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
        """Raise an error now, if the template is unfit for training with this tokenizer."""
        chat = self.chat(plain(self._probe.messages.list), self._probing)
        place = self._probe.places()[0][len(self._probe.messages.list) - 1]
        closing = chat.text[place.end : self._probe.bounds[place.section + 1]]
        if not self._closer and (tag := re.search(r"<[^<>\s]+>", closing)):
            raise ValueError(
                f"the chat template ends a turn with {tag[0]!r}, which is no token of this "
                "tokenizer. Use the model's own template, or add that token with with_tokens"
            )

    def _check_tokens(self, layout: Layout) -> None:
        """Refuse a special token that may be the template's own, but that would become text."""
        special = self._tokens.special
        for piece in layout.mixed:
            if special.pattern.search(piece):
                raise NoMask(f"`{piece._construct}` mixes its special tokens with a message's text")
        for role, _, start in layout.found:
            if layout.messages.fields[role._number][1] is Kind.ROLE and role.isidentifier():
                first = max(start - special.longest, 0)
                near = special.occurrences(layout.text[first : start + len(role) + special.longest])
                if any(a < start - first and b > start - first + len(role) for a, b in near):
                    raise ValueError(
                        f"the chat template would make a special token of the role {role!r}. If "
                        f"that "
                        f"is meant, name the role in the template, as in "
                        f"{{% set role = {role!r} %}}"
                    )

    def _with_tokens(self, layout: Layout, without_reasoning: list[int]) -> Chat:
        parts = self._tokens.special.split(layout.shadow)
        edges = [0, *accumulate(map(len, parts))]
        return Chat(layout.text, parts[1::2], edges, [], without_reasoning)

    def _is_shown_when_last(self, messages: Messages, request: Request, field: int) -> bool:
        """Whether the words before a call are in the text, if the conversation ends there."""
        if self._shows_words_before_calls is None:
            short = self.layout(messages, request, messages.fields[field][0] + 1)
            self._shows_words_before_calls = short.places()[1][field] > 0
        return self._shows_words_before_calls

    # Where a turn starts

    def _opening(self, messages: Messages) -> object:
        """What a conversation's prompts may depend on, or None if they must each be rendered.

        A message may steer the prompt, as `/no_think` does. For a system message that is usual,
        so its text is part of the result.
        """
        first = messages.list[0]
        if not (sought := self._sought):
            return first.get("role"), ""
        is_system = first.get("role") == "system"
        texts = [
            text for i, _, text in messages.fields if i >= is_system and i not in messages.answers
        ]
        if any(map("".join(texts).lower().__contains__, sought)):
            return None
        system = "".join([text for i, _, text in messages.fields if not i]) if is_system else ""
        return first.get("role"), system if any(map(system.lower().__contains__, sought)) else ""

    def _start(
        self, layout: Layout, index: int, place: Place, opening: object, request: Request
    ) -> int:
        start, text, shadow = layout.bounds[place.section], layout.text, layout.shadow
        lead = shadow[shadow.rfind(BLANK, 0, start) + 1 : start]  # since the last message's text
        before = layout.messages.list[index - 1] if index else {}
        situation = index <= 2, before.get("role"), tuple(before), lead
        if known := self._prompts.get((opening, situation)):
            prompt, back, seen = known
            if prompt in seen and text.startswith(prompt, start - back):
                return start - back + len(prompt)
            if (shared := _shared(prompt, text, start - back)) in seen:
                return start - back + len(shared)
        prompt, back = self._fitting_prompt(layout, index, place, request)
        # A turn that shares another part of the prompt may have had another prompt, as "Round 2".
        shared = _shared(prompt, text, start - back)
        seen = known[2] if known and known[:2] == (prompt, back) else frozenset()
        # Rendering the prompt may have shown that the template seeks more.
        if opening is not None and opening == self._opening(layout.messages):
            if len(self._prompts) >= _MAX_SITUATIONS:
                self._prompts = {}
            self._prompts[opening, situation] = prompt, back, seen | {shared}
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
        if not prompt and "add_generation_prompt" not in self.template.names:
            # Its header is not to be learned either, since the user will have to supply it.
            header = probe.shadow[probe.bounds[section] :].partition(BLANK)[0]
            return header if header.strip() else ""
        return "" if back else prompt

    def _prompt_after(
        self, layout: Layout, count: int, section: int, request: Request
    ) -> tuple[str, int]:
        """The prompt's end after `count` messages, and how far before the section it starts."""
        prompt, start = (
            self.layout(layout.messages, request.with_prompt(True), count),
            layout.bounds[section],
        )
        sought = (
            each for given in prompt.sought for each in leaves(given) if type(each) is Literal
        )
        self._sought = tuple({*self._sought, *(each.lower() for each in sought if each.strip())})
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
            # In `edges`, a token's start has an odd index, and its end the next even one.
            last = (bisect_right(edges, stop, 0, len(edges) - 1) - 1) // 2 * 2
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
        if (token := self._stops.get("interrupted")) is None:
            short = self.layout(layout.messages, request.with_prompt(False), index + 1)
            token = self._stops["interrupted"] = self._stop_token(short, index)
        at = layout.shadow.rfind(token or "", layout.bounds[place.section], place.interrupted)
        if not token or at < 0:
            raise NoMask("it writes another message inside an assistant's pass of its `for` loop")
        return at + len(token)

    def _with_stop(self, chat: Chat, layout: Layout, place: Place, request: Request) -> Chat:
        """Add the token that the template would write if the conversation went on."""
        kind = "calls" if layout.messages.list[-1].get("tool_calls") else "words"
        if (token := self._closer or self._stops.get(kind)) is None:
            token = self._stops[kind] = self._next_token(layout, request)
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
