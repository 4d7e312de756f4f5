"""`TextSplitter`: divides a text into overlapping windows of ids, or into chunks of text."""

import numpy as np

from tokkit._encoding.encoding import Special, check_special
from tokkit._encoding.strings import BLOCK_FROM_WITH_STEPS
from tokkit._runtime.arrays import Ids
from tokkit._runtime.atomic_files import StrPath
from tokkit._runtime.errors import check_integer
from tokkit._tokenizer import Tokenizer, as_tokenizer
from tokkit.data._chunking import ChunkFinder


class TextSplitter:
    """Divides a text into overlapping parts of a limited number of tokens.

    `split_text` gives windows of ids, for training a model. `split_spans` and `split_strings` give
    chunks of the text that end at natural boundaries, for a search index.

    Args:
        chunk_size: the most tokens in a window or a chunk. For a chunk, this includes the tokens
            that the model's template adds, such as `[CLS]` and `[SEP]`.
        chunk_overlap: how many tokens a window repeats from the one before it, and the most that a
            chunk does. It must be less than `chunk_size`.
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

        The last window may be shorter than the others, but is never entirely contained in the
        window before it. No template is added.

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

    def split_spans(self, text: str) -> list[tuple[int, int]]:
        """Divide a text into chunks, and return the start and the end of each, in characters.

        A chunk ends at the strongest boundary that leaves it about half full or more: a paragraph,
        a line, a sentence, a word, or else a character. It fits `chunk_size` when it is encoded
        with the model's template, unless it is one character that has too many tokens. No chunk
        starts or ends with whitespace, and only whitespace lies outside all chunks.

        Args:
            text: one document.

        Example:
            >>> tok = tokkit.bpe.train(iter(["a b"]), 256)  # one token for each byte
            >>> tokkit.data.TextSplitter(16, 0, tok).split_spans("Otters swim. They eat fish.")
            [(0, 12), (13, 27)]
        """
        if not isinstance(text, str):
            raise TypeError(f"text must be str, not {type(text).__name__}")
        added = self._tokenizer.count("", add_special_tokens=True)
        if added >= self._size:
            raise ValueError(f"chunk_size must be more than the {added} tokens of the template")
        encoding = self._tokenizer._encoding(self._special)
        return list(ChunkFinder(encoding, text, self._size - added, self._overlap).spans())

    def split_strings(self, text: str) -> list[str]:
        """Return the chunks of `split_spans` as slices of the text.

        Args:
            text: one document.

        Example:
            >>> tok = tokkit.bpe.train(iter(["a b"]), 256)  # one token for each byte
            >>> tokkit.data.TextSplitter(16, 5, tok).split_strings("Otters swim. They eat fish.")
            ['Otters swim.', 'swim. They eat', 'eat fish.']
        """
        return [text[start:end] for start, end in self.split_spans(text)]

    def _starts(self, count: int) -> range:
        """Where the windows of `count` tokens start. Each must have a token that is new in it."""
        stop = max(count - self._overlap, min(count, 1))
        return range(0, stop, self._size - self._overlap)
