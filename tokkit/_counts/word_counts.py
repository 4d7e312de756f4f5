"""`WordCounts`: each distinct word of a corpus and how often it occurs."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from numbers import Integral, Real
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tokkit._counts.words import Words
from tokkit._kernels.word_table import WordTable
from tokkit._pretokenize.patterns import pattern_name
from tokkit._pretokenize.splitter import Splitter, training_splitter
from tokkit._runtime.arrays import as_array
from tokkit._runtime.atomic_files import StrPath
from tokkit._runtime.errors import DataError, warn


class WordCounts(Mapping[bytes, int]):
    """A read-only mapping from word to count, made by `count_words`. It iterates in byte order.

    Counts can be added (`a + b`, `sum`) and weighted (`a * 3`), and trained from in place of text.
    """

    def __init__(self, *_: object) -> None:
        raise TypeError("WordCounts come from count_words or WordCounts.load")

    @classmethod
    def _of(cls, words: Words, splitter: Splitter) -> Self:
        counts = cls.__new__(cls)
        counts._words, counts._splitter = words, splitter
        return counts

    _words: Words  # in no particular order
    _splitter: Splitter

    @classmethod
    def load(cls, path: StrPath) -> Self:
        from tokkit._counts import (
            counts_file as _counts_file,  # on first use, to keep `import tokkit` quick
        )

        header, words = _counts_file.read(path)
        try:
            splitter = training_splitter(header.pattern, header.special_tokens, header.normalize)
        except ValueError as error:
            raise DataError(f"can't load {os.fspath(path)}: {error}") from None
        return cls._of(words, splitter)

    def save(self, path: StrPath) -> None:
        from tokkit._counts import counts_file as _counts_file

        spellings = self._spellings()
        order = sorted(range(len(spellings)), key=spellings.__getitem__)
        offsets = np.concatenate([[0], np.diff(self._words.offsets)[order].cumsum()])
        data = as_array(b"".join(map(spellings.__getitem__, order)))
        header = _counts_file.Header(
            _counts_file.VERSION, self.pattern, self.normalize, self.special_tokens
        )
        _counts_file.write(path, header, Words(data, offsets, self._words.counts[order]))

    @property
    def pattern(self) -> str | None:
        return self._splitter.pattern

    @property
    def normalize(self) -> tuple[str, ...]:
        return self._splitter.normalize

    @property
    def special_tokens(self) -> tuple[str, ...]:
        """Those that were cut out of the text."""
        return tuple(token.text for token in self._splitter.tokens)

    def __add__(self, other: "WordCounts") -> Self:
        if not isinstance(other, WordCounts):
            return NotImplemented
        self._check_made_by(other._splitter)
        in_both = (token for token in self._splitter.tokens if token.text in other.special_tokens)
        splitter = replace(self._splitter, tokens=tuple(in_both))
        return self._of(joined([self._words, other._words]), splitter)

    def __radd__(self, other: int) -> Self:
        return self if other == 0 else NotImplemented  # `sum` starts from 0

    def __mul__(self, weight: float) -> Self:
        """A weight that is not whole rounds the counts, and warns if words drop out."""
        if not isinstance(weight, Real):
            return NotImplemented
        if not 0 < weight < math.inf:
            raise ValueError(f"a weight must be above 0, not {weight!r}")
        data, offsets, counts = self._words
        if int(counts.max(initial=1)) * weight >= 2**62:
            raise OverflowError(f"the weight {weight!r} makes a count too large")
        if isinstance(weight, Integral):
            return self._of(Words(data, offsets, counts * int(weight)), self._splitter)
        counts = (counts * float(weight) + 0.5).astype(np.int64)
        kept = counts > 0
        if not kept.all():
            warn(
                f"the weight {weight} rounds {np.count_nonzero(~kept):,} rare words down to "
                "nothing: to keep them, weight the other counts up instead"
            )
        return self._of(chosen(Words(data, offsets, counts), kept), self._splitter)

    __rmul__ = __mul__

    def __len__(self) -> int:
        return len(self._words.counts)

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._as_dict)

    def __getitem__(self, word: bytes) -> int:
        return self._as_dict[word]

    def __repr__(self) -> str:
        return f"<WordCounts: {len(self):,} distinct words, pattern={pattern_name(self.pattern)!r}>"

    def _check_made_by(self, splitter: Splitter) -> None:
        """Refuse to stand in for the counts that `splitter` would give."""
        for option, ours, theirs in [
            ("pattern", pattern_name(self.pattern), pattern_name(splitter.pattern)),
            ("normalize", list(self.normalize), list(splitter.normalize)),
        ]:
            if ours != theirs:
                raise ValueError(
                    f"the words were counted with {option}={ours!r}, not {theirs!r}: "
                    "use the same, or count them again"
                )

    def _spellings(self) -> list[bytes]:
        data = self._words.data.tobytes()
        return [data[start:end] for start, end in pairwise(self._words.offsets.tolist())]

    @cached_property
    def _as_dict(self) -> dict[bytes, int]:
        return dict(sorted(zip(self._spellings(), self._words.counts.tolist(), strict=True)))


def chosen(words: Words, kept: NDArray[np.bool_]) -> Words:
    lengths = np.diff(words.offsets)
    offsets = np.concatenate([[0], lengths[kept].cumsum()])
    return Words(words.data[kept.repeat(lengths)], offsets, words.counts[kept])


def joined(several: Iterable[Words]) -> Words:
    table = WordTable()
    for words in several:
        table.add_words(*words)
    return Words(*table.words())
