"""Lets a package import each of its names on first use, so that importing it costs nothing.

lazy_loader takes names only from a package's own submodules, and `tokkit.bpe` needs some of
`_edit`.
"""

import sys
from collections.abc import Callable
from importlib import import_module


def import_on_first_use(
    package: str, homes: dict[str, str]
) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """Return the package's `__getattr__` and `__dir__`.

    `homes` gives the module that defines each name, relative to the package. A name that is a
    subpackage is its own home, as in `"bpe": ".bpe"`. Type checkers don't run this, so the package
    must also import the names under `if TYPE_CHECKING`.
    """
    namespace = vars(sys.modules[package])

    def get(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        home = import_module(homes[name], package)
        namespace[name] = home if homes[name] == f".{name}" else getattr(home, name)
        return namespace[name]

    def names() -> list[str]:
        return [*homes, *(name for name in namespace if name.startswith("__"))]

    return get, names
