"""Divides a text into overlapping windows of tokens."""

import numpy as np

from tokkit._encoding.encoding import SHORT_TEXT, SPECIAL_MODES
from tokkit._runtime.arrays import Ids
from tokkit._runtime.atomic_files import StrPath
from tokkit._runtime.errors import check_choice, check_integer
from tokkit._tokenizer import Tokenizer, as_tokenizer


class TextSplitter:
    """Encodes a text, and divides its tokens into overlapping windows.

    The last window may be shorter than the others, but is never entirely contained in the window
    before it.

    Args:
        chunk_size: the number of tokens in a window.
        chunk_overlap: how many tokens a window repeats from the window before it. It must be less
            than `chunk_size`.
        tokenizer: a `Tokenizer`, or a path or name for `Tokenizer.load`. The default is downloaded
            from the Hugging Face Hub.
        special: what a special token in the text becomes, as in `Tokenizer.encode`.

    Example:
        >>> tok = tokkit.bpe.train(iter(["a b"]), 256)  # one token for each byte
        >>> splitter = tokkit.data.TextSplitter(chunk_size=4, chunk_overlap=1, tokenizer=tok)
        >>> splitter.split_strings("abcdefgh")
        ['abcd', 'defg', 'gh']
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
        """The `Tokenizer` that encodes the text, already loaded if you gave a path or a name.

        Example:
            >>> tokkit.bpe.train(iter(["a b"]), 256).save("tokenizer.json")
            >>> tokkit.data.TextSplitter(tokenizer="tokenizer.json").tokenizer.vocab_size
            256
        """
        return self._tokenizer

    def split_text(self, text: str) -> list[Ids]:
        """Encode a text, and return its windows as int32 arrays of ids.

        Args:
            text: one document. An empty one has no windows.

        Example:
            >>> tok = tokkit.bpe.train(iter(["a b"]), 256)  # one token for each byte
            >>> windows = tokkit.data.TextSplitter(3, 1, tok).split_text("abcde")
            >>> [window.tolist() for window in windows]
            [[97, 98, 99], [99, 100, 101]]
        """
        if isinstance(text, str) and len(text) >= SHORT_TEXT:
            ids, _ = self._tokenizer.encode_batch([text], special=self._special, max_workers=1)
        else:
            ids = np.array(self._tokenizer.encode(text, special=self._special), np.int32)
        return [ids[start : start + self._size].copy() for start in self._starts(len(ids))]

    def split_strings(self, text: str) -> list[str]:
        """Return the windows of a text as slices of that text.

        A slice holds whole characters. If the edge of a window falls inside a character, that
        character counts as coming after the edge. A window that is then empty is left out.

        Args:
            text: one document.

        Example:
            >>> tok = tokkit.bpe.train(iter(["a b"]), 256)  # one token for each byte
            >>> tokkit.data.TextSplitter(4, 0, tok).split_strings("cafés")  # é takes two tokens
            ['caf', 'és']
        """
        edges = [start for start, _ in self._tokenizer.spans(text, special=self._special)]
        count = len(edges)
        edges.append(len(text))
        windows = (
            text[edges[start] : edges[min(start + self._size, count)]]
            for start in self._starts(count)
        )
        return list(filter(None, windows))

    def _starts(self, count: int) -> range:
        """Where the windows of `count` tokens start. Each must have a token that is new in it."""
        stop = max(count - self._overlap, min(count, 1))
        return range(0, stop, self._size - self._overlap)
