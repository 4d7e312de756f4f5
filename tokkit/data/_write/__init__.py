"""Encodes a corpus into a folder of shards.

`sharding.py` is the entry. `units.py` divides the corpus into units, with `text_files.py` for plain
text, and `run.py` encodes them, with `chats.py` for conversations. `special_tokens.py` decides what
goes around each document, `validation_split.py` chooses its split, and `shard_writer.py` writes its
ids. `journal.py` records each finished unit, and writes the manifest at the end. `fingerprints.py`
tells whether a later run may resume.
"""
