"""Train a tokenizer on raw text, and turn that text into batches for a language model.

Train with `tokkit.bpe.train` or `tokkit.unigram.train`, or open an existing tokenizer with
`tokkit.Tokenizer.load`. `tokkit.Corpus` says how to read your files, `tokkit.data` makes shards and
batches, and `tokkit.evaluate` compares tokenizers.

Attributes:
    GPT2_PATTERN: the regex with which GPT-2 splits text into words. It is the default pattern for
        BPE, and `"gpt2"` is its name.
    __version__: the version of tokkit, as a string.

Example:
    >>> corpus = tokkit.Corpus.from_texts(["low lower lowest"])
    >>> tok = tokkit.bpe.train(corpus, vocab_size=260)
    >>> ids = tok.encode("slow")
    >>> ids
    [115, 257]
    >>> tok.decode(ids)
    'slow'
    >>> tok.pattern == tokkit.GPT2_PATTERN
    True
"""

import importlib
from typing import TYPE_CHECKING, Any

from tokkit import bpe
from tokkit._corpus.boundaries import find_chunk_boundaries
from tokkit._corpus.corpus import Corpus
from tokkit._counts.counting import count_words
from tokkit._counts.word_counts import WordCounts
from tokkit._pretokenize.patterns import GPT2_PATTERN
from tokkit._runtime.errors import DataError
from tokkit._runtime.progress import Progress
from tokkit._tokenizer import Tokenizer
from tokkit.bpe._training import train_bpe

if TYPE_CHECKING:
    from tokkit import data, unigram
    from tokkit._report.evaluating import evaluate
    from tokkit._report.report import Report

__version__ = "0.1.0"
__all__ = [
    "GPT2_PATTERN",
    "Corpus",
    "DataError",
    "Progress",
    "Report",
    "Tokenizer",
    "WordCounts",
    "bpe",
    "count_words",
    "data",
    "evaluate",
    "find_chunk_boundaries",
    "train_bpe",
    "unigram",
]


def __getattr__(name: str) -> Any:
    """Import the larger subpackages on first use, to keep `import tokkit` quick."""
    if name in ("data", "unigram"):
        return importlib.import_module(f"tokkit.{name}")
    if name in ("evaluate", "Report"):
        return getattr(importlib.import_module("tokkit._report.evaluating"), name)
    raise AttributeError(f"module 'tokkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
