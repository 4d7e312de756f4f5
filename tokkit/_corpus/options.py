"""How a corpus is read. Each option is checked here, and documented on `Corpus`."""

import codecs
from collections.abc import Callable, Collection, Sequence, Set
from dataclasses import dataclass
from numbers import Real
from typing import Literal

from tokkit._corpus.chats import layout_among
from tokkit._model.building import MAX_ADDED_TOKEN_BYTES
from tokkit._runtime.errors import DataError, check_choice, check_integer
from tokkit._runtime.forks import cached_property

FORMAT_NAMES = (
    "auto",
    "text",
    "jsonl",
    "json",
    "csv",
    "tsv",
    "plain-tsv",
    "parquet",
    "arrow",
    "wet",
)
ERRORS = ("strict", "ignore", "replace")
SPLITS = ("auto", "train", "validation", "test", "all")


class _Unnamed(str):
    """Tells the default key from the same key that the user has named."""


DEFAULT_KEY = _Unnamed("text")


@dataclass(frozen=True)
class ReadOptions:
    """The names and defaults of these fields go into the fingerprint of shards, so keep them."""

    text_key: str | Sequence[str] = DEFAULT_KEY
    separator: str | None = None
    skip_first: int = 0
    clean: Callable[[str], str | None] | None = None
    encoding: str = "utf-8"
    errors: str = "strict"
    on_bad: str = "raise"
    fraction: float = 1.0
    seed: int = 0
    format: str = "auto"
    split: str = "auto"
    # Which texts are no documents. The user's own strings may be just whitespace, and a caller that
    # needs one result for each text drops none.
    drops: Literal["blank", "empty", "none"] = "blank"
    group_by: str | None = None  # a field that is read beside the text, as each record's label
    # What a record that holds a chat gives: a document for each message, the whole conversation
    # (and then any other record is bad), or an error.
    chats: Literal["contents", "whole", "refused"] = "contents"

    def __post_init__(self) -> None:
        if not isinstance(keys := self.text_key, str):
            if not (isinstance(keys, list | tuple) and keys and all(type(k) is str for k in keys)):
                raise TypeError(f"text_key must be a string or a list of strings, not {keys!r}")
            object.__setattr__(self, "text_key", keys[0] if len(keys) == 1 else tuple(keys))
        if self.separator is not None:
            if not isinstance(self.separator, str):
                raise TypeError(f"separator must be a string, not {self.separator!r}")
            if not 0 < len(self.separator.encode()) <= MAX_ADDED_TOKEN_BYTES:
                raise ValueError(f"separator must be 1 to {MAX_ADDED_TOKEN_BYTES:,} bytes long")
        if self.clean is not None and not callable(self.clean):
            raise TypeError(f"clean must be a function from str to str, not {self.clean!r}")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise ValueError(f"encoding={self.encoding!r} is not a text encoding") from None
        if not isinstance(self.fraction, Real) or not 0 < self.fraction <= 1:
            raise ValueError(f"fraction must be above 0 and at most 1, not {self.fraction!r}")
        check_integer("skip_first", self.skip_first, 0)
        check_integer("seed", self.seed, 0)
        check_choice("errors", self.errors, ERRORS)
        check_choice("on_bad", self.on_bad, ("raise", "skip"))
        check_choice("format", self.format, FORMAT_NAMES)
        check_choice("split", self.split, SPLITS)

    @property
    def keys(self) -> tuple[str, ...]:
        return (str(self.text_key),) if isinstance(self.text_key, str) else tuple(self.text_key)

    @property
    def columns(self) -> tuple[str, ...]:
        """The keys of all that is read from a record: its label, if any, and then its text."""
        return self.keys if self.group_by is None else (self.group_by, *self.keys)

    def chat_keys(self, names: Collection[object]) -> tuple[str, ...] | None:
        """The fields that hold the chat, if a record with these fields is to give one."""
        if self.names_key:
            return self.keys if self.chats == "whole" else None
        if self.chats != "whole" and any(str(name).strip().lower() == "text" for name in names):
            return None
        return layout_among(names)

    @property
    def names_key(self) -> bool:
        return not isinstance(self.text_key, _Unnamed)

    @cached_property
    def transcodes(self) -> bool:
        """Whether the stored bytes must be decoded and written as UTF-8 before they are divided."""
        is_utf8 = codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")
        return not is_utf8 or self.errors != "strict"


def check_effect(options: ReadOptions, found: Set[str], source: str) -> None:
    """Refuse an option that applies to none of the formats that were `found`."""
    if options.separator and "text" not in found:
        raise DataError(
            f"separator would have no effect, because {source} has no plain text: each record is "
            'one document. Leave it out, or read the files whole with format="text"'
        )
    if options.names_key and not found - {"text", "wet"}:
        raise DataError(
            f"text_key would have no effect, because {source} has no records with the field "
            f"{options.keys[0]!r}. Leave it out, or name the files' format with "
            "Corpus(format=...) or --input-format"
        )
