"""Reads the lines of a rank file, if they are all as tiktoken writes them.

Such a line is a token in base64, one space, a rank, and a line end. The ranks rise from line to
line. Any other file is left to Python, which is more lenient and can name a wrong line.

For example, the line `aGk= 300` gives the rank 300 to the token `hi`.
"""

from libc.stdint cimport int8_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport free

from tokkit._kernels.common.native cimport new_zeros


cdef enum:
    MAX_DIGITS = 18  # so that a rank fits in 64 bits

cdef int8_t[256] SIX_BITS  # what each character of base64 stands for, and -1 for other bytes
SIX_BITS = [
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/".find(byte)
    for byte in range(256)
]


def read_plain_lines(bytes data not None):
    """Return a dict from each rank to its token, or None if the file is not so plain."""
    # Python keeps a zero after the last byte. No step accepts a zero, so none reads past it.
    cdef const uint8_t* at = data
    cdef const uint8_t* end = at + len(data)
    cdef int64_t rank, previous = -1
    cdef Py_ssize_t length
    cdef dict vocab = {}
    cdef uint8_t* token = <uint8_t*>new_zeros(len(data) + 1, 1)
    try:
        while at < end:
            length = read_base64(&at, token)
            if length <= 0 or not skip(&at, c" "):
                return None
            rank = read_number(&at)
            skip(&at, c"\r")
            if rank <= previous or not (at == end or skip(&at, c"\n")):
                return None
            vocab[rank], previous = (<char*>token)[:length], rank
    finally:
        free(token)
    return vocab


cdef inline bint skip(const uint8_t** at, uint8_t byte) noexcept:
    if at[0][0] != byte:
        return False
    at[0] += 1
    return True


cdef inline Py_ssize_t read_base64(const uint8_t** at, uint8_t* token) noexcept:
    """Decode into `token` and return its length, or -1 if the padding is wrong."""
    cdef const uint8_t* text = at[0]
    cdef Py_ssize_t length = 0
    cdef uint32_t bits = 0, unused = 0  # the lowest `unused` bits are in no byte yet
    while SIX_BITS[text[0]] >= 0:
        bits, unused = bits << 6 | SIX_BITS[text[0]], unused + 6
        text += 1
        if unused >= 8:
            unused -= 8
            token[length] = <uint8_t>(bits >> unused)
            length += 1
    at[0] = text
    if unused == 6:
        return -1
    for _ in range(unused // 2):  # each `=` stands for two unused bits
        if not skip(at, c"="):
            return -1
    return length


cdef inline int64_t read_number(const uint8_t** at) noexcept:
    """Return -1 if there is no digit."""
    cdef int64_t number = 0
    cdef int digits = 0
    while digits < MAX_DIGITS and c"0" <= at[0][digits] <= c"9":
        number = 10 * number + (at[0][digits] - c"0")
        digits += 1
    at[0] += digits
    return number if digits else -1
