# ruff: noqa  # BRIDGE
from tokkit._model.token_rules import taken_tokens as taken_tokens  # noqa  # BRIDGE
