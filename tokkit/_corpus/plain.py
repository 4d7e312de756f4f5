# ruff: noqa  # BRIDGE
from tokkit._corpus.readers.text import PlainText as PlainText  # noqa  # BRIDGE
