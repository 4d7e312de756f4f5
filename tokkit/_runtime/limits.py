"""How much text is handled at once.

Write `limits.BLOCK_SIZE` where you use a limit, and don't import the name itself. Tests make these
limits smaller, so that a short text fills many blocks.
"""

# A block is large enough to hide numpy's cost per call, and small enough to stay in the cache.
BLOCK_SIZE = 1 << 21

# Text with no cut in it must fit in one block, which may grow to this size. Such text is a record,
# a word, or a whole document if there is no pattern or the automata can't run it.
MAX_BLOCK_SIZE = 1 << 30
