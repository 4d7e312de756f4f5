# ruff: noqa  # BRIDGE
from tokkit._formats.transformers.classes import CLASSES as CLASSES  # noqa  # BRIDGE
