"""Encodes many documents into arrays, on threads, and puts a template's tokens around each."""

from collections.abc import Iterable, Iterator

import numpy as np

from tokkit._corpus import scheduling
from tokkit._corpus.corpus import Corpus, of_strings
from tokkit._corpus.scheduling import scan
from tokkit._encoding.encoding import Encoding
from tokkit._encoding.missing_bytes import in_corpus, try_block
from tokkit._model.template import PostProcessor
from tokkit._runtime.arrays import Ids, Indices
from tokkit._runtime.resources import Resources
from tokkit._runtime.workers import Workers

# Copying ids into fresh memory takes up to a sixth of the time of encoding them.
_THREADS_PER_COPIER = 4


def encode_corpus(
    encoding: Encoding, corpus: Corpus, resources: Resources, characters: int = 0
) -> Iterator[tuple[Ids, Indices]]:
    """Yield the ids of each block in order, and the places in them where documents end.

    `characters` is as for `scheduling.for_mapping`.
    """
    schedule = scheduling.for_mapping(corpus, encoding.splitter.cutter, resources, characters)
    yield from in_corpus(scan(lambda block: try_block(encoding, block), schedule))


def encode_batch(
    encoding: Encoding, texts: Iterable[str], resources: Resources
) -> tuple[Ids, Indices]:
    """The ids of all the texts in one array, and the offset in it where each text starts."""
    in_memory = texts if isinstance(texts, list | tuple) else ()
    characters = sum(len(text) for text in in_memory if isinstance(text, str))
    output = _Output(characters)
    blocks = encode_corpus(encoding, of_strings(texts), resources, characters)
    copiers = Workers(max(resources.threads().count // _THREADS_PER_COPIER, 1))
    placed = (output.place(ids, ends) for ids, ends in blocks)
    list(copiers.map(lambda pair: np.copyto(*pair), placed))
    return output.result()


class _Output:
    """Hands out the room for each block's ids. Nothing moves while threads may be copying."""

    def __init__(self, guess: int) -> None:
        # Memory that is never written costs nothing, so a generous guess saves joining arrays.
        self._array, self._used = np.empty(guess, np.int32), 0
        self._full: list[Ids] = []
        self._size = 0
        self._offsets = [np.zeros(1, np.int64)]

    def place(self, ids: Ids, ends: Indices) -> tuple[Ids, Ids]:
        """The room for the ids, and the ids."""
        if self._used + len(ids) > len(self._array):
            self._full.append(self._array[: self._used])
            self._array, self._used = np.empty(self._size + len(ids), np.int32), 0
        self._offsets.append(ends + self._size)
        self._size += len(ids)
        self._used += len(ids)
        return self._array[self._used - len(ids) : self._used], ids

    def result(self) -> tuple[Ids, Indices]:
        """Call this once all copies have ended, since the rooms may then be freed."""
        ids = self._array
        if self._used < self._size:
            ids = np.concatenate([*self._full, ids[: self._used]])
        ids.resize(self._size, refcheck=False)
        return ids, np.concatenate(self._offsets)


def wrap_batch(processor: PostProcessor, ids: Ids, offsets: Indices) -> tuple[Ids, Indices]:
    """Take and return what `encode_batch` returns."""
    before, after = processor.before, processor.after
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
    processor: PostProcessor, blocks: Iterable[tuple[Ids, Indices]]
) -> Iterator[tuple[Ids, Indices]]:
    """Take and yield what `encode_corpus` yields, where a document may go on in the next block."""
    is_open = False
    for ids, ends in blocks:
        wrapped, offsets = wrap_batch(processor, ids, np.concatenate([[0], ends, [len(ids)]]))
        start = len(processor.before) if is_open else 0
        is_open = len(ids) > ends[-1] if len(ends) else is_open or len(ids) > 0
        stop = len(wrapped) - len(processor.after) if is_open else offsets[-2]
        yield wrapped[start:stop], offsets[1:-1] - start
