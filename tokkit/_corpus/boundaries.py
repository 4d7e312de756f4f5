"""`find_chunk_boundaries`, for users who divide a file among their own workers."""

import os
from typing import BinaryIO

from tokkit._runtime.errors import check_integer

_READ_SIZE = 1 << 16


def find_chunk_boundaries(
    file: BinaryIO, desired_num_chunks: int, split_special_token: bytes
) -> list[int]:
    """Find the offsets that divide a binary file into chunks of about equal size.

    You need this only to divide a file among workers of your own. tokkit's functions divide their
    input themselves.

    Args:
        file: a seekable file, opened with `"rb"`. Its position is restored afterwards.
        desired_num_chunks: how many chunks you want. You get fewer if the token is too rare.
        split_special_token: the bytes that every chunk but the first must start with.

    Returns:
        Distinct offsets in rising order. The first is 0, and the last is the file's size.

    Example:
        >>> import io
        >>> file = io.BytesIO(b"one<s>two<s>three<s>four")
        >>> tokkit.find_chunk_boundaries(file, 3, b"<s>")
        [0, 9, 17, 24]
    """
    count = check_integer("desired_num_chunks", desired_num_chunks, 1)
    if not isinstance(split_special_token, bytes):
        raise TypeError('split_special_token must be bytes, such as b"<|endoftext|>"')
    if not split_special_token:
        raise ValueError('split_special_token is empty: give a token such as b"<|endoftext|>"')
    if not isinstance(file.read(0), bytes):
        raise TypeError('the file must be binary: open it with "rb"')

    position = file.tell()
    size = file.seek(0, os.SEEK_END)
    boundaries = [0]
    while boundaries[-1] < size:
        # An even division would put boundary number `index` at `size * index // count`. Search from
        # the first such offset that lies past the last boundary. The division rounds up.
        index = -(-(boundaries[-1] + 1) * count // size)
        boundaries.append(_next_occurrence(file, split_special_token, size * index // count, size))
    file.seek(position)
    return boundaries


def _next_occurrence(file: BinaryIO, token: bytes, start: int, size: int) -> int:
    """Where the token next occurs from `start` on, or `size` if it doesn't."""
    for offset in range(start, size, _READ_SIZE):
        file.seek(offset)
        found = file.read(_READ_SIZE + len(token) - 1).find(token)
        if found >= 0:
            return offset + found
    return size
