# ruff: noqa  # BRIDGE
from tokkit._corpus.parts import FileRange as FileRange  # noqa  # BRIDGE
from tokkit._corpus.parts import SmallFile as SmallFile  # noqa  # BRIDGE
from tokkit._corpus.parts import StreamLayout as StreamLayout  # noqa  # BRIDGE
