"""Divides plain-text files into documents, for sharding.

In a `.txt` file or one without a suffix, `<|endoftext|>` separates documents. A file without
separators is one document, so a choice among documents would take all of it or none. If it is
long, evenly spaced ranges of it are held out for validation. Each range is a document, and so is
the text between two of them:

    file     |..........vvv....|..........vvv....|     two periods, with a range in each
"""

import math
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise

from tokkit._corpus.chunks import Chunk, Cuts
from tokkit._corpus.files import File
from tokkit._corpus.formats import SOURCE_SUFFIXES
from tokkit._corpus.parts import StreamLayout
from tokkit._corpus.readers.text import PlainText
from tokkit._corpus.streams import check_not_binary, check_utf8, first_bytes
from tokkit._pretokenize.blocks import DOCUMENT_END, Block
from tokkit._pretokenize.fragments import Start
from tokkit._runtime.errors import DataError
from tokkit._runtime.forks import cached_property
from tokkit._runtime.randomness import uniform
from tokkit.data._write.special_tokens import END_OF_TEXT, MANY_TOKENS, may_be_ids, search_for
from tokkit.data._write.validation_split import TrainingBlock, ValidationBlock

# These numbers decide the shards' bytes, so a change needs a new version of the job.
_HEAD = 1 << 22  # A file counts as having no separators if it has none in this many bytes.
_LONG_FILE = 10**6
_LONGEST_RANGE, _SHORTEST_RANGE = 1 << 16, 64
_LONGEST_PERIOD_OF_A_STREAM = 1 << 20
_REACH = 1 << 12  # how far the edge of a range may move to reach the end of a line
_SMALL_FILE = 1 << 16  # It is one section, so it is sampled alike with or without separators.
_CHECKED_BYTES = 1 << 16
_SEPARATED_SUFFIXES = ("", ".txt")


@dataclass(frozen=True)
class LayoutChooser:
    """Gives each plain-text file its layout.

    `checked_tokens` are the special tokens, unless the user has said what they become in the text.
    `only_file` is the corpus's file, if it has no other.
    """

    validation: float
    seed: int
    checked_tokens: tuple[str, ...]
    only_file: File | None
    _made: dict[int, PlainText] = field(default_factory=dict)  # because each compiles a regex

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_made": {}}

    def __call__(self, file: File, text: PlainText) -> StreamLayout:
        options, whole = text.options, text
        if file.suffix in _SEPARATED_SUFFIXES:
            if id(whole) not in self._made:
                separated = replace(options, separator=options.separator or END_OF_TEXT)
                self._made[id(whole)] = _Separated(separated, text.cutter, self.checked_tokens)
            text = self._made[id(whole)]
        is_sampled = options.fraction < 1
        if options.separator or options.skip_first or not (is_sampled or self.validation):
            return text
        is_only = self.only_file is not None and file.path == self.only_file.path
        least = _SMALL_FILE if is_sampled else _SHORTEST_RANGE / (self.validation or 1)
        least = least if is_sampled or is_only else _LONG_FILE
        is_divisible = self.validation and not options.clean and file.suffix not in SOURCE_SUFFIXES
        if not (is_sampled or is_divisible) or (file.is_seekable and (file.size or 0) <= least):
            return text
        head = first_bytes(file, _HEAD)
        decoded = head.decode(options.encoding, "ignore")
        if text is not whole and END_OF_TEXT in decoded:
            return text
        if text is not whole:
            _refuse_many(file, decoded[:_CHECKED_BYTES], self.checked_tokens)
        size = len(decoded.encode(errors="replace"))
        if size <= least and len(head) < _HEAD:
            return text
        if is_sampled:
            return _Unseparated(options, whole.cutter)
        period = size / math.ceil(size * self.validation / _LONGEST_RANGE)
        if len(head) == _HEAD:
            period = min(_LONGEST_RANGE / self.validation, _LONGEST_PERIOD_OF_A_STREAM)
        length = max(int(period * self.validation), 8)
        fraction = float(uniform(f"{self.seed} stretches", [0])[0])
        first = 1 + int(fraction * max(period - 2 * length, 0))
        return HeldOutRanges(options, whole.cutter, int(period), first, length)


@dataclass(frozen=True)
class _Separated(PlainText):
    """The layout of a file with separators, whose start is checked for other special tokens."""

    checked_tokens: tuple[str, ...]

    def blocks(self, file: File, chunk: Chunk, skip: int, bom: int) -> list[Block]:
        if self.checked_tokens and not chunk.offset:
            head = chunk.data[:_CHECKED_BYTES].decode(errors="ignore")
            _refuse_many(
                file, head.replace(self.options.separator or "", "\n"), self.checked_tokens
            )
        return super().blocks(file, chunk, skip, bom)

    def _needs_a_look(self, text: bytearray) -> bool:
        has_tokens = self.checked_tokens and len(search_for(self.checked_tokens).find(text)[0])
        return bool(has_tokens) or super()._needs_a_look(text)


class _Unseparated(PlainText):
    """The layout of a file whose start has shown no separator."""

    def blocks(self, file: File, chunk: Chunk, skip: int, bom: int) -> list[Block]:
        self._check_no_separator(file, chunk)
        return super().blocks(file, chunk, skip, bom)

    def block_of_files(self, contents: list[bytes]) -> None:
        return None

    def _check_no_separator(self, file: File, chunk: Chunk) -> None:
        if file.suffix in _SEPARATED_SUFFIXES and END_OF_TEXT.encode() in chunk.before + chunk.data:
            raise DataError(
                f"{file.path} has {END_OF_TEXT}, but not in its first {_HEAD:,} bytes, so it was "
                "taken for one document: give that token as the separator (--separator)"
            )


def _refuse_many(file: File, head: str, tokens: tuple[str, ...]) -> None:
    """A text file's special tokens may be meant as ids if they are many, or start or end lines."""
    spans = list(islice(search_for(tokens).occurrences(head), MANY_TOKENS))
    at_starts = sum(not start or head[start - 1] == "\n" for start, _ in spans)
    at_ends = sum(head[end : end + 1] in "\r\n" for _, end in spans)
    if len(spans) == MANY_TOKENS or max(at_starts, at_ends) > 1:
        advice = ". If one of them separates the documents, give it as the separator (--separator)"
        raise may_be_ids(f"{file.path} has special tokens", head[slice(*spans[0])], advice)


@dataclass(frozen=True)
class HeldOutRanges(_Unseparated):
    """The layout of a file in which each `period` bytes hold a held-out range, from `first` on."""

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
        tokens = [text.encode() for each in self.cutter.tokens for text in each.texts]
        return frozenset(token[:end] for token in tokens for end in range(1, len(token)))

    @cached_property
    def _longest_token(self) -> int:
        return max(map(len, self._token_starts), default=-1) + 1

    def blocks(self, file: File, chunk: Chunk, skip: int, bom: int) -> list[Block]:
        self._check_no_separator(file, chunk)
        check_not_binary(file, self.options, chunk)
        check_utf8(file, self.options, chunk, bom)
        begin, end = chunk.offset, chunk.offset + len(chunk.data)
        held_out, start, edges = False, chunk.start(), []
        for edge, starts_range in self._edges(chunk):
            if edge <= begin:
                held_out, start = starts_range, Start.DOCUMENT if edge == begin else start
            elif edge <= end:
                edges.append(edge)
        blocks: list[Block] = []
        for left, right in pairwise([begin, *edges, end]):
            if left < right:
                ends = right in edges or chunk.is_last
                data = chunk.data[left - begin : right - begin] + bytes([DOCUMENT_END]) * ends
                kind = ValidationBlock if held_out else TrainingBlock
                blocks.append(kind(data, int(ends), plain_text=True, start=start))
            held_out, start = not held_out, Start.DOCUMENT
        return blocks

    def _edges(self, chunk: Chunk) -> list[tuple[int, bool]]:
        """The edges from the one before the chunk on, and whether a range starts at each.

        An edge is at the end of the first line from its planned offset on. If the line is long, it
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
            for at, starts_range in (planned, True), (planned + self.length, False):
                if (at := at - offset) >= 0:
                    at = window.find(b"\n", at, at + reach) + 1 or at + reach
                    at = self._after_token(window, at)
                    while at < len(window) and window[at] & 0xC0 == 0x80:
                        at += 1
                edges.append((offset + at, starts_range))
        return edges

    def _after_token(self, window: bytes, first: int) -> int:
        starts, longest = self._token_starts, self._longest_token
        for at in range(first, min(first + longest, len(window) + 1)):
            if not any(window[begin:at] in starts for begin in range(max(at - longest, 0), at)):
                return at
        return first + longest
