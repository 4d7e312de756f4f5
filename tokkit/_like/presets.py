# ruff: noqa  # BRIDGE
from tokkit._edit.presets import PRESET_SIZE as PRESET_SIZE  # noqa  # BRIDGE
from tokkit._edit.presets import PRESETS as PRESETS  # noqa  # BRIDGE
