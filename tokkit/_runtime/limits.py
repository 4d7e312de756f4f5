"""How much text is handled at once.

Read these as `limits.BLOCK_SIZE`, at the time of use: tests shrink them, so that a short text
crosses many blocks.
"""

# A block is large enough to hide numpy's cost per call, and small enough to stay in the cache.
BLOCK_SIZE = 1 << 21

# Text that can't be cut is held whole: a record, a word, or a document under a custom pattern.
MAX_BLOCK_SIZE = 1 << 30
