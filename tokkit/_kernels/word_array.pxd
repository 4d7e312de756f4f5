cdef enum:
    EMPTY = -1  # lies between words
    # Words of equal count lie together, so that one weight serves a row of 2**ROW_BITS slots.
    ROW_BITS = 6
