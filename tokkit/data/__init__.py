"""Turn documents into the batches of ids that a language model is trained on.

For a large corpus, encode it once with `write_shards`, and load batches with `ShardLoader`.
`Shards` reads its documents one by one. For a small corpus, `TextSplitter` and `batch_sampler` make
batches straight from the documents. `clean_tex` prepares LaTeX for either.

Example:
    >>> tok = tokkit.bpe.train(iter(["a b"]), 257, special_tokens=["<|endoftext|>"])
    >>> manifest = tokkit.data.write_shards(iter(["Some text."] * 10), tok, "shards")
    >>> x, y = tokkit.data.ShardLoader("shards", batch_size=2, seq_len=8)[0]
    >>> x.shape, y.shape
    ((2, 8), (2, 8))
"""

# Writing shards starts in `_sharding.py`. `_units.py` divides the corpus into units, with
# `_text_files.py` for plain text, and `_run.py` encodes them. `_documents.py` chooses each
# document's split, and `_shard_writer.py` writes the ids as files (`_layouts.py`, `_folder.py`).
# `_journal.py` records each finished unit. At the end it has `_joining.py` join the small shards,
# and writes the manifest (`_manifest.py`). `_fingerprints.py` tells whether a later run may resume.
#
# Loading has three parts: the ids of a split (`_stream.py`), the rows cut from them (`_rows.py`),
# and the position in an epoch (`_position.py`). `_dealing.py` makes the batch at a position, with
# `_mixing.py` for several folders, and `_loader.py` is the face of all that.
#
# Without shards, `_windows.py` divides each document's ids into windows, and `_batches.py` gathers
# those into batches.

from tokkit.data._batches import batch_sampler
from tokkit.data._loader import ShardLoader
from tokkit.data._sharding import write_shards
from tokkit.data._shards import Shards
from tokkit.data._tex import clean_tex
from tokkit.data._windows import TextSplitter

__all__ = ["ShardLoader", "Shards", "TextSplitter", "batch_sampler", "clean_tex", "write_shards"]
