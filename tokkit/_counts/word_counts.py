"""`WordCounts`: each distinct word of a corpus and how often it occurs.

Counts also supply the `pattern`, `special_tokens` and `normalize` that a trainer's caller leaves
out (`pipeline_from_options_or_counts`).
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields, replace
from numbers import Real
from typing import Any, Self

from tokkit._counts.words import Words, summed
from tokkit._model import TextPipeline
from tokkit._model.pipeline import PatternText
from tokkit._pretokenize.patterns.named import GPT2_PATTERN, PatternLike, pattern_name
from tokkit._pretokenize.splitter import pipeline_from_options
from tokkit._runtime.atomic_files import StrPath
from tokkit._runtime.forks import cached_property

# Counts can serve a pipeline that differs from theirs in these fields, and in no other. An added
# token that was not cut out matters only if it occurs in the text, which `counting.py` checks.
_MAY_DIFFER = {"added_tokens"}
# For error messages: the option that sets a field, and how a user would write its value.
_AS_OPTION: dict[str, tuple[str, Callable[[Any], object]]] = {
    "pattern": ("pattern", pattern_name),
    "normalizers": ("normalize", list),
}


class WordCounts(Mapping[bytes, int]):
    """A read-only mapping from each distinct word of a corpus, as bytes, to its count.

    You get one from `count_words` or `WordCounts.load`, and can train from it in place of the text.
    Iterating gives the words sorted by their bytes.

    To mix corpora, add counts together (`a + b`, or `sum`) and multiply them by weights (`a * 3`).
    Counts that you add must have the same pattern and normalizers. A weight must be a whole
    number, because rounding would lose the rare words: write 3 and 7 for 0.3 and 0.7.

    Example:
        >>> prose = tokkit.count_words(iter(["if so"]))
        >>> code = tokkit.count_words(iter(["if x"]))
        >>> dict(prose * 3 + code)
        {b' so': 3, b' x': 1, b'if': 4}
    """

    def __init__(self, *_: object) -> None:
        raise TypeError("WordCounts has no constructor: call count_words or WordCounts.load")

    @classmethod
    def _of(cls, words: Words, pipeline: TextPipeline) -> Self:
        counts = cls.__new__(cls)
        counts._words, counts._pipeline = words, pipeline
        return counts

    _words: Words  # in no particular order
    _pipeline: TextPipeline

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Load counts that `save` or the command `tokkit count` wrote.

        Args:
            path: the file to read.

        Raises:
            DataError: the file doesn't hold word counts, is damaged, or is from a later tokkit.

        Example:
            >>> tokkit.count_words(iter(["a b b"])).save("words.counts")
            >>> dict(tokkit.WordCounts.load("words.counts"))
            {b' b': 2, b'a': 1}
        """
        from tokkit._counts import counts_file  # on first use, to keep `import tokkit` quick

        return cls._of(*counts_file.read(path))

    def save(self, path: StrPath) -> None:
        """Save the counts to a file, with their pattern, normalizers and special tokens.

        Args:
            path: the file to write. An existing file is replaced only once the new one is complete.

        Example:
            >>> counts = tokkit.count_words(iter(["a b b"]))
            >>> counts.save("words.counts")
            >>> tokkit.WordCounts.load("words.counts") == counts
            True
        """
        from tokkit._counts import counts_file

        counts_file.write(path, self._words, self._pipeline)

    @property
    def pattern(self) -> PatternText:
        """The regex that split the text into words, or None if the text was not split.

        Example:
            >>> tokkit.count_words(iter(["a b"])).pattern == tokkit.GPT2_PATTERN
            True
        """
        return self._pipeline.pattern

    @property
    def normalize(self) -> tuple[str, ...]:
        """The names of the normalizers that were applied to the text, in order.

        Example:
            >>> tokkit.count_words(iter(["a b"]), normalize=["nfc"]).normalize
            ('nfc',)
        """
        return self._pipeline.normalizer_names

    @property
    def special_tokens(self) -> tuple[str, ...]:
        """The special tokens that were taken out of the text before it was counted.

        A sum of counts has only the special tokens that all its terms have.

        Example:
            >>> tokkit.count_words(iter(["a<s>b"]), special_tokens=["<s>"]).special_tokens
            ('<s>',)
        """
        return tuple(token.text for token in self._pipeline.added_tokens)

    def __add__(self, other: "WordCounts") -> Self:
        if not isinstance(other, WordCounts):
            return NotImplemented
        self._check_split_like(other._pipeline)
        in_both = (t for t in self._pipeline.added_tokens if t.text in other.special_tokens)
        pipeline = replace(self._pipeline, added_tokens=tuple(in_both))
        return self._of(summed([self._words, other._words]), pipeline)

    def __radd__(self, other: int) -> Self:
        return self if other == 0 else NotImplemented  # `sum` starts from 0

    def __mul__(self, weight: float) -> Self:
        if not isinstance(weight, Real):
            return NotImplemented
        if not 0 < weight < math.inf:
            raise ValueError(f"a weight must be above 0, not {weight!r}")
        data, offsets, counts = self._words
        if int(counts.max(initial=1)) * weight >= 2**62:
            raise OverflowError(f"the weight {weight!r} makes a count too large")
        if weight % 1:
            raise ValueError(
                f"a weight must be a whole number, since {weight!r} would round the counts of rare "
                "words: scale all the weights up, as from 0.3 and 0.7 to 3 and 7"
            )
        return self._of(Words(data, offsets, counts * round(weight)), self._pipeline)

    __rmul__ = __mul__

    def __len__(self) -> int:
        return len(self._words.counts)

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._as_dict)

    def __getitem__(self, word: bytes) -> int:
        return self._as_dict[word]

    def __repr__(self) -> str:
        return f"<WordCounts: {len(self):,} distinct words, pattern={pattern_name(self.pattern)!r}>"

    def _check_split_like(self, pipeline: TextPipeline) -> None:
        """Refuse to stand in for the words that another pipeline would give."""
        for field in fields(TextPipeline):
            ours, theirs = getattr(self._pipeline, field.name), getattr(pipeline, field.name)
            if ours != theirs and field.name not in _MAY_DIFFER:
                option, show = _AS_OPTION.get(field.name, (field.name, str))
                raise ValueError(
                    f"the words were counted with {option}={show(ours)!r}, not {show(theirs)!r}: "
                    "use the same, or count them again"
                )

    @cached_property
    def _as_dict(self) -> dict[bytes, int]:
        return dict(sorted(zip(self._words.as_list(), self._words.counts.tolist(), strict=True)))


class _DefaultPattern(str):
    pass


class _DefaultNames(tuple[str, ...]):
    pass


# The trainers' defaults have classes of their own, to tell them from the same values given as
# arguments: `special_tokens=()` means none, even for counts that have some.
DEFAULT_GPT2 = _DefaultPattern("gpt2")
DEFAULT_GPT2_REGEX = _DefaultPattern(GPT2_PATTERN)
DEFAULT_CODE = _DefaultPattern("code")
DEFAULT_EMPTY = _DefaultNames()


def pipeline_from_options_or_counts(
    corpus: object,
    pattern: PatternLike,
    special_tokens: Iterable[str] | None,
    normalize: Iterable[str],
) -> TextPipeline:
    """`pipeline_from_options`, with what is left out taken from the corpus if it is counts."""
    pattern_left_out = isinstance(pattern, _DefaultPattern)
    if pattern_left_out:
        pattern = str(pattern)  # The model gets a plain string.
    if not isinstance(corpus, WordCounts):
        return pipeline_from_options(pattern, special_tokens, normalize)
    pipeline = pipeline_from_options(
        pattern,
        corpus.special_tokens if special_tokens is DEFAULT_EMPTY else special_tokens,
        corpus.normalize if normalize is DEFAULT_EMPTY else normalize,
    )
    # The counts' pattern is not read again as an argument, which could give `&&` another meaning.
    return replace(pipeline, pattern=corpus.pattern) if pattern_left_out else pipeline
