"""Cuts a text into overlapping windows of tokens."""

import numpy as np

from tokkit._encoding.encoding import SHORT_TEXT, SPECIAL_MODES
from tokkit._runtime.arrays import Ids
from tokkit._runtime.atomic_files import StrPath
from tokkit._runtime.errors import check_choice, check_integer
from tokkit._tokenizer import Tokenizer, as_tokenizer


class TextSplitter:
    """Windows of `chunk_size` tokens, each repeating the last `chunk_overlap` of the one before.

    The last window may be shorter, but never lies inside the one before. `tokenizer` is a
    `Tokenizer`, or what `Tokenizer.load` takes. `special` is as for `Tokenizer.encode`.
    """

    def __init__(
        self,
        chunk_size: int = 256,
        chunk_overlap: int = 64,
        tokenizer: Tokenizer | StrPath = "gpt2",
        *,
        special: str = "match",
    ) -> None:
        self._size = check_integer("chunk_size", chunk_size, 1)
        self._overlap = check_integer("chunk_overlap", chunk_overlap, 0)
        if chunk_overlap >= chunk_size:
            raise ValueError(
                f"chunk_overlap ({chunk_overlap}) must be less than chunk_size ({chunk_size})"
            )
        check_choice("special", special, SPECIAL_MODES)
        self._special = special
        self._tokenizer = as_tokenizer(tokenizer)

    @property
    def tokenizer(self) -> Tokenizer:
        return self._tokenizer

    def split_text(self, text: str) -> list[Ids]:
        """The windows, as int32 arrays of ids."""
        if isinstance(text, str) and len(text) >= SHORT_TEXT:
            ids, _ = self._tokenizer.encode_batch([text], special=self._special, max_workers=1)
        else:
            ids = np.array(self._tokenizer.encode(text, special=self._special), np.int32)
        return [ids[start : start + self._size].copy() for start in self._starts(len(ids))]

    def split_strings(self, text: str) -> list[str]:
        """The windows, as slices of `text`. A character that an edge would cut goes after it."""
        edges = [start for start, _ in self._tokenizer.spans(text, special=self._special)]
        count = len(edges)
        edges.append(len(text))
        windows = (
            text[edges[start] : edges[min(start + self._size, count)]]
            for start in self._starts(count)
        )
        return list(filter(None, windows))

    def _starts(self, count: int) -> range:
        stop = max(count - self._overlap, min(count, 1))
        return range(0, stop, self._size - self._overlap)
