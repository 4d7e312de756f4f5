"""Encodes one text that arrives a little at a time."""

from collections.abc import Callable, Iterable, Iterator

from tokkit._corpus.chunks import Chunker, appending
from tokkit._encoding.encoding import Encoding
from tokkit._encoding.missing_bytes import in_text
from tokkit._pretokenize.unicode import Utf8Stream
from tokkit._runtime.errors import MissingByteError

_READ_AHEAD = 1 << 15  # about how many bytes are read before the next ids are given out


def encode_stream(encoding: Encoding, chunks: Iterable[str | bytes]) -> Iterator[int]:
    """The user's chunks may end in the middle of a word, so the text is divided again, at cuts."""
    read = _reader(filter(None, _as_bytes(chunks)))
    done = 0
    chunker = Chunker(appending(read), encoding.splitter.cutter, "the text", 0)
    for chunk in chunker.chunks(size=_READ_AHEAD):
        try:
            yield from encoding.encode_from(chunk.start(), bytes(chunk.data))
        except MissingByteError as error:
            raise in_text(error, encoding, chunk.data, done) from None
        done += len(chunk.data)


def _as_bytes(chunks: Iterable[str | bytes]) -> Iterator[bytes]:
    encode = Utf8Stream().encode
    for chunk in chunks:
        if isinstance(chunk, str):
            yield encode(chunk)
        elif not isinstance(chunk, bytes):
            raise TypeError(f"each chunk must be str or bytes, not {type(chunk).__name__}")
        elif chunk:
            yield encode("", final=True) + chunk
    yield encode("", final=True)


def _reader(chunks: Iterator[bytes]) -> Callable[[int], bytes]:
    """A `read(size)` function. It keeps a view, so a huge chunk is not copied for each read."""
    rest = memoryview(b"")

    def read(size: int) -> bytes:
        nonlocal rest
        rest = rest or memoryview(next(chunks, b""))
        data, rest = rest[:size], rest[size:]
        return bytes(data)

    return read
