"""Chooses a tokenizer's template, and gives it the variables that transformers would."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from tokkit._chat.messages import Messages, plain
from tokkit._chat.pieces import Literal
from tokkit._chat.templates import ChatTemplate, compiled
from tokkit._chat.turns import Chat, Request, Tokens, TurnFinder
from tokkit._model import Model
from tokkit._model.settings import EXTRA_TOKENS, is_token_key, settings_of
from tokkit._pretokenize.literals import Literals

_FINDERS_KEPT = 32
# These are options of `apply_chat_template`, and would silently do nothing as variables.
_NOT_VARIABLES = {"continue_final_message", "max_length", "padding", "return_dict", "truncation"}
_NOT_VARIABLES |= {"messages", "return_assistant_tokens_mask", "return_tensors", "tokenize"}


class Templates:
    """A tokenizer's templates, and what has been learned of each. Threads may share this."""

    def __init__(self, model: Model) -> None:
        settings = settings_of(model)
        self._sources = settings.get("chat_template")
        named = {key: value for key, value in settings.items() if is_token_key(key)}
        named |= settings.get(EXTRA_TOKENS) or {}
        self.variables: dict[str, Any] = {"documents": None}
        self.variables |= {k: Literal(text) for k, text in named.items() if isinstance(text, str)}
        added = [token for token in model.added_tokens if token.reachable]
        special = [token.text for token in added if token.special]
        others = tuple(token.text for token in added if not token.special)
        eos = named.get("eos_token")
        self._tokens = Tokens(Literals(special), others, eos if eos in special else None)
        self._finders: dict[object, TurnFinder] = {}

    def choose(self, name: str | None, has_tools: bool) -> ChatTemplate:
        """`name` is a template's name or its text, as in transformers."""
        known = self._sources if isinstance(self._sources, dict) else {}
        if name is None and known:
            name = "tool_use" if has_tools and "tool_use" in known else "default"
            if name not in known:
                raise ValueError(f"choose a template with chat_template=, among {sorted(known)}")
        if name is not None and name not in known and "{" not in name:
            raise ValueError(f"chat_template={name!r} is neither a template, nor the name of one")
        if (source := self._sources if name is None else known.get(name, name)) is None:
            raise ValueError(
                "the tokenizer has no chat template. Load that of a chat model, or give it one "
                "with tok.with_settings(chat_template=...) or --chat-template"
            )
        return compiled(source)

    def finder(self, template: ChatTemplate, request: Request, variables: object) -> TurnFinder:
        if (finder := self._finders.get((template, variables))) is None:
            finder = TurnFinder(template, self._tokens, request)
            newest = list(self._finders.items())[1 - _FINDERS_KEPT :]
            self._finders = dict([*newest, ((template, variables), finder)])
        return finder


class Renderer:
    """Renders one conversation after another, with the same variables."""

    def __init__(
        self, templates: Templates, variables: dict[str, Any], now: datetime | None
    ) -> None:
        if wrong := variables.keys() & _NOT_VARIABLES:
            raise TypeError(f"{min(wrong)} is not a variable for the template: leave it out")
        self._templates, self._now, variables = templates, now, dict(variables)
        self._name = variables.pop("chat_template", None)
        self._tools = _checked_tools(variables.pop("tools", None))
        own = {key: _trusted(key, plain(value)) for key, value in variables.items()}
        self._variables = templates.variables | {"add_generation_prompt": False} | own
        own.pop("add_generation_prompt", None)
        self._key = repr(sorted(own.items())), now
        self._usual: tuple[TurnFinder, Request] | None = None

    def prepared(self, tools: Sequence[Any] | None = None) -> tuple[TurnFinder, Request]:
        """`tools` are the conversation's own, if it has any."""
        if tools is None and self._usual:
            return self._usual
        own = self._tools if tools is None else _checked_tools(tools)
        request = Request(self._variables | {"tools": own}, self._now)
        template = self._templates.choose(self._name, own is not None)
        result = (
            self._templates.finder(template, request, (self._key, own is None, bool(own))),
            request,
        )
        self._usual = result if tools is None else self._usual
        return result

    def text(self, messages: Sequence[Any]) -> str:
        finder, request = self.prepared()
        return finder.template.run(request.variables | {"messages": Messages(messages).list}, {})[0]

    def chat(self, messages: Sequence[Any], tools: Sequence[Any] | None = None) -> Chat:
        finder, request = self.prepared(tools)
        chat = finder.chat(messages, request)
        if not chat.turns and not request.variables["add_generation_prompt"]:
            raise ValueError(
                "the conversation has nothing to learn, since it has no message with the role "
                "'assistant' and a weight above 0. For a prompt, give add_generation_prompt=True"
            )
        return chat

    def chats(self, conversations: Iterable[Any]) -> Iterator[Chat]:
        """Each conversation is a list of messages, or a dict with `messages` and `tools`."""
        if isinstance(conversations, str | Mapping):
            raise TypeError("encode_chats takes many conversations: put a single one in a list")
        self.prepared()
        for n, each in enumerate(conversations):
            try:
                if type(each) is list or not isinstance(each, Mapping):
                    yield self.chat(each)
                elif "messages" in each:
                    yield self.chat(each["messages"], each.get("tools"))
                else:
                    raise TypeError("it has no key 'messages'. For a single one, use encode_chat")
            except (ValueError, TypeError) as error:
                kind = TypeError if isinstance(error, TypeError) else ValueError
                raise kind(f"conversation {n} (counting from 0): {error}") from error


def _checked_tools(tools: Any) -> list[Any] | None:
    if tools is None:
        return None
    copied = plain(tools)
    if not isinstance(copied, list | tuple) or not all(isinstance(tool, dict) for tool in copied):
        raise TypeError(
            "tools must be a list of JSON schemas, as dicts. For a function, "
            "transformers.utils.get_json_schema makes one"
        )
    return list(copied)


def _trusted(key: str, value: Any) -> Any:
    """A variable may be a token, or a word from which the template makes one."""
    is_own = isinstance(value, str) and (is_token_key(key) or re.fullmatch(r"\w+", value))
    return Literal(value) if is_own else value
