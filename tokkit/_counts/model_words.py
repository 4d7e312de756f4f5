# ruff: noqa  # BRIDGE
from tokkit._counts.counting import words_for as words_for  # noqa  # BRIDGE
