"""Encodes one text that arrives a little at a time."""

from collections.abc import Callable, Iterable, Iterator

from tokkit._corpus.chunks import Chunker
from tokkit._encoding.encoding import Encoding
from tokkit._pretokenize.blocks import to_utf8

_READ_AHEAD = 1 << 15  # about how many bytes are read before the next ids are given out


def encode_stream(encoding: Encoding, chunks: Iterable[str | bytes]) -> Iterator[int]:
    """The user's chunks may end in the middle of a word, so the text is divided again, at cuts."""
    read = _reader(filter(None, map(_as_bytes, chunks)))
    for chunk in Chunker(read, encoding.splitter.cutter, "the text", 0).chunks(size=_READ_AHEAD):
        yield from encoding.encode(bytes(chunk.data))


def _as_bytes(chunk: str | bytes) -> bytes:
    if not isinstance(chunk, str | bytes):
        raise TypeError(f"each chunk must be str or bytes, not {type(chunk).__name__}")
    return to_utf8(chunk) if isinstance(chunk, str) else chunk


def _reader(chunks: Iterator[bytes]) -> Callable[[int], bytes]:
    """A `read(size)` function. It keeps a view, so a huge chunk is not copied for each read."""
    rest = memoryview(b"")

    def read(size: int) -> bytes:
        nonlocal rest
        rest = rest or memoryview(next(chunks, b""))
        data, rest = rest[:size], rest[size:]
        return bytes(data)

    return read
