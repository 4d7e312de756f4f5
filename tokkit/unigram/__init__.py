"""Training byte-level Unigram tokenizers: `train`, or its stages one at a time.

Each stage numbers the tokens anew: the 256 bytes, the others by falling score, the special tokens.
"""

from tokkit.unigram._merging import merge
from tokkit.unigram._mining import mine
from tokkit.unigram._pruning import filter, prune
from tokkit.unigram._seeding import generate
from tokkit.unigram._training import train

__all__ = ["filter", "generate", "merge", "mine", "prune", "train"]
