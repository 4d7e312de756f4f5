"""Models to and from files.

Each format is one module or package: `gguf`, `gpt2`, `huggingface`, `pairs`, `sentencepiece`,
`tekken`, `tiktoken`, `tokengeex` and `wordpiece`. It has `parse`, and if tokkit writes the format,
also `render` and an `ACCEPTED` list of what its files can hold. `pairs.py` is the shortest example.

The rest serves them all:

- `loading.py` finds and reads a tokenizer, and `hub.py` downloads one. `objects.py` reads one
  from another library's object.
- `saving.py` writes one, and `folders.py` decides what becomes of the other files in its folder.
- `transformers/` has the side files that transformers keeps beside a vocabulary.
- `shared/` has what the formats are written with, and `dialects/` translates their regexes.

To add a format, write its module, and register it in three places:

1. In `file_names.py`, add its file to `MAIN_FILES`, so that it is found in a folder.
2. In `loading.py`, have `_parse` or `_parse_json` recognize its content.
3. In `saving.py`, add it to `FORMATS`, and to `_BY_SUFFIX` if it has a suffix of its own.

Then give `fuzz/loaders.py` a file of the format to damage.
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
