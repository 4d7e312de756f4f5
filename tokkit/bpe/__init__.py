"""Train a byte-level BPE tokenizer, add tokens to one, or make one smaller.

BPE (byte pair encoding) starts with one token for each byte. It then merges the most common pair of
neighbouring tokens into a new token, again and again, until the vocabulary is full.

Example:
    >>> tok = tokkit.bpe.train(iter(["low lower lowest"]), 259)
    >>> tok.merges
    [(b'o', b'w'), (b'l', b'ow'), (b'low', b'e')]
    >>> tokkit.bpe.shrink(tok, 257).merges
    [(b'o', b'w')]
"""

from tokkit.bpe._extending import extend, old_ids
from tokkit.bpe._shrinking import shrink
from tokkit.bpe._training import train

__all__ = ["extend", "old_ids", "shrink", "train"]
