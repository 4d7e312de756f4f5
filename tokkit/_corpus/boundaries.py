"""`find_chunk_boundaries`, for people who share a file out among their own workers."""

import os
from typing import BinaryIO

from tokkit._runtime.errors import check_integer

_READ_SIZE = 1 << 16


def find_chunk_boundaries(
    file: BinaryIO, desired_num_chunks: int, split_special_token: bytes
) -> list[int]:
    """Offsets that cut a binary file into chunks of about equal size.

    They are sorted and distinct, and run from 0 to the file's size. Each inner one is at the start
    of an occurrence of the token, so there are fewer chunks than desired where the token is rare.
    The file's position is kept.
    """
    count = check_integer("desired_num_chunks", desired_num_chunks, 1)
    if not isinstance(split_special_token, bytes):
        raise TypeError('split_special_token must be bytes, such as b"<|endoftext|>"')
    if not split_special_token:
        raise ValueError("split_special_token is empty")
    if not isinstance(file.read(0), bytes):
        raise TypeError('the file must be binary: open it with "rb"')

    position = file.tell()
    size = file.seek(0, os.SEEK_END)
    boundaries = [0]
    while boundaries[-1] < size:
        # The first of the evenly spaced guesses, size * index // count, past the last boundary.
        index = -(-(boundaries[-1] + 1) * count // size)
        boundaries.append(_next_occurrence(file, split_special_token, size * index // count, size))
    file.seek(position)
    return boundaries


def _next_occurrence(file: BinaryIO, token: bytes, start: int, size: int) -> int:
    for offset in range(start, size, _READ_SIZE):
        file.seek(offset)
        found = file.read(_READ_SIZE + len(token) - 1).find(token)
        if found >= 0:
            return offset + found
    return size
