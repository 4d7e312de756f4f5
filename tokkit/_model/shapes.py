# ruff: noqa  # BRIDGE
from tokkit._model.token_rules import MAX_TOKEN_LENGTH as MAX_TOKEN_LENGTH  # noqa  # BRIDGE
from tokkit._model.token_rules import SHAPES as SHAPES  # noqa  # BRIDGE
from tokkit._model.token_rules import Shapes as Shapes  # noqa  # BRIDGE
from tokkit._model.token_rules import TokenRules as TokenRules  # noqa  # BRIDGE
from tokkit._model.token_rules import admits as admits  # noqa  # BRIDGE
