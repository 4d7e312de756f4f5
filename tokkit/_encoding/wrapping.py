"""Puts a template's tokens around texts that are encoded into arrays."""

from collections.abc import Iterable, Iterator

import numpy as np

from tokkit._model.template import Layout
from tokkit._runtime.arrays import Ids, Indices


def wrap_batch(layout: Layout, ids: Ids, offsets: Indices) -> tuple[Ids, Indices]:
    """Take and return what `encode_batch` returns."""
    before, after = layout.before, layout.after
    if not before and not after:
        return ids, offsets
    offsets = offsets + np.arange(len(offsets)) * (len(before) + len(after))
    wrapped, is_text = np.empty(offsets[-1], np.int32), np.ones(offsets[-1], np.bool_)
    for starts, tokens in (offsets[:-1], before), (offsets[1:] - len(after), after):
        for step, token in enumerate(tokens):
            wrapped[starts + step], is_text[starts + step] = token, False
    wrapped[is_text] = ids
    return wrapped, offsets


def wrap_blocks(
    layout: Layout, blocks: Iterable[tuple[Ids, Indices]]
) -> Iterator[tuple[Ids, Indices]]:
    """Take and yield what `encode_corpus` yields, where a document may go on in the next block."""
    is_open = False
    for ids, ends in blocks:
        wrapped, offsets = wrap_batch(layout, ids, np.concatenate([[0], ends, [len(ids)]]))
        start = len(layout.before) if is_open else 0
        is_open = len(ids) > ends[-1] if len(ends) else is_open or len(ids) > 0
        stop = len(wrapped) - len(layout.after) if is_open else offsets[-2]
        yield wrapped[start:stop], offsets[1:-1] - start
