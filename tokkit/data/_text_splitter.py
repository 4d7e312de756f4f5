"""Divides a text into overlapping windows of tokens."""

from bisect import bisect_left, bisect_right

import numpy as np

from tokkit._encoding.encoding import Special, check_special
from tokkit._encoding.strings import BLOCK_FROM_WITH_STEPS
from tokkit._pretokenize.unicode import splits_surrogate_pair
from tokkit._runtime.arrays import Ids
from tokkit._runtime.atomic_files import StrPath
from tokkit._runtime.errors import check_integer
from tokkit._tokenizer import Tokenizer, as_tokenizer

_CHARACTERS_PER_TOKEN = 8  # This is more than most texts have.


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
        special: what a special token in the text becomes, as in `Tokenizer.encode`. By default it
            is ordinary text, so that a document can't forge one.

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
        special: Special = "text",
    ) -> None:
        self._size = check_integer("chunk_size", chunk_size, 1)
        self._overlap = check_integer("chunk_overlap", chunk_overlap, 0)
        if chunk_overlap >= chunk_size:
            raise ValueError(
                f"chunk_overlap ({chunk_overlap}) must be less than chunk_size ({chunk_size})"
            )
        self._special = check_special(special)
        self._tokenizer = as_tokenizer(tokenizer)
        if isinstance(self._special, frozenset):
            self._tokenizer._encoding(self._special)  # A wrong token is an error now, not later.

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
        if isinstance(text, str) and len(text) >= BLOCK_FROM_WITH_STEPS:
            ids, _ = self._tokenizer.encode_batch([text], special=self._special, max_workers=1)
        else:
            ids = np.array(self._tokenizer.encode(text, special=self._special), np.int32)
        return [ids[start : start + self._size].copy() for start in self._starts(len(ids))]

    def split_strings(self, text: str) -> list[str]:
        """Return the windows of a text as slices of that text.

        A slice holds whole characters, and encodes to at most `chunk_size` tokens, unless it is one
        character that has more. A slice that would have too many ends sooner than the window of
        `split_text` does, and the next one starts sooner, so no text is lost.

        Args:
            text: one document.

        Example:
            >>> tok = tokkit.bpe.train(iter(["a b"]), 256)  # one token for each byte
            >>> tokkit.data.TextSplitter(4, 0, tok).split_strings("cafés")  # é takes two tokens
            ['caf', 'és']
        """
        edges = [start for start, _ in self._tokenizer.spans(text, special=self._special)]
        edges.append(len(text))
        strings = []
        start = done = 0  # Each character before `done` is in some string already.
        while done < len(text):
            end = self._string_end(text, edges, start)
            if end <= done and start < done:  # The overlap leaves no room for anything new.
                start = min(edges[bisect_right(edges, start)], done)
                continue
            done = max(end, start + 1 + splits_surrogate_pair(text, start + 1))
            strings.append(text[start:done])
            repeated = edges[max(bisect_left(edges, done) - self._overlap, 0)]
            start = min(max(repeated, start), done)
        return strings

    def _string_end(self, text: str, edges: list[int], start: int) -> int:
        """Where the string from `start` on ends. `edges` are the starts of the text's tokens."""
        first = bisect_left(edges, start)
        end = edges[min(first + self._size, len(edges) - 1)]
        if end == start or edges[first] > start:
            # Many tokens can share their start, as in a letter with a long run of accents that is
            # normalized. The edges are no help there, so take more than is likely to fit.
            end = start + _CHARACTERS_PER_TOKEN * self._size
            end -= splits_surrogate_pair(text, end)
        # On its own, a slice may encode to more tokens than it has within the text.
        string = text[start:end]
        if self._tokenizer.count(string, special=self._special) > self._size:
            string = self._tokenizer.truncate(string, self._size, special=self._special)
        return start + len(string)

    def _starts(self, count: int) -> range:
        """Where the windows of `count` tokens start. Each must have a token that is new in it."""
        stop = max(count - self._overlap, min(count, 1))
        return range(0, stop, self._size - self._overlap)
