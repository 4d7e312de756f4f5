"""Chooses whether each document is for training or validation, and gives it its begin token.

A hash of the seed and the start of a document's text chooses its split. So copies of a text always
go to the same split, whatever the tokenizer, the files and the units are.
"""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokkit._pretokenize.blocks import DOCUMENT_END, FILLER, Block
from tokkit._pretokenize.fragments import Start
from tokkit._pretokenize.masks.bits import pack, positions
from tokkit._runtime.arrays import Indices, as_array
from tokkit._runtime.randomness import uniform
from tokkit.data._manifest import Job
from tokkit.data._write.shard_writer import ShardIds

# These decide the splits, so a change needs a new version of the job. The hash covers `HASHED`
# bytes, after any whitespace at the start. A document's ids wait until that much is known.
HASHED = 1 << 16
_SPACE = b" \t\r\n" + bytes([FILLER])


class TrainingBlock(Block):
    """A block whose reader has chosen its split, so that none is drawn for its documents."""


class ValidationBlock(Block):
    """As `TrainingBlock`, for the text that is held out."""


class BlockDocuments(NamedTuple):
    """The documents in a block. The first may have begun earlier, and the last one is open."""

    sizes: Indices  # the bytes of text that each has in this block
    first: bytes  # the start of the first one's text in this block
    last: bytes
    held_out: NDArray[np.bool_]  # For the first and the last, this may yet change.
    starts_document: bool
    is_decided: bool = True  # All of the block goes to one split, so it counts as one document.


def documents_in(
    block: Block, job: Job, special_tokens: tuple[Indices, Indices] | None
) -> BlockDocuments:
    """`special_tokens` are the starts and ends of those that become ids, and so are not text."""
    array, starts_document = as_array(block.data), block.start == Start.DOCUMENT
    matched = np.zeros((2, 0), np.int64) if special_tokens is None else np.array(special_tokens)
    if not job.validation or isinstance(block, TrainingBlock | ValidationBlock):
        gaps = np.count_nonzero(array >= FILLER) if block.plain_text else block.documents
        size = len(array) - gaps - np.diff(matched, axis=0).sum()
        held_out = np.array([isinstance(block, ValidationBlock)])
        return BlockDocuments(np.array([size]), b"", b"", held_out, starts_document)
    gap_bytes = positions(pack(array >= FILLER))
    is_end = np.flatnonzero(array[gap_bytes] == DOCUMENT_END)
    ends = gap_bytes[is_end]
    sizes = np.diff(ends - is_end, prepend=0, append=len(array) - len(gap_bytes))
    np.subtract.at(sizes, ends.searchsorted(matched[0]), matched[1] - matched[0])
    firsts = np.append(0, ends + 1)
    stops = np.append(ends, len(array))
    lasts = np.minimum(stops, firsts + 2 * HASHED)
    data = bytes(block.data)
    heads = [data[a:b] for a, b in zip(firsts.tolist(), lasts.tolist(), strict=True)]
    for n in np.flatnonzero(lasts < stops).tolist():  # Leading space must not use up a head.
        if heads[n][:1] in _SPACE:
            whole = data[firsts[n] : stops[n]]
            text = whole.lstrip(_SPACE)
            heads[n] = heads[n][: len(whole) - len(text)] + text[: 2 * HASHED]
    return BlockDocuments(sizes, heads[0], heads[-1], _held_out(heads, job), starts_document, False)


def _held_out(heads: list[bytes], job: Job) -> NDArray[np.bool_]:
    hashes = [
        zlib.crc32(head.lstrip(_SPACE)[: 2 * HASHED].rstrip(_SPACE)[:HASHED]) for head in heads
    ]
    return is_held_out(hashes, job)


def is_held_out(hashes: list[int], job: Job) -> NDArray[np.bool_]:
    return uniform(f"{job.seed} validation", hashes) < job.validation


class Encoded(NamedTuple):
    ids: ShardIds
    ends: Indices  # the offsets in `ids` where documents end
    documents: BlockDocuments


def by_split(
    blocks: Iterable[Encoded], job: Job, text_bytes: Counter[str]
) -> Iterator[tuple[str, ShardIds, Indices]]:
    """Yield what `write_unit` takes, and add to each split's `text_bytes`."""
    for ids, ends, sizes, held_out in _with_splits(_with_begin_tokens(blocks, job), job):
        for split, chosen in ("train", ~held_out), ("val", held_out):
            text_bytes[split] += int(sizes[chosen].sum())
            if chosen.all():
                yield split, ids, ends
            elif chosen.any():
                yield split, *_only(chosen, ids, ends)


def _only(chosen: NDArray[np.bool_], ids: ShardIds, ends: Indices) -> tuple[ShardIds, Indices]:
    """The chosen documents. Most follow one another, so they are copied in runs."""
    edges = np.concatenate([[0], ends, [len(ids)]])
    runs = edges[np.flatnonzero(np.diff(chosen, prepend=False, append=False))].reshape(-1, 2)
    kept = np.concatenate([ids[start:stop] for start, stop in runs.tolist()])
    return kept, np.diff(edges)[:-1][chosen[:-1]].cumsum()


def _with_splits(
    blocks: Iterable[Encoded], job: Job
) -> Iterator[tuple[ShardIds, Indices, Indices, NDArray[np.bool_]]]:
    """Yield ids and ends, with each document's size and whether it is held out.

    The open document waits here until it ends, or enough of its text is known.
    """
    head, waiting = b"", list[tuple[ShardIds, Indices]]()
    for ids, ends, documents in blocks:
        sizes, held_out = documents.sizes, documents.held_out
        if documents.is_decided:
            yield ids, ends, sizes, held_out
            continue
        head = (head + documents.first).lstrip(_SPACE)[: 2 * HASHED]
        if not len(ends) and len(head) < 2 * HASHED:
            waiting.append((ids, sizes))
            continue
        held_out[:1] = _held_out([head], job)
        yield from ((earlier, ends[:0], size, held_out[:1]) for earlier, size in waiting)
        waiting = []
        if len(ends):
            head, waiting = documents.last, [(ids[ends[-1] :], sizes[-1:])]
            ids, sizes = ids[: ends[-1]], np.append(sizes[:-1], 0)
        yield ids, ends, sizes, held_out
    assert not any(len(ids) for ids, _ in waiting), "a unit ends with a document"


def _with_begin_tokens(blocks: Iterable[Encoded], job: Job) -> Iterator[Encoded]:
    at_start: bool | None = None  # whether the next id is the first of a document
    for ids, ends, documents in blocks:
        if job.begin_token_id is not None:
            starts = np.append(0, ends)
            is_new = np.ones(len(starts), np.bool_)
            is_new[0] = documents.starts_document if at_start is None else at_start
            # The open document gets its begin token only once it has an id, or has ended.
            at_start = bool(is_new[-1] and starts[-1] == len(ids))
            is_new[-1] &= not at_start
            ids = np.insert(ids, starts[is_new], job.begin_token_id)
            ends = ends + is_new[:-1].cumsum()
        yield Encoded(ids, ends, documents)
