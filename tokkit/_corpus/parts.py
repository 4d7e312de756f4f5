"""A *part* is some of a corpus that a worker can read alone, and turn into blocks."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tokkit._pretokenize.blocks import Block
from tokkit._runtime import limits

# Each part or block counts as this many bytes more than it has, so that empty ones can't pile up.
_OVERHEAD = 256


@dataclass
class Totals:
    """How much input some blocks came from, for showing progress and warning of bad records."""

    source_bytes: int = 0
    documents: int = 0
    bad_records: int = 0

    def add(self, block: "Block | Totals") -> None:
        self.source_bytes += block.source_bytes
        self.documents += block.documents
        self.bad_records += block.bad_records


class Part(ABC):
    """Some of a corpus. A subclass defines either `blocks` or `subparts`."""

    @property
    @abstractmethod
    def size(self) -> int:
        """Roughly how many bytes the part is stored in."""

    def blocks(self) -> Iterator[Block]:
        """Yield the part's text. A block may use the part's own memory, so call this only once."""
        for subpart in self.subparts():
            yield from subpart.blocks()

    def subparts(self) -> Iterator["Part"]:
        """Yield the same text as smaller parts.

        For a file, the caller does the reading, and the smaller parts hold their text in memory.
        Other workers can then parse them.
        """
        yield self


@dataclass(frozen=True)
class Group(Part):
    """Parts that follow one another. Small blocks are joined, to save numpy's cost per call."""

    parts: tuple[Part, ...]

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    def blocks(self) -> Iterator[Block]:
        held: list[Block] = []
        size = 0
        for block in (block for part in self.parts for block in part.blocks()):
            is_large = len(block.data) >= limits.BLOCK_SIZE // 2
            if held and (is_large or not held[0].can_join(block)):
                yield Block.joined(held)
                held, size = [], 0
            held.append(block)
            size += len(block.data) + _OVERHEAD
            if size >= limits.BLOCK_SIZE // 2:
                yield Block.joined(held)
                held, size = [], 0
        if held:
            yield Block.joined(held)


@dataclass(frozen=True)
class Counted(Part):
    """Parts from inside an archive, where progress counts the archive's bytes and not theirs."""

    part: Group
    source_bytes: int

    @property
    def size(self) -> int:
        return self.part.size + _OVERHEAD * len(self.part.parts)

    def blocks(self) -> Iterator[Block]:
        left = self.source_bytes
        for block in self.part.blocks():
            block.source_bytes, left = left, 0
            yield block
        if left:
            yield Block(bytearray(), 0, left)


def grouped(parts: Iterable[Part], size: int) -> Iterator[Group]:
    """Gather consecutive parts into groups. A group ends as soon as it has `size` bytes."""
    run: list[Part] = []
    total = 0
    for part in parts:
        run.append(part)
        total += part.size + _OVERHEAD
        if total >= size:
            yield Group(tuple(run))
            run, total = [], 0
    if run:
        yield Group(tuple(run))
