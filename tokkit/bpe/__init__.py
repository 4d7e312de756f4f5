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

# This file only lists public names, each of which is imported on first use. `_training.py` is the
# trainer. The functions that change a trained tokenizer are in `tokkit/_edit/`, which builds on the
# modules here. Only this file imports `_edit`, and only on first use.

from typing import TYPE_CHECKING

from tokkit._runtime import lazy as _lazy

if TYPE_CHECKING:
    from tokkit._edit.add import extend
    from tokkit._edit.map_ids import old_ids
    from tokkit._edit.remove import shrink
    from tokkit.bpe._training import train
else:
    __getattr__, __dir__ = _lazy.import_on_first_use(
        __name__,
        {
            "extend": ".._edit.add",
            "old_ids": ".._edit.map_ids",
            "shrink": ".._edit.remove",
            "train": "._training",
        },
    )

__all__ = ["extend", "old_ids", "shrink", "train"]
