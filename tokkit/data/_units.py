"""Divides a corpus into the units that shards are written from."""

from collections.abc import Iterator
from dataclasses import replace

from tokkit._corpus.corpus import (
    Corpus,
    parts,
)
from tokkit._corpus.parts import Group, Part, grouped
from tokkit._corpus.ranges import FileRange
from tokkit._tokenizer import Tokenizer

_MAX_REACH = 1 << 24


def unit_bytes(shard_tokens: int) -> int:
    """Few tokenizers average under two bytes a token, so a unit usually fits in one shard."""
    return 2 * shard_tokens


def units(
    corpus: Corpus, tokenizer: Tokenizer, end_token: str | None, shard_tokens: int
) -> Iterator[Group]:
    """Planning reads no text of a file: each range finds its own two ends."""
    size = unit_bytes(shard_tokens)

    def divided(part: Part) -> Iterator[Part]:
        if isinstance(part, FileRange):
            yield from replace(part, reach=min(8 * size, _MAX_REACH)).divided(size)
        else:
            yield part

    # In plain text the end token already marks where documents end.
    marked = {id(o): replace(o, separator=o.separator or end_token) for _, o in corpus._sources}
    corpus = Corpus._of([(source, marked[id(options)]) for source, options in corpus._sources])
    cutters = (tokenizer._encoding(special).splitter.cutter for special in ("match", "text"))
    smaller = (piece for part in parts(corpus, *cutters) for piece in divided(part))
    return grouped(smaller, size // 2)
