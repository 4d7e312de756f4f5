# ruff: noqa  # BRIDGE
from tokkit._model.building import MAX_ADDED_TOKEN_BYTES as MAX_ADDED_TOKEN_BYTES  # noqa  # BRIDGE
from tokkit._model.building import MAX_VOCAB_SIZE as MAX_VOCAB_SIZE  # noqa  # BRIDGE
from tokkit._model.building import check_added_whitespace as check_added_whitespace  # noqa  # BRIDGE
from tokkit._model.building import check_special_tokens as check_special_tokens  # noqa  # BRIDGE
from tokkit._model.building import check_vocab_size as check_vocab_size  # noqa  # BRIDGE
