"""tokenizer_config.json, which transformers needs beside a tokenizer.json."""

import logging
from typing import Any

import msgspec

from tokkit._formats.common import to_json
from tokkit._formats.huggingface.pipeline import Json
from tokkit._model import Model

logger = logging.getLogger("tokkit")

CONFIG_NAME = "tokenizer_config.json"


def render_config(model: Model, existing: bytes = b"{}") -> bytes:
    """The model's settings, and all those of an `existing` file that can't change an id."""
    added = [token.text for token in model.added_tokens]
    settings = model.template.settings(added)
    for key, value in msgspec.json.decode(existing, type=Json).items():
        # transformers would add a token that a setting names, if the tokenizer lacked it.
        if all(token in added for token in _tokens_named_by(key, value)):
            settings[key] = value
        else:
            logger.warning("%s: %s is left out, since the tokenizer lacks it", CONFIG_NAME, key)
    settings.pop("added_tokens_decoder", None)  # it only repeats the list in tokenizer.json
    return to_json(settings | {"tokenizer_class": "PreTrainedTokenizerFast"})


def _tokens_named_by(key: str, value: Any) -> list[Any]:
    if key.endswith("_token") and isinstance(value, str | dict):
        value = [value]
    elif not (key.endswith("special_tokens") and isinstance(value, list)):
        return []
    return [token.get("content") if isinstance(token, dict) else token for token in value]
