# ruff: noqa  # BRIDGE
from tokkit._formats.huggingface.steps import parse_normalizer as parse  # noqa  # BRIDGE
