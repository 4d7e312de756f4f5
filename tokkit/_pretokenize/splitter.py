"""From a block to its words: cut out added tokens, normalize, and find where words start."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import regex

from tokkit._model import AddedToken, check_special_tokens
from tokkit._pretokenize import by_regex
from tokkit._pretokenize.bits import Bits
from tokkit._pretokenize.classes import Classes
from tokkit._pretokenize.cuts import Cutter
from tokkit._pretokenize.lines import line_splitter
from tokkit._pretokenize.normalizers import check_normalizers, normalize_block, normalize_text
from tokkit._pretokenize.patterns import KNOWN, resolve_pattern
from tokkit._pretokenize.tokens import TokenFinder
from tokkit._runtime import limits
from tokkit._runtime.arrays import Indices


class Split(NamedTuple):
    text: bytearray  # normalized, with gaps
    starts: Bits
    token_ids: Indices  # of each gap that stands for an added token


@dataclass(frozen=True)
class Splitter:
    pattern: str | None
    tokens: tuple[AddedToken, ...] = ()
    normalize: tuple[str, ...] = ()

    @property
    def holds_the_gil(self) -> bool:
        return self.pattern is not None and self.pattern not in KNOWN

    @cached_property
    def cutter(self) -> Cutter:
        return Cutter(
            tokens=self.early.literals,
            normalize=self.normalize,
            late_tokens=self.late.literals,
            tokens_reach_on=any(token.rstrip for token in self.tokens),
            word_end=KNOWN[self.pattern].word_end if self.pattern in KNOWN else None,
        )

    def split(self, data: bytearray) -> Iterator[Split]:
        """Split a block, in pieces if it is too large for the cache. `data` is overwritten."""
        start, size = 0, limits.BLOCK_SIZE
        while len(data) - start > 2 * size:
            cut = self.cutter.find(data, start + size, len(data))
            if cut is None:
                break
            yield self._split(data[start:cut])
            start = cut
        yield self._split(data[start:] if start else data)

    def _split(self, data: bytearray) -> Split:
        ids = self.early.cut_out(data, np.zeros(0, np.int64))
        data = normalize_block(data, self.normalize)
        ids = self.late.cut_out(data, ids)
        known = KNOWN.get(self.pattern or "")
        starts = known.starts(Classes(data)) if known else None
        if starts is None:
            starts = by_regex.word_starts(self._regex, data)
        return Split(data, starts, ids)

    def words(self, text: str) -> list[str]:
        """For short text, where numpy's cost per call is too high. It is already normalized."""
        return self.word_finders[text.isascii()](text)

    @cached_property
    def word_finders(self) -> tuple[Callable[[str], list[str]], Callable[[str], list[str]]]:
        """For any text, and for ASCII text."""
        if self._regex is not None and (known := KNOWN.get(self._regex.pattern)):
            return self._regex.findall, re.compile(known.on_ascii, re.ASCII).findall
        return (partial(by_regex.words, self._regex),) * 2

    @cached_property
    def line_starts(self) -> Callable[[bytes], bytes] | None:
        """Faster still, for short ASCII text without apostrophes, if the pattern allows it."""
        known = KNOWN.get(self.pattern or "")
        return (
            line_splitter(re.compile(known.on_ascii, re.ASCII))
            if known and known.is_local
            else None
        )

    @cached_property
    def _regex(self) -> regex.Pattern[str] | None:
        return None if self.pattern is None else regex.compile(self.pattern)

    @cached_property
    def early(self) -> TokenFinder:
        return TokenFinder([token for token in self.tokens if not token.normalized])

    @cached_property
    def late(self) -> TokenFinder:
        return TokenFinder(
            [
                replace(token, text=normalize_text(token.text, self.normalize))
                for token in self.tokens
                if token.normalized
            ]
        )


def training_splitter(
    pattern: str | None, special_tokens: Iterable[str] | None, normalize: Iterable[str]
) -> Splitter:
    """From a trainer's arguments. A special token's id is its place in the list."""
    if isinstance(special_tokens, Mapping):
        raise TypeError("give special_tokens as a list: training chooses their ids, by specials_at")
    tokens = (AddedToken(text, n) for n, text in enumerate(check_special_tokens(special_tokens)))
    return Splitter(resolve_pattern(pattern), tuple(tokens), check_normalizers(normalize))
