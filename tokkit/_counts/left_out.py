"""A trainer's `pattern`, `special_tokens` and `normalize`, where the caller leaves them out.

For text, each has a default. For word counts, each is what the words were counted with. A default
is an ordinary value of a class of its own, so that it can be told from the same value as an
argument: `special_tokens=()` means none, even for counts that have some.
"""

from collections.abc import Iterable
from dataclasses import replace

from tokkit._counts.word_counts import WordCounts
from tokkit._model import TextPipeline
from tokkit._pretokenize.patterns import GPT2_PATTERN, PatternLike
from tokkit._pretokenize.splitter import training_pipeline


class _DefaultPattern(str):
    pass


class _DefaultNames(tuple[str, ...]):
    pass


DEFAULT_GPT2 = _DefaultPattern("gpt2")
DEFAULT_GPT2_REGEX = _DefaultPattern(GPT2_PATTERN)
DEFAULT_CODE = _DefaultPattern("code")
DEFAULT_EMPTY = _DefaultNames()


def pipeline_for(
    corpus: object,
    pattern: PatternLike,
    special_tokens: Iterable[str] | None,
    normalize: Iterable[str],
) -> TextPipeline:
    """`training_pipeline`, with what is left out taken from the corpus if that is word counts."""
    pattern_left_out = isinstance(pattern, _DefaultPattern)
    if pattern_left_out:
        pattern = str(pattern)  # The model gets a plain string.
    if not isinstance(corpus, WordCounts):
        return training_pipeline(pattern, special_tokens, normalize)
    pipeline = training_pipeline(
        pattern,
        corpus.special_tokens if special_tokens is DEFAULT_EMPTY else special_tokens,
        corpus.normalize if normalize is DEFAULT_EMPTY else normalize,
    )
    # The counts' pattern is not read again as an argument, which could give `&&` another meaning.
    return replace(pipeline, pattern=corpus.pattern) if pattern_left_out else pipeline
