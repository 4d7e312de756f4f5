"""The header of a GGUF file: keys with typed values. The tensors after it are not read."""

import io
import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from tokkit._formats.file_names import GGUF_MAGIC
from tokkit._formats.shared.files import MAX_FILE_BYTES
from tokkit._model.building import MAX_VOCAB_SIZE

# A value is a number, a bool, a string, a list of strings, or a numpy array.
Keys = dict[str, Any]

MAX_KEYS = 1 << 16
# The types of values, by their codes. 8 is a string, and 9 is an array.
_NUMBERS = {0: "u1", 1: "i1", 2: "u2", 3: "i2", 4: "u4", 5: "i4", 6: "f4", 7: "?"}
_NUMBERS |= {10: "u8", 11: "i8", 12: "f8"}
_STRING, _ARRAY = 8, 9
_LENGTH = struct.Struct("<Q")
_READ_AHEAD = 1 << 22
_ALIGNMENT = 32


def read_keys(file: BinaryIO) -> Keys:
    """Strings come as bytes, since those that tokkit doesn't use need not be UTF-8."""
    reader = _Reader(file)
    magic, version, _, count = reader.unpack("<4sIQQ")
    if magic != GGUF_MAGIC or version not in (2, 3):
        kind = "big-endian" if version & 0xFFFF == 0 else f"of version {version}"
        raise ValueError(
            f"the GGUF file is {kind}, and tokkit reads little-endian versions 2 and 3"
        )
    if count > MAX_KEYS:
        raise _damaged(f"it says that it has {count:,} keys")
    keys: Keys = {}
    for _ in range(count):
        name = reader.strings(1)[0].decode(errors="replace")
        if name in keys:
            raise _damaged(f"it has the key {name[:60]!r} twice")
        keys[name] = reader.value(name[:60])
    return keys


def has_tensors(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(16)
    return start.startswith(GGUF_MAGIC) and any(start[8:])


class _Reader:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._data, self._at = file, b"", 0
        self._dropped, self._strings = 0, 0  # how many of each have been read

    def _need(self, size: int) -> None:
        if self._dropped + self._at + size > MAX_FILE_BYTES:
            raise _damaged(f"it would have over {MAX_FILE_BYTES:,} bytes")
        if (missing := self._at + size - len(self._data)) > 0:
            more = self._file.read(max(missing, _READ_AHEAD))
            if len(more) < missing:
                raise ValueError(
                    "the file ends inside its header, so it is cut off: fetch it again"
                )
            self._dropped += self._at
            self._data, self._at = self._data[self._at :] + more, 0

    def take(self, size: int) -> bytes:
        self._need(size)
        self._at += size
        return self._data[self._at - size : self._at]

    def unpack(self, form: str) -> tuple[Any, ...]:
        return struct.unpack(form, self.take(struct.calcsize(form)))

    def value(self, key: str) -> Any:
        (kind,), count = self.unpack("<I"), None
        if kind == _ARRAY:
            kind, count = self.unpack("<IQ")
        if kind == _STRING:
            return self.strings(1)[0] if count is None else self.strings(count)
        if kind not in _NUMBERS:
            raise _damaged(f"the key {key!r} has the unknown type {kind}")
        dtype = np.dtype(_NUMBERS[kind]).newbyteorder("<")
        numbers = np.frombuffer(self.take(dtype.itemsize * (1 if count is None else count)), dtype)
        return numbers.item() if count is None else numbers

    def strings(self, count: int) -> list[bytes]:
        if (total := self._strings + count) > MAX_VOCAB_SIZE // 4:
            raise _damaged(f"it would have {total:,} strings")
        found, self._strings, length_at = [], total, _LENGTH.unpack_from
        data, at = self._data, self._at
        for _ in range(count):
            if at + 8 <= len(data) and (end := at + 8 + length_at(data, at)[0]) <= len(data):
                found.append(data[at + 8 : end])
                at = end
            else:
                self._at = at
                found.append(self.take(*self.unpack("<Q")))
                data, at = self._data, self._at
        self._at = at
        return found


def _damaged(fault: str) -> ValueError:
    return ValueError(f"its header is damaged, since {fault}: fetch it again")


def file_with(keys: Keys) -> bytes:
    """A whole file without tensors. An int is written as uint32."""
    file = io.BytesIO()
    codes = {np.dtype(name): code for code, name in _NUMBERS.items()}

    def write_string(text: str) -> None:
        file.writelines([_LENGTH.pack(len(data := text.encode())), data])

    file.write(struct.pack("<4sIQQ", GGUF_MAGIC, 3, 0, len(keys)))
    for name, value in keys.items():
        write_string(name)
        if isinstance(value, str):
            file.write(struct.pack("<I", _STRING))
            write_string(value)
        elif isinstance(value, list):
            file.write(struct.pack("<IIQ", _ARRAY, _STRING, len(value)))
            for text in value:
                write_string(text)
        else:
            array = np.asarray(value, np.uint32 if type(value) is int else None)
            kind = (_ARRAY, codes[array.dtype], len(array)) if array.ndim else (codes[array.dtype],)
            file.write(struct.pack("<IIQ" if array.ndim else "<I", *kind))
            file.write(array.astype(array.dtype.newbyteorder("<")).tobytes())
    return file.getvalue() + bytes(-file.tell() % _ALIGNMENT)
