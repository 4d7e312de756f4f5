"""How a sharding job of version 1 read and cut its inputs, so that it can still be resumed.

A unit ends at a cut, so the cuts decide which shard a token is in. Nothing here may change.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace

import regex

from tokkit._corpus.corpus import Corpus, Sources
from tokkit._corpus.files import File
from tokkit._model.pipeline import PatternText
from tokkit._pretokenize import patterns
from tokkit._pretokenize.cuts import Cutter
from tokkit._pretokenize.normalizers import Normalize
from tokkit._pretokenize.splitter import Splitter

_AFTER_A_RUN = (
    r"\p{L}++(*SKIP)(?=[^\p{M}'])|\p{N}++(*SKIP)(?=\P{N})"
    r"|[^\s\p{L}\p{N}]++(*SKIP)(?= )|\s++(*SKIP)(*FAIL)"
)
# Text was cut after each match of these. Under any other pattern it was not cut between words.
_WORD_ENDS: dict[PatternText, str] = {
    patterns.GPT2.text: _AFTER_A_RUN,
    patterns.GPT2_LONE_DIGITS.text: _AFTER_A_RUN,
    patterns.CL100K.text: _AFTER_A_RUN,
    patterns.LLAMA3.text: _AFTER_A_RUN,
    patterns.QWEN2.text: _AFTER_A_RUN,
    patterns.O200K.text: _AFTER_A_RUN,
    patterns.CODE.text: r"[\p{L}\p{N}]++(*SKIP)(?=\P{M})",
    patterns.SUPERWORD.text: r"\S(?=[^\S ])",
}


_FORMATS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json"}
_FORMATS |= {".parquet": "parquet", ".pq": "parquet"}


def corpus(today: Corpus) -> Corpus:
    """Only its suffix decided a file's format, and no file was left out."""
    found: Sources = []
    for source, options in today._found:
        if isinstance(source, File):
            if source.in_matched_folder:
                continue
            by_suffix = _FORMATS.get(os.path.splitext(source.name)[1].lower(), "text")
            format = by_suffix if options.format == "auto" else options.format
            source = replace(source, format=format, doubt=None, refusal=None, is_left_out=False)
        found.append((source, options))
    return Corpus._of(found)


def cutter(splitter: Splitter) -> Cutter:
    word_end, today = _WORD_ENDS.get(splitter.pattern.text), splitter.cutter
    word_ends = _WordEnds(regex.compile(word_end), today.normalize) if word_end else None
    return replace(today, word_ends=word_ends)


@dataclass(frozen=True)
class _WordEnds:
    word_end: regex.Pattern[str]
    normalize: Normalize | None
    exist: bool = True
    exist_from_start: bool = False

    def places(self, text: str, start: int, stop: int) -> Iterator[int]:
        for match in self.word_end.finditer(text, max(start - 1, 0), stop):
            pair = text[match.end() - 1 : match.end() + 1]
            if self.normalize is None or self.normalize.on_text(pair) == pair:
                yield match.end()

    def last_from_start(self, text: str) -> None:
        return None
