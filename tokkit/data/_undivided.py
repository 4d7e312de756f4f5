"""Samples and holds out the text of a plain-text file that has no separators.

Such a file is one document, so a choice among documents would take all of it or none. A sample is
then made of sections, as in training. For validation, *stretches* of the file are held out. They
are evenly spaced, and each is a document, as is the text between two of them:

    file     |..........vvv....|..........vvv....|     two periods, with a stretch in each
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

from tokkit._corpus.chunks import Chunk, Cuts
from tokkit._corpus.files import File, HeldFile
from tokkit._corpus.plain import PlainText
from tokkit._corpus.ranges import StreamLayout
from tokkit._corpus.streams import check_utf8, first_bytes
from tokkit._pretokenize.blocks import DOCUMENT_END, Block
from tokkit._pretokenize.fragments import Start
from tokkit._runtime.forks import cached_property
from tokkit._runtime.randomness import uniform

# These numbers decide the shards' bytes, so a change needs a new version of the job.
_HEAD = 1 << 22  # A file counts as having no separators if it has none in this many bytes.
_LONGEST_STRETCH, _SHORTEST_STRETCH = 1 << 16, 64
_LONGEST_PERIOD_OF_A_STREAM = 1 << 20
_REACH = 1 << 12  # how far the edge of a stretch may move to reach the end of a line
_SMALL_FILE = 1 << 16  # It is one section, so it is sampled alike with or without separators.


def most_text(file: File) -> float:
    """About the most bytes of text that a file could hold."""
    return (file.size or math.inf) * (8 if file.compression or file.format == "zip" else 1)


@dataclass(frozen=True)
class LayoutChooser:
    """Gives each plain-text file its layout, in a job where the end token is the only separator."""

    end_token: str | None
    validation: float
    seed: int
    corpus_bytes: float  # the sum of `most_text`

    def __call__(self, file: File, text: PlainText) -> StreamLayout:
        options = text.options
        if not options.separator_is_implied or options.skip_first:
            return text
        is_sampled, most = options.fraction < 1, most_text(file)
        if (is_sampled or isinstance(file, HeldFile)) and most <= _SMALL_FILE:
            return text
        # Many small files are documents enough, and then each is held out whole.
        is_large = self.validation and most > self.corpus_bytes * self.validation / 2
        if not is_sampled and (options.clean or not is_large):
            return text
        head = first_bytes(file, _HEAD)
        decoded = head.decode(options.encoding, "ignore").rstrip()
        if self.end_token and self.end_token in decoded.removesuffix(self.end_token):
            return text
        whole = PlainText(replace(options, separator=None), text.cutter)
        if is_sampled:
            return whole
        size = None if file.compression or options.transcodes else file.size
        size = len(decoded.encode(errors="replace")) if len(head) < _HEAD else size
        if size is None:
            period = min(_LONGEST_STRETCH / self.validation, _LONGEST_PERIOD_OF_A_STREAM)
        elif size > max(
            self.corpus_bytes * self.validation / 2, _SHORTEST_STRETCH / self.validation
        ):
            period = size / math.ceil(size * self.validation / _LONGEST_STRETCH)
        else:
            return text
        length = max(int(period * self.validation), 8)
        place = float(uniform(f"{self.seed} stretches {file.name}", [0])[0])
        first = 1 + int(place * max(period - 2 * length, 0))
        return Stretches(whole.options, whole.cutter, int(period), first, length)


@dataclass(frozen=True)
class Stretches(PlainText):
    """The layout of a file in which each `period` bytes hold a stretch, from `first` on."""

    period: int
    first: int
    length: int

    @cached_property
    def cuts(self) -> Cuts:
        """With this margin, each chunk has the bytes that decide the edges in it."""
        return replace(self.cutter, least_margin=_REACH + 4 + 2 * self._longest_token)

    @cached_property
    def _token_starts(self) -> frozenset[bytes]:
        """The beginnings of the added tokens. An edge after one of them could cut a token."""
        texts = [*self.cutter.tokens.texts, *self.cutter.normalized_tokens.texts]
        tokens = [text.encode() for text in texts]
        return frozenset(token[:end] for token in tokens for end in range(1, len(token)))

    @cached_property
    def _longest_token(self) -> int:
        return max(map(len, self._token_starts), default=-1) + 1

    def blocks(self, file: File, chunk: Chunk, skip: int, bom: int) -> list[Block]:
        check_utf8(file, self.options, chunk, bom)
        begin, end = chunk.offset, chunk.offset + len(chunk.data)
        held_out, start, edges = False, chunk.start(), []
        for edge, starts_stretch in self._edges(chunk):
            if edge <= begin:
                held_out, start = starts_stretch, Start.DOCUMENT if edge == begin else start
            elif edge <= end:
                edges.append(edge)
        blocks = []
        for left, right in pairwise([begin, *edges, end]):
            if left < right:
                ends = right in edges or chunk.is_last
                data = chunk.data[left - begin : right - begin] + bytes([DOCUMENT_END]) * ends
                blocks.append(
                    Block(data, int(ends), plain_text=True, start=start, held_out=held_out)
                )
            held_out, start = not held_out, Start.DOCUMENT
        return blocks

    def _edges(self, chunk: Chunk) -> list[tuple[int, bool]]:
        """The edges from the one before the chunk on, and whether a stretch starts at each.

        An edge is at the end of the first line from its planned place on. If the line is long, it
        is at the first character after the reach. It then moves out of any added token. Only the
        bytes before an edge decide where it is, so neighbouring chunks agree on it.
        """
        window, offset = chunk.before + chunk.data, chunk.offset - len(chunk.before)
        reach = min(_REACH, self.length // 2, max(self.period - self.length, 0) // 2)
        periods = range(
            max(offset // self.period - 2, 0), (offset + len(window)) // self.period + 1
        )
        edges = []
        for planned in (number * self.period + self.first for number in periods):
            for at, starts_stretch in (planned, True), (planned + self.length, False):
                if (at := at - offset) >= 0:
                    at = window.find(b"\n", at, at + reach) + 1 or at + reach
                    at = self._after_token(window, at)
                    while at < len(window) and window[at] & 0xC0 == 0x80:
                        at += 1
                edges.append((offset + at, starts_stretch))
        return edges

    def _after_token(self, window: bytes, first: int) -> int:
        starts, longest = self._token_starts, self._longest_token
        for at in range(first, min(first + longest, len(window) + 1)):
            if not any(window[begin:at] in starts for begin in range(max(at - longest, 0), at)):
                return at
        return first + longest
