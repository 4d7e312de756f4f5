"""Encodes many documents, on threads."""

from collections.abc import Iterable, Iterator

import numpy as np

from tokkit._corpus import scheduling
from tokkit._corpus.corpus import Corpus, of_strings
from tokkit._corpus.scanning import scan
from tokkit._encoding.encoding import Encoding
from tokkit._encoding.missing_bytes import in_corpus, try_block
from tokkit._runtime.arrays import Ids, Indices
from tokkit._runtime.resources import Resources


def encode_corpus(
    encoding: Encoding, corpus: Corpus, resources: Resources, characters: int = 0
) -> Iterator[tuple[Ids, Indices]]:
    """Yield the ids of each block in order, and the places in them where documents end.

    `characters` is as for `scheduling.for_encoding`.
    """
    schedule = scheduling.for_encoding(corpus, encoding.splitter.cutter, resources, characters)
    yield from in_corpus(scan(lambda block: try_block(encoding, block), schedule))


def encode_batch(
    encoding: Encoding, texts: Iterable[str], resources: Resources
) -> tuple[Ids, Indices]:
    """The ids of all the texts in one array, and the offset in it where each text starts."""
    in_memory = texts if isinstance(texts, list | tuple) else ()
    characters = sum(len(text) for text in in_memory if isinstance(text, str))
    # Memory that is never written costs nothing, so a generous guess saves growing the array.
    ids, size = np.empty(characters, np.int32), 0
    offsets = [np.zeros(1, np.int64)]
    for new, ends in encode_corpus(encoding, of_strings(texts), resources, characters):
        if size + len(new) > len(ids):
            ids, full = np.empty(2 * (size + len(new)), np.int32), ids
            ids[:size] = full[:size]
        ids[size : size + len(new)] = new
        offsets.append(ends + size)
        size += len(new)
    ids.resize(size, refcheck=False)
    return ids, np.concatenate(offsets)
