"""Reads a corpus: from files, tables and iterators to blocks of text, on several workers.

    Corpus  ->  files  ->  parts  ->  tasks  ->  blocks

1. A `Corpus` (`corpus.py`) holds the files to read and their `ReadOptions` (`options.py`).
   `discovery.py` lists the files and chooses which are the data, and `formats.py` detects each
   one's format.
2. `readers/` turns each file into *parts* (`parts.py`). A part is a portion of the corpus that one
   worker can read on its own, such as a byte range of a file or some row groups of Parquet.
3. `scheduling.py` chooses the workers, and divides and groups the parts into tasks of similar size.
4. A worker calls its task's `blocks()`. Each block is about 2 MB of UTF-8, ready to be split into
   words. Plain text and JSON Lines get there through `files.py` (or `remote.py`), which opens the
   file, `streams.py`, which decompresses and decodes it, and `chunks.py`, which divides the bytes
   where that changes no word. The other formats yield strings, which `records.py` joins.
"""
