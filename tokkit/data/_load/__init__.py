"""Reads a folder of shards, as batches (`loader.py`) or as documents (`shards.py`).

`stream.py` reads the ids of one split, and `rows.py` cuts them into rows. `position.py` says where
a loader is in its epoch, and `batches.py` makes the batch at a position. `inspecting.py` describes
and checks a folder.
"""
