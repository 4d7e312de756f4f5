"""Divides a corpus into *units*: the portions whose shards are written and resumed together."""

from collections.abc import Iterator
from dataclasses import replace

from tokkit._corpus.corpus import Corpus, files_of, parts
from tokkit._corpus.parts import Group, Part, grouped
from tokkit._corpus.ranges import FileRange
from tokkit._tokenizer import Tokenizer
from tokkit.data import _version1
from tokkit.data._manifest import Job
from tokkit.data._undivided import LayoutChooser, most_text

# The end of a unit moves forward to the end of a document, but by at most this many bytes, and at
# most this many times the size of a unit.
_MAX_REACH = 1 << 24
_MAX_REACH_IN_UNITS = 8


def unit_bytes(shard_tokens: int) -> int:
    """Few tokenizers average under two bytes a token, so a unit usually fits in one shard."""
    return 2 * shard_tokens


def units(corpus: Corpus, tokenizer: Tokenizer, end_token: str | None, job: Job) -> Iterator[Group]:
    """Yield the units in order. This reads at most the start of a file: each range finds its ends.

    Shards are named after their units, so a change here, or in the cuts, needs a new `version` of
    the job.
    """
    size = unit_bytes(job.shard_tokens)

    def divided(part: Part) -> Iterator[Part]:
        if isinstance(part, FileRange):
            yield from replace(part, reach=min(_MAX_REACH_IN_UNITS * size, _MAX_REACH)).divided(
                size
            )
        else:
            yield part

    # In plain text the end token already marks where documents end.
    marked = {
        id(o): o if o.separator else replace(o, separator=end_token, separator_is_implied=True)
        for o in {id(options): options for _, options in corpus._sources}.values()
    }
    corpus = Corpus._of([(source, marked[id(options)]) for source, options in corpus._sources])
    # Special tokens are always matched in plain-text files.
    in_files, in_memory = (tokenizer._encoding(each).splitter for each in ("match", job.special))
    if job.version == 1:
        whole = parts(corpus, _version1.cutter(in_files), _version1.cutter(in_memory))
    else:
        total = sum(most_text(file) for file in files_of(corpus) if file.size)
        layouts = LayoutChooser(end_token, job.validation, job.seed, total)
        whole = parts(corpus, in_files.cutter, in_memory.cutter, layouts)
    return grouped((each for part in whole for each in divided(part)), size // 2)
