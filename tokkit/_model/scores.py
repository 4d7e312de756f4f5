# ruff: noqa  # BRIDGE
from tokkit._model.algorithms import STEP as STEP  # noqa  # BRIDGE
from tokkit._model.algorithms import Scores as Scores  # noqa  # BRIDGE
from tokkit._model.algorithms import as_read_by_rust as as_read_by_rust  # noqa  # BRIDGE
from tokkit._model.algorithms import rounded as rounded  # noqa  # BRIDGE
