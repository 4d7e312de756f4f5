"""`Shards`, which reads the documents of a folder one by one."""

import operator
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import overload

import numpy as np

from tokkit._runtime.arrays import Flags, Indices
from tokkit._runtime.atomic_files import StrPath
from tokkit._runtime.errors import DataError
from tokkit._runtime.forks import cached_property
from tokkit.data import _manifest
from tokkit.data._folder import Folder
from tokkit.data._load.stream import Stream

_EDGES_AT_ONCE = 1 << 16


@Sequence.register
class Shards:
    """The documents in a folder of shards, as a sequence.

    Each document is an int64 array of ids, with its begin and end tokens. Only the documents that
    you ask for are read.

    Args:
        folder: the folder or fsspec URL that `write_shards` or `write_chats` wrote.
        split: `"train"` or `"val"`.

    Raises:
        DataError: if the manifest or a shard is missing or damaged.

    Example:
        >>> tok = tokkit.bpe.train(iter(["a b"]), 257, special_tokens=["<|endoftext|>"])
        >>> _ = tokkit.data.write_shards(iter(["One.", "Two."]), tok, "shards")
        >>> shards = tokkit.data.Shards("shards")
        >>> len(shards), tok.decode(shards[1])
        (2, 'Two.<|endoftext|>')
    """

    def __init__(self, folder: StrPath, split: str = "train") -> None:
        self._split = split
        self._stream = Stream(Folder.at(folder), split, with_documents=True)

    @cached_property
    def token_bytes(self) -> Indices:
        """How many bytes of text each id stands for, which is 0 for a special token.

        For a byte-level tokenizer without normalizers, these add up to the bytes of the text. With
        others they needn't, so take `text_bytes` for bits per byte.

        Example:
            >>> tok = tokkit.bpe.train(iter(["a b"]), 258, special_tokens=["<|endoftext|>"])
            >>> _ = tokkit.data.write_shards(iter(["a b"]), tok, "shards")
            >>> shards = tokkit.data.Shards("shards")
            >>> shards.token_bytes[shards[0]].tolist()
            [1, 2, 0]
        """
        stored = _manifest.read_tokens(self._stream.folder, self._stream.manifest)
        lengths = np.fromiter(map(len, stored.tokens), np.int64, len(stored.tokens))
        lengths[stored.special] = 0
        return lengths

    @property
    def text_bytes(self) -> int:
        """How many bytes of UTF-8 the split's documents had, without their special tokens.

        To get a model's bits per byte, add up its loss over the whole split, and divide that by
        ln 2 and by this number.

        Raises:
            DataError: if the shards are of version 1 or 2, which didn't record it.

        Example:
            >>> tok = tokkit.bpe.train(iter(["a b"]), 258, special_tokens=["<|endoftext|>"])
            >>> _ = tokkit.data.write_shards(iter(["a b", "é"]), tok, "shards")
            >>> tokkit.data.Shards("shards").text_bytes
            5
        """
        if self._stream.holds_chats:
            raise DataError("text_bytes is for plain text, and not for chats")
        if (counts := self._stream.manifest.text_bytes) is None:
            raise DataError(
                f"{self._stream.folder.location} doesn't record the size of its text, because an "
                "earlier tokkit wrote it: write the shards again, into a new folder"
            )
        return counts[self._split]

    def __len__(self) -> int:
        return self._stream.documents

    @overload
    def __getitem__(self, index: int) -> Indices: ...
    @overload
    def __getitem__(self, index: slice) -> list[Indices]: ...
    def __getitem__(self, index: int | slice) -> Indices | list[Indices]:
        if isinstance(index, slice):
            return [self[number] for number in range(len(self))[index]]
        return self._stream.read(*self._span(index))

    def mask(self, index: int) -> Flags:
        """Say which ids of a document a model is to learn. For plain text, that is all of them.

        Args:
            index: the number of the document.

        Example:
            >>> tok = tokkit.bpe.train(iter(["a b"]), 256)
            >>> _ = tokkit.data.write_shards(iter(["ab"]), tok, "shards", end_token=None)
            >>> tokkit.data.Shards("shards").mask(0).tolist()
            [True, True]
        """
        start, stop = self._span(index)
        if self._stream.holds_chats:
            return self._stream.mask(start, stop)
        return np.ones(stop - start, np.bool_)

    def _span(self, index: int) -> list[int]:
        if not -len(self) <= (number := operator.index(index)) < len(self):
            raise IndexError(f"there are {len(self):,} documents, so there is no document {index}")
        span: list[int] = self._stream.edges(number % len(self), number % len(self) + 1).tolist()
        return span

    def __iter__(self) -> Iterator[Indices]:
        for first in range(0, len(self), _EDGES_AT_ONCE):
            edges = self._stream.edges(first, min(first + _EDGES_AT_ONCE, len(self)))
            yield from (self._stream.read(start, end) for start, end in pairwise(edges.tolist()))

    def __repr__(self) -> str:
        return f"<Shards: {self._stream.size:,} tokens in {self._stream.folder.location}>"
