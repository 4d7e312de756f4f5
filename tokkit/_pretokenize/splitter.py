"""The one way from text to words, for training, batches, single strings and spans.

A `Splitter` runs a list of steps over the text, and then the pattern splits what is left. Each
step can work on text in two forms, and must treat both alike:

- A *block* (`blocks.py`) is for long text and for many documents. numpy works on all of it at once.
- *Fragments* (`fragments.py`) are for one short string, where numpy would cost too much per call,
  and for spans.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tokkit._model import AddedToken, TextPipeline
from tokkit._model.building import check_added_whitespace, check_special_tokens
from tokkit._model.normalizers import Bert, Replace
from tokkit._pretokenize.added_tokens import CutOutTokens
from tokkit._pretokenize.cuts import Cutter
from tokkit._pretokenize.fragments import Fragment, Origins, Start
from tokkit._pretokenize.masks.bits import Bits
from tokkit._pretokenize.normalizers import Normalize, check_normalizers
from tokkit._pretokenize.patterns.derived import pattern_joining
from tokkit._pretokenize.patterns.named import PatternLike, pattern_for, resolve_pattern
from tokkit._pretokenize.patterns.spaced import BERT, BERT_WITH_HAN
from tokkit._pretokenize.splits import Divide
from tokkit._pretokenize.steps import Step, run_steps
from tokkit._runtime import limits
from tokkit._runtime.arrays import Indices
from tokkit._runtime.errors import log_from_main_process
from tokkit._runtime.escaping import printable
from tokkit._runtime.forks import cached_property


class SplitBlock(NamedTuple):
    """A block that is ready for the kernels."""

    text: bytearray  # normalized, and with a gap for each added token
    starts: Bits  # where each word and each gap starts
    token_ids: Indices  # the id of each gap that stands for an added token


class Splitter:
    """Carries out a `TextPipeline`. Threads may share one.

    With `like_tokenizers`, the origins of fragments are those that the tokenizers library gives.
    """

    def __init__(self, pipeline: TextPipeline, like_tokenizers: bool = False) -> None:
        self.pipeline = pipeline
        pipeline = _with_less_work(pipeline)
        joins = pipeline.joins  # only for a model without a pattern: see patterns/derived.py
        self.pattern = pattern_for(pipeline.pattern) if joins is None else pattern_joining(joins)

        tokens = [token for token in pipeline.added_tokens if token.reachable]
        normalize, mark = Normalize.of(pipeline, like_tokenizers), pipeline.spacing.mark
        steps: list[Step] = [
            CutOutTokens([token for token in tokens if not token.normalized]),
            normalize,
            CutOutTokens(_normalized([t for t in tokens if t.normalized], normalize, mark)),
            *map(Divide, pipeline.splits),
            Normalize.of_spacing(pipeline, like_tokenizers),
        ]
        self.steps = tuple(filter(None, steps))
        # The same steps in two parts: the one that cuts tokens out of the raw text, and the rest.
        self.first_tokens, self.later_steps = CutOutTokens([]), self.steps
        if self.steps and isinstance(self.steps[0], CutOutTokens):
            self.first_tokens, self.later_steps = self.steps[0], self.steps[1:]
        self.has_edges = any(step.at_edges for step in self.steps)
        self.cutter = Cutter(splitter=self)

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
                "and that is 20 to 60 times slower"
            )
        return reason is not None

    def split_block(self, data: bytearray, start: Start = Start.DOCUMENT) -> Iterator[SplitBlock]:
        """Split a block, which is overwritten. One too large for the cache is cut up first."""
        _ = self.holds_the_gil  # for its warning
        done, size = 0, limits.BLOCK_SIZE
        while len(data) - done > 2 * size:
            cut = self.cutter.find(data, done + size, len(data))
            if cut is None:
                break
            yield self._split_whole(data[done:cut], start)
            done, start = cut, Start.AT_CUT
        yield self._split_whole(data[done:] if done else data, start)

    def _split_whole(self, data: bytearray, start: Start) -> SplitBlock:
        token_ids = np.zeros(0, np.int64)
        for step in self.steps:
            data, token_ids = step.on_block(data, token_ids, start)
        return SplitBlock(data, self.pattern.word_starts(data), token_ids)

    def fragments(
        self, text: str, origins: Origins | None = None, start: Start = Start.DOCUMENT
    ) -> list[Fragment]:
        """Run the steps on a string. `pattern.words` then splits each fragment that is no token."""
        # Kernels take no subclass of str.
        return run_steps(self.steps, Fragment(str.__str__(text), None, origins, start))


def _with_less_work(pipeline: TextPipeline) -> TextPipeline:
    """A pipeline that gives the same words, with less for its last normalizer to do."""
    sees_the_result = pipeline.splits or any(token.normalized for token in pipeline.added_tokens)
    if not pipeline.normalizers or sees_the_result:
        return pipeline
    *earlier, last = pipeline.normalizers
    mark = pipeline.spacing.mark
    if mark and last == Replace(" ", mark) and pipeline.spacing.whitespace == "keep":
        # The marks would only become spaces again.
        return replace(pipeline, normalizers=tuple(earlier))
    if isinstance(last, Bert) and last.handle_chinese_chars and pipeline.pattern == BERT.text:
        last = replace(last, handle_chinese_chars=False)
        return replace(pipeline, normalizers=(*earlier, last), pattern=BERT_WITH_HAN.text)
    return pipeline


def _normalized(tokens: list[AddedToken], normalize: Normalize, mark: str) -> list[AddedToken]:
    """What to look for in normalized text. tokenizers normalizes a token as a text of its own."""
    found: dict[str, AddedToken] = {}
    for token in tokens:
        text = token.text.replace(mark, " ") if token.user_defined else normalize.whole(token.text)
        if not text:
            raise ValueError(f"nothing is left of the added token {token.text!r} after normalizing")
        if (other := found.setdefault(text, token)) != token:
            raise ValueError(
                f"the added tokens {other.text!r} and {token.text!r} are the same after normalizing"
            )
    result = [replace(token, text=text) for text, token in found.items()]
    check_added_whitespace(result)
    return result


def pipeline_from_options(
    pattern: PatternLike, special_tokens: Iterable[str] | None, normalize: Iterable[str]
) -> TextPipeline:
    """The pipeline for a trainer's arguments. The trainer numbers the special tokens afterwards."""
    if isinstance(special_tokens, Mapping):
        raise TypeError("give special_tokens as a list: training chooses their ids, by specials_at")
    tokens = (AddedToken(text, n) for n, text in enumerate(check_special_tokens(special_tokens)))
    return TextPipeline(resolve_pattern(pattern), tuple(tokens), check_normalizers(normalize))
