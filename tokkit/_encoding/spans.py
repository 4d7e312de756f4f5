"""Finds which characters of a text each of its tokens came from."""

import numpy as np

from tokkit._encoding.encoding import Encoding
from tokkit._encoding.missing_bytes import says_where
from tokkit._pretokenize.surrogates import with_origins
from tokkit._runtime.arrays import Indices, as_array


@says_where
def spans(encoding: Encoding, vocab: dict[int, bytes], text: str) -> list[tuple[int, int]]:
    found: list[tuple[int, int]] = []
    for fragment in encoding.splitter.fragments(*with_origins(text)):
        assert fragment.origins is not None
        ids, (starts, ends) = encoding.encode_fragment(fragment), fragment.origins
        if fragment.token_id is not None:
            found.append((starts.item(0), ends.item(-1)))
        else:
            first, last = _first_and_last_characters(fragment.text, [len(vocab[id]) for id in ids])
            found += zip(starts[first].tolist(), ends[last].tolist(), strict=True)
    return found


def _first_and_last_characters(text: str, token_bytes: list[int]) -> tuple[Indices, Indices]:
    """Given the length in bytes of each token of `text`, the characters that each one touches."""
    character_of_byte = ((as_array(text.encode()) & 0xC0) != 0x80).cumsum() - 1
    lengths = np.array(token_bytes, np.int64)
    ends = lengths.cumsum()
    return character_of_byte[ends - lengths], character_of_byte[ends - 1]
