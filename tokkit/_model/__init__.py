from tokkit._model.model import *  # noqa: F403
