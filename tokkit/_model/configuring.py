# ruff: noqa  # BRIDGE
from tokkit._model.building import with_tokens as with_tokens  # noqa  # BRIDGE
