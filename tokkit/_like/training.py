# ruff: noqa  # BRIDGE
from tokkit._edit.presets import model_and_size as model_and_size  # noqa  # BRIDGE
