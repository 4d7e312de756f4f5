"""tokkit: from raw text to a tokenizer to training batches, exactly and fast."""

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
    """These are imported on first use, to keep `import tokkit` quick."""
    if name in ("data", "unigram"):
        return importlib.import_module(f"tokkit.{name}")
    if name in ("evaluate", "Report"):
        return getattr(importlib.import_module("tokkit._report.evaluating"), name)
    raise AttributeError(f"module 'tokkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
