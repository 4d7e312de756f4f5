"""Divides a corpus into *units*: the portions whose shards are written and resumed together."""

import math
from collections.abc import Iterable, Iterator

from tokkit._corpus.corpus import Corpus, files_of, parts
from tokkit._corpus.parts import FileRange, Group, Part, SmallFile, grouped
from tokkit._corpus.readers.text import PlainText
from tokkit._tokenizer import Tokenizer
from tokkit.data._manifest import Job
from tokkit.data._write.text_files import HeldOutRanges, LayoutChooser

# The end of a unit moves forward to the end of a document, but by at most this many bytes, and at
# most this many times the size of a unit.
_MAX_REACH = 1 << 24
_MAX_REACH_IN_UNITS = 8


def unit_bytes(shard_tokens: int) -> int:
    """Few tokenizers average under two bytes a token, so a unit usually fits in one shard."""
    return 2 * shard_tokens


def units_of(
    corpus: Corpus, tokenizer: Tokenizer, job: Job, detects_chats: bool
) -> Iterator[Group]:
    """Yield the units in order. This reads at most the start of a file: each range finds its ends.

    Shards are named after their units, so a change here, or in the cuts, needs a new `version` of
    the job.
    """
    size = unit_bytes(job.shard_tokens)
    # A document's start chooses its split, so with validation it must stay in one unit.
    reach = math.inf if job.validation else min(_MAX_REACH_IN_UNITS * size, _MAX_REACH)

    def divided(part: Part) -> Iterable[Part]:
        if part.size <= size or not isinstance(part, FileRange | SmallFile):
            return [part]
        layout = part.layout
        is_one_document = isinstance(layout, PlainText) and layout.is_one_document
        if job.validation and is_one_document and not isinstance(layout, HeldOutRanges):
            return [part]
        return FileRange(part.file, layout, reach=reach).divided(size)

    files = files_of(corpus)
    only_file = files[0] if len(files) == len(corpus._sources) == 1 else None
    checked_tokens = tuple(tokenizer.special_tokens) if detects_chats else ()
    layouts = LayoutChooser(job.validation, job.seed, checked_tokens, only_file)
    whole = parts(corpus, tokenizer._encoding(job.special).splitter.cutter, layouts)
    return grouped((each for part in whole for each in divided(part)), size // 2)
