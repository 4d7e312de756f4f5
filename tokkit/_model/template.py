"""The template and settings: what goes around a text's ids, and what transformers is told."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]
IdOf = Callable[[str], int | None]  # from a token's name to its id, or to None if it has none


@dataclass(frozen=True)
class Template:
    """Nothing here changes the ids of a text itself. The dicts are never changed in place.

    `layout.py` reads the post-processor, and `settings.py` reads and changes the settings.
    """

    post_processor: Json | None = None  # as a tokenizer.json has it; it adds BOS and EOS
    # The settings that a file or the user gave, by their keys in tokenizer_config.json. A token is
    # written as its text, and None says that there is no value.
    settings: Json = field(default_factory=dict)
    # As a tokenizer.json has them. They are saved again, and never applied.
    truncation: Json | None = None
    padding: Json | None = None
    # The class in transformers that the model's files name. Saving keeps it if it still fits.
    tokenizer_class: str | None = field(default=None, compare=False)


# The fields, for the guards. None of them changes an id, so every format accepts them all.
TEMPLATE_FIELDS = ("post_processor", "settings", "truncation", "padding")
