# ruff: noqa  # BRIDGE
from tokkit._corpus.readers.tables import is_whole as is_whole  # noqa  # BRIDGE
