"""Train a tokenizer on raw text, and turn that text into batches for a language model.

Train with `tokkit.bpe.train` or `tokkit.unigram.train`, or open an existing tokenizer with
`tokkit.Tokenizer.load`. `tokkit.train_like` trains a new vocabulary for any model, and
`tokkit.adapt` fits its own to a corpus, to which `tokkit.move_model` moves the model.
`tokkit.Corpus` says how to read your files, `tokkit.data` makes shards and batches, and
`tokkit.evaluate` compares tokenizers. `tokkit.accelerate` speeds up a tokenizer of transformers or
tiktoken.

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

from typing import TYPE_CHECKING

from tokkit._runtime import lazy as _lazy

if TYPE_CHECKING:
    from tokkit import bpe, data, unigram
    from tokkit._compat.accelerating import accelerate
    from tokkit._corpus.boundaries import find_chunk_boundaries
    from tokkit._corpus.corpus import Corpus
    from tokkit._counts.counting import count_words
    from tokkit._counts.word_counts import WordCounts
    from tokkit._edit.adapt import adapt
    from tokkit._edit.map_ids import map_ids
    from tokkit._edit.move_model import move_model
    from tokkit._edit.train_like import train_like
    from tokkit._pretokenize.patterns.named import GPT2_PATTERN
    from tokkit._report.evaluating import evaluate
    from tokkit._report.report import Report
    from tokkit._runtime.errors import DataError
    from tokkit._runtime.progress import Progress
    from tokkit._tokenizer import Tokenizer
    from tokkit.bpe._training import train_bpe
else:
    __getattr__, __dir__ = _lazy.import_on_first_use(
        __name__,
        {
            "Corpus": "._corpus.corpus",
            "DataError": "._runtime.errors",
            "GPT2_PATTERN": "._pretokenize.patterns.named",
            "Progress": "._runtime.progress",
            "Report": "._report.report",
            "Tokenizer": "._tokenizer",
            "WordCounts": "._counts.word_counts",
            "accelerate": "._compat.accelerating",
            "adapt": "._edit.adapt",
            "bpe": ".bpe",
            "count_words": "._counts.counting",
            "data": ".data",
            "evaluate": "._report.evaluating",
            "find_chunk_boundaries": "._corpus.boundaries",
            "map_ids": "._edit.map_ids",
            "move_model": "._edit.move_model",
            "train_bpe": ".bpe._training",
            "train_like": "._edit.train_like",
            "unigram": ".unigram",
        },
    )

__version__ = "0.1.0"
__all__ = [
    "GPT2_PATTERN",
    "Corpus",
    "DataError",
    "Progress",
    "Report",
    "Tokenizer",
    "WordCounts",
    "accelerate",
    "adapt",
    "bpe",
    "count_words",
    "data",
    "evaluate",
    "find_chunk_boundaries",
    "map_ids",
    "move_model",
    "train_bpe",
    "train_like",
    "unigram",
]
