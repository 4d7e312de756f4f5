# ruff: noqa  # BRIDGE
from tokkit._counts.words import NO_TOKEN as NO_TOKEN  # noqa  # BRIDGE
from tokkit._counts.words import _BATCH_BYTES as _BATCH_BYTES  # noqa  # BRIDGE
from tokkit._counts.words import count_symbols as count_symbols  # noqa  # BRIDGE
from tokkit._counts.words import cut_around as cut_around  # noqa  # BRIDGE
from tokkit._counts.words import symbol_ids as symbol_ids  # noqa  # BRIDGE
