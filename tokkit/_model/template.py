"""The template and settings: what other libraries put around a text's ids."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

_END_OF_TEXT = "<|endoftext|>"


@dataclass(frozen=True)
class Template:
    """tokkit's own encoding never applies the template. It keeps it in order to save it again."""

    # As a tokenizer.json has it. It is what adds BOS and EOS there.
    post_processor: dict[str, Any] | None = None

    @property
    def holds_ids(self) -> bool:
        """Whether the template would be wrong once special tokens have other ids."""
        return bool(self.post_processor and self.post_processor.get("type") != "ByteLevel")

    def settings(self, added_tokens: Collection[str]) -> dict[str, Any]:
        """The settings for transformers, by their keys in tokenizer_config.json."""
        settings: dict[str, Any] = {"clean_up_tokenization_spaces": False}
        if _END_OF_TEXT in added_tokens:
            settings["eos_token"] = _END_OF_TEXT
        return settings
