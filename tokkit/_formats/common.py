# ruff: noqa  # BRIDGE
from tokkit._formats.shared.vocabularies import BYTE_NAMES as BYTE_NAMES  # noqa  # BRIDGE
from tokkit._formats.shared.vocabularies import vocab_of as vocab_of  # noqa  # BRIDGE
