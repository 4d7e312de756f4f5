"""Says where in a text a byte is that has no token.

The kernels see only words, so their error names the byte and nothing else. The code here searches
the text after that error, which keeps the cost away from texts that encode.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from typing import Any, NamedTuple, ParamSpec, Protocol, TypeVar

from tokkit._pretokenize.blocks import DOCUMENT_END, FILLER, TOKEN, Block
from tokkit._pretokenize.fragments import Fragment, Start
from tokkit._pretokenize.splitter import Splitter
from tokkit._pretokenize.unicode import with_origins
from tokkit._runtime.arrays import Ids, Indices
from tokkit._runtime.errors import MissingByteError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_Text = str | bytes | bytearray | memoryview

_WINDOW = 1 << 16  # How many characters are searched at once, which bounds the memory.
_OVERLAP = 1 << 11  # A window is widened by this much, so that its edges divide no added token.
_CONTEXT = 20  # How many characters the message shows on each side of the byte.


class _Encoding(Protocol):
    splitter: Splitter

    def encode_fragment(self, fragment: Fragment) -> list[int]: ...

    def encode_block(
        self, data: bytearray, end_id: int, start: Start
    ) -> Iterator[tuple[Ids, Indices]]: ...


class Occurrence(NamedTuple):
    byte: int
    document: int  # how many documents end before the byte
    position: int  # in its document: of a character in a `str`, and otherwise of a byte
    excerpt: str

    def error(self, where: str) -> MissingByteError:
        return MissingByteError(self.byte, f", {where}in {self.excerpt!r}")


def locates_missing_bytes(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Decorate a function whose first argument is an encoding, and whose first string is a text."""

    @wraps(function)
    def wrapper(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            return function(*args, **kwargs)
        except MissingByteError as error:
            given: tuple[Any, ...] = args
            text = next((arg for arg in given if isinstance(arg, _Text)), "")
            raise in_text(error, given[0], text) from None

    return wrapper


def in_text(
    error: MissingByteError, encoding: _Encoding, text: _Text, start: int = 0
) -> MissingByteError:
    """The error with the byte's position, counted from `start`."""
    if isinstance(text, str):
        unit, found = "character", _in_string(error.byte, encoding, text)
    else:
        unit, found = "byte", _in_bytes(error.byte, encoding, bytes(text))
    if found is None:
        return error
    return found.error(f"at {unit} {start + found.position:,} of the text (counting from 0), ")


def in_block(error: MissingByteError, encoding: _Encoding, data: bytearray) -> MissingByteError:
    """The error with the text around the byte. A block doesn't know its place in the corpus."""
    found = _in_block(error.byte, encoding, data)
    return found.error("") if found else error


class EncodedBlock(NamedTuple):
    results: list[tuple[Ids, Indices]]
    open_bytes: int  # the length of the text after the block's last end of a document
    missing: Occurrence | None = None


def try_block(encoding: _Encoding, block: Block) -> EncodedBlock:
    """Encode a block on a worker. Only `in_corpus` knows enough to raise the error."""
    data = block.data
    start = data.rfind(DOCUMENT_END) + 1
    while start < len(data) and data[start] == FILLER:
        start += 1
    open_bytes = len(data) - start
    try:
        return EncodedBlock(list(encoding.encode_block(data, -1, block.start)), open_bytes)
    except MissingByteError as error:
        if found := _in_block(error.byte, encoding, data):
            return EncodedBlock([], open_bytes, found)
        raise


def in_corpus(blocks: Iterable[EncodedBlock]) -> Iterator[tuple[Ids, Indices]]:
    """Yield the results of a corpus's blocks, up to the first that has a byte without a token."""
    documents = open_bytes = 0
    for block in blocks:
        if found := block.missing:
            position = found.position + (0 if found.document else open_bytes)
            where = f"at byte {position:,} of document {documents + found.document:,}"
            raise found.error(f"{where} (counting from 0), ")
        ended = sum(len(ends) for _, ends in block.results)
        documents += ended
        open_bytes = block.open_bytes + (0 if ended else open_bytes)
        yield from block.results


def _in_block(byte: int, encoding: _Encoding, data: bytearray) -> Occurrence | None:
    """The added tokens have become gaps by now. Blanks of the same length take their place."""
    blank, filler = b"_" if byte == ord(" ") else b" ", bytes([FILLER])
    text = re.sub(b"%c%c*" % (TOKEN, FILLER), lambda gap: blank * len(gap[0]), bytes(data))
    for index, document in enumerate(text.replace(filler, b"").split(bytes([DOCUMENT_END]))):
        if found := _in_bytes(byte, encoding, document):
            return found._replace(document=index)
    return None


def _in_bytes(byte: int, encoding: _Encoding, data: bytes) -> Occurrence | None:
    if not (byte in data or encoding.splitter.pipeline.normalizers):
        return None
    try:
        text = data.decode()
    except UnicodeDecodeError:
        at = data.find(byte)
        excerpt = data[max(at - _CONTEXT, 0) : at + _CONTEXT + 1].decode(errors="replace")
        return Occurrence(byte, 0, at, excerpt) if at >= 0 else None
    if (found := _in_string(byte, encoding, text)) is None:
        return None
    within = max(text[found.position].encode().find(byte), 0)  # A normalizer may have made it.
    return found._replace(position=len(text[: found.position].encode()) + within)


def _in_string(byte: int, encoding: _Encoding, text: str) -> Occurrence | None:
    for start in range(0, len(text), _WINDOW):
        first, end = max(start - _OVERLAP, 0), start + _WINDOW
        for fragment in encoding.splitter.fragments(*with_origins(text[first : end + _OVERLAP])):
            assert fragment.origins is not None
            for index in _in_fragment(byte, encoding, fragment):
                if start <= (at := first + fragment.origins[0].item(index)) < end:
                    return Occurrence(byte, 0, at, text[max(at - _CONTEXT, 0) : at + _CONTEXT + 1])
    return None


def _in_fragment(byte: int, encoding: _Encoding, fragment: Fragment) -> Iterator[int]:
    """Each word that has the byte is tried, because a longer token may cover the byte in some."""
    if fragment.token_id is not None or byte not in fragment.text.encode():
        return
    start = 0
    for word in encoding.splitter.pattern.words(fragment.text):
        if byte in word.encode():
            try:
                encoding.encode_fragment(Fragment(word))
            except MissingByteError:
                yield start + next(at for at, each in enumerate(word) if byte in each.encode())
        start += len(word)
