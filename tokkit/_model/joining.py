# ruff: noqa  # BRIDGE
from tokkit._model.pipeline import JOINING_FIELDS as JOINING_FIELDS  # noqa  # BRIDGE
from tokkit._model.pipeline import JoinAtSuffix as JoinAtSuffix  # noqa  # BRIDGE
from tokkit._model.pipeline import JoinBytes as JoinBytes  # noqa  # BRIDGE
from tokkit._model.pipeline import JoinLikeSentencePiece as JoinLikeSentencePiece  # noqa  # BRIDGE
from tokkit._model.pipeline import JoinPieces as JoinPieces  # noqa  # BRIDGE
from tokkit._model.pipeline import JoinWords as JoinWords  # noqa  # BRIDGE
