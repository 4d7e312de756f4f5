"""The one way from text to words, for training, batches, single strings and spans.

A `Splitter` runs a list of steps over the text, and then the pattern splits what is left. Each
step can work on text in two forms, and must treat both alike:

- A *block* (`blocks.py`) is for long text and for many documents. numpy works on all of it at once.
- *Fragments* (`fragments.py`) are for one short string, where numpy would cost too much per call,
  and for spans.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from tokkit._model import AddedToken, TextPipeline
from tokkit._model.validation import check_special_tokens
from tokkit._pretokenize.added_tokens import CutOutTokens
from tokkit._pretokenize.bits import Bits
from tokkit._pretokenize.cuts import Cutter
from tokkit._pretokenize.fragments import Fragment, Origins
from tokkit._pretokenize.normalizers import Normalize, check_normalizers
from tokkit._pretokenize.patterns import PatternLike, pattern_for, resolve_pattern
from tokkit._pretokenize.word_ends import PatternWordEnds
from tokkit._runtime import limits
from tokkit._runtime.arrays import Indices
from tokkit._runtime.errors import log_from_main_process
from tokkit._runtime.escaping import printable


class Step(Protocol):
    triggers: list[str]  # the step leaves ASCII text alone unless it holds one of these strings

    def on_fragment(self, fragment: Fragment) -> list[Fragment]:
        """What becomes of a fragment that is not an added token."""

    def on_block(self, data: bytearray, token_ids: Indices) -> tuple[bytearray, Indices]:
        """What becomes of a block, and of the ids of its token gaps. It may overwrite `data`."""


class SplitBlock(NamedTuple):
    """A block that is ready for the kernels."""

    text: bytearray  # normalized, and with a gap for each added token
    starts: Bits  # where each word and each gap starts
    token_ids: Indices  # the id of each gap that stands for an added token


class Splitter:
    """Carries out a `TextPipeline`. Threads may share one."""

    def __init__(self, pipeline: TextPipeline) -> None:
        self.pipeline = pipeline
        self.pattern = pattern_for(pipeline.pattern)

        tokens = pipeline.added_tokens
        normalize = Normalize(pipeline.normalizers)
        raw_tokens = CutOutTokens([token for token in tokens if not token.normalized])
        normalized_tokens = CutOutTokens(
            [replace(t, text=normalize.on_text(t.text)) for t in tokens if t.normalized]
        )
        self.steps: list[Step] = []
        if raw_tokens.triggers:
            self.steps.append(raw_tokens)
        if pipeline.normalizers:
            self.steps.append(normalize)
        if normalized_tokens.triggers:
            self.steps.append(normalized_tokens)

        if_any = normalize if pipeline.normalizers else None
        strips = any(token.lstrip or token.rstrip for token in tokens)
        self.cutter = Cutter(
            tokens=raw_tokens.literals,
            normalize=if_any,
            normalized_tokens=normalized_tokens.literals,
            word_ends=PatternWordEnds(self.pattern, if_any, strips),
            tokens_rstrip=any(token.rstrip for token in tokens),
        )

    def __reduce__(self) -> tuple[type["Splitter"], tuple[TextPipeline]]:
        """A worker process is sent only the pipeline, and builds its own tables."""
        return Splitter, (self.pipeline,)

    @cached_property
    def holds_the_gil(self) -> bool:
        """Whether `regex` has to split the blocks. If so, the user is told why, once."""
        reason = self.pattern.why_slow
        if reason is not None:
            log_from_main_process(
                f"the pattern has {printable(reason)}, so the `regex` package splits the text, "
                "and that is about 20 times slower"
            )
        return reason is not None

    def split_block(self, data: bytearray) -> Iterator[SplitBlock]:
        """Split a block, which is overwritten. One too large for the cache is cut up first."""
        _ = self.holds_the_gil  # for its warning
        start, size = 0, limits.BLOCK_SIZE
        while len(data) - start > 2 * size:
            cut = self.cutter.find(data, start + size, len(data))
            if cut is None:
                break
            yield self._split_whole(data[start:cut])
            start = cut
        yield self._split_whole(data[start:] if start else data)

    def _split_whole(self, data: bytearray) -> SplitBlock:
        token_ids = np.zeros(0, np.int64)
        for step in self.steps:
            data, token_ids = step.on_block(data, token_ids)
        return SplitBlock(data, self.pattern.word_starts(data), token_ids)

    def fragments(self, text: str, origins: Origins | None = None) -> list[Fragment]:
        """Run the steps on a string. `pattern.words` then splits each fragment that is no token."""
        fragments = [Fragment(str.__str__(text), None, origins)]  # Kernels take no subclass of str.
        for step in self.steps:
            before, fragments = fragments, []
            for fragment in before:
                fragments += step.on_fragment(fragment) if fragment.token_id is None else [fragment]
        return fragments


def training_pipeline(
    pattern: PatternLike, special_tokens: Iterable[str] | None, normalize: Iterable[str]
) -> TextPipeline:
    """The pipeline for a trainer's arguments. The trainer numbers the special tokens afterwards."""
    if isinstance(special_tokens, Mapping):
        raise TypeError("give special_tokens as a list: training chooses their ids, by specials_at")
    tokens = (AddedToken(text, n) for n, text in enumerate(check_special_tokens(special_tokens)))
    return TextPipeline(resolve_pattern(pattern), tuple(tokens), check_normalizers(normalize))
