# ruff: noqa  # BRIDGE
from tokkit._model.model import Accepted as Accepted  # noqa  # BRIDGE
from tokkit._model.model import unaccepted as unaccepted  # noqa  # BRIDGE
