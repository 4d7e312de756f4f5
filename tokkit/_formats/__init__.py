"""Models to and from files.

Each format is a module with `parse`, `render`, and an `ACCEPTED` list of what its files can hold.
`loading.py` recognises the formats by their content, and `saving.py` lists them by name.
"""

from tokkit._formats.loading import load
from tokkit._formats.saving import FORMATS, check_can_save, save

__all__ = ["FORMATS", "check_can_save", "load", "save"]
