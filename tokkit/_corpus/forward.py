"""`ForwardReader`: lets libraries read from a source that can't go back."""

import io
from collections.abc import Callable

_MOST_READ = 1 << 24


class ForwardReader(io.BufferedIOBase):
    """A binary file that gets its bytes from `read(size)`, and can look any distance ahead."""

    def __init__(self, read: Callable[[int], bytes], least_read: int = 1 << 16) -> None:
        self._read, self._least = read, least_read
        self._held, self._at = b"", 0  # what was fetched, and how much of it has been returned
        self._position = 0
        self.ran_out = False  # whether someone has tried to read past the end

    def readable(self) -> bool:
        return True

    def peek(self, size: int, /) -> bytes:
        """The next `size` bytes, which stay unread. There are fewer only at the end."""
        if (missing := size - (len(self._held) - self._at)) > 0:
            pieces = [self._held[self._at :]]
            while missing > 0 and (more := self._read(min(max(missing, self._least), _MOST_READ))):
                pieces.append(more)
                missing -= len(more)
            self._held, self._at = b"".join(filter(None, pieces)), 0
        return self._held[self._at : self._at + size]

    def read(self, size: int | None = -1, /) -> bytes:
        if size is None or size < 0:
            raise io.UnsupportedOperation("a damaged file asks for a negative number of bytes")
        data = self.peek(size)
        self._at += len(data)
        self._position += len(data)
        self.ran_out |= len(data) < size
        return data

    def tell(self) -> int:
        return self._position

    def seek(self, position: int, whence: int = io.SEEK_SET, /) -> int:
        if whence != io.SEEK_SET or position < self._position:
            raise io.UnsupportedOperation("it can be read only from its start to its end")
        while self._position < position and self.read(min(position - self._position, _MOST_READ)):
            pass
        return self._position
