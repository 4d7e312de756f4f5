# ruff: noqa  # BRIDGE
from tokkit._corpus.discovery import find_files as find_files  # noqa  # BRIDGE
