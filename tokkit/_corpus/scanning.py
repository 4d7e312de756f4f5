# ruff: noqa  # BRIDGE
from tokkit._corpus.scheduling import scan as scan  # noqa  # BRIDGE
