"""Models to and from files.

Each format is a module with `parse`, `render`, and an `ACCEPTED` list of what its files can hold.
`loading.py` recognises the formats by their content, and `saving.py` lists them by name.
"""

from typing import TYPE_CHECKING

from tokkit._runtime import lazy as _lazy

if TYPE_CHECKING:
    from tokkit._formats.loading import load
    from tokkit._formats.saving import FORMATS, check_can_save, format_for, save
else:
    __getattr__, __dir__ = _lazy.import_on_first_use(
        __name__,
        {
            "FORMATS": ".saving",
            "check_can_save": ".saving",
            "format_for": ".saving",
            "load": ".loading",
            "save": ".saving",
        },
    )

__all__ = ["FORMATS", "check_can_save", "format_for", "load", "save"]
