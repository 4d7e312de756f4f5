"""Reads a file as UTF-8 without a byte order mark (BOM), whatever its compression or encoding."""

import codecs
import importlib
import io
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, BinaryIO

from tokkit._corpus.chunks import Chunk
from tokkit._corpus.files import File, ForwardReader, StreamedFile
from tokkit._corpus.options import ReadOptions
from tokkit._kernels.common.utf8 import is_utf8, lengthen
from tokkit._pretokenize.unicode import Utf8Stream
from tokkit._runtime.errors import DataError

_READ_SIZE = 1 << 16  # how many compressed bytes are read at once
_NO_NUL_BEFORE = 8000  # A file with a NUL byte this early is binary, as git has it too.
_SMALL_FILE = 1 << 20  # A larger file is too much to skip for a few stray bytes.
_ZEROED = bytes(512)

Read = Callable[[int], bytes]


class Stream:
    """An open file's text. Offsets count from the first byte of text, so a BOM changes none.

    `stored` gives the file's bytes as they are stored, and `raw` gives them decompressed. `bom` is
    the length of the BOM that was dropped, or 0.
    """

    def __init__(self, file: File, options: ReadOptions, stored: BinaryIO, raw: Read) -> None:
        self._file, self._options, self._stored, self._raw = file, options, stored, raw
        self._decoder = None
        self._utf8 = Utf8Stream()  # Decoding UTF-7 can give surrogates.
        if options.transcodes:
            self._decoder = codecs.getincrementaldecoder(options.encoding)(options.errors)
        self._raw_bytes = self._counted = 0
        self._head = b""  # what was read to look for a BOM, and has not been returned yet
        while len(self._head) < len(codecs.BOM_UTF8) and (more := self._read(4)):
            self._head += more
        self.bom = len(codecs.BOM_UTF8) if self._head.startswith(codecs.BOM_UTF8) else 0
        self._head = self._head[self.bom :]

    def seek(self, offset: int) -> None:
        """Move to an offset. The file must be neither compressed nor transcoded."""
        self._stored.seek(offset + self.bom)
        self._head = b""

    def read(self, size: int) -> bytes:
        """Return about `size` bytes. The result is empty only at the end of the file."""
        head, self._head = self._head, b""
        return head or self._read(size)

    def append_to(self, buffer: bytearray, size: int) -> None:
        """Do what `buffer += self.read(size)` does. That copy would hold the GIL."""
        stored, end = self._stored, len(buffer)
        is_as_stored = not (self._head or self._decoder or self._file.compression)
        if not (is_as_stored and isinstance(stored, io.BufferedReader)):
            buffer += self.read(size)
            return
        lengthen(buffer, size)
        with memoryview(buffer)[end:] as room:
            size = stored.readinto(room)
        del buffer[end + size :]
        self._raw_bytes += size

    def newly_consumed(self) -> int:
        """How many bytes of the stored file were read since the last call, for progress."""
        counted = self._counted
        is_compressed_file = self._file.compression and self._file.size is not None
        self._counted = self._stored.tell() if is_compressed_file else self._raw_bytes
        return self._counted - counted

    def _read(self, size: int) -> bytes:
        while True:
            data = self._raw(size)
            self._raw_bytes += len(data)
            if self._decoder is None:
                return data
            try:
                text = self._decoder.decode(data, final=not data)
            except UnicodeError as error:
                raise undecodable(self._file, self._options, error, self._raw_bytes) from None
            if (utf8 := self._utf8.encode(text, final=not data)) or not data:
                return utf8


class _StrictDecompressor:
    """Reads a bz2 or xz file, which may hold several compressed streams in a row.

    Python's own readers take a damaged later stream for trailing garbage, and stop without an
    error.
    """

    def __init__(self, stored: BinaryIO, compression: str) -> None:
        module = importlib.import_module("bz2" if compression == "bz2" else "lzma")
        self._new = module.BZ2Decompressor if compression == "bz2" else module.LZMADecompressor
        self._stored = stored
        self._stream: Any = self._new()

    def read(self, size: int, /) -> bytes:
        while True:
            data = b""
            if self._stream.eof:  # Another stream may follow, perhaps after a padding of zeros.
                data = self._stream.unused_data.lstrip(b"\0")
                while not data and (more := self._stored.read(_READ_SIZE)):
                    data = more.lstrip(b"\0")
                if not data:
                    return b""
                self._stream = self._new()
            elif self._stream.needs_input and not (data := self._stored.read(_READ_SIZE)):
                raise EOFError("it ends in the middle of a stream")
            if text := self._stream.decompress(data, size):
                return bytes(text)


@contextmanager
def open_stream(file: File, options: ReadOptions) -> Iterator[Stream]:
    with file.open() as stored, _decompressed(file, stored) as read:
        yield Stream(file, options, stored, read)


@contextmanager
def open_decompressed(file: File) -> Iterator[Read]:
    """Give the function that reads the file's bytes, decompressed but otherwise as they are."""
    with file.open() as stored, _decompressed(file, stored) as read:
        yield read


def as_streamed(file: File, read: Read) -> StreamedFile:
    """The file as the stream that `open_decompressed` has made of it."""
    fields: dict[str, Any] = file.common_fields() | {"size": None, "compression": None}
    return StreamedFile(**fields, reader=ForwardReader(read))


def open_seekable(file: File, what: str) -> AbstractContextManager[BinaryIO]:
    """Open a file of a format that has its index at its end."""
    if file.size is None or file.compression:
        raise DataError(
            f"{file.path} is a pipe, a compressed file, a huge member of an archive or on a server "
            f"without range requests, and {what} can't be read from those: download or unpack it "
            "as a plain file"
        )
    return file.open()


def first_bytes(file: File, size: int) -> bytes:
    """The start of the decompressed file. For a pipe, that is possible only once it is open."""
    if isinstance(file, StreamedFile) and file.reader:
        return file.reader.peek(size)
    with file.open() as stored, _decompressed(file, stored, only_start=True) as read:
        return ForwardReader(read, least_read=0).peek(size)


def first_text(file: File, options: ReadOptions, size: int) -> str:
    return first_bytes(file, size).decode(options.encoding, "replace").removeprefix("\ufeff")


def is_text(file: File, options: ReadOptions) -> bool:
    """Whether reading the file as text would pass the checks below, as far as its start shows."""
    head = first_bytes(file, _SMALL_FILE + 1)
    errors = options.errors if len(head) <= _SMALL_FILE else "ignore"
    try:
        text = head.decode(options.encoding, errors)
    except UnicodeError:
        return False
    return options.format == "text" or "\0" not in text[:_NO_NUL_BEFORE]


@contextmanager
def _decompressed(file: File, stored: BinaryIO, only_start: bool = False) -> Iterator[Read]:
    if not file.compression:
        yield stored.read
        return
    if file.size == 0:
        raise DataError(
            f"{file.path} is empty, so it is not {file.compression} data: fetch it again"
        )
    with ExitStack() as stack:
        if file.compression in ("bz2", "xz"):
            unchecked: Read = _StrictDecompressor(stored, file.compression).read
        elif file.compression == "gz" and only_start:  # xopen's would fetch half a megabyte.
            unchecked = stack.enter_context(importlib.import_module("gzip").open(stored)).read
        else:
            from xopen import xopen

            with _decompression_errors(file):
                opened = xopen(stored, "rb", threads=0, format=file.compression)
                unchecked = stack.enter_context(opened).read

        def read(size: int) -> bytes:
            with _decompression_errors(file):
                return unchecked(size)

        yield read


@contextmanager
def _decompression_errors(file: File) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each decompressor has exception classes of its own.
        if isinstance(error, MemoryError | DataError) or getattr(error, "errno", None):
            raise
        raise DataError(
            f"{file.path} is cut off, damaged or not {file.compression} data ({error}): "
            "fetch it again"
        ) from None


def undecodable(file: File, options: ReadOptions, error: UnicodeError, end: int) -> DataError:
    """The error for bytes that can't be decoded. The data in `error` ends at the offset `end`."""
    where = "at its start"
    advice = (
        "If it has another encoding, name it with Corpus(encoding=...) or --encoding; to go on "
        'past bad bytes, use Corpus(errors="replace") or --errors replace'
    )
    if isinstance(error, UnicodeDecodeError):
        offset = end - len(error.object) + error.start
        where = f"at byte offset {offset} (0x{error.object[error.start]:02x})"
        # A fault in the first two bytes suggests that the whole file is of another kind, and then
        # skipping bad bytes would give nonsense.
        if offset < 2:
            advice = (
                "If it is UTF-16 or in another encoding, say so with Corpus(encoding=...) or "
                "--encoding; if it is compressed, give it its suffix. Corpus(errors=...) is only "
                "for stray bytes"
            )
    skip = _how_to_skip(file, options) if (file.size or 0) <= _SMALL_FILE else ""
    return DataError(f"{file.path} is not valid {options.encoding} {where}. {skip}{advice}")


def _how_to_skip(file: File, options: ReadOptions) -> str:
    if file.is_named or file.format != "text" or options.on_bad == "skip":
        return ""
    return 'To leave out such files, use Corpus(on_bad="skip") or --on-bad skip. '


def not_text(file: File, options: ReadOptions) -> DataError:
    return DataError(
        f"{file.path} is not text: it has NUL bytes. {_how_to_skip(file, options)}If it is UTF-16, "
        "say so with Corpus(encoding=...) or --encoding; if it is compressed, give it its suffix. "
        'To read it as text all the same, use Corpus(format="text") or --input-format text'
    )


def check_not_binary(file: File, options: ReadOptions, chunk: Chunk) -> None:
    if options.format == "text":
        return
    if chunk.data.find(0, 0, max(_NO_NUL_BEFORE - chunk.offset, 0)) >= 0:
        raise not_text(file, options)
    if chunk.is_last and chunk.data.endswith(_ZEROED):
        raise DataError(
            f"{file.path} ends in zeros, as an unfinished download does: fetch it again. To read "
            'them as text, use Corpus(format="text") or --input-format text'
        )


def check_utf8(file: File, options: ReadOptions, chunk: Chunk, bom: int) -> None:
    """Raise `DataError` unless the chunk is valid UTF-8."""
    if not is_utf8(chunk.data):
        is_binary = file.is_seekable and 0 in first_bytes(file, _NO_NUL_BEFORE)
        if is_binary and chunk.offset and options.format != "text":
            raise not_text(file, options)  # The worker that has its start may not have begun.
        try:
            chunk.data.decode()
        except UnicodeDecodeError as error:
            end_in_file = bom + chunk.offset + len(chunk.data)
            raise undecodable(file, options, error, end_in_file) from None
