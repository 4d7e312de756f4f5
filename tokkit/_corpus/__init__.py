"""Turns files and iterators into blocks of text, in parts that workers can read on their own.

- A `Corpus` (`corpus.py`) lists the files that `files.py` finds, each with its `ReadOptions`.
- Each file becomes one or more *parts* (`parts.py`). `scheduling.py` divides and groups the parts
  into tasks, and `scanning.py` has the workers turn each task into blocks.
- Plain text and JSON Lines are read by byte range (`ranges.py`). `streams.py` gives a file's bytes
  as UTF-8, `chunks.py` divides them at cuts, and `plain.py` or `json_lines.py` parses each chunk
  into a block.
- `json_array.py` and `parquet.py` parse their records into strings. `texts.py` makes blocks from
  those strings, and from documents that were in memory to begin with.
"""
