"""From ids back to text: builds the decoding kernel, and feeds it a batch or one id at a time."""

from codecs import utf_8_decode
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, Protocol, SupportsIndex

import numpy as np

from tokkit._kernels.encode import decoder as kernel
from tokkit._model import Model

Row = Iterable[SupportsIndex]


class Decoder(Protocol):
    """A `ByteDecoder` or a `PieceDecoder`. Threads may share one."""

    longest: int  # the most bytes that a token has

    def decode(self, ids: Row, skip_special: bool = False) -> bytes: ...

    def decode_text(self, ids: Row, skip_special: bool = False) -> str: ...

    def incremental(self, skip_special: bool = False) -> Callable[[Row], bytes]:
        """A function that decodes one text, when it is called with each run of its ids in turn."""

    def stream(self, skip_special: bool) -> "StreamDecoder": ...


class ByteDecoder:
    """Decodes a byte-level model. Its tokens are simply joined, so the kernel does it all."""

    def __init__(self, model: Model) -> None:
        added = {token.id: token.text.encode() for token in model.added_tokens}
        special_ids = [token.id for token in model.added_tokens if token.special]
        joiner = kernel.Decoder(model.alphabet.shown(model.vocab) | added, special_ids)
        self.longest = joiner.longest
        self.decode, self.decode_text = joiner.decode, joiner.decode_text

    def incremental(self, skip_special: bool = False) -> Callable[[Row], bytes]:
        return lambda ids: self.decode(ids, skip_special)

    def stream(self, skip_special: bool) -> "StreamDecoder":
        return StreamDecoder(self.incremental(skip_special))


class StreamDecoder:
    """Decodes ids one at a time, and holds back the bytes of a character until it is whole.

    `Tokenizer.decoder` makes one. It belongs to one stream of ids, so threads should not share it.
    Together, the results of each `push` and of a last `flush` are what `Tokenizer.decode` gives.

    Example:
        >>> decoder = tokkit.bpe.train(iter(["low"]), 256).decoder()
        >>> [decoder.push(id) for id in (97, 195, 169)]  # the last two are the bytes of "é"
        ['a', '', 'é']
    """

    def __init__(self, decode_next: Callable[[Row], bytes]) -> None:
        self._decode_next = decode_next
        self._held = b""

    def push(self, id: SupportsIndex) -> str:
        """Take the next id, and return the text that is now certain, which may be empty.

        Args:
            id: one integer.

        Raises:
            ValueError: the id is not in the vocabulary. The decoder stays as it was.

        Example:
            >>> decoder = tokkit.bpe.train(iter(["low lower lowest"]), 258).decoder()
            >>> decoder.push(257)
            'low'
        """
        data = self._held + self._decode_next([id])
        text, used = utf_8_decode(data, "replace", False)
        self._held = data[used:]
        return text

    def flush(self) -> str:
        r"""End the stream, and return U+FFFD if its last character is incomplete.

        The decoder is then ready for another stream.

        Example:
            >>> decoder = tokkit.bpe.train(iter(["low"]), 256).decoder()
            >>> decoder.push(195), decoder.flush() == "\ufffd", decoder.flush()
            ('', True, '')
        """
        held, self._held = self._held, b""
        return held.decode("utf-8", "replace")


def decode_stream(decoder: StreamDecoder, ids: Iterator[SupportsIndex]) -> Iterator[str]:
    yield from filter(None, map(decoder.push, ids))
    if rest := decoder.flush():
        yield rest


def decode_batch(
    decoder: Decoder, ids: Iterable[Row] | Row, offsets: Row | None, skip_special_tokens: bool
) -> list[str]:
    if offsets is None and isinstance(ids, tuple) and is_from_encode_batch(ids):
        ids, offsets = ids
    rows = _rows(ids) if offsets is None else _slices(ids, offsets)
    return [decoder.decode_text(row, skip_special_tokens) for row in rows]


def is_from_encode_batch(batch: tuple[object, ...]) -> bool:
    """Two rows of one batch would have the same dtype, and ids and their offsets don't."""
    dtypes = [array.dtype if isinstance(array, np.ndarray) else None for array in batch]
    return dtypes == [np.int32, np.int64]


def _rows(batch: Any) -> Iterator[Row]:
    if not isinstance(batch, Iterable) or getattr(batch, "ndim", 1) not in (1, 2):
        raise _not_a_batch_error()
    for row in batch:
        if not hasattr(row, "__iter__") or getattr(row, "ndim", 1) != 1 or isinstance(row, str):
            raise _not_a_batch_error()
        yield row


def _not_a_batch_error() -> TypeError:
    return TypeError(
        "decode_batch takes lists of ids, a 2-D array, or ids with their offsets: "
        "for the ids of one text, use decode"
    )


def _slices(ids: Any, offsets: Row) -> Iterator[Row]:
    if not isinstance(ids, Sequence) and getattr(ids, "ndim", None) != 1:
        raise TypeError("with offsets, ids must be one flat list or array, as from encode_batch")
    edges = np.asarray(list(offsets) if isinstance(offsets, Iterator) else offsets)
    if edges.ndim != 1 or not len(edges) or edges.dtype.kind not in "iu":
        raise TypeError(
            "offsets must be a list or array of integers, one more than there are texts"
        )
    if edges[0] < 0 or edges[-1] > len(ids) or (edges[1:] < edges[:-1]).any():
        raise ValueError(
            f"offsets must never fall, and must be from 0 to the number of ids ({len(ids):,})"
        )
    return (ids[start:end] for start, end in pairwise(edges.tolist()))
