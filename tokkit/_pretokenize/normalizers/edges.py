"""The normalizers that act at the ends of a fragment."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import regex

from tokkit._pretokenize.blocks import DOCUMENT_END, FILLER, FIRST_GAP_BYTE
from tokkit._pretokenize.fragments import Start
from tokkit._pretokenize.masks.bits import pack, positions
from tokkit._pretokenize.normalizers.base import Normalizer, replaced
from tokkit._pretokenize.unicode import code_points
from tokkit._runtime.arrays import Bytes, Indices, as_array
from tokkit._runtime.forks import cached_property

_SPACE = ord(" ")


@dataclass(frozen=True, kw_only=True)
class _AtEdges(Normalizer):
    at_edges = True
    start: Start = Start.DOCUMENT

    def starting(self, start: Start) -> Self:
        return replace(self, start=start)

    def _begun_here(self, starts: Indices) -> Indices:
        """The starts of a block's fragments, without one that continues an earlier block."""
        return starts[starts.searchsorted(int(self.start is Start.AT_CUT)) :]


@dataclass(frozen=True)
class Prepend(_AtEdges):
    text: str
    if_missing: bool = False  # Leave a fragment alone that starts with the text, which is a space.
    only_first: bool = False  # Leave a fragment alone that follows an added token.

    def on_text(self, text: str) -> str:
        return self.on_texts([text])[0]

    def on_texts(self, texts: list[str]) -> list[str]:
        if self.start is Start.AT_CUT or (self.only_first and self.start is Start.AFTER_TOKEN):
            return texts
        prefix, spared = self.text, ("", " ") if self.if_missing else ("",)
        return [text if text[:1] in spared else prefix + text for text in texts]

    def sources(self, text: str) -> Indices:
        added = len(self.on_text(text)) - len(text)
        sources = np.arange(-added, len(text))
        sources[:added] = 0
        return sources

    def joined_sources(self, texts: list[str], normal: list[str]) -> Indices:
        old, new = np.array([list(map(len, texts)), list(map(len, normal))]) + 1
        repeats = np.ones(old.sum(), np.int64)
        repeats[old.cumsum() - old] += new - old
        return np.arange(len(repeats)).repeat(repeats)

    def on_block(self, data: bytearray) -> bytearray:
        block = as_array(data)
        starts = self._begun_here(_fragments(block)[0])
        if self.only_first:
            # The last gap before a fragment says whether a document ended there.
            gaps = positions(pack(block >= FIRST_GAP_BYTE))
            gaps = gaps[block[gaps] != FILLER]
            ended = np.append(self.start is not Start.AFTER_TOKEN, block[gaps] == DOCUMENT_END)
            starts = starts[ended[gaps.searchsorted(starts)]]
        if self.if_missing:
            starts = starts[block[starts] != _SPACE]
        return replaced(data, starts, starts, self.text)


@dataclass(frozen=True)
class Strip(_AtEdges):
    left: str
    right: str

    def can_divide(self, before: str, after: str) -> bool:
        return before not in self.left + self.right

    def on_text(self, text: str) -> str:
        return self._left_stripped(text).rstrip(self.right)

    def sources(self, text: str) -> Indices:
        return np.arange(len(self.on_text(text))) + len(text) - len(self._left_stripped(text))

    def on_block(self, data: bytearray) -> bytearray:
        """Only a fragment whose first or last byte could belong to such a character is read."""
        block = as_array(data)
        starts, ends = _fragments(block)
        suspects = np.isin(block[starts], [character.encode()[0] for character in self.left])
        suspects |= np.isin(block[ends - 1], [character.encode()[-1] for character in self.right])
        on_left, on_right = self._patterns
        removed = []
        for start, end in zip(starts[suspects].tolist(), ends[suspects].tolist(), strict=True):
            is_start = start > 0 or self.start is not Start.AT_CUT
            first = (
                match.end() if is_start and (match := on_left.match(data, start, end)) else start
            )
            last = match.start() if (match := on_right.match(data, first, end)) else end
            removed += [(start, first), (last, end)]
        match = None  # It holds on to the block's memory.
        starts, ends = np.array(removed, np.int64).reshape(-1, 2).T
        return replaced(data, starts, ends, "")

    def _left_stripped(self, text: str) -> str:
        return text if self.start is Start.AT_CUT else text.lstrip(self.left)

    @cached_property
    def _patterns(self) -> tuple[regex.Pattern[bytes], regex.Pattern[bytes]]:
        left, right = (b"|".join(map(str.encode, each)) for each in (self.left, self.right))
        return regex.compile(b"(?:%s)++" % left), regex.compile(b"(?r)(?:%s)++" % right)


@dataclass(frozen=True)
class OneSpaceBeforeWords(_AtEdges):
    """Removes each space that no word follows. A word that starts with `mark` needs no space."""

    mark: str

    def can_divide(self, before: str, after: str) -> bool:
        return before != " "

    def on_text(self, text: str) -> str:
        return self._spare.sub("", text)

    def keeps_places(self, text: str, normal: str) -> bool:
        return " " not in text

    def sources(self, text: str) -> Indices:
        """A space that stays is its word's dummy prefix, and is aligned with the word."""
        return self.joined_sources([text], [])[:-1]

    def joined_sources(self, texts: list[str], normal: list[str]) -> Indices:
        codes = code_points(" ".join(texts) + " ")
        is_space = codes == _SPACE
        no_word = is_space | (codes == ord(self.mark))
        is_space[np.cumsum([len(text) + 1 for text in texts]) - 1] = False
        stays = np.flatnonzero(~(is_space & np.append(no_word[1:], True)))
        sources: Indices = stays + is_space[stays]
        return sources

    def on_block(self, data: bytearray) -> bytearray:
        block, mark = as_array(data), self.mark.encode()
        no_word = (block == _SPACE) | (block >= FIRST_GAP_BYTE)
        if mark[0] in data:
            no_word[[match.start() for match in re.finditer(re.escape(mark), data)]] = True
        stays = block != _SPACE
        stays[:-1] |= ~no_word[1:]
        return bytearray(block[stays].data)

    @cached_property
    def _spare(self) -> re.Pattern[str]:
        return re.compile(f" (?![^ {re.escape(self.mark)}])")


def _fragments(block: Bytes) -> tuple[Indices, Indices]:
    """The start and the end of each run of text between gaps."""
    gaps = positions(pack(block >= FIRST_GAP_BYTE))
    starts, ends = np.append(0, gaps + 1), np.append(gaps, len(block))
    return starts[starts < ends], ends[starts < ends]
