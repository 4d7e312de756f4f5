"""Turns files and iterators into blocks of text, in parts that workers can read on their own.

- A `Corpus` (`corpus.py`) lists the files that `finding.py` finds, each with its `ReadOptions`.
  `identifying.py` decides which of the `formats.py` each file has, and `selecting.py` which files
  are the data. `summary.py` tells the user. `remote.py` lists and reads the files at a URL.
- `reader.py` makes one or more *parts* (`parts.py`) of each file, and of each member that
  `archives.py` finds in an archive (`members.py`). `scheduling.py` divides and groups the parts
  into tasks, and `scanning.py` has the workers turn each task into blocks.
- Plain text and JSON Lines are read by byte range (`ranges.py`). `streams.py` gives a file's bytes
  as UTF-8, `chunks.py` divides them at cuts, and `plain.py` or `json_lines.py` parses each chunk
  into a block.
- `json_array.py`, `delimited.py`, `parquet.py`, `arrow.py` and `wet.py` parse their records into
  strings, and `in_memory.py` does so for tables. `texts.py` makes blocks from the strings.
"""
