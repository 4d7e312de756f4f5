"""The flags that give a tokenizer its settings, as `Tokenizer.with_settings` does."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tokkit import DataError, Tokenizer
from tokkit._cli import options
from tokkit._model.settings import SIDES, named_tokens

_ROLES = {
    "bos": "that begins a text",
    "eos": "that ends a text",
    "pad": "that fills a short row of a batch",
    "unk": "that stands for unknown text",
}
_KEYS = (*(f"{role}_token" for role in _ROLES), "add_bos_token", "add_eos_token")
_KEYS += ("model_max_length", "padding_side")


def add_settings(parser: ArgumentParser, default: str = "none") -> None:
    side = "right" if default == "none" else default
    add = parser.add_argument_group("settings for transformers").add_argument
    for role, meaning in _ROLES.items():
        add(
            f"--{role}-token",
            metavar="TOKEN",
            help=f"the special token {meaning}, which is added if it is missing "
            f"(default: {default})",
        )
    for role, place in ("bos", "before"), ("eos", "after"):
        add(
            f"--add-{role}-token",
            action=BooleanOptionalAction,
            help=f"whether the template puts the {role.upper()} token {place} each text",
        )
    add_chat_template(add, default)
    add(
        "--model-max-length",
        type=options.number,
        metavar="N",
        help=f"the most tokens that the model takes at once (default: {default})",
    )
    add(
        "--padding-side",
        choices=SIDES,
        help=f"the side on which short rows are padded (default: {side})",
    )


def add_chat_template(add: Callable[..., object], default: str) -> None:
    add(
        "--chat-template",
        metavar="FILE",
        help=f"a file that holds a chat template, in Jinja (default: {default})",
    )


def settings(args: Namespace) -> dict[str, Any]:
    """The settings that were given. A command without these flags has none."""
    given = {key: value for key in _KEYS if (value := getattr(args, key, None)) is not None}
    if path := getattr(args, "chat_template", None):
        args.outputs.reads([path])
        try:
            given["chat_template"] = Path(path).expanduser().read_text("utf-8-sig")
        except UnicodeDecodeError:
            raise DataError(f"the chat template {path} must be text in UTF-8") from None
    return given


def with_named_tokens(splitting: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """A token that a setting names is special in training too, so the vocabulary size counts it."""
    tokens = dict.fromkeys(splitting["special_tokens"])
    new = [token for token in named_tokens(given) if token not in tokens]
    return splitting | {"special_tokens": [*splitting["special_tokens"], *new]}


def applied(tokenizer: Tokenizer, given: dict[str, Any]) -> Tokenizer:
    return tokenizer.with_settings(**given) if given else tokenizer
