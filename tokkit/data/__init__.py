"""Turn documents into the batches of ids that a language model is trained on.

For a large corpus, encode it once with `write_shards`, and load batches with `ShardLoader`.
`write_chats` does the same for conversations. `Shards` reads the documents one by one. For a small
corpus, `TextSplitter` and `batch_sampler` make batches straight from the documents. `clean_tex`
prepares LaTeX for either.

Example:
    >>> tok = tokkit.bpe.train(iter(["a b"]), 257, special_tokens=["<|endoftext|>"])
    >>> manifest = tokkit.data.write_shards(iter(["Some text."] * 10), tok, "shards")
    >>> x, y = tokkit.data.ShardLoader("shards", batch_size=2, seq_len=8)[0]
    >>> x.shape, y.shape
    ((2, 8), (2, 8))
"""

# `_write/` makes a folder of shards, and `_load/` reads one. `_folder.py`, `_manifest.py` and
# `_shard_formats.py` say what such a folder holds. Without shards, `_text_splitter.py` divides each
# document's ids into windows, and `_sampler.py` gathers those into batches. `_chunking.py`
# divides a text for a search index.

from tokkit.data._load.loader import ShardLoader
from tokkit.data._load.shards import Shards
from tokkit.data._sampler import batch_sampler
from tokkit.data._tex import clean_tex
from tokkit.data._text_splitter import TextSplitter
from tokkit.data._write.sharding import write_chats, write_shards

__all__ = [
    "ShardLoader",
    "Shards",
    "TextSplitter",
    "batch_sampler",
    "clean_tex",
    "write_chats",
    "write_shards",
]
