"""Divides a corpus into *units*: the portions whose shards are written and resumed together."""

from collections.abc import Iterator
from dataclasses import replace

from tokkit._corpus.corpus import Corpus, parts
from tokkit._corpus.parts import Group, Part, grouped
from tokkit._corpus.ranges import FileRange
from tokkit._tokenizer import Tokenizer
from tokkit.data import _version1

# The end of a unit moves forward to the end of a document, but by at most this many bytes, and at
# most this many times the size of a unit.
_MAX_REACH = 1 << 24
_MAX_REACH_IN_UNITS = 8


def unit_bytes(shard_tokens: int) -> int:
    """Few tokenizers average under two bytes a token, so a unit usually fits in one shard."""
    return 2 * shard_tokens


def units(
    corpus: Corpus, tokenizer: Tokenizer, end_token: str | None, shard_tokens: int, version: int
) -> Iterator[Group]:
    """Yield the units in order. This reads no file's text: each range finds its own ends.

    Shards are named after their units, so a change here, or in the cuts, needs a new `version` of
    the job.
    """
    size = unit_bytes(shard_tokens)

    def divided(part: Part) -> Iterator[Part]:
        if isinstance(part, FileRange):
            yield from replace(part, reach=min(_MAX_REACH_IN_UNITS * size, _MAX_REACH)).divided(
                size
            )
        else:
            yield part

    # In plain text the end token already marks where documents end.
    marked = {id(o): replace(o, separator=o.separator or end_token) for _, o in corpus._sources}
    corpus = Corpus._of([(source, marked[id(options)]) for source, options in corpus._sources])
    # Special tokens are matched in plain-text files, but are ordinary text in documents in memory.
    splitters = (tokenizer._encoding(special).splitter for special in ("match", "text"))
    cutters = (_version1.cutter(each) if version == 1 else each.cutter for each in splitters)
    smaller = (each for part in parts(corpus, *cutters) for each in divided(part))
    return grouped(smaller, size // 2)
