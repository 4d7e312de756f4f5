"""A part: some of a corpus, which any worker can turn into blocks."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tokkit._pretokenize.blocks import Block
from tokkit._runtime import limits


@dataclass
class Totals:
    """What some blocks came from, for progress and for warnings."""

    source_bytes: int = 0
    documents: int = 0
    bad_records: int = 0

    def add(self, block: Block) -> None:
        self.source_bytes += block.source_bytes
        self.documents += block.documents
        self.bad_records += block.bad_records


class Part(ABC):
    """A subclass defines either `blocks` or `subparts`."""

    @property
    @abstractmethod
    def size(self) -> int:
        """Roughly how many bytes it is stored in."""

    def blocks(self) -> Iterator[Block]:
        """Its text. A part that holds text in memory can be read only once."""
        for piece in self.subparts():
            yield from piece.blocks()

    def subparts(self) -> Iterator["Part"]:
        """The same text as smaller parts. A stream is read here, and the pieces hold its bytes."""
        yield self


@dataclass(frozen=True)
class Group(Part):
    """Parts that follow one another. Their small blocks are joined, to spread numpy's overhead."""

    parts: tuple[Part, ...]

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    def blocks(self) -> Iterator[Block]:
        held: list[Block] = []
        size = 0
        for block in (block for part in self.parts for block in part.blocks()):
            is_large = len(block.data) >= limits.BLOCK_SIZE // 2
            if held and (is_large or held[0].plain_text != block.plain_text):
                yield Block.joined(held)
                held, size = [], 0
            held.append(block)
            size += len(block.data) + 256
            if size >= limits.BLOCK_SIZE // 2:
                yield Block.joined(held)
                held, size = [], 0
        if held:
            yield Block.joined(held)


def grouped(parts: Iterable[Part], size: int) -> Iterator[Group]:
    """Runs of parts, each closed as soon as it has `size` bytes."""
    run: list[Part] = []
    total = 0
    for part in parts:
        run.append(part)
        total += part.size + 256  # so that empty files don't pile up either
        if total >= size:
            yield Group(tuple(run))
            run, total = [], 0
    if run:
        yield Group(tuple(run))
