# ruff: noqa  # BRIDGE
from tokkit._model.alphabet import token_arrays as token_arrays  # noqa  # BRIDGE
