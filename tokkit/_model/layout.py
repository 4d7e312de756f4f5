# ruff: noqa  # BRIDGE
from tokkit._model.template import Layout as Layout  # noqa  # BRIDGE
from tokkit._model.template import Slot as Slot  # noqa  # BRIDGE
from tokkit._model.template import around as around  # noqa  # BRIDGE
from tokkit._model.template import layout_of as layout_of  # noqa  # BRIDGE
from tokkit._model.template import processor_for as processor_for  # noqa  # BRIDGE
